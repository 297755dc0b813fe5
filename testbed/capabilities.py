"""What some tests need of the machine. Use as `@needs("papi")`."""

import os
import re
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.probe import probe_source, this_node
from hwsweep.measure.topology import read_topology
from hwsweep.study.cpu import CpuPlatform
from testbed.cluster import DAEMONS, find_program

needs = pytest.mark.needs

# No installation provides these, so they may be skipped even in CI.
CANNOT_BE_INSTALLED = {
    "counter hardware",
    "perf events",
    "real data",
    "nvidia gpu",
    "ktt",
    "debian 12 gcc",
}
KTT_PYTHON = os.environ.get("HWSWEEP_TEST_KTT_PYTHON")
# The folder with pyktt, unless that Python finds it by itself.
KTT_PATH = os.environ.get("HWSWEEP_TEST_KTT_PATH")
# Other people's measurements, which are not ours to commit. examples/ names their sources.
REAL_DATA = Path(os.environ.get("HWSWEEP_TEST_DATA") or Path(__file__).parents[2] / "shared/data")
# Clang can offload to the CPU as to a device with memory of its own, so that wrong maps show.
SEPARATE_DEVICE = "clang-15 -fopenmp-targets=x86_64-pc-linux-gnu -Wl,-rpath,/usr/lib/llvm-15/lib"
IN_OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def _probe(source, **keys):
    platform = CpuPlatform(**keys)
    with TemporaryDirectory() as builds:
        probe_source(this_node(platform, Path(builds)), platform, source)


def _require(condition, reason):
    if not condition:
        raise HwsweepError(reason)


def _pretend_pmu():
    _require(os.uname().machine == "x86_64", "libpfm4 knows the pretend CPUs only on x86-64")
    _probe("papi", events=["perf::TASK-CLOCK"])


def _tmpfs():
    mounted = subprocess.run([*IN_OWN_MOUNTS, "mount", "-t", "tmpfs", "x", "/mnt"], check=False)
    _require(mounted.returncode == 0, "this user may not mount a tmpfs")


def _programs(*names):
    for name in names:
        _require(find_program(name), f"{name} is not installed")


def _opencl():
    code = "import pyopencl; assert any(p.get_devices() for p in pyopencl.get_platforms())"
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    _require(found.returncode == 0, "there is no OpenCL device, such as PoCL gives")


def _nvidia_gpu():
    _programs("nvidia-smi")
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False)
    _require(b"GPU" in listed.stdout and find_spec("cupy"), "it needs a GPU and CuPy")


def _debian_12_gcc():
    said = subprocess.getoutput("gcc --version; gcc -dumpmachine")
    _require("Debian 12.2" in said and "x86_64" in said, "gcc is not Debian 12's for x86-64")


def _google_benchmark():
    _programs("g++")
    asked = subprocess.getoutput("g++ -print-file-name=libbenchmark.so")
    _require(Path(asked).is_absolute(), "libbenchmark-dev is not installed")


def _latex():
    _programs("pdflatex", "pdftotext")
    _require(subprocess.getoutput("kpsewhich booktabs.sty"), "LaTeX has no booktabs")


def _perf_events():
    said = subprocess.getoutput("perf stat -x, -e page-faults true")
    _require(re.search(r"(?m)^\d+,,page-faults", said), "the kernel lets perf count nothing")


_CHECKS = {
    "hyperfine": lambda: _programs("hyperfine"),
    "google benchmark": _google_benchmark,
    "perf": lambda: _programs("perf"),
    "perf events": _perf_events,
    "opencl": _opencl,
    "chromium": lambda: _programs("chromium"),
    "latex": _latex,
    "fortran": lambda: _programs("gfortran"),
    "mpi": lambda: _programs("mpicc.mpich", "mpirun.mpich"),
    "clang": lambda: _programs("clang-15", "clang++-15"),
    "offloading": lambda: _programs("clang-15", "clang-offload-packager-15"),
    "nvcc": lambda: _programs("nvcc"),
    "nvidia gpu": _nvidia_gpu,
    "ktt": lambda: _require(KTT_PYTHON, "HWSWEEP_TEST_KTT_PYTHON names no Python with pyktt"),
    "real data": lambda: _require(REAL_DATA.is_dir(), "HWSWEEP_TEST_DATA names no folder"),
    "slurm": lambda: _programs(*DAEMONS, "sbatch"),
    "modules": lambda: _programs("modulecmd"),
    "compiler": lambda: _probe("none"),
    "debian 12 gcc": _debian_12_gcc,
    "two cores": lambda: _require(read_topology().hardware.cores >= 2, "there is one core"),
    "valgrind": lambda: _probe("simulated"),
    "papi": lambda: _probe("papi", events=["perf::TASK-CLOCK"]),
    "counter hardware": lambda: _probe("papi", events=["PAPI_TOT_CYC", "PAPI_TOT_INS"]),
    "pretend pmu": _pretend_pmu,
    "tmpfs": _tmpfs,
}


@cache
def why_missing(capability):
    try:
        _CHECKS[capability]()
    except (HwsweepError, OSError) as error:
        return str(error)
    return None
