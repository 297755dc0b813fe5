"""A FAKE of CuPy, for the GPU that is absent. It shows only how the worker behaves around one.

It knows the tests' kernels by name, and does their work in NumPy; with the setting `opencl`, PoCL
runs their sources instead. Its times and counts are made up. FAKE_GPU holds settings as JSON; the
macro FLAW picks a kernel's failure.
"""

import hashlib
import json
import os
import re
import signal
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

__version__ = "0.fake"
SETTINGS = json.loads(os.environ["FAKE_GPU"])
LOST = Path(SETTINGS["folder"], "lost")
UNDER_PROFILER = os.environ.get("FAKE_NCU_LAUNCHES")
gpu = SimpleNamespace(ms=0.0, busy=False, profiling=False, error=None)
print("A library may print on standard output.")


class CUDARuntimeError(RuntimeError):
    pass


class CUDADriverError(RuntimeError):
    pass


class CompileException(Exception):
    pass


def synchronize():
    gpu.busy = False
    if gpu.error:
        raise CUDARuntimeError(gpu.error)


class Buffer:
    def __init__(self, size, kind):
        if SETTINGS.get("full"):
            raise MemoryError(f"Out of memory allocating {size} bytes")
        self.values, self.nbytes, self.data = np.zeros(size, kind), size, self

    def set(self, values):
        self.values[:] = values

    def get(self, out=None):
        return np.positive(self.values, out=out)

    def copy_from_device(self, other, size):
        self.values[:size] = other.values[:size]
        gpu.ms += 100


class Event:
    def record(self):
        self.ms, self.done = gpu.ms, not gpu.busy

    def synchronize(self):
        synchronize()


class RawModule:
    def __init__(self, *, code, options, name_expressions=None):
        self.code, self.options, self.cxx_names = code, options, name_expressions or ()
        self.macros = {k: int(v) for k, v in re.findall(r"#define (\w+) (\d+)\n", code)}

    def get_function(self, name):
        if self.macros.get("FLAW") == 1 or "--bad" in self.options:
            raise CompileException('kernel.cu(3): error: identifier "nonsense" is undefined')
        is_known = name in self.cxx_names or 'extern "C"' in self.code
        if not is_known or name.partition("<")[0] not in self.code:
            raise CUDADriverError("CUDA_ERROR_NOT_FOUND: named symbol not found")
        # As CuPy does, by the source and the options.
        key = hashlib.sha256(f"{self.code} {self.options}".encode()).hexdigest()
        if not (cached := Path(os.environ["CUPY_CACHE_DIR"], key)).exists():
            cached.parent.mkdir(exist_ok=True)
            cached.touch()
            with Path(SETTINGS["folder"], "compiled").open("a") as log:
                print(name, file=log)
        return Kernel(name, self.macros, self.code)


@cache
def opencl_queue():
    import pyopencl as cl

    return cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))


@cache
def opencl_kernel(code, name):
    import pyopencl as cl

    return cl.Kernel(cl.Program(opencl_queue().context, code).build("-cl-opt-disable"), name)


class Kernel:
    max_threads_per_block, num_regs, local_size_bytes = 1024, 32, 0

    def __init__(self, name, macros, code):
        self.name, self.macros, self.code = name.partition("<")[0], macros, code
        self.demangled = f"void {name}(T1 *, T1 *)" if "<" in name else name

    def __call__(self, grid, block, arguments, *, shared_mem=0):
        assert type(grid) is type(block) is type(arguments) is tuple
        if self.name == "hwsweep_delay":
            gpu.busy = arguments[0] >= SETTINGS.get("launch_cycles", 0)
            return
        # An idle GPU waits for the launch.
        gpu.ms += block[0] / 1000 + (0 if gpu.busy else 0.01)
        self.block, self.shared_bytes = block[0], shared_mem
        arrays = [a.values.view(np.float32) if isinstance(a, Buffer) else a for a in arguments]
        if SETTINGS.get("opencl"):
            counts = self.on_opencl(grid, block, arrays)
        else:
            counts = getattr(self, self.name)(*arrays) or {}
        if gpu.profiling and self.macros.get("FLAW") != 8:
            with Path(UNDER_PROFILER).open("a") as file:
                print(json.dumps([self.demangled, block[0], counts]), file=file)

    def on_opencl(self, grid, block, arrays):
        import pyopencl as cl

        queue, flags = opencl_queue(), cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        buffers = [cl.Buffer(queue.context, flags, hostbuf=each) for each in arrays]
        opencl_kernel(self.code, self.name)(queue, np.multiply(grid, block), block, *buffers)
        for values, buffer in zip(arrays, buffers, strict=True):
            cl.enqueue_copy(queue, values, buffer)
        if self.name == "transpose":
            return {"mem_global_op": arrays[0].nbytes, "dram__bytes": 2.2 * arrays[0].nbytes}
        if self.name == "gemm":
            return {"ffma": arrays[2].size * self.macros["K"], "fadd": 0, "fmul": 0}
        return {}

    def advance(self, x, y):
        """Each launch does more work than the one before. A scratch array starts as NaN."""
        y[0] = np.nan_to_num(y[0]) + 1
        return {"inst_executed": 7 * float(y[0])}

    def scale(self, x, y):
        y[:] = 2 * x
        return {"inst_executed": 7}

    def sum_groups(self, values, sums, count):
        assert type(count) is np.uint32 and count == len(values)
        assert self.shared_bytes == 4 * self.block
        sums[:] = [part.sum() for part in np.array_split(values, len(sums))]
        return {"inst_executed": len(sums)}

    def trial(self, x, y):
        y[:] = 2 * x

    def add(self, x, y):
        y += x
        flaw = self.macros["FLAW"]
        if flaw == 4 or (flaw == 7 and UNDER_PROFILER):
            os.kill(os.getpid(), signal.SIGSEGV)
        elif flaw == 5:
            time.sleep(600)
        elif flaw == 6:
            gpu.error = "cudaErrorIllegalAddress: an illegal memory access was encountered"
        elif flaw == 9:
            LOST.touch()
            gpu.error = "cudaErrorUnknown: unknown error"

    def transpose(self, matrix, result):
        result[:] = matrix.reshape(self.macros["N"], -1).T.ravel()
        return {"mem_global_op": matrix.nbytes, "dram__bytes": 2.2 * matrix.nbytes}

    def gemm(self, a, b, c):
        rows, inner = self.macros["M"], self.macros["K"]
        c[:] = (a.reshape(rows, inner) @ b.reshape(inner, -1)).ravel()
        return {"ffma": c.size * inner * SETTINGS.get("miscount", 1), "fadd": 0, "fmul": 0}


def device_count():
    if LOST.exists() or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        raise CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return 2


def properties(number):
    return {
        "name": [b"Fake A100", b"Fake 3090"][number],
        "major": SETTINGS.get("major", 8),
        "minor": 0,
        "multiProcessorCount": 4,
        "totalGlobalMem": 1 << 30,
        "l2CacheSize": 1 << 20,
    }


empty = Buffer
clear_memo = dict
cuda = SimpleNamespace(
    Event=Event,
    Device=lambda number: SimpleNamespace(use=dict, attributes={"ClockRate": 1_000_000}),
    get_elapsed_time=lambda start, end: end.ms - start.ms,
    compiler=SimpleNamespace(CompileException=CompileException),
    driver=SimpleNamespace(CUDADriverError=CUDADriverError),
    nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        deviceGetPCIBusId=lambda number: f"0000:0{number}:00.0",
        deviceSynchronize=synchronize,
        driverGetVersion=lambda: 13000,
        getDeviceCount=device_count,
        getDeviceProperties=properties,
        profilerStart=lambda: setattr(gpu, "profiling", True),
        profilerStop=lambda: setattr(gpu, "profiling", False),
    ),
)
