"""What cluster jobs ask for and refuse, as far as that shows without SLURM."""

import os
import subprocess
from contextlib import nullcontext

import pandas as pd
import pytest

from hwsweep.commands.init import init_study
from hwsweep.engine.batch.needs import analysis_need
from hwsweep.errors import HwsweepError
from hwsweep.project.here import require_wish_to_measure_here
from hwsweep.project.study import open_study
from hwsweep.study.durations import as_minutes
from testbed import synthetic
from testbed.capabilities import needs
from testbed.cluster import eventually
from testbed.studies import BIN, CHECKOUT, hwsweep


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("1:30", 2), ("04:00:00", 240), ("1-12", 2160), ("0-1:30", 90), ("1.5 H", 90)],
)
def test_time_limits_mean_what_they_mean_to_slurm(text, minutes):
    assert as_minutes(text) == minutes


def test_a_summary_asks_for_more_as_the_store_grows(study):
    needed = []
    for rows in (10, 100_000):
        synthetic.store_blocks(study.results / "store", synthetic.blocks([1.0] * rows))
        needed.append(analysis_need(study.open(), "summarise", "local/stream/triad", 1))
    assert needed[1].megabytes > needed[0].megabytes + 100 and needed[1].minutes > needed[0].minutes


@needs("compiler", "two cores")
def test_all_threads_are_not_taken_from_a_mask_that_lacks_some_of_the_jobs_cpus(study, monkeypatch):
    allowed = os.sched_getaffinity(0)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    os.sched_setaffinity(0, [min(allowed)])
    try:
        with pytest.raises(HwsweepError, match="CPU mask lacks 1 of the CPUs"):
            study.set(threads="all").collect()
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.slow
@needs("compiler")
def test_stop_ends_a_local_run_even_while_it_probes(study):
    compiler = study.root.parent / "slow-cc"
    compiler.write_text(f'#!/bin/sh\ntouch {compiler}.called; sleep 1; exec gcc "$@"\n')
    compiler.chmod(0o755)
    study.set(compiler=str(compiler), regions=[study.add_region("slow", run="sleep(9);")])
    with subprocess.Popen([BIN / "hwsweep", "run", "-C", study.root, "collect"]) as run:
        eventually(compiler.with_suffix(".called").exists)
        assert "Stopped the run." in study.command("stop").stdout
        assert run.wait(10) == 130
    assert "Nothing of this study is running." in study.command("stop").stdout


@pytest.mark.slow
@needs("compiler")
def test_a_clusters_platform_is_measured_here_only_on_request(study):
    study.on_slurm(partition="cpu")
    salloc = os.environ | {"SLURM_JOB_ID": "1", "SLURM_JOB_PARTITION": "cpu"}
    ways = [
        [BIN / "hwsweep", "run"],
        [BIN / "hwsweep", "run", "collect", "--config", "seed=1"],
        [BIN / "hwsweep", "plan", "--pilot"],
        [BIN / "snakemake", "-s", CHECKOUT / "Snakefile", "--cores=1", "collect"],
        [BIN / "python", "-m", "hwsweep.cli.job", "collect", "local/stream/triad/L1x0.5"],
    ]
    for command in ways:
        done = subprocess.run(command, cwd=study.root, env=salloc, capture_output=True, text=True)
        assert done.returncode == 1 and "`--profile slurm`" in done.stderr, done.stderr
        assert "Traceback" not in done.stderr and not (study.results / "store").exists()
    study.run("collect", "--here")
    assert len(study.rows()) == 8 and "node_sharing" not in study.rows()
    # With nothing left to measure, as on a laptop with a copy of the store.
    study.run("dataset")


@pytest.mark.parametrize("on_cluster", [True, False])
def test_the_overnight_preset_as_written_keeps_off_a_login_node(tmp_path, monkeypatch, on_cluster):
    init_study(tmp_path, "overnight")
    monkeypatch.setenv("PATH", str(tmp_path))
    if on_cluster:
        (tmp_path / "sbatch").touch(mode=0o755)
    with pytest.raises(HwsweepError, match="--profile slurm") if on_cluster else nullcontext():
        require_wish_to_measure_here(open_study(tmp_path), ["cluster"])


@pytest.mark.slow
@needs("compiler")
def test_rows_of_a_shared_node_say_so_also_in_an_export(study, monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setenv("HWSWEEP_SHARED_NODE", "1")
    study.collect()
    monkeypatch.delenv("SLURM_JOB_ID")
    assert study.set(repetitions=5).collect()["node_sharing"].value_counts()["shared"] == 8
    assert study.command("export").returncode == 0
    executions, back = study.results / "export/local/executions.csv", tmp_path / "back.parquet"
    assert hwsweep("import", executions, "-o", back).returncode == 0
    assert pd.read_parquet(back)["node_sharing"].value_counts().to_dict() == {"shared": 8}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mem": "lots"}, "not an amount of memory"),
        ({"mem": "8G", "mem_per_cpu": "1G"}, "not both"),
    ],
)
def test_a_mistake_in_a_sites_rules_is_named(study, keys, message):
    with pytest.raises(HwsweepError, match=message):
        study.on_slurm(**keys).open()
