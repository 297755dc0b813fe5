"""The `openmp` back end: `target` regions, built by the user's C compiler. Times only."""

import ctypes
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from ctypes import c_int, c_size_t, c_void_p
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hwsweep.measure.gpu.workers import serving
else:
    import serving

Failure = serving.Failure
# The user's other OpenMP settings would change what a row claims to have measured.
_KEPT = ("OMP_DEFAULT_DEVICE", "OMP_TARGET_OFFLOAD")
_DEVICE_SOURCE = Path(__file__).with_name("openmp_device.c")


def _output_of(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(command, text=True, timeout=60, stderr=subprocess.DEVNULL)
    return ""


def _cpu_model() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1].strip() if found else os.uname().machine


class OpenMp(serving.Backend):
    # A driver may compile the device's code at the first launch.
    first_launch_s = 30.0

    def __init__(self, settings: serving.Settings) -> None:
        for name in list(os.environ):
            if name.startswith(("OMP_", "GOMP_", "KMP_")) and name not in _KEPT:
                del os.environ[name]
        self._settings, self._builds = settings, 0
        self._omp = omp = self._require_compiler()
        omp.omp_target_alloc.argtypes, omp.omp_target_alloc.restype = [c_size_t, c_int], c_void_p
        omp.omp_target_memcpy.argtypes = [c_void_p] * 2 + [c_size_t] * 3 + [c_int] * 2
        count, self._host = omp.omp_get_num_devices(), omp.omp_get_initial_device()
        wanted = settings.device or str(omp.omp_get_default_device())
        exists = wanted in map(str, range(count))
        # A device that the code was not built for leaves it to the host as well.
        self._kind = omp.where(int(wanted)) if exists else 0
        self._why_host = (
            f"The runtime has {count} device(s), but the code was not built for number {wanted}"
            if exists
            else f"The OpenMP runtime finds {count} offload device(s)"
        )
        if settings.device and not self._kind:
            raise Failure(
                "fault",
                f"`device: {wanted}` should be the number of an offload device. {self._why_host}. "
                "Check `compiler:` and `flags:`, or leave `device` out to run on the host.",
            )
        self._device = int(wanted) if self._kind else self._host
        omp.omp_set_default_device(self._device)

    def _compile(self, source: Path) -> Any:
        # The loader would take a library of the same name for the one that it has.
        self._builds += 1
        library = Path(self._settings.scratch, f"{os.getpid()}-{self._builds}.so")
        command = [*shlex.split(self._settings.compiler), "-O2", "-fopenmp", "-shared", "-fPIC"]
        command += ["-x", "c", str(source), "-x", "none", "-lm", *self._settings.flags]
        env = os.environ | {"LC_ALL": "C", "TMPDIR": self._settings.scratch}
        done = subprocess.run(
            [*command, "-o", library], capture_output=True, text=True, errors="replace", env=env
        )
        if done.returncode:
            raise Failure("compile_failed", serving.first_errors(done.stderr))
        try:
            return ctypes.CDLL(str(library))
        finally:
            library.unlink()

    def _require_compiler(self) -> Any:
        try:
            return self._compile(_DEVICE_SOURCE)
        except (Failure, OSError, ValueError) as error:
            cause = f"'{self._settings.compiler}' cannot build and load a `target` region: {error}"
            raise Failure(
                "fault", f"{cause}. Check `compiler:`, `flags:` and `modules:`."
            ) from None

    def describe(self) -> serving.Description:
        said = _output_of(*shlex.split(self._settings.compiler), "--version").strip()
        version = said.partition("\n")[0]
        if "Free Software Foundation" in said:
            # GCC starts with the name that it was called by, which changes no measurement.
            version = "gcc " + version.partition(" ")[2]
        number = f"OpenMP device {self._device}"
        model = f"{number} beside {_cpu_model()}" if self._kind else f"the host, {_cpu_model()}"
        if self._kind == 2:
            # OpenMP names no device, and numbers them in its own way.
            names = _output_of("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")
            model = names.splitlines()[0] if len(set(names.splitlines())) == 1 else model
        return serving.Description(
            model=model,
            multiprocessors=0 if self._kind == 2 else len(os.sched_getaffinity(0)),
            is_gpu=self._kind == 2,
            compiler=version,
            choice=f"It is {number}." if self._kind else f"{self._why_host}, so the host runs it.",
            facts={serving.RUNS_ON: number if self._kind else serving.HOST},
            versions={},
        )

    def load(self, arrays: Sequence[serving.Array]) -> None:
        self._buffers = {array.name: self._allocate(array) for array in arrays}
        self._first: dict[str, int] = {}
        for array in arrays:
            self.restore(array)
            if array.use == "inout":
                # Restored before every launch, which over the bus would let the GPU idle.
                self._first[array.name] = self._allocate(array)
                self._move(array, self._first[array.name], self._buffers[array.name])

    def _allocate(self, array: serving.Array) -> int:
        if address := self._omp.omp_target_alloc(array.size_bytes, self._device):
            return int(address)
        raise Failure("fault", "The arrays do not fit the device. Leave this size out.")

    def _move(self, array: serving.Array, to: int | bytearray, source: int | bytearray) -> float:
        """An int is an address on the device."""
        size = array.size_bytes
        ends = [
            each if isinstance(each, int) else (ctypes.c_char * size).from_buffer(each)
            for each in (to, source)
        ]
        devices = [self._device if isinstance(each, int) else self._host for each in ends]

        def move() -> None:
            if self._omp.omp_target_memcpy(*ends, size, 0, 0, *devices):
                raise Failure("fault", f"The runtime could not copy the array {array.name}.")

        return serving.seconds_of(move)

    def build(self, source: Path, calls: Sequence[serving.Call]) -> None:
        try:
            library = self._compile(source)
        except Failure:
            self._require_compiler()
            raise
        self._calls = [getattr(library, call.function) for call in calls]

    def restore(self, array: serving.Array) -> None:
        first = self._first.get(array.name) or bytearray(Path(array.path).read_bytes())
        self._move(array, self._buffers[array.name], first)

    def execute(self) -> float:
        """By the host's clock, since a `target` region returns when it is done."""
        arguments = list(map(c_void_p, self._buffers.values()))
        return serving.seconds_of(lambda: [call(*arguments) for call in self._calls])

    def copy(self, array: serving.Array, host: bytearray, to_device: bool) -> float:
        buffer = self._buffers[array.name]
        return self._move(array, buffer, host) if to_device else self._move(array, host, buffer)

    def fetch(self, array: serving.Array) -> Any:
        values = bytearray(array.size_bytes)
        self.copy(array, values, to_device=False)
        return values


if __name__ == "__main__":
    serving.serve(OpenMp)
