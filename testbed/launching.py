"""Whole runs for tests, in this process or, as a script, in a SLURM job."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import psutil

from hwsweep.errors import HwsweepError
from hwsweep.measure.conditions import LoadMeter
from hwsweep.measure.harness import environment
from hwsweep.measure.launch.launcher import Launch, Launcher
from hwsweep.measure.preload.markers import MARKERS
from hwsweep.measure.probe import this_node
from hwsweep.study.cpu import CpuPlatform


def build_mpi_program(folder):
    source = Path(__file__).with_name("mpi_ranks.c")
    options = ["-fopenmp", f"-I{MARKERS}", "-o", folder / "ranks"]
    subprocess.run(["mpicc.mpich", source, *options], check=True)
    return folder / "ranks"


def alive(word):
    """The processes that have it among their arguments."""
    return [
        each for each in psutil.process_iter(["cmdline"]) if word in (each.info["cmdline"] or ())
    ]


def threads_in(output):
    """Each one's rank, world size, node and CPUs, as mpi_ranks.c prints them."""
    lines = [line.partition("thread ")[2].split() for line in output.splitlines()]
    return sorted(
        (int(rank), int(world), node, tuple(map(int, cpus.split(","))))
        for rank, world, node, cpus in filter(None, lines)
    )


class Runs:
    def __init__(self, folder, builds, counters="none"):
        platform = CpuPlatform()
        self.node = this_node(platform, builds).counting_with(counters, platform)
        self.folder, self.launcher = folder, Launcher(self.node, folder / "launch")

    def run(self, command, threads=1, affinity="close", **fields):
        launch = Launch(
            command=shlex.split(command),
            env=environment(self.node.topology, threads, affinity, "passive"),
            own_env={},
            cwd=self.folder,
            stdin=Path(os.devnull),
            output=self.folder / "output",
            errors=self.folder / "errors",
            threads=threads,
            affinity=affinity,
            ranks=None,
            nodes=1,
            events=(),
            cap_s=120,
        )
        return self.launcher.run(replace(launch, **fields))

    @property
    def output(self):
        return (self.folder / "output").read_text()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    runs, results = Runs(folder, folder / "builds"), {}
    for name, fields in json.loads(sys.argv[2]).items():
        before = LoadMeter.outside_cpu_s
        try:
            results[name] = asdict(runs.run(**fields)) | {"output": runs.output}
        except HwsweepError as error:
            results[name] = {"error": str(error)}
        results[name]["outside_cpu_s"] = LoadMeter.outside_cpu_s - before
        results[name]["left"] = len(alive(str(folder / "ranks")))
    print(json.dumps(results))
