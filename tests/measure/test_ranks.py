"""MPI ranks, with real MPICH: on this machine, and on two nodes of a real SLURM."""

import json
import os
import shlex
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.launch.launcher import OVERLAP, OWN_BINDING
from hwsweep.measure.launch.outcome import _failure
from hwsweep.measure.launch.placement import Placement
from hwsweep.measure.topology import Topology, read_topology
from hwsweep.study.ranks import launcher_ranks, mpi_command, nodes_for
from testbed.capabilities import needs
from testbed.cluster import running_cluster
from testbed.launching import Runs, alive, build_mpi_program, threads_in
from testbed.studies import CHECKOUT

with_mpi = needs("mpi", "two cores", "compiler")
CORES = read_topology().cores


@pytest.mark.parametrize(
    ("command", "count", "program"),
    [
        ("mpirun -n {ranks} ./a -n 9", "{ranks}", "./a -n 9"),
        ("env A=/bin/srun /opt/mpiexec.hydra -genv A 1 -genv B=2 -l -np 4 a", "4", "a"),
        ("timeout 9 mpirun --mca btl self -x A --oversubscribe --np=3 a b", "3", "a b"),
        ("mpirun -ppn 2 -unknown 7 -other ./a", None, "./a"),
        ("srun -N2 -l -c 4 --exclusive --mpi pmi2 -n8 a -n 1", "8", "a -n 1"),
        ("srun --ntasks={ranks} -- a", "{ranks}", "a"),
        ("mpirun -n 1 a : -n 3 b", "4", "a : -n 3 b"),
        ("./a --with mpirun -n 2", None, None),
        ("./mpirun.sh -n 2", None, None),
    ],
)
def test_a_launchers_count_and_program_are_found(command, count, program):
    words = shlex.split(command)
    found = mpi_command(words)
    assert (launcher_ranks(words), found and " ".join(found.program)) == (count, program)


def test_no_rank_is_split_between_nodes():
    assert [nodes_for(*each, 8) for each in ((8, 1), (9, 1), (4, 3), (5, 3))] == [1, 2, 2, 3]
    assert nodes_for(1, 9, 8) > 10**9


@pytest.mark.parametrize(
    ("ranks", "affinity", "options"),
    [
        (2, "close", "-c0,8,1,9 -c2,10,3,11 -p{0},{1} -p{2},{3}"),
        (
            2,
            "spread",
            "-c0,8,1,9,2,10,3,11 -c4,12,5,13,6,14,7,15 -p{0},{1},{2},{3} -p{4},{5},{6},{7}",
        ),
        (3, "unbound", "-c0,8,1,9 -c2,10,3,11 -c5,13,6,14"),
    ],
)
def test_ranks_get_whole_cores_of_their_own(ranks, affinity, options):
    launch = SimpleNamespace(ranks=ranks, threads=2, nodes=1, affinity=affinity)
    topology = Topology(None, tuple((core, core + 8) for core in range(8)))
    assert " ".join(Placement.of(launch, None, topology).wrapper_options()) == options


def install(folder):
    build_mpi_program(folder)
    (folder / "script").write_text('#!/bin/sh\n"$@"\n')
    (folder / "script").chmod(0o755)
    return folder


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = install(tmp_path_factory.mktemp("a 100% folder"))
    return Runs(folder, folder / "builds")


def cores_of(output):
    """Each thread's rank, world size, node, and the number of the one core that it is bound to."""
    return [
        (*rest, next(at for at, core in enumerate(CORES) if {*cpus} <= {*core}))
        for *rest, cpus in threads_in(output)
    ]


@with_mpi
@pytest.mark.parametrize("launcher", ["mpirun.mpich", "srun --mpi=pmix", "./script mpirun.mpich"])
def test_threads_of_ranks_do_not_overlap(runs, launcher):
    two = runs.run(f"{launcher} -n 2 ./ranks", ranks=2)
    assert cores_of(runs.output) == [(0, 2, "here", 0), (1, 2, "here", 1)]
    one = runs.run(f"{launcher} -n 1 ./ranks", ranks=1, threads=2)
    assert cores_of(runs.output) == [(0, 1, "here", 0), (0, 1, "here", 1)]
    if "script" in launcher:
        assert two.peak_bytes is None and "memory is unknown" in two.notes[0]
    else:
        assert two.peak_bytes > 1.5 * one.peak_bytes and two.notes == ()


@with_mpi
@needs("papi")
def test_counts_are_summed_over_ranks_without_the_launchers(runs):
    runs, faults = Runs(runs.folder, runs.folder / "builds", "papi"), "perf::PAGE-FAULTS"
    alone = runs.run("true", events=(faults,)).counts[faults]
    both = runs.run("mpirun.mpich -n 2 true", ranks=2, events=(faults,)).counts[faults]
    assert both == pytest.approx(2 * alone, rel=0.2)


@with_mpi
def test_the_users_own_binding_is_kept_and_its_overlap_reported(runs):
    cpu = CORES[1][0]
    run = runs.run(f"mpirun.mpich -bind-to user:{cpu},{cpu} -n 2 ./ranks", ranks=2)
    assert [each[-1] for each in cores_of(runs.output)] == [1, 1]
    assert set(run.notes) == {OVERLAP, OWN_BINDING}


@with_mpi
@pytest.mark.parametrize(("ending", "code"), [("1", 1), ("2", 2), ("abort", 3), ("crash", -6)])
def test_a_run_ends_as_its_first_failing_rank_does(runs, ending, code):
    run = runs.run(f"mpirun.mpich -n 2 ./ranks {ending}", ranks=2, accepted=(0, 1))
    assert run.code == code and (run.peak_bytes is None) == (code != 1)


@pytest.mark.parametrize(("launchers", "code"), [(3, 3), (13, -13), (141, -13), (9, -13)])
def test_a_pipe_that_the_launcher_closed_does_not_hide_an_aborts_code(tmp_path, launchers, code):
    """The statuses are given here, since MPICH loses this race only now and then."""
    (errors := tmp_path / "errors").touch()
    launch = SimpleNamespace(errors=errors, accepted=())
    assert _failure(launch, launchers, [-signal.SIGPIPE]) == code


@with_mpi
def test_no_rank_outlives_the_cap(runs):
    program = str(runs.folder / "ranks")
    assert runs.run(f"mpirun.mpich -n 2 '{program}' hang", ranks=2, cap_s=0.5).timed_out
    assert not alive(program)


@with_mpi
@pytest.mark.parametrize(
    ("command", "fields", "cause"),
    [
        ("mpirun.mpich -n 2 ./absent", {}, r"Cannot start \./absent: No such file"),
        ("mpirun.mpich -wrong -n 2 ./ranks", {}, "started 0 of 2 rank"),
        ("mpirun.mpich -n 1 ./ranks", {}, "starts 1 rank.* where `ranks` is 2"),
        ("mpirun.mpich -n 2 ./ranks", {"nodes": 2}, r"this job has 1\. Set `slurm: {nodes: 2}`"),
        ("mpirun.mpich -n 2 ./ranks", {"threads": len(CORES)}, "do not fit a node's"),
    ],
)
def test_what_is_not_the_programs_fault_is_an_error(runs, command, fields, cause):
    with pytest.raises(HwsweepError, match=cause):
        runs.run(command, ranks=2, **fields)


@pytest.mark.slow
@with_mpi
@needs("slurm")
def test_ranks_run_through_srun_on_two_nodes(tmp_path):
    program, wide = install(tmp_path) / "ranks", {"ranks": 3, "nodes": 2}
    busy = "sh -c 'i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done'"
    cases = {
        "mpirun": wide | {"command": f"mpirun.mpich -n 3 {program}"},
        "srun": wide | {"command": f"srun -l -c 1 -n 3 {program}"},
        "hydra": wide | {"command": f"mpirun.mpich -l -n 3 {program}"},
        "script": wide | {"command": f"./script srun -n 3 {program}"},
        "one node": {"command": f"mpirun.mpich -n 2 {program}", "ranks": 2},
        "alone": wide | {"command": f"srun --mpi=none -n 3 {program}"},
        "crash": wide | {"command": f"mpirun.mpich -n 3 {program} crash"},
        "hang": wide | {"command": f"mpirun.mpich -n 3 {program} hang", "cap_s": 2},
        "busy": {"command": f"mpirun.mpich -n 1 {busy}", "ranks": 1},
    }
    work = shlex.join([sys.executable, "-m", "testbed.launching", str(tmp_path), json.dumps(cases)])
    job = ["--nodes=2", "--ntasks-per-node=1", "--exclusive", "--mem=0", "--constraint=epyc"]
    with running_cluster() as cluster:
        command = ["sbatch", "--wait", *job, f"--output={tmp_path}/job", f"--wrap={work}"]
        subprocess.run(command, env=os.environ | cluster.env, cwd=CHECKOUT, check=True, timeout=600)
    runs = json.loads((tmp_path / "job").read_text())
    for name in ("mpirun", "srun", "hydra", "script"):
        assert cores_of(runs[name]["output"]) == [(0, 3, "a1", 0), (1, 3, "a1", 1), (2, 3, "a2", 0)]
        assert bool(runs[name]["notes"]) == (name == "script")
    assert cores_of(runs["one node"]["output"]) == [(0, 2, "a1", 0), (1, 2, "a1", 1)]
    assert runs["mpirun"]["peak_bytes"] > 1.25 * runs["one node"]["peak_bytes"]
    assert "as an MPI job of its own" in runs["alone"]["error"]
    assert runs["crash"]["code"] == -signal.SIGABRT
    assert runs["hang"]["timed_out"] and not runs["hang"]["left"]
    assert 0.01 < runs["busy"]["outside_cpu_s"] < runs["busy"]["seconds"]
