"""The `opencl` back end: PyOpenCL, for any vendor, times only."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pyopencl import Buffer

    from hwsweep.measure.gpu.workers import serving
else:
    import serving

Failure = serving.Failure
cl: Any = None
_REFUSALS = ("INVALID_WORK_", "INVALID_GLOBAL_WORK_SIZE", "INVALID_KERNEL_ARGS", "INVALID_ARG_")
_FAULTS = ("OUT_OF_HOST_MEMORY", "MEM_OBJECT_ALLOCATION_FAILURE", "DEVICE_NOT_AVAILABLE")


def _import_pyopencl() -> None:
    global cl
    # Its caches would put thousands of files in the user's home.
    os.environ["PYOPENCL_NO_CACHE"] = "1"
    warnings.simplefilter("ignore")
    try:
        import pyopencl
    except ImportError as error:
        fix = "Install it: pip install pyopencl."
        raise Failure("fault", f"`backend: opencl` needs PyOpenCL ({error}). {fix}") from None
    cl = pyopencl


def _devices() -> list[Any]:
    devices = []
    with suppress(cl.Error):
        for platform in cl.get_platforms():
            # A vendor's driver may be installed on a node that has none of its cards.
            with suppress(cl.Error):
                devices += platform.get_devices()
    if not devices:
        raise Failure(
            "fault",
            "There is no OpenCL device. Run on a node with a GPU and its driver (under SLURM, ask "
            "for one), or install PoCL (pocl-opencl-icd) to try it on the CPU.",
        )
    return devices


def _pci_bus_id(device: Any) -> str | None:
    if "cl_nv_device_attribute_query" in device.extensions:
        with suppress(cl.Error, AttributeError):
            bus, slot = device.pci_bus_id_nv, device.pci_slot_id_nv
            return f"{device.pci_domain_id_nv:04x}:{bus:02x}:{slot:02x}.0"
    return None


@contextmanager
def _launching() -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        if any(name in str(error) for name in _FAULTS):
            raise Failure("fault", f"The device is out of memory, or lost: {error}.") from None
        refused = any(name in str(error) for name in _REFUSALS)
        raise Failure("refused" if refused else "run_failed", str(error)) from None


class OpenCl(serving.Backend):
    def __init__(self, settings: serving.Settings) -> None:
        _import_pyopencl()
        devices, self._flags = _devices(), settings.flags
        gpus = [at for at, each in enumerate(devices) if each.type & cl.device_type.GPU]
        names = [each.name.strip() for each in devices]
        at, self._choice = serving.choose(settings.device, names, gpus[0] if gpus else None)
        self._device, self._is_gpu, self._cap_s = devices[at], at in gpus, settings.timeout_s
        self._buffers: dict[str, Buffer] = {}
        self._first: dict[str, Buffer] = {}
        try:
            self._context = cl.Context([self._device])
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            self._queue = cl.CommandQueue(self._context, properties=profiling)
        except cl.Error as error:
            raise Failure("fault", f"Cannot open {names[at]}: {error}. Is it in use?") from None

    def describe(self) -> serving.Description:
        self._require_compiler()
        device = self._device
        return serving.Description(
            model=device.name.strip(),
            multiprocessors=device.max_compute_units,
            is_gpu=self._is_gpu,
            compiler=f"{device.platform.name} {device.driver_version}",
            choice=self._choice,
            facts={
                "driver": device.driver_version,
                "OpenCL": device.version,
                "memory": f"{device.global_mem_size >> 20} MiB",
                "local memory": f"{device.local_mem_size >> 10} KiB",
                "largest work-group": str(device.max_work_group_size),
            },
            versions={"PyOpenCL": cl.VERSION_TEXT},
            peak_ghz=device.max_clock_frequency / 1000 or None,
            pci_bus_id=_pci_bus_id(device),
        )

    def load(self, arrays: Sequence[serving.Array]) -> None:
        for array in arrays:
            self._buffers.pop(array.name, None)
            self._first.pop(array.name, None)
        try:
            for array in arrays:
                size = array.size_bytes
                self._buffers[array.name] = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
                self.restore(array)
                if array.use == "inout":
                    # Restored before every launch, which over the bus would let the GPU idle.
                    copy = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
                    cl.enqueue_copy(self._queue, copy, self._buffers[array.name]).wait()
                    self._first[array.name] = copy
        except (cl.Error, Failure) as error:
            fix = "Leave this size out with `sizes:`, or free the device."
            raise Failure("fault", f"The arrays do not fit the device ({error}). {fix}") from None

    def _compile(self, source: str) -> Any:
        return cl.Program(self._context, source).build(self._flags)

    def _require_compiler(self) -> None:
        try:
            self._compile("__kernel void nothing(__global int *x) { *x = 0; }")
        except cl.Error as error:
            cause = serving.first_errors(str(error))
            fix = "Check `flags:` and the driver."
            raise Failure("fault", f"OpenCL cannot build any kernel: {cause}. {fix}") from None

    def build(self, source: Path, calls: Sequence[serving.Call]) -> None:
        try:
            program = self._compile(source.read_text(encoding="utf-8"))
        except cl.Error as error:
            self._require_compiler()
            raise Failure("compile_failed", serving.first_errors(str(error))) from None
        kernels = {call: self._kernel(program, call) for call in dict.fromkeys(calls)}
        self._calls = [(kernels[call], call) for call in calls]
        self._compiles_at_launch = self._device.platform.name == "Portable Computing Language"

    def _kernel(self, program: Any, call: serving.Call) -> Any:
        try:
            kernel = cl.Kernel(program, call.function)
        except cl.Error:
            raise Failure("compile_failed", f"the source has no kernel {call.function}") from None
        if kernel.num_args != len(call.arguments):
            counts = f"{kernel.num_args} argument(s), and {len(call.arguments)} are declared"
            raise Failure("compile_failed", f"{call.function} takes {counts}")
        for at, argument in enumerate(call.arguments):
            try:
                kernel.set_arg(at, self._value(argument))
            except cl.Error as error:
                cause = f"argument {at + 1} of {call.function} is not the declared {argument.kind}"
                raise Failure("compile_failed", f"{cause}: {error}") from None
        with _launching():
            local = kernel.get_work_group_info(
                cl.kernel_work_group_info.LOCAL_MEM_SIZE, self._device
            )
        # Drivers report these as a lack of resources, or crash.
        for what, needed, limit in (
            ("work-items in a group", np.prod(call.group_size), self._device.max_work_group_size),
            ("bytes of local memory", max(local, call.local_bytes), self._device.local_mem_size),
        ):
            if needed > limit:
                raise Failure("refused", f"it needs {needed:,} {what}; the limit is {limit:,}")
        return kernel

    def _value(self, argument: serving.Argument) -> Any:
        if argument.kind == "array":
            return self._buffers[argument.value]
        if argument.kind == "local":
            return cl.LocalMemory(argument.value)
        return np.dtype(serving.SCALARS[argument.kind]).type(argument.value)

    def restore(self, array: serving.Array) -> None:
        first = self._first.get(array.name) or np.memmap(array.path, np.uint8, "r")
        with _launching():
            cl.enqueue_copy(self._queue, self._buffers[array.name], first).wait()

    def execute(self) -> float:
        with _launching():
            self._queue.finish()
            events = self._enqueue()
            if self._compiles_at_launch:
                self._compiles_at_launch = False
                return self._await_compilation(events)
            cl.wait_for_events(events)
            return float(events[-1].profile.end - events[0].profile.start) / 1e9

    def _enqueue(self) -> list[Any]:
        # Held back until all are queued, so that Python's time does not fall between two calls.
        gate = [cl.UserEvent(self._context)] if len(self._calls) > 1 else []
        try:
            return [
                cl.enqueue_nd_range_kernel(
                    self._queue,
                    kernel,
                    np.multiply(call.groups, call.group_size).tolist(),
                    call.group_size,
                    wait_for=gate,
                )
                for kernel, call in self._calls
            ]
        finally:
            for event in gate:
                event.set_status(cl.command_execution_status.COMPLETE)
            self._queue.flush()

    def _await_compilation(self, events: list[Any]) -> float:
        """PoCL compiles each function when it is first launched, which must not count."""
        for event in events:
            self.allow("first launch", serving.PREPARATION_S)
            while event.command_execution_status > cl.command_execution_status.RUNNING:
                time.sleep(0.005)
            self.allow("launch", self._cap_s)
            event.wait()
        return float(sum(event.profile.end - event.profile.start for event in events)) / 1e9

    def copy(self, array: serving.Array, host: bytearray, to_device: bool) -> float:
        ends = (self._buffers[array.name], host)[:: 1 if to_device else -1]

        def copy() -> None:
            cl.enqueue_copy(self._queue, *ends, is_blocking=True)
            self._queue.finish()

        with _launching():
            return serving.seconds_of(copy)

    def fetch(self, array: serving.Array) -> Any:
        values = np.empty(self._buffers[array.name].size, np.uint8)
        with _launching():
            cl.enqueue_copy(self._queue, values, self._buffers[array.name]).wait()
        return values


if __name__ == "__main__":
    serving.serve(OpenCl)
