"""Real programs under advice that gives every region one thread, which is wrong for some."""

import json
import os
import subprocess
from pathlib import Path
from tempfile import mkdtemp

import pytest

from hwsweep.advice import trials, verifying
from hwsweep.advice.applying import decide, environment_for, local_node
from hwsweep.advice.document import Advice, Applied, Verification, read_advice
from hwsweep.advice.profile import never, profile_program
from hwsweep.advice.timing import timed
from hwsweep.analyses.cards import ModelInputs
from hwsweep.cli.applied_text import verification_text
from hwsweep.errors import HwsweepError
from hwsweep.measure.user_runs.file_use import FileWatch, watching_library
from hwsweep.measure.user_runs.running import Runner
from testbed.capabilities import needs
from testbed.own_programs import built
from testbed.studies import hwsweep

pytestmark = needs("compiler", "two cores")
# `shares` divides its work by the most threads, and `loop` is right on any team.
PROGRAM = r"""
#include <string.h>
int marks[64], loop_team;
__attribute__((noinline)) static void shares(int team) {
#pragma omp parallel
    for (int i = omp_get_thread_num(); i < 64; i += team) marks[i]++;
}
__attribute__((noinline)) static void loop(void) {
#pragma omp parallel for lastprivate(loop_team)
    for (int i = 0; i < 64; i++) { marks[i] += 2; loop_team = omp_get_num_threads(); }
}
__attribute__((noinline)) static void meeting(int team) {
    _Atomic int present = 0;
#pragma omp parallel
    for (present++; present < team;) usleep(100);
}
int main(int argc, char **argv) {
    double began = omp_get_wtime(), sum = 0;
    const char *how = argv[1];
    FILE *file = fopen("in.dat", "r");
    if (!strcmp(how, "resume") && (file = fopen("out.dat", "r"))) fscanf(file, "%lf", &sum);
    if (!strcmp(how, "skip") && !access("out.dat", F_OK)) marks[0] = 96;
    else for (int i = 0; i < 9; i++) shares(omp_get_max_threads());
    shares(omp_get_max_threads());
    if (!strcmp(how, "meet")) meeting(omp_get_max_threads());
    loop();
    for (int i = 0; i < 64; i++) sum += marks[i];
    if (strstr("print meet", how)) printf("sum %g\n", sum);
    if (strstr("write resume skip", how)) fprintf(fopen("out.dat", "w"), "%f\n", sum);
    if (!strcmp(how, "append")) fprintf(fopen("out.dat", "a"), "%f\n", sum);
    if (!strcmp(how, "binary")) fwrite(&sum, sizeof sum, 1, fopen("out.dat", "w"));
    if (!strcmp(how, "team")) printf("sum %d\n", omp_get_max_threads());
    printf("elapsed %f s\n", omp_get_wtime() - began);
    if (getenv("TEAM")) printf("team %d\n", loop_team);
}"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evidence")
    with pytest.MonkeyPatch.context() as patch:
        # With a space, which LD_PRELOAD cannot hold.
        patch.setenv("XDG_CACHE_HOME", str(folder / "my cache"))
        patch.setenv("OMP_NUM_THREADS", "2")
        patch.setenv("OMP_WAIT_POLICY", "passive")
        yield str(built(folder, PROGRAM))


@pytest.fixture(autouse=True)
def untimed_in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(verifying, "timed", lambda *_: Verification(reason="it was not timed"))


def advised(*command):
    inputs = ModelInputs(counters=[], instructions=None, references={})
    profile = profile_program(
        command, local_node(), ((),), Runner(repeats=False), inputs, False, never
    )
    for region in profile.regions:
        region.applied = Applied(threads=1)
    named = {"platform": "p", "counter_source": "none", "counters": [], "objective": "time"}
    return Advice(format_version=2, command=list(command), regions=profile.regions, **named)


def verified(advice, check=()):
    verifying.verify(advice, advice.command, Runner(repeats=False), None, 2, check)
    return advice


def steered(advice, command=None):
    return {region.name for region in decide(advice, command or advice.command, None).plan.regions}


def reasons(advice):
    return {region.name: region.evidence.reason for region in advice.regions}


@pytest.mark.slow
@pytest.mark.parametrize("how", ["print", "write", "binary", "append"])
def test_the_region_that_changes_a_result_is_held_back_and_the_other_kept(program, how, caplog):
    advice = verified(advised(program, how))
    assert steered(advice) == {"loop"} and advice.verification.same_output is False
    assert ("standard output" if how == "print" else "out.dat") in reasons(advice)["shares"]
    if how == "write":
        assert Path("out.dat").read_text() == "768.000000\n"
    assert ("Do not rely on" in caplog.text) == (how == "append")
    env = environment_for(decide(advice, advice.command, None).plan) | {"TEAM": "1"}
    printed = subprocess.check_output([program, "print"], env=env, text=True).splitlines()
    assert (printed[0], printed[-1]) == ("sum 768", "team 1")


def test_a_team_that_waits_for_ever_is_stopped_and_held_back(program, monkeypatch):
    monkeypatch.setattr(trials, "_GRACE_S", 0.5)
    advice = advised(program, "meet")
    advice.regions = [region for region in advice.regions if region.name == "meeting"]
    assert "far too long" in reasons(verified(advice))["meeting"]


@pytest.mark.parametrize(
    ("how", "reason"),
    [("silent", "no result"), ("resume", "takes up out.dat"), ("skip", "far less often")],
)
def test_silent_and_resuming_runs_are_no_evidence(program, how, reason):
    advice = verified(advised(program, how))
    assert not steered(advice) and reason in reasons(advice)["loop"]
    if how == "resume":
        # Two plain runs, and none with the advice.
        assert Path("out.dat").read_text() == "1536.000000\n"


def test_the_users_check_judges_in_place_of_the_comparison(program):
    advice = advised(program, "print")
    assert steered(verified(advice, trials.check_command("grep -q 'sum 768'"))) == {"loop"}
    assert steered(verified(advice, ["grep", "sum"])) == {"loop", "shares"}
    with pytest.raises(HwsweepError, match="Even without the advice, the check exited with 1"):
        verified(advice, ["grep", "sum 769"])
    with pytest.raises(HwsweepError, match="runs no shell"):
        trials.check_command("cat out.dat|grep 768")
    assert trials.check_command("grep '|' *.dat") == ["grep", "|", "*.dat"]


def test_evidence_lapses_with_other_arguments_input_threads_or_settings(program, monkeypatch):
    Path("in.dat").write_text("1")
    advice = verified(advised(program, "print"))
    assert steered(advice) == {"loop"} and not steered(advice, [program, "print", "more"])
    Path("in.dat").write_text("2")
    assert not steered(advice)
    Path("in.dat").write_text("1")
    with monkeypatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "4")
        assert not steered(advice)
    with monkeypatch.context() as patch:
        patch.setenv("PMI_RANK", "0")
        patch.setenv("PMI_SIZE", "4")
        assert not steered(advice)
    regions = {region.name: region for region in advice.regions}
    regions["shares"].applied.affinity = "spread"
    assert steered(advice) == {"loop"}
    regions["loop"].applied.schedule = "guided"
    assert not steered(advice)


def test_settings_for_the_process_that_change_a_result_are_held_back_too(program):
    advice = advised(program, "team")
    advice.environment = {"OMP_NUM_THREADS": "1", "OMP_SCHEDULE": "guided"}
    other = [program, "other"]
    assert decide(advice, other, None).plan.variables == {"OMP_NUM_THREADS": "1"}
    assert not decide(verified(advice), other, None).plan


@pytest.mark.slow
def test_advice_of_format_1_is_held_back_until_it_has_earned_evidence(program):
    old = advised(program, "print").model_dump(mode="json", exclude={"checked"})
    for region in old["regions"]:
        del region["evidence"]
    timing = {"seconds_without": [2, 2], "seconds_with": [1, 1], "speedup": 2, "interval": [2, 2]}
    old["verification"] = timing | {"verdict": "gain", "same_output": True, "not_applied": []}
    Path("old.json").write_text(json.dumps(old | {"format_version": 1}))

    def applied(*options):
        words = ("advise", "--apply", "old.json", "--any-cpu", *options, "--", program, "print")
        return hwsweep(*words, stdin=subprocess.DEVNULL, env={} if options else {"TEAM": "1"})

    done = applied()
    assert done.stdout.startswith("sum 768\n") and done.stdout.endswith("team 2\n")
    assert f"--apply old.json --verify --any-cpu -- {program} print" in done.stderr
    assert applied("--verify", "--runs", "2").returncode == 0
    assert read_advice(Path("old.json")).format_version == 2
    done = applied()
    assert done.stdout.startswith("sum 768\n") and done.stdout.endswith("team 1\n")


@pytest.mark.parametrize("other_cpus", [0, 1])
def test_a_verdict_counts_the_launch_and_needs_a_quiet_machine(program, monkeypatch, other_cpus):
    def once(take_pair, wanted):
        pair = take_pair()
        return timed(lambda: pair, wanted)

    load = {"other_cpus": other_cpus, "update": lambda _: None, "__init__": lambda *_: None}
    monkeypatch.setattr(verifying, "LoadMeter", type("Meter", (), load))
    monkeypatch.setattr(verifying, "timed", once)
    advice = verified(advised(program, "print"))
    found, text = (
        advice.verification,
        verification_text(advice, decide(advice, advice.command, None)),
    )
    if other_cpus:
        assert found.speedup is None and "No verdict" in text and "Verified" not in text
    else:
        assert found.seconds_with[0] > found.launch_seconds[0] > 0
        assert found.speedup == pytest.approx(found.seconds_without[0] / found.seconds_with[0])
        assert f"{found.speedup:#.3g}× as fast" in text


def watched(*command):
    watch = FileWatch(watching_library(local_node().builder), Path(mkdtemp(dir=".")))
    subprocess.run(command, env=watch.environment(os.environ), check=True)
    return watch.read(command)


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("cat old > /dev/null; echo x > /dev/stderr; echo x > new; rm new", []),
        ("cd far && echo x >> ../old && cp ../old copy", ["far/copy", "old"]),
        ("sed -i s/a/b/ old", ["old"]),
        ("mv old far/moved", ["far/moved", "old"]),
        ("rm old", ["old"]),
    ],
)
def test_writes_are_seen_in_any_folder_and_process(program, tmp_path, script, changed):
    Path("old").write_text("a")
    Path("far").mkdir()
    use = watched("sh", "-c", script)
    assert use.changed == [tmp_path / name for name in changed] and not use.unwatched


def test_a_program_that_cannot_be_watched_is_named(program, tmp_path):
    static = built(tmp_path, "int main(void) {}", "-static")
    assert watched("sh", "-c", f"{static}; true").unwatched == {static}
    assert [path.name for path in watched("env", "-i", "/bin/true").unwatched] == ["true"]


@needs("fortran")
def test_fortran_is_judged_by_what_it_does_with_the_files_that_it_opens(program, tmp_path):
    Path("p.f90").write_text(
        "open(10, file='in'); read(10, *) n; open(11, file='out'); write(11, *) n\n"
        "open(12, file='log', position='append'); write(12, *) n; end\n"
    )
    subprocess.run(["gfortran", "p.f90", "-o", "p"], check=True)
    for name in ("in", "out", "log"):
        Path(name).write_text("4" + " " * 20 + "\n")
    use = watched("./p")
    assert use.written == {tmp_path / "out": 0, tmp_path / "log": 22}
    assert {path.name for path in use.read if path.parent == tmp_path} == {"in"}
    Path("out").write_text("4\n")
    assert watched("./p").written[tmp_path / "out"] == 0
