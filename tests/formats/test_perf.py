"""perf stat's text and JSON. The samples are made up, in the layouts that perf prints."""

import re
import subprocess
from functools import partial

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.formats.profilers.cpu import perf
from hwsweep.formats.source import InputFile
from testbed.capabilities import needs
from testbed.imports import imported, imported_text

TEXT = """\
300 steps done

 Performance counter stats for './blur 512':

          1,250.75 msec task-clock                #    2.494 CPUs utilized
               412      page-faults               #  329.402 /sec
             7,125      context-switches          #    5.697 K/sec
     4,500,000,000      cycles                    #    3.598 GHz                      (60.00%)
     9,000,000,000      instructions              #    2.00  insn per cycle
                                                  #    0.25  stalled cycles per insn  (80.00%)
   <not supported>      LLC-loads

       0.501500000 seconds time elapsed

       1.200000000 seconds user
       0.050000000 seconds sys

"""
COUNTS = {
    **{"task-clock": 1.25075, "page-faults": 412, "context-switches": 7125},
    **{"cycles": 4.5e9, "instructions": 9e9, "user_time": 1.2, "system_time": 0.05},
}
INTERVALS = """\
#           time CPU                    counts unit events
     0.500000000 CPU0                    1.000      cycles
     0.500000000 CPU1                    2.000      cycles            #    1,5 GHz
     0.500000000 CPU1                                                 #    0,2 more   (50,00%)
step 1
#           time CPU                    counts unit events
     0.750000000 CPU0                      300      cycles
     0.750000000 CPU1            <not counted>      cycles
"""
JSON = """\
{"counter-value" : "1250.750000", "unit" : "msec", "event" : "task-clock", \
"event-runtime" : 1250750000, "pcnt-running" : 100.00, "metric-value" : 2.5, "metric-unit" : "x"}
{"counter-value" : "4500.000000", "unit" : "", "event" : "cycles", "variance" : 0.50, \
"event-runtime" : 7, "pcnt-running" : 60.00, \n\
{"metric-value" : "0.250000", "metric-unit" : "stalled cycles per insn"}
{"counter-value" : "<not counted>", "unit" : "", "event" : "branches", \
"event-runtime" : 0, "pcnt-running" : 0.00}
"""


read = partial(imported_text, name="run.txt")


def counted(rows):
    rows = rows.filter(like="counter.").rename(columns=lambda name: name.removeprefix("counter."))
    return [row.dropna().to_dict() for _, row in rows.iterrows()]


def run(*lines):
    table = "".join(f"  {line}\n" for line in lines)
    return f" Performance counter stats for 'a':\n\n{table}\n  2.000000000 seconds time elapsed\n"


@pytest.mark.parametrize(
    ("thousands", "mark"),
    [(",", "."), (".", ","), ("\u202f", ","), (" ", ","), ("\u2019", "."), ("'", "."), ("", ",")],
)
def test_text_in_any_locale(thousands, mark):
    rows = read(TEXT.translate({ord(","): thousands, ord("."): mark}))
    assert (list(rows.time_s), list(rows.region), counted(rows)) == ([0.5015], ["run"], [COUNTS])
    assert "cycles (60%), instructions (80%)" in rows.attrs["notes"]


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("4,500,000,000", "4,50,00,00,000"),
        re.sub(r"(?m)^ +", "", TEXT),
        re.sub(" +", " ", TEXT),
        TEXT.replace("\n", "\n\n"),
        TEXT.replace("3.598", "\x1b[31m3.598\x1b[m"),
        TEXT.replace(" Performance counter stats for './blur 512':", ""),
        TEXT.replace("./blur 512", "sh -c echo 'a\n     12      b"),
        TEXT.replace("   <not", "17 steps\n   <not"),
    ],
    ids=["lakhs", "flush", "squeezed", "spaced", "colour", "no heading", "script", "chatter"],
)
def test_text_as_it_is_saved(text):
    rows = read(text)
    assert (list(rows.time_s), counted(rows)) == ([0.5015], [COUNTS])


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["1250.750000      task-clock (msec)  #  0.9 CPUs utilized"], {"task-clock": 1.25075}),
        (["1250,750000 task-clock   #  0,9 CPUs utilized"], {"task-clock": 1.25075}),
        (["1250.750000  task-clock-msecs   #  0.9 CPUs"], {"task-clock": 1.25075}),
        (["1,250,750      task-clock:u"], {"task-clock:u": 0.00125075}),
        (["5,000 cycles  #  0.1 GHz  ( +-  0.10% ) [75.00%]", "7 cs [ 1.00%]"], {"cycles": 5000}),
        (["CPU0    5      cycles", "CPU1    7      cycles"], {"cycles": 12}),
        (["S0-C0   2    5 000      r1a", "S0-C1   2    7      r1a"], {"r1a": 5007}),
        (["S0-D0-L3-ID0   2    5      cs", "N1   2    7      cs"], {"cs": 12}),
        (["S0-D0-C0   5    cpu/event=1,percore=1/"], {"cpu/event=1,percore=1/": 5}),
        (["GC task#0-41    5      cs", "b-2-42    7      cs"], {"cs": 12}),
        (["12.50 Joules power/energy-pkg/"], {"power/energy-pkg/": 12.5}),
        (["1.50 MiB  data_reads [uncore_imc_0]"], {"data_reads [uncore_imc_0]": 1.5 * 2**20}),
        (["5    slots", "TopdownL1 (cpu_core)  #  9.0 %  a", "#  1.0 %  b  (1.00%)"], {"slots": 5}),
        (["CPU0    -5      cs", "CPU1    7      cs"], {}),
        (["18,446,744,073,709,551,104      cs"], {}),
    ],
)
def test_layouts_of_the_text(lines, expected):
    rows = read(run(*lines))
    assert (list(rows.time_s), counted(rows)) == ([2], [expected])


def test_the_time_of_repeats_is_their_mean():
    rows = read(
        " Performance counter stats for 'a' (2 runs):\n\n"
        "     3.000.000.000 ns   duration_time     ( +- 20,00% )\n\n"
        "   # Table of individual measurements:\n   2,000 (-0,500) ####\n   3,000 (+0,500) ###\n\n"
        "   # Final result:\n   2,500 +- 0,500 seconds time elapsed  ( +- 20,00% )\n"
    )
    assert list(rows.time_s) == [2.5]
    assert "only averages" in rows.attrs["notes"]


def test_runs_of_different_commands_are_no_repetitions():
    assert "param.command" not in read(TEXT * 2)
    rows = read(TEXT + TEXT.replace("512", "1024") + TEXT)
    assert list(rows["param.command"]) == ["./blur 512", "./blur 1024", "./blur 512"]
    assert (list(rows.repetition), counted(rows)) == ([0, 0, 1], [COUNTS] * 3)


def test_intervals():
    for text in (INTERVALS, INTERVALS + TEXT, INTERVALS + "     1.000000000 CPU0   1   cycles\n"):
        rows = read(text)
        assert rows[["time_s", "counter.cycles"]].values.tolist() == [[0.5, 3000], [0.25, 300]]
    assert list(read(INTERVALS + "# started on Monday\n" + TEXT).time_s) == [0.5, 0.25, 0.5015]


@pytest.mark.parametrize("mark", ".,")
def test_json(mark):
    rows = read(JSON.replace(".", mark) * 2)
    assert counted(rows) == [{"task-clock": 1.25075, "cycles": 4500}] * 2
    assert "cycles (60%)" in rows.attrs["notes"]


def test_json_intervals_without_their_totals():
    def interval(stamp):
        return JSON.replace('{"', f'{{"interval" : {stamp}, "cpu" : "0", "')

    rows = read(interval("0.500000000") + interval("0.750000000") + JSON)
    assert rows[["time_s", "counter.cycles"]].values.tolist() == [[0.5, 4500], [0.25, 4500]]


@pytest.mark.parametrize(
    "text",
    [
        "4,,cpu/event=1,umask=2/,jobs/a,9,100.00,,\n5,,cpu/event=1,umask=2/,b,9,100.00,,\n",
        run("4      cpu/event=1,umask=2/    jobs/a", "5      cpu/event=1,umask=2/    b  # 1 GHz"),
        "".join(
            f'{{"counter-value" : "{value}", "event" : "cpu/event=1,umask=2/", '
            f'"cgroup" : "{cgroup}", "pcnt-running" : 100.00}}\n'
            for value, cgroup in ((4, "jobs/a"), (5, "b"))
        ),
    ],
    ids=["csv", "text", "json"],
)
def test_a_cgroup_is_a_region(text):
    rows = read(text)
    assert list(rows.region) == ["jobs/a", "b"]
    assert counted(rows) == [{"cpu/event=1,umask=2/": 4}, {"cpu/event=1,umask=2/": 5}]


@pytest.mark.parametrize(
    ("shares", "kept"),
    [
        ({"cycles": 4, "branches": 2}, ["cycles"]),
        ({"cpu_core/cycles/": 80, "cpu_atom/cycles/": 20}, ["cpu_core/cycles/"]),
        ({"cpu_core/cycles/": 5, "cpu_atom/cycles/": 40}, ["cpu_atom/cycles/"]),
        ({"cpu_core/cycles/": 12, "cpu_atom/cycles/": 8}, ["cpu_core/cycles/", "cpu_atom/cycles/"]),
    ],
)
def test_counts_from_a_small_share_are_set_aside(shares, kept):
    rows = read("".join(f"50,,{event},9,{share}.00,,\n" for event, share in shares.items()))
    assert counted(rows) == [dict.fromkeys(kept, 50)]
    assert all(f"{event} ({share}%)" in rows.attrs["notes"] for event, share in shares.items())
    assert ("taskset" in rows.attrs["notes"]) == ("cycles" not in shares)


def test_a_brief_thread_does_not_set_the_sum_aside():
    rows = read(run("a-1    990      cycles", "a-2    10      cycles   (1.00%)"))
    assert counted(rows) == [{"cycles": 1000}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<not supported>,,cycles,0,100.00,,\n", "line 1: nothing was counted: .* cycles as not"),
        (run("GHz    insn per cycle", "3.1    1.20"), "--metric-only"),
        ("#           time  insn per cycle\n     1.000000000     1.20\n", "--metric-only"),
        ("GHz,insn per cycle,\n3.1,1.20,\n", "--metric-only"),
        ('{"GHz" : "3.1", "insn per cycle" : "1.20"}\n', "--metric-only"),
        (TEXT.replace("4,500,", "4,5O0,"), "line 8: .* not a whole line"),
        (TEXT.partition("switches")[0], "line 7: .* not a whole line"),
        (run("CPU0    5      cs").partition("  2.0")[0], "line 1: .* ends before its elapsed time"),
        (JSON[:-30], "line 4: .* not a whole line"),
        (re.sub("(?m)^", "0: ", TEXT), "line 3: perf stat's lines begin with '0:'"),
        ("".join(line * 2 for line in TEXT.splitlines(True)), "several processes"),
        (TEXT + "5,,cycles,9,100.00,,\n", "text output and its -x output"),
    ],
    ids=lambda value: "" if "\n" in value else value[:30],
)
def test_refusals(text, message):
    with pytest.raises(HwsweepError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "threads count   event\n4 123      cycles\n",
        "#  time   cycles\n0.100000000   5\n",
        "kernel,seconds time elapsed,insn per cycle\nblur,2.5,1.2\n",
        "# Samples: 4K of event 'cycles'\n# Event count (approx.): 5\n  60.00%  a  a  [.] main\n",
        "  blur  41  100.000001:     250000 cycles:  4005d0 main+0x10 (/bin/blur)\n",
    ],
)
def test_other_files_are_not_claimed(tmp_path, text):
    (path := tmp_path / "mine.txt").write_text(text)
    assert not perf.recognises(InputFile(path.name, path))


@needs("perf", "perf events")
@pytest.mark.parametrize("options", [[], ["-x,"], ["-r", "2"], ["-I", "100"]])
def test_what_perf_itself_writes(tmp_path, options):
    path = tmp_path / "run.txt"
    events = ["-e", "page-faults,duration_time"]
    command = ["perf", "stat", "-o", path, *events, *options, "sleep", "0.05"]
    subprocess.run(command, check=True)
    rows = imported(path)
    assert rows.time_s.sum() >= 0.05
    assert rows.filter(like="counter.page-faults").sum().sum() > 0


def test_of_an_event_that_comes_twice_the_longer_count_is_kept():
    lines = ("<not counted> cs", "7 cs (50.00%)", "10 cycles (4.00%)", "30 cycles (90.00%)")
    assert counted(read(run(*lines, "20 cycles (6.00%)"))) == [{"cs": 7, "cycles": 30}]


def test_a_mean_time_may_have_no_decimals():
    assert list(read(run("5 cycles").replace("2.000000000", "123 +- 12")).time_s) == [123]


def test_the_heading_may_follow_the_programs_last_words():
    assert counted(read("progress 100%" + run("5 cycles"))) == [{"cycles": 5}]


def test_a_process_id_is_no_command():
    rows = read("".join(run("5 cycles").replace("'a'", f"process id '{n}'") for n in (71, 72)))
    assert list(rows.repetition) == [0, 1]
    assert "param.command" not in rows


def test_appended_runs_of_one_interval_each_have_their_own_time():
    one = "#  time  counts unit events\n  {}      3,000      cycles\n"
    rows = read(one.format("1.000100000") + one.format("1.000200000"))
    assert list(rows.time_s) == [1.0001, 1.0002]


@pytest.mark.parametrize("role", ["region", "size", "param"])
def test_a_single_command_takes_a_role(tmp_path, role):
    (path := tmp_path / "run.txt").write_text(run("5 cycles"))
    rows = imported(path, columns={role: "command"})
    assert list(rows["param.command" if role == "param" else role]) == ["a"]


@pytest.mark.parametrize(("other", "command"), [("'a'", "a"), ("'b'", "")])
def test_a_file_of_one_command_names_it(tmp_path, other, command):
    (path := tmp_path / "run.txt").write_text(run("5 cs") + run("5 cs").replace("'a'", other))
    list(perf.read(source := InputFile("run.txt", path)))
    assert source.command == command
