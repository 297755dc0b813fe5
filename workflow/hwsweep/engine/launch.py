"""Snakemake as `hwsweep run` drives it: its command line, its start and its end."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from hwsweep.cluster.slurm import cancel_and_wait, known_live_jobs
from hwsweep.engine.installation import pipeline_folder
from hwsweep.errors import Interrupted
from hwsweep.jobs.lifetime import end_with_parent
from hwsweep.store.lease import is_running
from hwsweep.study.layout import Layout

log = logging.getLogger(__name__)

# What `hwsweep run` tells the Snakefile. First, that it probes this machine itself.
PROBED_VARIABLE = "HWSWEEP_PROBED"
REMEASURE_VARIABLE = "HWSWEEP_REMEASURE"
# Set where Snakemake may plan without the regions of programs that no probe has seen.
BEFORE_PROBES_VARIABLE = "HWSWEEP_BEFORE_PROBES"
TERSE_VARIABLE = "HWSWEEP_TERSE"
PARTIAL_VARIABLE = "HWSWEEP_PARTIAL"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Intent:
    """What a Snakemake command line asks for."""

    targets: Sequence[str]
    runs_jobs: bool = True
    # Whether it changes no file.
    dry: bool = False
    local: bool = True
    overrides_config: bool = False
    sets_cores: bool = False
    sets_verbosity: bool = False


def with_our_profile(arguments: list[str]) -> list[str]:
    """Snakemake would look for `slurm` only among the user's own profiles."""
    words: list[str] = []
    for each in arguments:
        words += each.split("=", 1) if each.startswith("--profile=") else [each]
    return [
        str(pipeline_folder() / "profiles/slurm")
        if before == "--profile" and word == "slurm"
        else word
        for before, word in zip(["", *words], words, strict=False)
    ]


def location(layout: Layout) -> list[str]:
    return ["--snakefile", str(pipeline_folder() / "Snakefile"), "--directory", str(layout.root)]


def run_snakemake(layout: Layout, arguments: list[str], variables: dict[str, str]) -> None:
    parent, stopped, signals = os.getpid(), [], []
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "hwsweep.cli.snakemake", *arguments],
        env=os.environ | variables,
        preexec_fn=lambda: end_with_parent(parent, signal.SIGKILL),
    )

    def stop(number: int, _: object) -> None:
        signals.append(number)
        # Asked to stop, Snakemake would wait for the shard in hand, which may take hours.
        # Killed, it leaves its jobs to notice, store what they have and end.
        with suppress(psutil.NoSuchProcess):
            stopped.extend([psutil.Process(process.pid), *psutil.Process(process.pid).children()])
            os.kill(process.pid, signal.SIGKILL)

    handlers = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        code = process.wait()
        _await_end(stopped)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if signals:
        # Ctrl-C is the user's wish. SIGTERM may only be a login node going down.
        if signal.SIGINT in signals and (count := cancel_and_wait(layout)):
            log.info("Cancelled %d SLURM job(s).", count)
        elif jobs := known_live_jobs(layout):
            log.info("%d SLURM job(s) go on; `hwsweep stop` cancels them.", len(jobs))
        raise Interrupted("Stopped. What was measured is stored; the same command goes on.")
    if code:
        sys.exit(code if code > 0 else 128 - code)


def _await_end(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline and any(is_running(each.pid) for each in processes):
        time.sleep(0.05)
