"""The `cuda` back end: CuPy builds with NVRTC, launches and times. A profiler outside counts."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import cupy

    from hwsweep.measure.gpu.workers import serving
else:
    import serving

Failure = serving.Failure
_DELAY = """extern "C" __global__ void hwsweep_delay(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}"""
_DELAY_CYCLES, _MOST_DELAY_CYCLES, _ATTEMPTS = 250_000, 4_000_000, 4
# The driver spells its errors CUDA_ERROR_NO_DEVICE, and the runtime cudaErrorNoDevice.
_FAULTS = "uncorrectable|unavailable|nodevice|system(not|driver)|contained|mps"
_REFUSALS = "invalidvalue|invalidconfiguration|launchoutofresources"


def _import_cupy(scratch: str) -> None:
    global cupy
    # Thousands of builds do not belong in the user's home. Later rounds find them here.
    os.environ["CUPY_CACHE_DIR"] = str(Path(scratch, "cupy"))
    # Debugging aids, which would change the times without a trace.
    for name in ("CUDA_LAUNCH_BLOCKING", "CUPY_CUDA_COMPILE_WITH_DEBUG"):
        os.environ.pop(name, None)
    try:
        import cupy
    except ImportError as error:
        raise Failure(
            "fault",
            f"`backend: cuda` needs CuPy ({serving.first_errors(str(error))}). Install the one for "
            "your CUDA: pip install cupy-cuda12x, or cupy-cuda13x.",
        ) from None


def _name(device: int) -> str:
    return str(cupy.cuda.runtime.getDeviceProperties(device)["name"].decode())


def _cxx_name(call: serving.Call) -> str:
    return f"{call.function}<{', '.join(call.template)}>" if call.template else call.function


def _cuda_errors() -> tuple[type[Exception], ...]:
    return cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError


class Cuda(serving.Backend):
    def __init__(self, settings: serving.Settings) -> None:
        _import_cupy(settings.scratch)
        self._flags, self._cap_s = tuple(settings.flags), settings.timeout_s
        self._calls: list[Callable[[], None]] = []
        self._buffers: dict[str, cupy.ndarray] = {}
        self._first: dict[serving.Array, cupy.ndarray] = {}
        try:
            # These are the ones that CUDA_VISIBLE_DEVICES leaves, numbered from 0.
            names = [_name(at) for at in range(cupy.cuda.runtime.getDeviceCount())]
            self._number, self._choice = serving.choose(settings.device, names, 0)
            cupy.cuda.Device(self._number).use()
            self._start, self._end = cupy.cuda.Event(), cupy.cuda.Event()
        except (RuntimeError, IndexError) as error:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            raise Failure(
                "fault",
                f"CUDA cannot open a GPU ({error}; CUDA_VISIBLE_DEVICES is "
                f"{'not set' if visible is None else repr(visible)}). Run on a node with a free "
                "NVIDIA GPU (under SLURM, ask for one), whose driver is as new as CuPy's CUDA.",
            ) from None
        self._delay, self._delay_cycles = self._require_compiler(), _DELAY_CYCLES

    def _require_compiler(self) -> Any:
        try:
            return cupy.RawModule(code=_DELAY, options=self._flags).get_function("hwsweep_delay")
        except Exception as error:
            raise Failure(
                "fault",
                f"NVRTC cannot build any kernel: {serving.first_errors(str(error))}. Check "
                "`flags:`, and that `modules:` or CUDA_PATH gives a CUDA toolkit for this GPU.",
            ) from None

    def describe(self) -> serving.Description:
        runtime, attributes = cupy.cuda.runtime, cupy.cuda.Device(self._number).attributes
        properties, driver = runtime.getDeviceProperties(self._number), runtime.driverGetVersion()
        nvrtc = ".".join(map(str, cupy.cuda.nvrtc.getVersion()))
        return serving.Description(
            model=_name(self._number),
            multiprocessors=properties["multiProcessorCount"],
            is_gpu=True,
            compiler=f"NVRTC {nvrtc}",
            choice=self._choice,
            facts={
                "compute capability": f"{properties['major']}.{properties['minor']}",
                "memory": f"{properties['totalGlobalMem'] >> 20} MiB",
                "L2": f"{properties['l2CacheSize'] >> 10} KiB",
                "driver's CUDA": f"{driver // 1000}.{driver % 1000 // 10}",
            },
            versions={"CuPy": cupy.__version__, "NVRTC": nvrtc},
            # CUDA 13 took the clock out of the properties.
            peak_ghz=attributes.get("ClockRate", 0) / 1e6 or None,
            pci_bus_id=runtime.deviceGetPCIBusId(self._number),
            number=self._number,
            major_capability=properties["major"],
        )

    @contextmanager
    def _launching(self) -> Iterator[None]:
        try:
            yield
        except _cuda_errors() as error:
            name = str(error).partition(":")[0].replace("_", "").lower()
            # A kernel with large private arrays may well be the cause of that.
            no_memory = re.search("outofmemory|memoryallocation", name) and not self._private_bytes
            if no_memory or re.search(_FAULTS, name):
                raise Failure("fault", f"The GPU is full, busy or faulty: {error}.") from None
            if re.search(_REFUSALS, name):
                raise Failure("refused", str(error)) from None
            status = "timeout" if "launchtimeout" in name else "run_failed"
            raise Failure(status, str(error)) from None

    def load(self, arrays: Sequence[serving.Array]) -> None:
        self._calls, self._private_bytes = [], 0
        names = {array.name for array in arrays}
        self._buffers = {name: each for name, each in self._buffers.items() if name not in names}
        self._first = {old: each for old, each in self._first.items() if old.name not in names}
        try:
            for array in arrays:
                size = array.size_bytes
                self._buffers[array.name] = buffer = cupy.empty(size, np.uint8)
                self.restore(array)
                if array.use == "inout":
                    # Restored before every launch, which over the bus would let the GPU idle.
                    self._first[array] = cupy.empty(size, np.uint8)
                    self._first[array].data.copy_from_device(buffer.data, size)
        except MemoryError as error:
            fix = "Leave this size out with `sizes:`, or free the GPU."
            raise Failure("fault", f"The arrays do not fit the GPU ({error}). {fix}") from None

    def build(self, source: Path, calls: Sequence[serving.Call]) -> None:
        # CuPy would keep every module on the device for ever.
        cupy.clear_memo()
        self._calls, self._private_bytes = [], 0
        distinct = list(dict.fromkeys(calls))
        with self._launching():
            kernels = self._functions(source.read_text(encoding="utf-8"), distinct)
            bound = {call: self._bound(kernels[_cxx_name(call)], call) for call in distinct}
        self._calls = [bound[call] for call in calls]

    def _functions(self, code: str, calls: Sequence[serving.Call]) -> dict[str, Any]:
        names = tuple(dict.fromkeys(map(_cxx_name, calls)))
        # Only NVRTC knows what C++ makes of a name. CuPy may not cache a build that asks it.
        ways = [names] if any(call.template for call in calls) else [None, names]
        for asked in ways:
            module = cupy.RawModule(code=code, options=self._flags, name_expressions=asked)
            try:
                return {name: module.get_function(name) for name in names}
            except cupy.cuda.compiler.CompileException as error:
                self._require_compiler()
                raise Failure("compile_failed", serving.first_errors(str(error))) from None
            except cupy.cuda.driver.CUDADriverError as error:
                if "NOT_FOUND" not in str(error):
                    raise
        raise Failure("compile_failed", f"the source has no kernel {' or '.join(names)}")

    def _bound(self, kernel: Any, call: serving.Call) -> Callable[[], None]:
        limit = kernel.max_threads_per_block
        self._private_bytes += kernel.local_size_bytes
        if (threads := prod(call.group_size)) > limit:
            cause = f"with {kernel.num_regs} registers each, the limit is {limit:,}"
            raise Failure("refused", f"it needs {threads:,} threads in a block; {cause}")
        arguments = tuple(
            self._buffers[value] if kind == "array" else np.dtype(serving.SCALARS[kind]).type(value)
            for kind, value in call.arguments
            if kind != "local"
        )
        return partial(kernel, call.groups, call.group_size, arguments, shared_mem=call.local_bytes)

    def restore(self, array: serving.Array) -> None:
        buffer = self._buffers[array.name]
        with self._launching():
            if array in self._first:
                buffer.data.copy_from_device(self._first[array].data, buffer.nbytes)
            else:
                # Named, since the copy is asynchronous and the mapping must outlast it.
                first = np.memmap(array.path, np.uint8, "r")
                buffer.set(first)
            cupy.cuda.runtime.deviceSynchronize()

    def _launch(self, calls: Sequence[Callable[[], None]]) -> None:
        for call in calls:
            call()

    def execute(self) -> float:
        for attempt in range(_ATTEMPTS):
            if attempt:
                for array in self._first:
                    self.restore(array)
                self.allow("launch", self._cap_s)
            seconds, idle_s = self._time_behind_delay()
            if idle_s <= seconds / 100:
                break
            self._delay_cycles = min(2 * self._delay_cycles, _MOST_DELAY_CYCLES)
        return seconds

    def _time_behind_delay(self) -> tuple[float, float]:
        """Also the most that the GPU may have waited for Python within that time.

        An idle GPU would stamp the start at once, and then wait for the launch. Kept busy, it finds
        the start, the calls and the end all queued."""
        with self._launching():
            cupy.cuda.runtime.deviceSynchronize()
            self._delay((1,), (1,), (np.int64(self._delay_cycles),))
            began = time.perf_counter()
            self._start.record()
            self._launch(self._calls)
            self._end.record()
            idle_s = time.perf_counter() - began if self._start.done else 0.0
            self._end.synchronize()
            return cupy.cuda.get_elapsed_time(self._start, self._end) / 1e3, idle_s

    def copy(self, array: serving.Array, host: bytearray, to_device: bool) -> float:
        buffer, values = self._buffers[array.name], np.frombuffer(host, np.uint8)

        def copy() -> None:
            buffer.set(values) if to_device else buffer.get(out=values)
            cupy.cuda.runtime.deviceSynchronize()

        with self._launching():
            return serving.seconds_of(copy)

    def fetch(self, array: serving.Array) -> Any:
        with self._launching():
            return self._buffers[array.name].get()

    def count(self, events: Sequence[str], restore: Callable[[], None]) -> list[Any]:
        return self.count_step(events, range(len(self._calls)))

    def count_step(self, events: Sequence[str], calls: range) -> list[Any]:
        """Marks them for Nsight Compute, which replays each alone and prints the counts itself."""
        with self._launching():
            cupy.cuda.runtime.profilerStart()
            try:
                self._launch(self._calls[calls.start : calls.stop])
                cupy.cuda.runtime.deviceSynchronize()
            finally:
                cupy.cuda.runtime.profilerStop()
        return [{} for _ in calls]


if __name__ == "__main__":
    serving.serve(Cuda)
