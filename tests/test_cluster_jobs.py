"""What cluster jobs ask for and refuse, as far as that shows without SLURM."""

import os
import subprocess

import pytest

import synthetic
from capabilities import needs
from cluster import eventually
from hwsweep.errors import HwsweepError
from hwsweep.study.durations import as_minutes
from hwsweep.tasks.needs import analysis_need
from studies import BIN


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
