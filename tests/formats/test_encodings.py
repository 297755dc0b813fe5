"""Turning bytes into text, for a file that is read whole and for one that is streamed."""

import json

import pytest

from hwsweep.files import read_user_text
from hwsweep.formats import source
from hwsweep.formats.source import InputFile
from testbed.imports import imported

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = ["platforms:\n  local: {}\n", "name,time (µs)\na,1.5\n", "flags: “-O2” # Größe – 5 °C\n"]
WESTERN += ["Kerne€l name,Computation"]
# The library likes these better as cp1252.
OTHERS = [
    "NAME,TIME (\u039cS)\na,1.5\n",
    json.dumps({"kernel_name": "add_更滇舶郡_x", "cache": {}}, ensure_ascii=False),
]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, encoding) for text in WESTERN for encoding in (*UNICODE, "cp1252")]
    + [(text, "utf-8") for text in ("", *OTHERS)],
)
def test_a_short_file_reads_as_it_was_written(tmp_path, text, encoding):
    (path := tmp_path / "file").write_bytes(text.encode(encoding))
    assert read_user_text(path) == InputFile("file", path).text() == text


def test_a_comment_in_another_encoding_leaves_the_code_readable(tmp_path):
    code = "static double a[N][N];\nvoid run(void) { multiply(a, a, N); }\n"
    (path := tmp_path / "region.c").write_bytes(f"/* 行列の積、 */\n{code}".encode("shift_jis"))
    assert read_user_text(path).endswith(code)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("shift", range(4))
def test_the_head_may_end_within_a_character(tmp_path, monkeypatch, encoding, shift):
    monkeypatch.setattr(source, "_HEAD_BYTES", 128)
    text = "kernel,time_s\n" + "a,1\n" * 10 + "b" * shift + "🚀" * 25 + ",2\nc,3\n"
    (path := tmp_path / "runs.csv").write_bytes(text.encode(encoding))
    assert InputFile("runs.csv", path).text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_large_table_may_be_ascii_until_its_last_row(tmp_path, encoding):
    text = "kernel,time_s\n" + "gemm,1.5\n" * 300_000 + "Löser,2.5\n"
    (path := tmp_path / "runs.csv").write_bytes(text.encode(encoding))
    assert set(imported(path)["region"]) == {"gemm", "Löser"}


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_tables_that_were_saved_differently_and_joined_keep_one_name(
    tmp_path, monkeypatch, encodings
):
    monkeypatch.setattr(source, "_HEAD_BYTES", 128)
    monkeypatch.setattr("hwsweep.formats.tables.chunks.CHUNK_BYTES", 1024)
    parts = [("gemm,1.5\n" * 500 + "Wärme,2.5\n").encode(each) for each in encodings]
    (path := tmp_path / "runs.csv").write_bytes(b"kernel,time_s\n" + b"".join(parts))
    assert imported(path)["region"].value_counts().to_dict() == {"gemm": 1000, "Wärme": 2}
