"""`hwsweep tune` on real programs and runtimes. Their regions sleep for SYNTHETIC times, so that no
test depends on which setting wins on this machine."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from hwsweep.advice.document import read_advice
from testbed.capabilities import needs
from testbed.cluster import eventually
from testbed.own_programs import OWN_CLOCK, built
from testbed.studies import BIN, hwsweep

pytestmark = [needs("compiler", "two cores"), pytest.mark.slow]
# `wide` wants two threads and another schedule than static. `narrow` and `slots` want one thread,
# but `slots` then gives a wrong total. With TEAMS set, it shows what they had.
MIXED = r"""
int narrow_team, total;
static void wide(void) {
#pragma omp parallel for schedule(runtime)
    for (int i = 0; i < 16; i++)
        if (i < 8) usleep(500);
}
static void narrow(void) {
#pragma omp parallel
    if (!omp_get_thread_num() && (narrow_team = omp_get_num_threads()) > 1) usleep(4000);
}
static void slots(void) {
    int most = omp_get_max_threads();
#pragma omp parallel reduction(+ : total)
    { total += 100 / most; if (omp_get_thread_num()) usleep(400); }
}
int main(int argc, char **argv) {
    for (int step = 0; step < 16; step++) { wide(); narrow(); slots(); }
    fprintf(fopen("total", "w"), "%d\n", total);
    if (argc > 1 && *argv[1] == 's') getchar();
    if (getenv("TEAMS")) printf("narrow on %d", narrow_team);
}"""
# One thread is five times as fast as two. It counts its runs in a file, out of hwsweep's sight.
COUNTED = r"""
#include <fcntl.h>
#include <sys/syscall.h>
int main(void) {
    int team;
    write(syscall(SYS_openat, AT_FDCWD, "runs", O_WRONLY | O_CREAT | O_APPEND, 0600), "x", 1);
#pragma omp parallel
#pragma omp master
    usleep((team = omp_get_num_threads()) > 1 ? 100000 : 20000);
    BODY
    printf("result 12345\n");
    if (getenv("TEAMS")) printf("on %d", team);
}"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def in_a_folder(cache, tmp_path, monkeypatch):
    (folder := tmp_path / "it's $here").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setenv("OMP_SCHEDULE", "static")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    yield
    os.sched_setaffinity(0, allowed)


def tune(*words, **options):
    options = options or {"stdin": subprocess.DEVNULL}
    done = hwsweep("tune", "--json", "a.json", *words, **options)
    assert done.returncode == 0, done.stderr
    return done, read_advice(Path("a.json"))


def shown(*command, **env):
    env = os.environ | {"TEAMS": "1"} | env
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, env=env, capture_output=True, text=True, check=True
    )


def counted(body="", *flags):
    return built(Path.cwd(), COUNTED.replace("BODY", body), *flags)


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang-15", marks=needs("clang"))])
def test_regions_get_their_own_settings_but_not_one_that_changes_the_result(compiler):
    program = built(Path.cwd(), MIXED, compiler=compiler)
    done, advice = tune("--", program, "first")
    assert "will run many times" in done.stderr.splitlines()[0]
    assert done.stdout.startswith("\nTuned, it runs") and len(done.stdout.splitlines()) < 20
    assert "slots (program.c:" in done.stdout and "is left alone" in done.stdout
    regions = {region.name: region for region in advice.regions}
    assert advice.tuning.choice == "regions" and advice.verification.interval[0] > 1
    assert regions["narrow"].applied.threads == 1 and regions["wide"].applied.schedule
    assert not regions["slots"].evidence.same_results
    assert max(trial.arms for trial in advice.tuning.trials) > 3
    assert Path("total").read_text() == "1600\n"
    for start in (["./a.tuned.sh"], [BIN / "hwsweep", "advise", "--apply", "a.json", "--"]):
        Path("total").unlink()
        assert shown(*start, program, "first").stdout == "narrow on 1"
        assert Path("total").read_text() == "1600\n"
    other = shown("./a.tuned.sh", program, "second")
    assert "checked for other arguments" in other.stderr
    # As under srun or ssh. It never asked for any input.
    piped = subprocess.run(["./a.tuned.sh"], input="x", capture_output=True, text=True, check=True)
    assert not piped.stderr
    if compiler == "gcc":
        check = ("advise", "--apply", "a.json", "--verify", "--runs", 2, "--", program, "second")
        assert hwsweep(*check, stdin=subprocess.DEVNULL).returncode == 0
        again = shown("./a.tuned.sh", program, "second")
        assert (again.stdout, again.stderr) == ("narrow on 1", "")
        assert read_advice(Path("a.json")).tuning.reads_input


@pytest.mark.parametrize("fault", ["abort()", "pause()"])
def test_a_region_that_ends_an_experiment_at_once_costs_the_others_nothing(fault):
    first = f'_Pragma("omp parallel") if (omp_get_num_threads() < omp_get_max_threads()) {fault};'
    # It gains from one thread, or noise would decide whether that is ever chosen and blamed.
    body = f"{first} else if (omp_get_thread_num()) usleep(800);"
    source = MIXED.replace("wide(); narrow(); slots();", "fragile(); wide(); narrow();").replace(
        "int main", f"static void fragile(void) {{ {body} }}\nint main"
    )
    source = source.replace("for (int step", "getchar(); for (int step")
    # A longer loop keeps OMP_NUM_THREADS=1 well behind.
    source = source.replace("usleep(500)", "usleep(1000)")
    # On a busy machine, nine runs go to rounds that are taken again.
    done, advice = tune("--budget", "45", "--", built(Path.cwd(), source))
    regions = {region.name: region for region in advice.regions}
    assert advice.tuning.choice == "regions" and regions["narrow"].evidence.same_results
    assert "fragile (program.c:" in done.stdout and not regions["fragile"].evidence.same_results
    # It reads its input, and none was checked.
    piped = subprocess.run(["./a.tuned.sh"], input="x", capture_output=True, text=True, check=True)
    assert "checked without input" in piped.stderr and not shown("./a.tuned.sh").stderr


def test_where_one_thread_is_best_tiny_regions_are_also_tried_without_a_team():
    source = """int main(void) {
        for (int i = 0; i < 20000; i++)
            _Pragma("omp parallel") if (!i && omp_get_thread_num()) usleep(100000);
        puts("result 12345");
    }"""
    _, advice = tune("--budget", "20", "--", built(Path.cwd(), source))
    assert any(
        t.regions and t.environment == {"OMP_NUM_THREADS": "1"} for t in advice.tuning.trials
    )


def test_a_check_judges_runs_whose_input_is_a_long_pipe():
    program = counted('fprintf(fopen("team", "w"), "%d", team); while (getchar() != EOF);')
    words = ("--budget", "12", "--check", "grep -q 2 team", "--", program)
    done, advice = tune(*words, input="x" * 200_000)
    assert "the check exited with 1" in done.stdout
    assert advice.environment.get("OMP_NUM_THREADS") != "1"


def test_a_program_that_ends_with_a_status_is_told_of_the_check_that_allows_it():
    done = hwsweep("tune", "--", counted("return 3;"), stdin=subprocess.DEVNULL)
    assert done.returncode == 1 and "exited with 3" in done.stderr and "give --check" in done.stderr


def test_advice_that_slows_another_command_is_not_saved_for_it():
    program = counted('if (getenv("LARGE") && team == 1) usleep(250000);')
    hwsweep("tune", "--budget", "12", "--", "env", program, stdin=subprocess.DEVNULL)
    before = [Path(f"program.tuned.{kind}").read_bytes() for kind in ("json", "sh")]
    assert "It was tuned for" in shown("./program.tuned.sh", "env", "/bin/true").stderr
    # Other tests keep the machine busy, which would leave no verdict.
    quiet = "from hwsweep.advice import timing; timing.QUIET_CPUS = 1e9"
    start = [BIN / "python", "-c", f"{quiet}; from hwsweep.cli.main import main; main()"]
    check = ("advise", "--apply", "program.tuned.json", "--verify", "--runs", "4", "--")
    said = shown(*start, *check, "env", "-u", "TEAMS", "LARGE=1", program).stderr
    assert "Verified: loss" in said and "to start --apply" not in said
    assert before == [Path(f"program.tuned.{kind}").read_bytes() for kind in ("json", "sh")]


def test_thirty_regions_are_tuned_in_as_few_runs_as_two():
    # By its own clock each has 2.5% of the time. A real delay could make that too little to steer.
    region = '_Pragma("omp parallel") if (omp_get_thread_num()) usleep(200), tick(400);'
    work = "usleep(4000), tick(4000 / omp_get_num_threads())"
    wide = f'_Pragma("omp parallel for") for (int i = 0; i < 2; i++) {work};'
    source = (
        f'int main() {{ for (int s = 0; s < 12; s++) {{ {wide} {region * 30} }} puts("9876"); }}'
    )
    _, advice = tune("--budget", "19", "--", built(Path.cwd(), OWN_CLOCK + source, "-rdynamic"))
    assert len(advice.regions) == 31 and advice.tuning.runs <= 19
    assert max(trial.regions for trial in advice.tuning.trials if trial.arms == 1) == 30
    assert advice.tuning.regions_gain and not any("too small" in note for note in advice.notes)


def test_it_says_when_the_budget_left_the_regions_untried():
    done, advice = tune("--budget", "10", "--", built(Path.cwd(), MIXED))
    assert not any(trial.regions for trial in advice.tuning.trials)
    assert "too small to try settings for single regions" in done.stdout


def test_without_a_gain_nothing_is_advised_and_a_crash_costs_only_its_run():
    body = 'if (team == 1) abort(); if (getenv("OMP_PROC_BIND")) pause();'
    program = counted(body)
    done, advice = tune("--budget", "14", "--", program)
    assert done.stdout.startswith("\nThere is no clear gain") and "Aborted" in done.stdout
    assert any(trial.cut_short for trial in advice.tuning.trials)
    assert advice.tuning.runs == len(Path("runs").read_text()) <= 14
    assert not advice.environment and advice.tuning.choice == "as it is"
    assert shown("./a.tuned.sh").stdout.endswith("on 2")


def test_a_checkpoint_that_a_stopped_try_left_does_not_make_the_next_look_fast():
    body = """FILE *left = fopen("checkpoint", "r");
        if (left) { fgetc(left); remove("checkpoint"); }
        else if (getenv("OMP_PROC_BIND")) fputs("1", fopen("checkpoint", "w")), fflush(0), pause();
        else usleep(team > 1 ? 0 : 130000);"""
    _, advice = tune("--budget", "13", "--", counted(body))
    (serial,) = [t for t in advice.tuning.trials if t.environment == {"OMP_NUM_THREADS": "1"}]
    assert serial.seconds >= 0.15 and not Path("checkpoint").exists()


def test_a_static_binary_is_tuned_by_its_environment_with_its_input_from_a_pipe():
    program = counted("if (getchar() != 'y') return 3;", "-static")
    # One delay among three pairs leaves the gain unclear, so there is room for more.
    done, advice = tune("--budget", "30", "--", program, input="y")
    assert advice.environment == {"OMP_NUM_THREADS": "1"} and not advice.regions
    assert (
        "so that its files are right" in done.stderr and "results are the same" not in done.stdout
    )
    assert f"   OMP_NUM_THREADS=1 '{program.parents[2]}" in done.stdout
    applied = hwsweep("advise", "--apply", "a.json", "--", program, input="y", env={"TEAMS": "1"})
    assert (applied.stdout, applied.stderr) == ("result 12345\non 1", "")


def test_it_goes_on_after_ctrl_c_without_repeating_a_run():
    body = 'printf("job %s\\n", getenv("JOB") ?: "41"); if (getenv("TEAMS")) usleep(300000);'
    words = ["--budget", "16", "--", counted(body)]
    with subprocess.Popen(
        [BIN / "hwsweep", "tune", "--json", "a.json", *words],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        next(line for line in first.stderr if "run 5:" in line)
        eventually(lambda: len(Path("runs").read_text()) >= 5)
        os.killpg(first.pid, signal.SIGINT)
        assert "The same command goes on from here" in first.stderr.read()
    assert first.returncode == 130 and not Path("a.json").exists()
    other = hwsweep(
        "tune", "--json", "a.json", *words, stdin=subprocess.DEVNULL, env={"TEAMS": "1"}
    )
    assert other.returncode == 1 and "times as long as before" in other.stderr
    done, advice = tune(*words, stdin=subprocess.DEVNULL, env={"JOB": "42"})
    assert "going on after" in done.stderr and "run 4: OMP" not in done.stderr
    # The run or the round that was stopped is made again, and three plain runs on each restart.
    assert len(Path("runs").read_text()) - advice.tuning.runs <= 2 + 2 * 3
    assert advice.environment == {"OMP_NUM_THREADS": "1"}


def test_what_cannot_be_tuned_is_refused_with_its_cause():
    Path("job.tuned.sh").write_text("mine")
    Path("state").write_text("1")
    cases = {
        "It said: no input": ["--", "sh", "-c", "echo no input >&2; exit 4"],
        "takes up state": ["--", "sh", "-c", "read n <state; echo 1$n >state"],
        "not an earlier launcher": ["--json", "job.json", "--", "true"],
        "the budget has to hold 10": ["--budget", "2s", "--", "sleep", "0.3"],
    }
    for message, words in cases.items():
        done = hwsweep("tune", *words, stdin=subprocess.DEVNULL)
        assert done.returncode == 1 and message in done.stderr
    assert Path("state").read_text() == "11\n" and Path("job.tuned.sh").read_text() == "mine"
    assert sorted(path.name for path in Path().iterdir()) == ["job.tuned.sh", "state"]


def test_a_result_that_cannot_be_compared_gets_no_settings_of_regions_until_a_check_judges_it():
    source = MIXED.replace("narrow(); slots();", "narrow();").replace(
        '"%d\\n", total', '"energy %ld\\n", (srand(getpid()), random()) % 1000000'
    )
    program = built(Path.cwd(), source)
    done, advice = tune("--budget", "12", "--", program)
    assert "--check COMMAND" in done.stdout and not any(t.regions for t in advice.tuning.trials)
    words = ("--json", "/dev/stdout", "--check", "grep -q energy total", "--", program)
    done = hwsweep("tune", *words, stdin=subprocess.DEVNULL)
    assert any(trial["regions"] for trial in json.loads(done.stdout)["tuning"]["trials"])
    assert Path("program.tuned.sh").exists()
