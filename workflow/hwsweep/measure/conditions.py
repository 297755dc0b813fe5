"""What can spoil measurements on this node, and how to fix it."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import psutil

from hwsweep.measure.topology import CPU_FOLDER, Topology, read_value
from hwsweep.store.provenance import OTHER_LOAD, VIRTUAL_MACHINE
from hwsweep.study.config import QUIET_CPUS

LOAD_WINDOW_S = 0.5


def _per_cpu(root: Path, cpus: Sequence[int], name: str) -> set[str]:
    return {read_value(root / CPU_FOLDER / f"cpu{cpu}" / name) for cpu in cpus} - {""}


def governor(topology: Topology, root: Path = Path("/")) -> str:
    return ", ".join(sorted(_per_cpu(root, topology.cpus, "cpufreq/scaling_governor"))) or "unknown"


def peak_ghz(topology: Topology, root: Path = Path("/")) -> float | None:
    """Of the fastest CPU. Most virtual machines do not give it."""
    stated = _per_cpu(root, topology.cpus, "cpufreq/cpuinfo_max_freq")
    return max((int(khz) for khz in stated if khz.isdigit()), default=0) / 1e6 or None


def node_warnings(topology: Topology, root: Path = Path("/")) -> list[str]:
    base, cpus = root / CPU_FOLDER, topology.cpus
    warnings = []
    if (name := governor(topology, root)) not in ("performance", "unknown"):
        warnings.append(
            f"Frequency scaling is on (governor {name}), so times follow the clock. "
            "Fix: `cpupower frequency-set -g performance`."
        )
    for switch, on, off in (("intel_pstate/no_turbo", "0", "1"), ("cpufreq/boost", "1", "0")):
        if read_value(base / switch) == on:
            warnings.append(
                "Turbo is on, so few threads run at a higher clock than many and speed-ups look "
                f"too low. Fix: write {off} to /{CPU_FOLDER}/{switch}."
            )
    if any(not each.isdigit() for each in _per_cpu(root, cpus, "topology/thread_siblings_list")):
        warnings.append(
            "SMT is on: a core's sibling CPU can take its caches and time. Threads get a core "
            f"each while there are enough. Fix: write off to /{CPU_FOLDER}/smt/control."
        )
    if _mixed_cores(root, cpus):
        warnings.append(
            "The cores are of mixed types, with different speeds and counters. "
            "Fix: keep to one type with `taskset -c LIST hwsweep run`."
        )
    quota, _, period = read_value(root / "sys/fs/cgroup/cpu.max").partition(" ")
    if quota.isdigit() and (share := int(quota) / int(period)) < len(cpus):
        warnings.append(
            f"A CPU quota allows {share:g} of the {len(cpus)} CPUs, so threads are paused at "
            "random. Fix: give the container whole CPUs (a cpuset) instead."
        )
    if " hypervisor" in read_value(root / "proc/cpuinfo"):
        warnings.append(VIRTUAL_MACHINE)
    return warnings


def _mixed_cores(root: Path, cpus: Sequence[int]) -> bool:
    efficient = set()
    for span in filter(None, read_value(root / "sys/devices/cpu_atom/cpus").split(",")):
        first, _, last = span.partition("-")
        efficient |= set(range(int(first), int(last or first) + 1))
    # Like cores differ a little in capacity where some may boost higher.
    capacities = [int(each) for each in _per_cpu(root, cpus, "cpu_capacity")] or [1]
    return len({cpu in efficient for cpu in cpus}) > 1 or min(capacities) < 0.85 * max(capacities)


class LoadMeter:
    """How busy other programs kept our CPUs since this was made or restarted."""

    # Of our MPI ranks that SLURM's daemon started, which the kernel does not add to our own.
    outside_cpu_s: ClassVar[float] = 0.0

    def __init__(self, cpus: Sequence[int]) -> None:
        self._names = {f"cpu{cpu}" for cpu in cpus}
        # The shortest time that can be judged. Each CPU adds the rounding of its own ticks.
        self.window_s = LOAD_WINDOW_S * max(1, len(cpus) ** 0.5 / 2)
        self.restart()

    def restart(self) -> None:
        self._began, self._before = time.monotonic(), self._sample()
        self.other_cpu_s = self.other_cpus = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def _sample(self) -> float:
        ticks = 0
        for line in read_value(Path("/proc/stat")).splitlines():
            name, *fields = line.split()
            if name in self._names:
                # User, nice and system time, and what a virtual machine's host took away.
                ticks += sum(map(int, fields[:3] + fields[7:8]))
        ours = sum(os.times()[:4]) + _live_childrens_seconds() + LoadMeter.outside_cpu_s
        return ticks / os.sysconf("SC_CLK_TCK") - ours

    def update(self) -> None:
        self.other_cpu_s = self._sample() - self._before
        self.other_cpus = self.other_cpu_s / max(self.seconds, self.window_s)

    def warnings(self) -> list[str]:
        return [OTHER_LOAD] if self.other_cpus >= QUIET_CPUS else []


def _live_childrens_seconds() -> float:
    """The kernel adds a child's time to ours only once it has ended."""
    try:
        # Far quicker than the search through all processes.
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return 0
    seconds = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds
