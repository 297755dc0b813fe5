"""Topology and warnings. The larger machines are modelled, as folders shaped like sysfs."""

import os
import time

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.conditions import LOAD_WINDOW_S, LoadMeter, governor, node_warnings
from hwsweep.measure.topology import CPU_FOLDER, read_topology
from testbed.capabilities import needs
from testbed.studies import other_load


def write(root, name, value):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(f"{value}\n")


def model_node(root, smt=False):
    """Two sockets of four cores. As on many Xeons, consecutive CPUs alternate between sockets."""
    write(root, "proc/cpuinfo", "model name\t: Modelled   CPU\n")
    cpus = range(16 if smt else 8)
    for cpu in cpus:
        folder, siblings = f"{CPU_FOLDER}/cpu{cpu}", f"{cpu % 8},{cpu % 8 + 8}" if smt else cpu
        write(root, f"{folder}/topology/physical_package_id", cpu % 2)
        write(root, f"{folder}/topology/thread_siblings_list", siblings)
        write(root, f"{folder}/cpufreq/scaling_governor", "performance")
        caches = [
            (1, "Data", 48),
            (1, "Instruction", 32),
            (2, "Unified", 1024),
            (3, "Unified", 8192),
        ]
        for index, (level, kind, size) in enumerate(caches):
            shared = ",".join(map(str, cpus[cpu % 2 :: 2])) if level == 3 else siblings
            fields = {"level": level, "type": kind, "size": f"{size}K", "shared_cpu_list": shared}
            for name, value in fields.items():
                write(root, f"{folder}/cache/index{index}/{name}", value)
    return read_topology(root, cpus)


def test_cores_sockets_and_caches(tmp_path):
    topology = model_node(tmp_path, smt=True)
    assert topology.hardware.model_dump() == {
        "model": "Modelled CPU",
        "cores": 8,
        "cpus": 16,
        "sockets": 2,
        "l1": 48 << 10,
        "l2": 1 << 20,
        "l3": 8 << 20,
        "l3_total": 16 << 20,
    }
    assert topology.places(8) == [0, 2, 4, 6, 1, 3, 5, 7]
    assert topology.places(9)[:4] == [0, 8, 2, 10]


def test_only_the_allowed_cpus_count(tmp_path):
    model_node(tmp_path, smt=True)
    topology = read_topology(tmp_path, [2, 10, 12])
    assert (topology.hardware.cores, topology.hardware.sockets) == (2, 1)
    assert topology.places(2) == [2, 12]


@pytest.mark.parametrize(
    ("name", "value", "warning"),
    [
        (f"{CPU_FOLDER}/cpu3/cpufreq/scaling_governor", "powersave", "Frequency scaling"),
        (f"{CPU_FOLDER}/intel_pstate/no_turbo", 0, "Turbo"),
        (f"{CPU_FOLDER}/cpufreq/boost", 1, "Turbo"),
        (f"{CPU_FOLDER}/cpu0/topology/thread_siblings_list", "0,8", "SMT"),
        ("sys/devices/cpu_atom/cpus", "4-7", "mixed types"),
        ("sys/fs/cgroup/cpu.max", "200000 100000", "quota allows 2 of the 8"),
        ("proc/cpuinfo", "flags : fpu hypervisor", "virtual machine"),
    ],
)
def test_each_spoiler_gets_its_warning(tmp_path, name, value, warning):
    topology = model_node(tmp_path)
    assert (node_warnings(topology, tmp_path), governor(topology, tmp_path)) == ([], "performance")
    write(tmp_path, name, value)
    (found,) = node_warnings(topology, tmp_path)
    assert warning in found


@needs("compiler")
def test_other_load_is_noticed():
    meter = LoadMeter(sorted(os.sched_getaffinity(0)))
    with other_load():
        time.sleep(2 * LOAD_WINDOW_S)
        meter.update()
    assert "Other programs" in meter.warnings()[0]


def test_measuring_elsewhere_than_linux_is_refused(monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    with pytest.raises(HwsweepError, match="Measuring needs Linux, and this is Darwin"):
        read_topology()
