"""Sweeps on a real SLURM. Only the nodes are pretend: they are all this machine."""

import json
import os
import re
import shutil
import signal
import subprocess

import psutil
import pytest

from hwsweep import load_model
from hwsweep.advice.document import read_advice
from hwsweep.files import write_json
from testbed.capabilities import needs, why_missing
from testbed.cluster import CPUS, eventually, running_cluster
from testbed.gpus import declare
from testbed.launching import build_mpi_program
from testbed.own_programs import built
from testbed.pretend_pmu import pretend
from testbed.studies import (
    BIN,
    CHECKOUT,
    GUIDED,
    KEY,
    PARAMETERS,
    STATIC,
    Page,
    StudyFolder,
    all_kept,
    on_grid,
    stamps,
)

pytestmark = [pytest.mark.slow, needs("slurm", "compiler")]
SLURM = ("--profile", "slurm")


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as started, pytest.MonkeyPatch.context() as patch:
        for name, value in started.env.items():
            patch.setenv(name, value)
        yield started


@pytest.fixture(scope="module", autouse=True)
def at_time_limit(cluster, tmp_path_factory):
    """SLURM's shortest limit is a minute, so this sleeps in the background through the others."""
    study = StudyFolder(tmp_path_factory.mktemp("limit"))
    study.set(repetitions=50, rounds=25, warmup=0, timeout_s=1000)
    first_job = f'if (access("{study.root}/hurry", F_OK)) sleep(1);'
    regions = [
        study.add_region("long", run=first_job),
        study.add_region("stuck", run="sleep(999);"),
    ]
    study.set(regions=regions).on_slurm(partition="short")
    study.run("collect", *SLURM, "--detach")
    yield study
    study.command("stop")


@pytest.fixture(scope="module", autouse=True)
def held(cluster, tmp_path_factory):
    """SLURM accepts its job and never starts it, which also takes a minute to be believed."""
    study = StudyFolder(tmp_path_factory.mktemp("held")).set(slurm={"give_up_after": "1min"})
    study.on_slurm(partition="gpu", qos="q", time_limit="1h").run("collect", *SLURM, "--detach")
    yield study
    study.command("stop")


def status_of(study):
    return json.loads(study.command("status", "--json").stdout)


def labels(jobs):
    return sorted(job["Comment"] for job in jobs)


def collectors(cluster, study, *states):
    jobs = [job for job in cluster.jobs(study) if job["Comment"].startswith("measure")]
    return [job for job in jobs if not states or job["JobState"] in states]


def test_status_shows_a_reason_that_is_not_final_yet(held):
    (warning,) = eventually(lambda: status_of(held)["warnings"], 50)
    assert "PartitionTimeLimit. If that stands for 1 min" in warning
    assert "measure waiting (PartitionTimeLimit)" in held.command("status").stdout


@needs("mpi", "two cores")
def test_an_mpi_program_is_swept_on_two_nodes_and_pays_for_both(cluster, study):
    program = {
        "command": f"mpirun.mpich -n {{ranks}} ./{build_mpi_program(study.root).name}",
        "parameters": {"ranks": [1, 2], "nodes": [1, 2], "affinity": ["close"]},
        "metrics": {"world": r"thread 0 (\d+)"},
    }
    study.set(regions=[], programs={"app": program}, rounds=1)
    study.on_slurm(constraint="epyc", nodes=2).run("collect", *SLURM)
    runs = study.rows().query("region == 'app/run'")
    swept = sorted(zip(runs["param.nodes"], runs["param.ranks"], runs["metric.world"], strict=True))
    assert swept == [(1, 1, 1), (1, 2, 2), (2, 2, 2)]
    assert {job["NumNodes"] for job in cluster.jobs(study)} == {"2"}
    assert len(study.rows().query("region == 'app/report' and calls == 1")) == 3


@needs("modules", "opencl")
def test_platforms_land_on_their_own_nodes_and_a_new_one_leaves_them_alone(
    cluster, study, tmp_path
):
    (tmp_path / "site-cc").write_text(
        f'#!/bin/sh\necho "$SLURMD_NODENAME" >> {tmp_path}/compiled\nexec gcc "$@"\n'
    )
    (tmp_path / "site-cc").chmod(0o755)
    cluster.add_module("site/1.0", f"prepend-path PATH {tmp_path}")
    study.set(threads="all", sizes=["L1x0.5", "L1x1"], slurm={"analysis": {"partition": "shared"}})
    keys = {"partition": "cpu", "account": "project", "time_limit": "2h"}
    study.config["platforms"] = {
        "epyc": study.platform | {"slurm": keys | {"constraint": "epyc", "max_nodes": 1}},
        "xeon": study.platform
        | {"slurm": keys | {"constraint": "xeon"}, "modules": "site/1.0", "compiler": "site-cc"},
    }
    assert study.set().command("plan").returncode == 0
    study.run("dataset", *SLURM)

    rows, first = study.rows(), cluster.jobs(study)
    nodes = rows.groupby("platform")["node"].agg(set)
    assert nodes["epyc"] <= {"a1", "a2"} and nodes["xeon"] == {"b1"}
    assert set((tmp_path / "compiled").read_text().splitlines()) == {"b1"}
    for name in ("epyc", "xeon"):
        assert study.read_json(f"probe/{name}.json")["hardware"]["cpus"] == CPUS
    for job in first:
        if job["Comment"].startswith(("probe", "measure")):
            asked = job["OverSubscribe"], job["NumCPUs"], job["MinMemoryNode"], job["Account"]
            assert asked == ("NO", str(CPUS), "0", "project")
        else:
            assert (job["NodeList"], job["OverSubscribe"]) == ("s1", "OK")
            assert job["MinMemoryNode"] != "0"
    earlier, later = (job for job in first if job["Comment"].startswith("measure epyc"))
    assert earlier["EndTime"] <= later["SubmitTime"] and later["TimeLimit"] == "02:00:00"
    assert not list((study.results / "logs/slurm").iterdir())

    kept = ("store", "summaries", "dataset")
    before = {folder: stamps(study.results / folder) for folder in kept}
    declare(study, (1, 2))
    card = {"kind": "gpu", "backend": "opencl", "regions": "user/scale", "sizes": "small"}
    study.config["platforms"]["fat"] = card | {"slurm": {"partition": "gpu", "gpus": "a100:1"}}
    assert "measures 1 shard(s) of fat" in " ".join(study.set().command("plan").stdout.split())
    command = [BIN / "snakemake", "--profile", "profiles/slurm", "--directory", study.set().root]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    added = cluster.jobs(study)[len(first) :]
    assert labels(added) == [
        *("draw", "label fat", "measure fat/user/scale/1000", "page", "probe fat"),
        *("search epyc/stream/triad", "search fat/user/scale", "search xeon/stream/triad"),
        "summarise fat/user/scale",
    ]
    (on_card,) = (job for job in added if job["Comment"].startswith("measure"))
    assert (on_card["NodeList"], on_card["TimeLimit"]) == ("c1", "00:30:00")
    assert "gpu:a100:1" in on_card["TresPerNode"]
    assert on_card["OverSubscribe"] == "OK" and on_card["MinMemoryNode"] != "0"
    sharing = study.rows().groupby("platform")["node_sharing"].agg(set).to_dict()
    assert sharing == {"epyc": {"exclusive"}, "xeon": {"exclusive"}, "fat": {"shared"}}
    for folder in kept:
        assert stamps(study.results / folder).items() > before[folder].items()
    page = Page(study.results / "report.html").text
    assert "Platform xeon" in page and "BLOCK=16" in page and "not the job's alone" in page


@needs("pretend pmu")
def test_a_first_study_on_emerald_rapids_runs_to_models_and_a_report(cluster, study):
    """PAPI is real, and has no presets for this CPU. The PMU under it is pretend."""
    regions = ["stream/triad", "polybench/gemm", "custom/collatz"]
    platform = {"counters": "auto", "slurm": {"partition": "cpu"}}
    small = {"regions": regions, "sizes": ["L1x0.5", "L2x0.25"]}
    study.config["platforms"] = {"emr": platform | small}
    study.set(models={"max_rows": 100, "cross_validation": False})
    study.set(repetitions=6).run(*SLURM, env=pretend("emerald-rapids"))
    rows, dataset = on_grid(study.rows()), study.read_json("dataset/emr/dataset.json")
    assert set(rows["counter_source"]) == {"papi"} and set(rows["node"]) <= {"a1", "a2", "b1"}
    assert rows["group"].nunique() > 1 and (rows["busiest_cycles"] > 0).all()
    usable = [name for name, each in dataset["counters"].items() if not each["dropped"]]
    assert len(dataset["counters"]) > 20 and not any("PAPI_" in name for name in usable)
    # Seven nodes share this machine, so cleaning may set a disturbed group aside.
    assert len(usable) >= 10
    assert not dataset["incomplete"] and not dataset["failures"]
    model = load_model(study.results / "models/emr/identify")
    assert sorted(model.classes_) == sorted(regions)
    assert usable[0] in Page(study.results / "report.html").text


def test_a_sites_rules_are_met_from_the_config(cluster, study, tmp_path):
    """The site's filter is a script before the real sbatch."""
    (tmp_path / "sbatch").write_text(
        "#!/bin/sh\nfor word; do case $word in --exclusive|--mem|--mem=*)\n"
        'echo "sbatch: error: $word is not allowed here" >&2; exit 1;; esac; done\n'
        f'exec {shutil.which("sbatch")} "$@"\n'
    )
    (tmp_path / "sbatch").chmod(0o755)
    site = {"env": {"PATH": f"{tmp_path}:{os.environ['PATH']}"}}
    refused = study.set(threads="all").on_slurm(constraint="epyc").command("run", *SLURM, **site)
    assert "is not allowed here" in refused.stderr and "`exclusive: false`" in refused.stderr
    assert refused.returncode == 1 and not cluster.jobs(study)
    study.on_slurm(constraint="epyc", exclusive=False, mem_per_cpu="600M")
    study.run("dataset", *SLURM, **site)
    jobs = cluster.jobs(study)
    assert {(job["OverSubscribe"], job["MinMemoryCPU"]) for job in jobs} == {("OK", "600M")}
    rows = study.rows()
    assert set(rows["node_sharing"]) == {"shared"} and rows["param.threads"].max() == CPUS


def test_a_partition_that_overrides_exclusive_gives_shared_rows(cluster, study):
    study.on_slurm(partition="crowded").run("collect", *SLURM)
    assert {job["OverSubscribe"] for job in cluster.jobs(study)} == {"YES"}
    assert set(study.rows()["node_sharing"]) == {"shared"}


def test_a_run_waits_for_drained_nodes_but_not_for_one_that_cannot_exist(cluster, study):
    unfit = study.on_slurm(partition="shared", cpus=4096).command("run", "collect", *SLURM)
    assert unfit.returncode == 1 and "Correct `platforms.local.slurm`" in unfit.stderr
    study.on_slurm(partition="shared")
    cluster.call("scontrol", "update", "NodeName=s1", "State=DRAIN", "Reason=test")
    try:
        study.run("collect", "--detach", *SLURM)
        eventually(lambda: [job["JobState"] for job in cluster.jobs(study)] == ["PENDING"])
    finally:
        cluster.call("scontrol", "update", "NodeName=s1", "State=RESUME")
    eventually(lambda: study.parts() and len(study.rows()) == 8)
    study.command("stop")


def test_a_dear_study_starts_only_with_a_cap_and_a_long_shard_is_spread_by_round(cluster, study):
    """The pilot's file is SYNTHETIC, and makes the region seem to take ten hours."""
    region = study.add_region("seems-slow", run="usleep(20000);")
    study.set(regions=[region], openmp=[STATIC, GUIDED], rounds=3, timeout_s=1e6)
    study.set(repetitions={"max": 15, "adaptive": True, "budget_s": 1e6}).on_slurm(partition="cpu")
    times = [[region, 16384, [1, "close", "static", 0], 36000]]
    write_json(study.results / "pilot/local.json", {"times": times})
    refused = study.command("run", "collect", *SLURM)
    assert refused.returncode == 1 and not cluster.jobs(study)
    (line,) = re.findall(r"^slurm: \{max_node_hours: \d+\}$", refused.stderr, re.MULTILINE)
    with (study.root / "config/config.yaml").open("a") as config:
        print(line, file=config)
    study.run("collect", *SLURM)

    rows, jobs = study.rows(), labels(collectors(cluster, study))
    assert {job.rpartition(" round ")[2] for job in jobs} == {"0", "1", "2"}
    assert len(study.parts()) == 1 and not rows.duplicated(KEY).any()
    assert (rows.groupby("round")["node"].nunique() == 1).all() and rows["node"].nunique() > 1
    assert (rows.groupby(PARAMETERS)["round"].nunique() == 3).all()
    assert status_of(study)["platforms"]["local"]["regions"][region]["done"] == ["L1x0.5"]


def test_a_sweep_survives_a_cancelled_job_a_dead_controller_and_a_stop(cluster, study, tmp_path):
    visits, hurry = tmp_path / "visits", tmp_path / "hurry"
    slow = study.add_region(
        "slow",
        setup=f'(void)!system("echo $SLURM_JOB_ID >> {visits}");',
        run=f'if (access("{hurry}", F_OK)) usleep(200000);',
    )
    study.set(regions=[slow], sizes=["L1x1", "L1x2"], repetitions=300, rounds=300, warmup=0)
    study.on_slurm(constraint="xeon")

    def job_at_work():
        (job,) = eventually(lambda: collectors(cluster, study, "RUNNING"))
        eventually(lambda: visits.exists() and visits.read_text().split().count(job["JobId"]) > 3)
        return job["JobId"]

    said = study.run("collect", *SLURM, "--detach").stderr
    controller = psutil.Process(int(said.partition("as process ")[2].partition(",")[0]))
    assert os.getsid(controller.pid) != os.getsid(0)
    cluster.call("scancel", job_at_work())
    eventually(lambda: len(collectors(cluster, study)) == 3)
    after_cancel = study.rows()
    assert len(after_cancel)

    job_at_work()
    status = status_of(study)
    progress = status["platforms"]["local"]["regions"][slow]
    assert status["running"] and (len(progress["running"]), len(progress["queued"])) == (1, 1)
    assert status["platforms"]["local"]["hours_left"] > 0 and status["node_hours_used"] > 0
    study.run("dataset", "--partial")
    assert len(study.read_json("partial/dataset/local/dataset.json")["incomplete"]) == 2

    controller.send_signal(signal.SIGKILL)
    eventually(lambda: not status_of(study)["running"])
    assert "job(s) in SLURM's queue" in study.command("run").stderr
    submitted, config = len(cluster.jobs(study)), study.read_json("work/config.json")
    study.run("-n", "--config", "repetitions=7")
    assert study.read_json("work/config.json") == config
    study.run("collect", *SLURM, "--detach")
    eventually(lambda: (study.results / "logs/run.log").read_text().count("following job") == 2)
    assert len(cluster.jobs(study)) == submitted

    assert "Stopped the run. Cancelled 2 job(s)." in study.command("stop").stdout
    assert not collectors(cluster, study, "RUNNING", "PENDING")
    after_stop = study.rows()
    assert len(after_stop) > len(after_cancel)

    hurry.touch()
    study.run("collect", *SLURM)
    rows = study.rows()
    assert len(rows) == 2 * 2 * 300 and not rows.duplicated(KEY).any()
    assert all_kept(after_cancel, rows) and all_kept(after_stop, rows)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"partition": "cpuu"}, "nvalid partition"),
        ({"partition": "gpu", "time_limit": "31min"}, "The partition allows 30 min"),
        ({"options": "--mem-per-cpu=2G"}, "Set `mem_per_cpu` instead"),
        (None, "There is no `sbatch` on PATH"),
    ],
)
def test_a_request_that_could_never_run_is_refused_at_once(cluster, study, tmp_path, keys, cause):
    for program in ("bash", "which"):
        (tmp_path / program).symlink_to(shutil.which(program))
    env = {"PATH": str(tmp_path)} if keys is None else {}
    done = study.on_slurm(**keys or {}).command("run", *SLURM, "--detach", env=env)
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert not cluster.jobs(study)


@needs("modules")
def test_what_cannot_be_measured_says_why_and_stops_nothing_else(cluster, study):
    # The region ends its collector, as the kernel would for want of memory.
    deadly = study.add_region("deadly", setup="kill(getppid(), SIGKILL);")
    study.config["platforms"] = {
        "mixed": study.platform | {"regions": [deadly, "stream/triad"]},
        "wide": study.platform | {"threads": [CPUS + 1]},
        "other": study.platform | {"hardware": {"cores": 4000}},
        "bare": study.platform | {"modules": ["absent/1"]},
        "blind": study.platform | {"counters": "auto"},
    }
    done = study.set().command("run", "collect", *SLURM)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    platforms = status_of(study)["platforms"]
    causes = {
        "mixed": "no progress in 3 jobs",
        "wide": f"may use only {CPUS} CPU(s)",
        "other": "declares `hardware.cores` as 4000",
        "bare": "`module load absent/1` failed",
    }
    if why_missing("counter hardware"):
        causes["blind"] = "under SLURM `counters: auto`"
    for name, cause in causes.items():
        (failure,) = platforms[name]["failures"]
        assert cause in failure["cause"] and cause in done.stderr
        assert cause in (study.root / failure["log"]).read_text()
    assert platforms["mixed"]["regions"]["stream/triad"]["done"] == ["L1x0.5"]


def test_the_cap_shortens_jobs_and_then_ends_the_sweep(cluster, study):
    study.set(slurm={"max_node_hours": 0.1}, threads="all").on_slurm(constraint="epyc")
    one_cpu = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    plan = json.loads(study.command("plan", "--pilot", *SLURM, "--json", **one_cpu).stdout)
    assert plan["platforms"]["local"]["node_hours"] > 0
    study.run("collect", *SLURM, "--set-resources", "measure:runtime=25", "measure:mem_mb=500")
    assert plan["platforms"]["local"]["missing"] == len(study.rows())
    jobs = cluster.jobs(study)
    assert [job["Comment"].split()[0] for job in jobs] == ["pilot", "probe", "measure"]
    assert [job["TimeLimit"] for job in jobs] == ["00:06:00", "00:05:00", "00:05:00"]
    assert jobs[-1]["MinMemoryNode"] == "500M"

    used = status_of(study)["node_hours_used"]
    study.set(slurm={"max_node_hours": used + 0.01}, flags="-O0")
    done = study.command("run", "collect", *SLURM)
    assert done.returncode == 1 and "Raise `slurm.max_node_hours`" in done.stderr.splitlines()[-1]
    assert len(cluster.jobs(study)) == len(jobs)
    assert study.build_dataset()["incomplete"]


def test_a_drained_partition_is_waited_for_and_ctrl_c_cancels_the_jobs(cluster, study, tmp_path):
    study.set(regions=[study.add_region("slow", run="sleep(9);")]).on_slurm(partition="gpu")
    cluster.call("scontrol", "update", "partitionname=gpu", "state=drain")
    command = [BIN / "hwsweep", "run", "-C", study.root, "collect", *SLURM]
    with (
        (said := tmp_path / "said").open("w") as file,
        subprocess.Popen(command, stderr=file) as run,
    ):
        try:
            eventually(lambda: "Trying again" in said.read_text() or run.poll())
            cluster.call("scontrol", "update", "partitionname=gpu", "state=up")
            eventually(lambda: collectors(cluster, study, "RUNNING") or run.poll())
        finally:
            run.send_signal(signal.SIGINT)
    assert run.returncode == 130 and "Cancelled 1 SLURM job(s)" in said.read_text()
    assert collectors(cluster, study, "CANCELLED")


def test_a_shard_goes_on_past_the_time_limit_unless_it_makes_no_progress(cluster, at_time_limit):
    study = at_time_limit
    eventually(lambda: len(collectors(cluster, study, "TIMEOUT")) >= 2)
    at_limit = study.rows()
    (study.root / "hurry").touch()
    eventually(lambda: "could not be measured" in (study.results / "logs/run.log").read_text())
    rows, jobs = study.rows(), labels(collectors(cluster, study))
    assert len(rows) == 2 * 50 and not rows.duplicated(KEY).any()
    assert len(at_limit) and all_kept(at_limit, rows)
    assert jobs.count("measure local/user/long/L1x0.5") >= 2
    assert jobs.count("measure local/user/stuck/L1x0.5") == 1
    (failure,) = status_of(study)["platforms"]["local"]["failures"]
    assert failure["region"] == "user/stuck" and "Raise `slurm.time_limit`" in failure["cause"]


def test_a_reason_that_has_stood_for_long_enough_ends_the_job(cluster, held):
    log = held.results / "logs/run.log"
    eventually(lambda: "could not be measured" in log.read_text())
    (failure,) = status_of(held)["platforms"]["local"]["failures"]
    cause = "would never start its job (PartitionTimeLimit)"
    assert cause in failure["cause"] and cause in log.read_text()
    assert cause in (held.root / failure["log"]).read_text()
    assert len(collectors(cluster, held, "CANCELLED")) == 1


@needs("two cores")
def test_tuning_in_a_job_ends_the_step_of_a_try_that_hangs(cluster, tmp_path):
    # With a SYNTHETIC cost for a team. Its hung step would hold the CPUs that the next try needs.
    source = """int main(void) {
        _Pragma("omp parallel") usleep(omp_get_num_threads() > 1 ? 400000 : 0);
        if (getenv("OMP_NUM_THREADS") && omp_get_max_threads() == 1) pause();
        puts("result 12345");
    }"""
    program = built(tmp_path, source)
    tune = f"{BIN}/hwsweep tune --budget 11 --json a.json -- srun {program} </dev/null"
    job = ["--exclusive", "--mem=0", "--constraint=epyc", "--cpus-per-task=2", "--time=2"]
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "SRUN_CPUS_PER_TASK": "2"}
    command = ["sbatch", "--wait", *job, "--output=job", f"--wrap={tune}"]
    done = subprocess.run(command, env=env, cwd=tmp_path, check=False, timeout=300)
    assert done.returncode == 0, (tmp_path / "job").read_text()
    tuning = read_advice(tmp_path / "a.json").tuning
    assert tuning.trials[0].environment == {"OMP_NUM_THREADS": "1"} and tuning.trials[0].cut_short
    assert tuning.rounds and not any("OMP_PLACES" in each.environment for each in tuning.trials)
