"""`hwsweep compare` on stores. Their times are SYNTHETIC, except where a test measures."""

import json
import sys
import tarfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from hwsweep.cli.main import main
from hwsweep.commands.compare.run import compare_sides
from hwsweep.errors import HwsweepError
from hwsweep.store.coverage import Coverage
from hwsweep.store.part import Footer, write_part
from hwsweep.store.pins import write_pin
from hwsweep.store.provenance import VIRTUAL_MACHINE
from hwsweep.store.schema import executions_table
from hwsweep.store.shard import shard_folder
from hwsweep.study.grid import Configuration, Shard
from testbed import synthetic
from testbed.capabilities import needs
from testbed.gpus import gpu_study
from testbed.reports import numbers, report_of
from testbed.studies import CHECKOUT, StudyFolder, stamps

DEFAULT = Configuration(32, "unbound", "static", 0)
NOISE = np.array([1, 1.01, 0.99, 1.02, 0.98])


def timed(seconds):
    return [
        block
        for configuration in (synthetic.SERIAL, DEFAULT)
        for block in synthetic.blocks(seconds * NOISE, configuration, rounds=5)
    ]


def store(study, blocks, day=1, build="one", region="stream/triad", platform="local", warnings=()):
    """One measurement, on that day of 2000."""
    pin = synthetic.pin(platform=study.open().config.platforms[platform], region_source=build)
    shard, coverage, name = Shard(platform, region, "L1x0.5"), Coverage(), pin.identity.name
    for block in blocks:
        coverage.add(block)
    when = {"id": str(day), "started": f"2000-01-{day:02}T12:00:00", "node": f"cn{day}"}
    when["warnings"] = warnings
    footer = Footer(pin, coverage, [synthetic.sitting().model_copy(update=when)], series=str(day))
    write_pin(study.results / "store", platform, region, pin)
    folder = shard_folder(study.results / "store", shard, name)
    write_part(folder, executions_table(shard, name, "synthetic", blocks), footer)
    return name


def folder(root, blocks, platform="local", **keys):
    study = StudyFolder(root).set(repetitions=5, rounds=5, **keys)
    study.set(platforms={platform: study.platform})
    store(study, blocks, platform=platform)
    return study


def ratios(a, b, study):
    return [round(each.ratio, 2) for each in compare_sides(a, b, study.root).regions]


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["hwsweep", "compare", *map(str, words)])
        for name in ("reduce_gc", "show_messages"):
            monkeypatch.setattr(f"hwsweep.cli.main.{name}", lambda: None)
        return main(), capsys.readouterr().out

    return run


def test_the_answer_says_how_many_comparisons_it_leaves_to_the_table(tmp_path, command):
    a, b = folder(tmp_path / "a", timed(2)), folder(tmp_path / "b", timed(1))
    assert "The table has" not in command(a.root, b.root)[1]
    for study, seconds in ((a, 3), (b, 1)):
        study.platform["regions"] = ["stream/triad", "stream/copy"]
        store(study.set(platforms={"local": study.platform}), timed(seconds), region="stream/copy")
    head, greatest, rest = command(a.root, b.root)[1].splitlines()[:3]
    assert "faster in 2 of 2" in head and "stream/copy" in greatest and "the other 1." in rest


def test_two_folders_compare_whatever_their_platforms_are_called(tmp_path, command):
    a, b = folder(tmp_path / "a@1", timed(1)), folder(tmp_path / "b", timed(2), "other")
    before = stamps(tmp_path)
    status, text = command(a.root, b.root, "--json")
    (found,) = json.loads(text)["regions"]
    assert status == 0 and stamps(tmp_path) == before
    assert (found["region"], found["size"]) == ("stream/triad", "L1x0.5")
    assert found["ratio"] == approx(2) and found["verdict"] == "slower"
    assert 1 < found["interval"][0] < 2 < found["interval"][1]
    assert "is faster in 1 of 1" in command(b.root, a.root)[1].splitlines()[0]
    assert command(a.root, b.root, "--fail-above", "50%")[0] == 3
    assert command(a.root, b.root, "--fail-above", "150")[0] == 0
    assert command(a.root, tmp_path / "nothing", "--fail-above", "150")[0] == 1


def test_the_gate_stays_shut_if_b_failed_is_unfinished_disturbed_or_lacks_a_region(
    tmp_path, command
):
    a = folder(tmp_path / "a", timed(1), regions=["stream/triad", "stream/copy"])
    crashed = [synthetic.failure("wrong_result", each) for each in (synthetic.SERIAL, DEFAULT)]
    loaded = [replace(each, other_load=1e5) for each in timed(1)]
    for name, blocks, expected, said in (
        ("crashed", crashed, 3, "failed in B: wrong_result"),
        ("unfinished", timed(1)[:-1], 4, "B is unfinished: 1 execution(s)"),
        ("disturbed", loaded, 4, "B was disturbed"),
    ):
        status, text = command(a.root, folder(tmp_path / name, blocks).root, "--fail-above", "10")
        assert status == expected and said in text
    assert command(a.root, tmp_path / "crashed")[0] == 1

    store(a, timed(1), region="stream/copy")
    words = a.root, folder(tmp_path / "b", timed(1)).root, "--fail-above", "10"
    assert command(*words)[0] == 4 and command(*words, "--region", "*/triad")[0] == 0


def test_separate_sweeps_on_a_virtual_machine_are_doubted(tmp_path):
    study = folder(tmp_path, timed(1))
    store(study, timed(2), day=2, warnings=(VIRTUAL_MACHINE,))
    assert "virtual machine" in compare_sides("previous", "latest", study.root).notes[0]
    assert not compare_sides("latest", "latest", study.root).notes


def test_builds_dates_and_positions_name_measurements(tmp_path):
    study = folder(tmp_path, timed(1))
    second = store(study, timed(2), 2, "two")
    store(study, timed(6), 3, "two")
    assert ratios("previous", "latest", study) == [3]
    assert ratios("previous-build", "current", study) == ratios("latest~2", "local", study) == [6]
    assert ratios("2000-01-01", "local@2000-01-02T12", study) == ratios("cn1", "cn2", study) == [2]
    assert ratios(f"{second[:6]}@previous", second, study) == [3]
    with pytest.raises(HwsweepError, match=r"(?s)fits 3 measurements.*latest~2 +2000-01-01T12"):
        ratios("2000-01", "latest", study)
    with pytest.raises(HwsweepError, match=rf"(?s)platforms are: local.*cn3, build {second[:8]}"):
        ratios("previous", "lastest", study)
    study.parts()[0].write_bytes(b"damaged")
    with pytest.raises(HwsweepError, match="is damaged"):
        ratios("previous", "latest", study)


def test_times_are_of_all_calls_unless_a_side_has_no_count(tmp_path):
    def called(name, seconds, counts):
        blocks = [replace(b, calls=counts[b.round]) for b in timed(seconds)]
        return str(folder(tmp_path / name, blocks).root)

    a = called("a", 1, [100] * 5)
    (fewer,) = compare_sides(a, called("b", 2, [10] * 5)).regions
    assert (fewer.ratio, fewer.verdict, fewer.calls) == (approx(0.2), "faster", (100, 10))
    (varying,) = compare_sides(a, called("c", 1, [50, 60, 130, 140, 150])).regions
    assert varying.verdict == "same" and varying.interval[0] < 0.7
    (old,) = compare_sides(called("d", 2, [None] * 5), a).regions
    assert (old.ratio, old.calls) == (approx(0.5), None) and "per call" in old.notes[0]


@pytest.fixture
def imported(study):
    rows = [
        {"platform": platform, "region": "=solve", "size": "big", "round": round_}
        | {"group": "misses", "repetition": round_, "status": "ok", "counter_source": "perf"}
        | {"param.cc": cc, "param.tile": tile, "time_s": seconds * factor * noise}
        | {"counter.misses": 1e6 * seconds}
        for platform, seconds in (("old node", 1), ("<b>new</b>", 0.5))
        for cc, factor in (("gcc", 1), ("clang", 3))
        for tile in (0.5, 8)
        for round_, noise in enumerate(NOISE)
    ]
    pd.DataFrame(rows).to_csv(study.root / "runs.csv", index=False)
    return study.set(platforms={}, imports="runs.csv")


def test_imported_platforms_and_values_of_a_parameter_need_no_run(imported):
    assert ratios("old node", "<b>new</b>", imported) == [0.5]
    assert ratios("cc=gcc", "cc=clang", imported) == [3, 3]
    assert ratios("old node@cc=clang@tile=5e-1", "b-new-b@cc=gcc", imported) == [0.17]
    assert not imported.results.exists()
    for wrong, said in (("cc=icx", "Its values are: gcc, clang"), ("tyle=8", "mean 'tile'")):
        with pytest.raises(HwsweepError, match=said):
            ratios("cc=gcc", wrong, imported)
    imported.build_imports()
    (imported.root / "runs.csv").unlink()
    assert ratios("old node", "<b>new</b>", imported) == [0.5]


def test_a_tables_repetitions_are_rounds_only_if_the_user_says_so(imported, command):
    table = imported.root / "runs.csv"
    pd.read_csv(table).drop(columns=["round", "group"]).to_csv(table, index=False)
    words = "-C", imported.root, "old node", "b-new-b"
    text = command(*words)[1]
    assert "cannot be told from one round" in text and "add --separate-runs" in text
    assert "is faster in 1 of 1" in command(*words, "--separate-runs")[1]


@pytest.mark.slow
def test_the_report_has_the_commands_comparison(imported):
    imported.build_imports()
    page = report_of(imported, "platform_ratios")
    (row,) = numbers(imported, "platform_ratios").itertuples()
    (found,) = compare_sides(row.platform_a, row.platform_b, imported.root).regions
    assert (row.ratio, row.low, row.high) == approx((found.ratio, *found.interval), 1e-5)
    assert f"{row.platform_b} takes {found.ratio:.2f}× as long as {row.platform_a}" in page.text
    assert row.verdict == found.verdict != "same" and "misses" in row.moved_most


@pytest.mark.slow
def test_a_store_of_the_last_release(tmp_path):
    with tarfile.open(CHECKOUT / "tests/released-0.1/files.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    found = compare_sides("threads=1", "threads=2", tmp_path / "study", ["custom/*"]).regions
    assert [each.ratio for each in found] == approx([0.53, 0.53], abs=0.01)
    assert found[0].moved[0].simulated


@pytest.mark.slow
def test_an_edited_region_is_compared_with_its_earlier_build(study, command):
    def edit(microseconds):
        return study.add_region("wait", run=f"usleep({microseconds});")

    study.set(regions=[edit(100)], repetitions=3, rounds=3, warmup=0).collect()
    edit(50_000)
    status, text = command("-C", study.root, "latest", "latest", "--fail-above", "1e6")
    assert status == 4 and "B has changed, and is not yet measured" in text
    study.collect()
    assert ratios("previous", "latest", study)[0] > 2


@pytest.mark.slow
def test_a_programs_builds_are_picked_whole_although_their_regions_differ(study):
    def build(marker):
        calls = f'hwsweep_begin("{marker}"); usleep(1000); hwsweep_end("{marker}");'
        includes = "#include <hwsweep_markers.h>\n#include <unistd.h>\n"
        (study.root / "app.c").write_text(f"{includes}int main(void) {{ {calls} }}")
        study.collect()

    program = {"build": "gcc app.c -o {build}/app", "command": "{build}/app"}
    study.set(regions=[], programs={"app": program})
    build("old")
    build("new")
    (study.root / "app.c").unlink()
    found = compare_sides("previous", "latest", study.root)
    (run,), kinds = found.regions, {gap.region: gap.kind for gap in found.gaps}
    assert run.region == "app/run" and kinds == {"app/old": "only_in_a", "app/new": "only_in_b"}
    assert compare_sides(run.measured[0].build, "latest", study.root).gaps == found.gaps


@pytest.mark.slow
@needs("opencl")
def test_a_kernel_that_an_edit_makes_wrong_in_one_configuration_fails_the_gate(tmp_path, command):
    study = gpu_study(tmp_path)
    study.collect()
    source = study.root / "regions/scale.cu"
    source.write_text(source.read_text().replace("STEP == 5", "STEP == 2"))
    study.collect()
    status, text = command("-C", study.root, "previous", "latest", "--fail-above", "1e6", "--json")
    (found,), (gap,) = json.loads(text)["regions"], json.loads(text)["gaps"]
    assert status == 3 and found["configurations"] == 1 and found["rounds"] == [2, 2]
    assert gap["kind"] == "failed_in_b" and gap["reason"].startswith("wrong_result at STEP=2")
