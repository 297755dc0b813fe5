"""Folders and archives, in and out."""

import bz2
import gzip
import io
import logging
import lzma
import os
import random
import resource
import stat
import tarfile
import zipfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import py7zr
import pytest

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.formats.archives import kinds as archive_kinds
from hwsweep.formats.archives import limits as archive_limits
from hwsweep.formats.archives.packing import pack
from hwsweep.formats.archives.unpacking import parts_of, unpack

NOISE = random.Random(0).randbytes(3000)
FILES = {"a/x.csv": b"n\n1\n", "a-b.csv": NOISE, "empty.csv": b"", "é.json": b"{}"}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, kind=tarfile.REGTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.type = len(content), kind
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def seven_zipped(members, **options):
    buffer = io.BytesIO()
    if "password" not in options:
        options["filters"] = [{"id": py7zr.FILTER_LZMA2, "preset": 0}]
    with py7zr.SevenZipFile(buffer, "w", **options) as archive:
        for at, (name, content) in enumerate(members.items()):
            archive.writestr(content, str(at))
            # py7zr would refuse to write some of the names.
            archive.header.files_info.files[at]["filename"] = name
    return buffer.getvalue()


STREAMS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": partial(lzma.compress, preset=0)}
ARCHIVES = {
    "zip": zipped,
    "zip-bzip2": partial(zipped, method=zipfile.ZIP_BZIP2),
    "zip-lzma": partial(zipped, method=zipfile.ZIP_LZMA),
    "7z": seven_zipped,
    "tar": tarred,
    "tar.gz": lambda members: gzip.compress(tarred(members)),
}
every_archive = pytest.mark.parametrize("archive", ARCHIVES.values(), ids=ARCHIVES)
every_stream = pytest.mark.parametrize("compress", STREAMS.values(), ids=STREAMS)
splittable = pytest.mark.parametrize("kind", ["zip", "7z"])


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scratch").mkdir()


def saved(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    return Path(name)


def folder_of(members):
    for name, content in members.items():
        saved(f"runs/{name}", content)
    return Path("runs")


def cut(name, content, size=1000):
    starts = range(0, len(content), size)
    return {f"{name}.{at + 1:03}": content[start : start + size] for at, start in enumerate(starts)}


def saved_parts(kind):
    return [saved(*part) for part in cut(f"runs.{kind}", ARCHIVES[kind](FILES)).items()]


def read(*paths):
    return [(s.name, s.path.read_bytes()) for s in unpack(paths, Path("scratch"))]


def under(top, members=FILES):
    return [(f"{top}/{name}", content) for name, content in members.items()]


def refusal(*paths):
    with pytest.raises(HwsweepError) as caught:
        read(*paths)
    return str(caught.value)


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_plain_files_are_not_copied_and_keep_the_order_given():
    paths = [saved("b.zip", b"1"), saved("README.md", b"2"), saved(".a", b"")]
    assert [source.path for source in unpack(paths * 2, Path("scratch"))] == paths


@every_stream
def test_a_stream_keeps_its_name_and_all_its_members(compress):
    assert read(saved("x.csv.z", compress(b"a\n") + compress(b"b\n"))) == [("x.csv.z", b"a\nb\n")]


@every_archive
def test_an_archive_reads_as_its_folder_does_whatever_it_is_called(archive):
    assert read(folder_of(FILES)) == under("runs")
    assert read(saved("runs.dat", archive(dict(reversed(FILES.items()))))) == under("runs.dat")
    assert not {path.name for path in Path("scratch").iterdir()} & set(FILES)


def test_packing_some_files_does_not_change_the_order():
    plain = {"a/x": b"1", "a-b": b"2", "c": b"3", "c-d": b"4"}
    packed = {"a.zip": zipped({"x": b"1"}), "a-b": b"2", "c.gz": gzip.compress(b"3"), "c-d": b"4"}
    assert [content for _, content in read(folder_of(packed))] == list(plain.values())


def test_names_are_tidied():
    path = saved("t", tarred({"./a\\b.csv": b"1", "\udce9\x1b.csv": b"2"}))
    assert read(path) == [("t/??.csv", b"2"), ("t/a/b.csv", b"1")]


def test_nested_archives_leave_only_their_files():
    inner = seven_zipped({"x.csv.gz": gzip.compress(NOISE)})
    path = saved("all.zip", zipped(cut("runs.7z", inner)))
    assert read(path) == [("all.zip/runs.7z/x.csv.gz", NOISE)]
    assert len(list(Path("scratch").iterdir())) == 1


@pytest.mark.parametrize("archive", [zipped, seven_zipped, None])
def test_what_is_plainly_no_measurement_is_passed_over(archive, caplog):
    others = ["__MACOSX/x.csv", ".git/x.csv", "._x.csv", "Thumbs.db", "README", "LICENSE.KTT"]
    others += ["SOURCE.txt", "CITATION.cff", "a/notes.md", "paper.PDF", "plot.png"]
    kept = {"SHA256SUMS": b"1", "citation_graph.csv": b"2", "readme/x.json": b"3"}
    members = dict.fromkeys(others, b"?") | kept
    with caplog.at_level(logging.INFO):
        found = read(saved("runs", archive(members)) if archive else folder_of(members))
    assert found == under("runs", kept)
    (line,) = caplog.messages
    assert line.startswith("Passed over") and line.endswith("and 6 more.")


def test_links_in_a_folder_are_followed_once():
    folder = folder_of({"a.csv": b"1"})
    (folder / "b.csv").symlink_to(saved("elsewhere", b"2").resolve())
    (folder / "loop").symlink_to(".")
    assert read(folder) == [("runs/a.csv", b"1"), ("runs/b.csv", b"2")]


@splittable
def test_a_set_of_parts_is_read_once_however_it_is_named(kind):
    parts = saved_parts(kind)
    for named in (parts[:1], parts[2:3], parts):
        assert read(*named) == under(f"runs.{kind}")
    assert parts_of(parts[1]) == parts
    assert parts_of(Path("other.zip.001")) == [Path("other.zip.001")]


@splittable
@pytest.mark.parametrize("at", [0, 1, -1])
def test_a_missing_part_is_named(kind, at):
    parts = saved_parts(kind)
    parts[at].unlink()
    assert f"{parts[at]} is missing" in refusal(parts[2])


@splittable
@pytest.mark.parametrize("at", [0, 1, -1])
def test_a_short_part_is_named(kind, at):
    parts = saved_parts(kind)
    os.truncate(parts[at], 50)
    assert f"{parts[at]} is cut short" in refusal(parts[0])


def test_a_zip_without_its_end_is_not_taken_for_one_stored_in_it():
    content = zipped({"a.zip": zipped({"x": b"1"}), "b": NOISE}, zipfile.ZIP_STORED)
    assert "runs.zip.002 is missing" in refusal(saved("runs.zip.001", content[:1000]))


@pytest.mark.parametrize("archive", [zipped, tarred, seven_zipped])
@pytest.mark.parametrize("name", ["../x.csv", "a/../../x.csv", "..\\x.csv", "{}/x.csv", "C:\\x"])
def test_a_member_that_points_outside_is_refused(archive, name):
    path = saved("bad", archive({"fine.csv": b"1", name.format(Path.cwd()): b"1"}))
    assert "points outside" in refusal(path)
    assert sorted(Path().rglob("*")) == [path, Path("scratch")]


def test_links_and_devices_are_refused():
    link = zipfile.ZipInfo("x")
    link.external_attr = stat.S_IFLNK << 16
    Path("x").symlink_to(saved("y", b""))
    with py7zr.SevenZipFile("link.7z", "w") as archive:
        archive.write("x")
    tars = [tarred({"x": b""}, k) for k in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE)]
    for content in (zipped({link: b"y"}), Path("link.7z").read_bytes(), *tars):
        assert "bad: its member 'x' is a link or a device" in refusal(saved("bad", content))


@every_archive
def test_a_cut_archive_is_refused(archive):
    assert "bad: it is damaged or cut short" in refusal(saved("bad", archive(FILES)[:1024]))


@pytest.mark.parametrize("kind", [*STREAMS, *(kind for kind in ARCHIVES if kind != "tar")])
def test_a_changed_byte_is_noticed(kind):
    content = bytearray(STREAMS[kind](NOISE) if kind in STREAMS else ARCHIVES[kind](FILES))
    content[1500] ^= 1
    assert "bad: it is damaged" in refusal(saved("bad", content))


def patched_zip(offset, value):
    content = bytearray(zipped({"x": b"1", "y": b"2"}))
    content[content.index(b"PK\x01\x02") + offset] = value
    return content


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: patched_zip(8, 1), "encrypted"),
        (lambda: seven_zipped({"x": b"1"}, password="p"), "encrypted"),
        (lambda: seven_zipped(FILES, password="p", header_encryption=True), "encrypted"),
        (lambda: patched_zip(33, 1), "damaged"),
        (lambda: patched_zip(10, 9), "Deflate64"),
        (lambda: b"Rar!\x1a\x07\x00", "cannot read RAR"),
        (lambda: zipped({"xl/workbook.xml": b""}), "damaged"),
        (lambda: zipped({"xl/workbook.bin": b""}), "save it as CSV"),
        (lambda: zipped({"mimetype": b"", "content.xml": b""}), "save it as CSV"),
        (lambda: tarred({"x": b"1", "./x": b"2"}), "two members named"),
        (lambda: zipped({}), "holds no file"),
        (lambda: seven_zipped({"README": b"1"}), "holds no file"),
    ],
)
def test_other_refusals_name_the_file_and_the_cause(content, cause):
    message = refusal(saved("bad", content()))
    assert message.startswith("bad: ") and cause in message


def test_the_other_kind_of_split_zip_is_explained():
    for part in (saved("runs.z01", b"PK\x07\x08"), saved("runs.zip", NOISE)):
        assert "parts named .z01" in refusal(part)


def test_what_cannot_be_read_is_named():
    assert refusal(Path("gone.csv")) == "Cannot read gone.csv: No such file or directory."
    os.mkfifo("pipe")
    assert "pipe: it is a pipe" in refusal(Path("pipe"))
    (folder_of(FILES) / "dangling").symlink_to("gone")
    assert "Cannot read runs/dangling" in refusal(Path("runs"))


@every_archive
def test_a_full_disk_is_not_taken_for_damage(archive):
    path = saved("runs", archive(FILES))
    with pytest.raises(StorageError, match="Cannot unpack runs into scratch"), full_disk():
        read(path)


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(archive_limits, "FREE_BYTES", 1 << 20)


@pytest.mark.parametrize("kind", ["zip", "7z", *STREAMS])
def test_a_bomb_is_refused_before_it_is_written(kind, small_allowance):
    zeros = bytes(8 << 20)
    content = STREAMS[kind](zeros) if kind in STREAMS else ARCHIVES[kind]({"x": zeros})
    assert "times its packed size" in refusal(saved("bomb", content))
    written = sum(path.stat().st_size for path in Path("scratch").iterdir())
    assert written <= (4 << 20 if kind in STREAMS else 0)


def test_nesting_does_not_multiply_the_allowance(small_allowance):
    inner = gzip.compress(bytes(1 << 20))
    path = saved("bomb", gzip.compress(tarred({str(at): inner for at in range(20)})))
    assert "the outermost archive" in refusal(path)


def test_a_table_of_equal_rows_passes(small_allowance):
    table = b"haswell,gemm,ok,16,0.25,1000000,2000000,0,0,0\n" * 100_000
    assert read(saved("x.gz", gzip.compress(table))) == [("x.gz", table)]


@every_archive
@pytest.mark.parametrize(("limit", "value"), [("TOTAL_BYTES", 2000), ("MEMBERS", 3), ("DEPTH", 0)])
def test_the_limits_hold(archive, limit, value, monkeypatch):
    monkeypatch.setattr(archive_limits, limit, value)
    assert "past the limit" in refusal(saved("runs", archive(FILES)))


def test_a_huge_index_is_not_read(monkeypatch):
    monkeypatch.setattr(archive_kinds, "INDEX_BYTES", 1000)
    path = saved("runs", zipped({str(at): b"" for at in range(50)}))
    assert "its list of members is past the limit" in refusal(path)


def test_five_archives_may_be_nested():
    content = b"1"
    for _ in range(5):
        content = gzip.compress(content)
    assert read(saved("x", content)) == [("x", b"1")]
    assert "nested past the limit of 5" in refusal(saved("x", gzip.compress(content)))


@splittable
@pytest.mark.parametrize(("part_bytes", "count"), [(None, 1), (1000, 4), (1 << 20, 1)])
def test_what_is_packed_reads_back(kind, part_bytes, count):
    written = pack(folder_of(FILES), Path(f"out/data.{kind}"), part_bytes)
    assert written == sorted(Path("out").iterdir()) and len(written) == count
    assert written[0].name == f"data.{kind}" + (".001" if part_bytes else "")
    assert all(part.stat().st_size == part_bytes for part in written[:-1])
    assert read(written[-1]) == under(f"out/data.{kind}/runs")


def test_zip64_reads_back(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    written = pack(folder_of(FILES), Path("data.zip"), 1000)
    assert b"PK\x06\x06" in b"".join(part.read_bytes() for part in written)
    assert read(*written) == under("data.zip/runs")


@splittable
def test_a_repetitive_export_passes_the_ratio_limit(kind, small_allowance):
    text = "haswell,gemm,ok,-O3 -march=native -fopenmp,close,cores,performance," * 4
    table = {"x.csv": "".join(f"{text}{at}\n" for at in range(15_000)).encode()}
    written = pack(folder_of(table), Path(f"data.{kind}"))
    assert read(*written) == under(f"data.{kind}/runs", table)


@pytest.mark.parametrize("existing", ["data.zip", "data.zip.001", "data.zip.017"])
@pytest.mark.parametrize("part_bytes", [None, 1000])
def test_packing_overwrites_nothing(existing, part_bytes):
    saved(existing, b"mine")
    with pytest.raises(HwsweepError, match=f"{existing} exists already"):
        pack(folder_of(FILES), Path("data.zip"), part_bytes)
    assert Path(existing).read_bytes() == b"mine"


@splittable
def test_packing_on_a_full_disk_leaves_nothing(kind):
    folder = folder_of(FILES)
    with pytest.raises(StorageError, match="Cannot write to out"), full_disk():
        pack(folder, Path(f"out/data.{kind}"), 500)
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize(
    ("name", "part_bytes", "cause"),
    [("x.rar", None, "must end in"), ("x.zip", 0, "above zero"), ("x.zip", 1, "larger parts")],
)
def test_packing_refuses_what_makes_no_sense(name, part_bytes, cause):
    with pytest.raises(HwsweepError, match=cause):
        pack(folder_of(dict.fromkeys("abcd", NOISE)), Path(name), part_bytes)
