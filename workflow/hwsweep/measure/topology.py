"""The cores and caches that this process may use, from Linux's sysfs."""

import os
import platform
import re
import sys
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.study.hardware import Hardware
from hwsweep.study.slurm import SHARED_VARIABLE, in_slurm_job

CPU_FOLDER = "sys/devices/system/cpu"


@dataclass(frozen=True)
class Topology:
    hardware: Hardware
    # The allowed CPUs of each physical core, socket by socket.
    cores: tuple[tuple[int, ...], ...]

    @property
    def cpus(self) -> list[int]:
        return [cpu for core in self.cores for cpu in core]

    def places(self, threads: int) -> list[int]:
        """Threads share a core only when there are more of them than cores."""
        return [core[0] for core in self.cores] if threads <= len(self.cores) else self.cpus


def require_linux() -> None:
    if platform.system() != "Linux":
        raise HwsweepError(
            f"Measuring needs Linux, and this is {platform.system()}. Analysis works here: copy a "
            "study with its results/store from a Linux machine, and run it again."
        )


def is_shared_node() -> bool | None:
    """Whether SLURM may put other jobs beside this one. None outside SLURM, where nobody says."""
    if not in_slurm_job():
        return None
    if stated := os.environ.get(SHARED_VARIABLE):
        return stated == "1"
    # An allocation of the user's own.
    return int(os.environ.get("SLURM_CPUS_ON_NODE") or 0) < (os.cpu_count() or 0)


def node_name() -> str:
    """SLURM's name where there is one, since that is what --exclude takes."""
    return os.environ.get("SLURMD_NODENAME") or platform.node()


def withheld_cpus() -> int:
    """How many of its SLURM job's CPUs this process may not use."""
    assert sys.platform == "linux"
    given = min(int(os.environ.get("SLURM_CPUS_ON_NODE") or 0), os.cpu_count() or 0)
    return max(0, given - len(os.sched_getaffinity(0)))


def read_value(path: Path) -> str:
    """Empty where the kernel has no such file."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def read_topology(root: Path = Path("/"), allowed: Collection[int] | None = None) -> Topology:
    require_linux()
    assert sys.platform == "linux"
    cpus = sorted(os.sched_getaffinity(0) if allowed is None else allowed)
    base = root / CPU_FOLDER
    siblings = defaultdict(list)
    for cpu in cpus:
        topology = base / f"cpu{cpu}/topology"
        socket = int(read_value(topology / "physical_package_id") or 0)
        # Not core_id, which repeats between the dies of one socket.
        core = re.split("[,-]", read_value(topology / "thread_siblings_list") or str(cpu))[0]
        siblings[socket, int(core)].append(cpu)
    own = {level: size for level, _, size in _caches(base / f"cpu{cpus[0]}")}
    node = {cache for folder in base.glob("cpu[0-9]*") for cache in _caches(folder)}
    hardware = Hardware(
        model=_model(read_value(root / "proc/cpuinfo")),
        cores=len(siblings),
        cpus=len(cpus),
        sockets=len({socket for socket, _ in siblings}),
        l1=own.get(1, 0),
        l2=own.get(2, 0),
        l3=own.get(3, 0),
        l3_total=sum(size for level, _, size in node if level == 3),
    )
    return Topology(hardware, tuple(tuple(siblings[core]) for core in sorted(siblings)))


def _caches(cpu_folder: Path) -> list[tuple[int, str, int]]:
    """The level, sharing CPUs and bytes of each data cache."""
    caches = []
    for index in cpu_folder.glob("cache/index*"):
        size = re.fullmatch(r"(\d+)([KM]?)", read_value(index / "size"))
        if size and read_value(index / "type") != "Instruction":
            count = int(size[1]) << {"": 0, "K": 10, "M": 20}[size[2]]
            level = int(read_value(index / "level"))
            caches.append((level, read_value(index / "shared_cpu_list"), count))
    return caches


def _model(cpuinfo: str) -> str:
    def field(name: str) -> str:
        found = re.search(rf"^{name}\s*:[ \t]*(.*)$", cpuinfo, re.MULTILINE)
        return " ".join(found[1].split()) if found else ""

    arm = f"{platform.machine()} {field('CPU implementer')} {field('CPU part')}".strip()
    return field("model name") or field("cpu") or arm
