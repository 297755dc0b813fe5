"""LIKWID's text, and likwid-mpirun. The samples are made up, in the layouts that they print."""

from functools import partial

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.profilers.cpu import likwid
from hwsweep.formats.source import InputFile
from testbed.imports import imported_text


def ruled(*rows):
    header, *body = ("| " + row.replace(",", " | ") + " |\n" for row in rows)
    rule = "+------+------+\n"
    return rule + header + rule + "".join(body) + rule + "\n"


CPU = "-----\nCPU name:\tExample CPU 9000\nCPU clock:\t2.40 GHz\n-----\nthe program's output\n"
INFO = ruled("Region Info,Core 0,Core 1", "RDTSC Runtime [s],0.251234,0.261234", "call count,3,3")
EVENTS = (
    ruled(
        "Event,Counter,Core 0,Core 1", "UOPS,PMC0,1000,2000", "CAS,MBOX0C0,3,0", "CAS,MBOX1C0,4,0"
    )
    + ruled("Event,Counter,Sum,Min,Max,Avg", "UOPS STAT,PMC0,3000,1000,2000,1500")
    + ruled("Metric,Core 0,Core 1", "Runtime (RDTSC) [s],0.2512,0.2612", "CPI,0.5000,-")
    + ruled("Metric,Sum,Min,Max,Avg", "Runtime (RDTSC) [s] STAT,0.5124,0.2512,0.2612,0.2562")
)
MARKED = CPU + "Region sweep, Group 1: MEM\n" + INFO + EVENTS
MPI_EVENTS = (
    "Event,Counter,a:0:0,a:0:1,b:1:0,b:1:1",
    "Region calls,CTR,5.0,5.0,5.0,5.0",
    "UOPS,PMC0,1,2,3,4",
)
MPI_METRICS = ("Metric,a:0:0,a:0:1,b:1:0,b:1:1", "Runtime (RDTSC) [s],1.5,1.5,1.7500,1.5")


read = partial(imported_text, name="run.txt")


@pytest.mark.parametrize("thread", ["Core", "HWThread"])
@pytest.mark.parametrize("title", ["Region a, b, Group 1: MEM", "Group 1 MEM: Region a, b"])
def test_regions_of_runs_appended_to_one_file(thread, title):
    rows = read(f"{MARKED}{title}\n{INFO}{EVENTS}".replace("Core", thread) * 2)
    assert list(rows.region) == ["sweep", "a, b"] * 2
    assert list(rows.repetition) == [0, 0, 1, 1]
    columns = ["platform", "param.threads", "time_s", "counter.UOPS", "counter.CAS"]
    assert rows[columns].values.tolist() == [["Example CPU 9000", 2, 0.261234, 3000, 7]] * 4
    assert "entered several times" in rows.attrs["notes"]


def test_colour_codes_and_no_break_spaces():
    text = MARKED.replace("Region sweep", "\x1b[1mRegion\xa0sweep\x1b[0m")
    assert read(text).equals(read(MARKED))


def test_groups_without_markers():
    custom = ruled("Event,Counter,Core 3", "Runtime (RDTSC) [s],TSC,1.500000e+00", "L2,PMC0,8")
    rows = read(f"{CPU}Group 1: MEM\n{EVENTS}Group 2: Custom\n{custom}")
    assert rows[["region", "param.threads", "time_s"]].values.tolist() == [
        ["run", 2, 0.2612],
        ["run", 1, 1.5],
    ]
    assert list(rows.group) == ["CAS+UOPS", "L2"]
    assert "took turns" in rows.attrs["notes"]


@pytest.mark.parametrize(
    "text",
    [
        "Region: sweep\nGroup: 1\n" + ruled(*MPI_EVENTS) + ruled(*MPI_METRICS),
        "\n".join(["TABLE,Region sweep,Group 1 Raw,MEM,2", *MPI_EVENTS])
        + "\n".join(["\nTABLE,Region nil,Group 1 Metric,MEM,1", *MPI_METRICS]),
    ],
    ids=["text", "csv"],
)
def test_mpirun(text):
    rows = read(text)
    columns = ["region", "param.ranks", "param.threads", "time_s", "group", "counter.UOPS"]
    assert rows[columns].values.tolist() == [["sweep", 2, 2, 1.75, "UOPS", 10]]
    assert "entered several times" in rows.attrs["notes"]


def test_gpus_are_neither_threads_nor_the_cpu():
    rows = read(MARKED.replace("Core", "GPU"))
    assert rows[["platform", "param.gpus"]].values.tolist() == [["unknown", 2]]


@pytest.mark.parametrize("count", ["-1000", "1.844674e+19"])
def test_a_negative_count_does_not_hide_in_a_sum(count):
    rows = read(MARKED.replace("PMC0 | 1000", f"PMC0 | {count}"))
    assert (rows["counter.UOPS"].isna().all(), rows["counter.CAS"][0]) == (True, 7)
    assert "UOPS is left empty" in rows.attrs["notes"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MARKED.partition("| CAS")[0], "line 15: the table has no rule below it"),
        (MARKED.partition("00 |\n| CAS")[0], "line 17: the row is cut off"),
        (MARKED.replace(EVENTS, ""), "line 8: .* events is missing"),
        (MARKED + INFO + EVENTS, "no title such as"),
        (MARKED.replace("\n", "\n[0] "), r"lines begin with '\[0\]'"),
        (ruled("Event,core 0", "UOPS,5"), "LIKWID 4 or later"),
        ("# HWThreads: 0|1\n# GID|MetricsCount|CpuCount|CPI\n1 1 2 0.5 0.6\n", "without -t"),
        ("Group,1,\nEvent,Counter,a:0:0\nUOPS,PMC0,5\n", "without -O"),
    ],
    ids=lambda value: "" if "\n" in value else value[:30],
)
def test_refusals(text, message):
    with pytest.raises(HwsweepError, match=message):
        read(text)


def test_a_users_ruled_table_is_not_claimed(tmp_path):
    (path := tmp_path / "mine.txt").write_text(ruled("Metric,GPU 0,GPU 1", "cycles,5,6"))
    assert not likwid.recognises(InputFile(path.name, path))


def test_a_markdown_table_of_events_and_cores_is_a_users_own(tmp_path):
    (path := tmp_path / "own.md").write_text("| Event | Core 0 |\n|:--|--:|\n| a | 1 |\n")
    assert not likwid.recognises(InputFile("own.md", path))
