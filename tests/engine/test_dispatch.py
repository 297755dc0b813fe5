"""The dispatcher on a SCRIPTED queue and clock, for what the SLURM of the other tests cannot show.

The reasons and their order follow the scheduler's source of 23.11 to 26.05, and its page of
reason codes. The store and the collectors are real.
"""

import os
import re

import pytest

from hwsweep.cluster.ledger import book_ended_jobs, node_hours_used
from hwsweep.cluster.output import output_path
from hwsweep.cluster.requests import Need, analysis, is_exclusive, measuring
from hwsweep.engine.batch import dispatch, rounds
from hwsweep.engine.batch.dispatch import Dispatcher
from hwsweep.engine.batch.task import Task
from hwsweep.files import write_json
from hwsweep.project.manifest import read_manifest
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.slurm import JobSettings
from hwsweep.sweeps.collect import collect
from hwsweep.sweeps.probe import probe_platform
from testbed.capabilities import needs
from testbed.scripted_queue import ScriptedQueue
from testbed.studies import KEY

HOUR = 3600


class Run:
    def __init__(self, study, queue, rule="probe"):
        self.study, self.queue, self.outcomes = study.open(), queue, []
        shards = self.study.shards("local")
        self.dispatcher = Dispatcher(self.study, shards, queue, clock=lambda: queue.now)
        self.log = study.results / "task.log"
        for subject in map(str, shards) if rule == "measure" else ["local"]:
            self.dispatcher.add(
                Task(rule, subject, self.log, 1, {}, queue.submit, self.outcomes.append)
            )

    def wait(self, seconds):
        for _ in range(seconds):
            self.dispatcher.step_if_due()
            self.queue.now += 1
        return self


def pending(*steps):
    return [(at, "PENDING", reason) for at, reason in steps]


def runs_at(at):
    return [(at, "RUNNING", "None"), (at + 20, "COMPLETED", "None")]


@pytest.mark.parametrize(
    ("steps", "start", "keys"),
    [
        # 23.11 without accounting: the main scheduler fails the job, and backfill starts it.
        ([(1, "InvalidAccount")], 29, {}),
        ([(1, "InvalidAccount")], 5 * HOUR, {}),
        # With accounting, while its database is out of reach.
        ([(1, "InvalidAccount"), (100, "Priority")], HOUR, {"accounts": True}),
        ([(1, "InvalidQOS"), (150, "Resources"), (200, "InvalidQOS")], 350, {}),
        ([(1, "PartitionConfig"), (60, "PartitionNodeLimit")], HOUR, {"away_until": HOUR}),
        ([(1, "ReqNodeNotAvail, Reserved for maintenance")], HOUR, {}),
        ([(1, "ReqNodeNotAvail, UnavailableNodes:n[1-4]")], HOUR, {}),
        ([(1, "Nodes required for job are DOWN, DRAINED or reserved for jobs in")], HOUR, {}),
        ([(1, "QOSMaxJobsPerUserLimit"), (900, "QOSMaxGRESPerUser")], HOUR, {}),
        ([(1, "SchedDefer"), (9, "Constraints"), (900, "JobHeldAdmin")], HOUR, {}),
    ],
)
def test_a_sound_job_is_waited_for_whatever_its_reason_says(study, steps, start, keys):
    run = Run(study, ScriptedQueue(pending(*steps) + runs_at(start), **keys)).wait(start + 60)
    assert run.outcomes == [True] and not run.queue.cancelled_at and len(run.queue.submitted) == 1


@pytest.mark.parametrize(
    ("steps", "keys", "since"),
    [
        ([(1, "PartitionConfig"), (60, "PartitionTimeLimit")], {}, 60),
        ([(1, "InvalidAccount")], {"accounts": True}, 0),
        ([(1, "PartitionNodeLimit")], {}, 0),
        # Between two passes of backfill, a reason goes back to None.
        ([(1, "QOSMinGRES"), (60, "None"), (130, "QOSMinGRES")], {}, 0),
        ([(1, "QOSMaxWallDurationPerJobLimit")], {}, 0),
        ([(1, "MaxMemPerLimit")], {}, 0),
        ([(1, "Reservation course was deleted")], {}, 0),
        ([(1, "Job's QOS not permitted to use this partition (cpu allows a not b)")], {}, 0),
    ],
)
def test_a_reason_is_final_once_it_has_stood_for_minutes(study, steps, keys, since):
    run = Run(study, ScriptedQueue(pending(*steps), **keys)).wait(since + 180)
    assert not run.queue.cancelled_at
    assert run.wait(70).outcomes == [False] and len(run.queue.submitted) == 1
    assert f"would never start its job ({steps[-1][1]})" in run.log.read_text()


def test_later_shards_do_not_each_wait_out_a_reason_that_proved_final(study):
    study.set(sizes=["L1x1", "L1x2", "L1x3"]).on_slurm(max_nodes=1)
    run = Run(study, ScriptedQueue(pending((1, "PartitionTimeLimit"))), "measure").wait(300)
    assert len(run.queue.cancelled_at) == 3
    for shard in run.study.shards("local"):
        assert "PartitionTimeLimit" in read_manifest(run.study.layout, shard).error


def test_what_sbatch_refuses_fails_at_once_unless_it_may_pass(study):
    queue = ScriptedQueue(runs_at(1))
    queue.refusals = ["Invalid account or account/partition combination specified"]
    assert Run(study, queue).wait(1).outcomes == [False]
    queue.refusals = ["QOSMaxSubmitJobPerUserLimit", "Rate limit exceeded, please retry later"]
    assert Run(study, queue).wait(90).outcomes == [True]


def test_a_waiting_run_asks_slurm_seldom(study):
    assert 1 < Run(study, ScriptedQueue(pending((1, "Priority")))).wait(300).queue.asked < 20


@needs("compiler")
def test_a_cost_that_only_the_probe_reveals_stops_the_run_before_any_shard(study):
    study.set(regions=["polybench/gemm"], sizes=["L1x1"], repetitions=100_000, timeout_s=1e6)
    run = Run(study, ScriptedQueue(runs_at(1)))
    assert run.dispatcher.check_cost() is None
    make_slow(study, "polybench/gemm", 50)
    assert run.wait(60).outcomes == [False] and "max_node_hours: " in run.log.read_text()


def make_slow(study, region, seconds):
    """A SYNTHETIC pilot."""
    times = [[region, 16384, [1, "close", "static", 0], seconds]]
    write_json(study.results / "pilot/local.json", {"times": times})


@pytest.mark.parametrize(("cap", "warned"), [(1, True), (1000, False)])
def test_a_run_says_at_its_start_that_the_cap_is_too_low(study, monkeypatch, cap, warned):
    make_slow(study.set(timeout_s=1e6, slurm={"max_node_hours": cap}), "stream/triad", HOUR)
    said = []
    monkeypatch.setattr(dispatch.log, "warning", lambda _, text: said.append(text))
    assert Run(study, ScriptedQueue(), "measure").dispatcher.check_cost() is None
    assert any("may go unmeasured" in text for text in said) == warned


def probe_a_long_shard_of_two_rounds(study):
    study.set(timeout_s=1e6, rounds=2, repetitions=4)
    make_slow(study, "stream/triad", HOUR)
    probe_platform(study.open(), "local")


@needs("compiler")
def test_a_round_returns_to_its_node_also_in_a_later_run_unless_that_is_down(study):
    probe_a_long_shard_of_two_rounds(study)
    queue = ScriptedQueue([(1, "RUNNING", "None")])
    queue.nodes = {0: "n7", 1: "n8"}
    (shard,) = Run(study, queue, "measure").wait(10).study.shards("local")
    assert [label for label, *_ in queue.submitted] == [
        f"measure {shard} round {n}" for n in (0, 1)
    ]

    # The run dies. Round 0 goes on, and the job of round 1 is lost.
    queue.ended[1] = "NODE_FAIL", "None"
    run = Run(study, queue, "measure").wait(10)
    collect(run.study, shard, 0)
    assert set(study.rows()["round"]) == {0}
    queue.ended |= {0: ("COMPLETED", "None")}
    assert len(queue.submitted) == 3 and "--nodelist=n8" in queue.submitted[2][1]["slurm_extra"]

    queue.ended[2] = "PENDING", "ReqNodeNotAvail, UnavailableNodes:n8"
    run.wait(60)
    label, request, _ = queue.submitted[3]
    assert label.endswith("round 1") and "--nodelist" not in request["slurm_extra"]
    collect(run.study, shard, 1)
    queue.ended[3] = "COMPLETED", "None"
    assert run.wait(60).outcomes == [True] and len(queue.submitted) == 4
    manifest = read_manifest(run.study.layout, shard)
    assert (manifest.missing, manifest.error) == (0, None)
    assert len(study.rows().drop_duplicates(KEY)) == len(study.rows()) == 8


@needs("compiler")
def test_a_shard_that_proves_long_ends_its_begun_round_on_the_same_node(study, monkeypatch):
    probe_platform(study.set(rounds=3, repetitions=6).open(), "local")
    queue = ScriptedQueue([(1, "RUNNING", "None")])
    queue.nodes = {0: "n7"}
    run = Run(study, queue, "measure").wait(10)
    collect(run.study, *run.study.shards("local"), 0)
    monkeypatch.setattr(rounds, "is_long", lambda *_: True)
    queue.ended[0] = "TIMEOUT", "TimeLimit"
    run.wait(60)
    returns = {
        label[-7:]: "--nodelist=n7" in request["slurm_extra"]
        for label, request, _ in queue.submitted[1:]
    }
    assert returns == {"round 1": True, "round 2": False}


@pytest.mark.slow
@needs("compiler")
@pytest.mark.parametrize("earlier_run", [False, True])
def test_under_a_time_budget_the_rounds_take_turns_on_two_nodes(study, monkeypatch, earlier_run):
    monkeypatch.setattr(rounds, "is_long", lambda *_: True)
    study.set(rounds=5, repetitions={"max": 10, "budget_s": 100})
    probe_platform(study.open(), "local")
    (shard,) = study.open().shards("local")
    queue = ScriptedQueue([(1, "RUNNING", "None")])
    queue.nodes = {0: "n7", 1: "n8"}
    run = Run(study, queue, "measure").wait(0 if earlier_run else 10)
    first = len(queue.submitted)
    assert first == (0 if earlier_run else 2)
    for round_, node in queue.nodes.items():
        monkeypatch.setenv("SLURMD_NODENAME", node)
        collect(run.study, shard, round_)
    queue.ended |= dict.fromkeys(range(first), ("COMPLETED", "None"))
    asked = {}
    for at_once in (2, 2, 1):
        start = len(queue.submitted)
        queue.nodes |= {start: "n7", start + 1: "n8"}
        run.wait(60)
        assert len(queue.submitted) == start + at_once
        for job, (label, request, _) in enumerate(queue.submitted[start:], start):
            (asked[int(label[-1])],) = re.findall(r"--nodelist=(\w+)", request["slurm_extra"])
            collect(run.study, shard, int(label[-1]))
            queue.ended[job] = "COMPLETED", "None"
    assert asked == {0: "n7", 1: "n8", 2: "n7", 3: "n8", 4: "n7"}
    assert run.wait(60).outcomes == [True]


@needs("compiler")
def test_a_round_that_cannot_be_measured_fails_its_shard_after_the_others(study):
    probe_a_long_shard_of_two_rounds(study)
    queue = ScriptedQueue([(1, "FAILED", "NonZeroExitCode")])
    queue.ended[0] = "RUNNING", "None"
    run = Run(study, queue, "measure").wait(100)
    assert not run.outcomes and len(queue.submitted) == 1 + 3
    (shard,) = run.study.shards("local")
    collect(run.study, shard, 0)
    queue.ended[0] = "COMPLETED", "None"
    manifest = read_manifest(run.wait(60).study.layout, shard)
    assert manifest.missing == 4 and "no progress in 3 jobs" in manifest.error


def asked(kind, **slurm):
    request = measuring(ScriptedQueue(), kind(slurm=slurm), "measure")
    keys = ("cpus_per_task", "mem_mb", "mem_mb_per_cpu", "gres")
    return is_exclusive(ScriptedQueue(), request), *(request[key] for key in keys)


@pytest.mark.parametrize(
    ("kind", "slurm", "request_"),
    [
        (CpuPlatform, {}, (True, -1, "0", None, None)),
        (CpuPlatform, {"mem": "none"}, (True, -1, None, None, None)),
        (CpuPlatform, {"mem": "1.5 GiB"}, (True, -1, 1536, None, None)),
        (CpuPlatform, {"mem_per_cpu": "2G"}, (True, -1, None, 2048, None)),
        (
            CpuPlatform,
            {"exclusive": False, "constraint": "genoa&ib"},
            (False, 128, 460800, None, None),
        ),
        (CpuPlatform, {"exclusive": "no", "cpus": 16}, (False, 16, 57600, None, None)),
        (
            GpuPlatform,
            {"partition": "gpu", "gpus": "a100:1"},
            (False, 4, 16384, None, "gpu:a100:1"),
        ),
        (GpuPlatform, {"partition": "gpu"}, (False, 4, 16384, None, "gpu:1")),
        (GpuPlatform, {"partition": "gpu", "exclusive": True}, (True, -1, "0", None, "gpu:1")),
        (
            GpuPlatform,
            {"partition": "gpu", "options": "--mem-per-gpu=8G"},
            (False, 4, None, None, "gpu:1"),
        ),
        (
            GpuPlatform,
            {"partition": "gpu", "options": "--gpus-per-node=a100:1"},
            (False, 4, 16384, None, None),
        ),
        # SLURM does not hand out this partition's GPUs.
        (GpuPlatform, {"partition": "old"}, (True, -1, "0", None, None)),
    ],
)
def test_what_a_collector_asks_for(kind, slurm, request_):
    assert asked(kind, **slurm) == request_


@pytest.mark.parametrize(
    ("slurm", "own", "request_"),
    [
        ({"mem": "200G"}, {}, (7000, None, 1)),
        ({"mem": "none"}, {"partition": "old"}, (None, None, 4)),
        ({"mem_per_cpu": 1000}, {}, (None, 1000, 7)),
        ({"mem_per_cpu": 1000}, {"mem": "9G"}, (9216, None, 1)),
    ],
)
def test_analyses_keep_the_sites_rule_for_memory(slurm, own, request_):
    request = analysis(ScriptedQueue(), JobSettings(**own), CpuPlatform(slurm=slurm), Need(7000, 5))
    assert (request["mem_mb"], request["mem_mb_per_cpu"], request["cpus_per_task"]) == request_


def test_the_cap_and_the_ledger_count_every_node_of_a_job(study):
    program = {"command": "mpirun -n {ranks} true", "parameters": {"ranks": [1, 2]}}
    study.set(regions=[], programs={"app": program}, slurm={"max_node_hours": 1})
    run = Run(study.on_slurm(nodes=4, max_nodes=3), ScriptedQueue(pending((1, "Priority")))).wait(2)
    ((_, request, _),) = run.queue.submitted
    assert (request["nodes"], request["runtime"]) == (4, 15)
    layout = run.study.layout
    layout.slurm_logs.mkdir(parents=True, exist_ok=True)
    for job, nodes in (("7", " on 4 node(s)"), ("8", "")):
        output_path(layout, True, job).write_text(f"The job began at 1000{nodes}\n")
        os.utime(output_path(layout, True, job), (0, 1000 + HOUR))
    assert node_hours_used(layout) == 5
    assert book_ended_jobs(layout, []) == 300 and node_hours_used(layout) == 5
