"""The `ktt` back end: the user's own KTT 2.2, under the interpreter that its pyktt was built for.

KTT compiles, launches, times and counts. Its tuning parameters and its handling of buffers are not
used: the source has its macros already, and KTT would upload every output again for each launch.
"""

from __future__ import annotations

import mmap
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence, Tuple  # noqa: UP035 (Python 3.8)

if TYPE_CHECKING:
    from hwsweep.measure.gpu.workers import (
        ktt_calls,
        ktt_causes,
        ktt_counters,
        ktt_library,
        serving,
    )
else:
    import ktt_calls
    import ktt_causes
    import ktt_counters
    import ktt_library
    import serving

Failure, KttError = serving.Failure, ktt_library.KttError
# Names of our own have a space, which those of arrays and functions cannot.
_ABSENT, _TRANSFERS = "never uploaded", "transfers only"
_NOTHING = {
    "CUDA": 'extern "C" __global__ void nothing(int *x) { *x = 0; }',
    "OpenCL": "__kernel void nothing(__global int *x) { *x = 0; }",
}
# KTT flushes no cache. So many calls run before a counted one, to leave there what it would meet.
_LEAD_IN = 2
# A name and the arguments of its template. Python 3.8 cannot subscript `tuple`.
_Function = Tuple[str, Tuple[str, ...]]  # noqa: UP006


def _checkpoint(array: serving.Array) -> str:
    return f"saved {array.name}"


def _first_values(array: serving.Array) -> str:
    return f"first {array.name}"


@contextmanager
def _launching() -> Iterator[None]:
    try:
        yield
    except KttError as error:
        if cause := ktt_causes.why_no_counters(str(error)):
            raise Failure("no_counters", cause) from None
        if (status := ktt_causes.status_of(str(error), "run_failed")) == "fault":
            raise Failure(status, f"The device is out of memory, or lost: {error}.") from None
        raise Failure(status, str(error)) from None


class Ktt(serving.Backend):
    def __init__(self, settings: serving.Settings) -> None:
        self._ktt = ktt = ktt_library.Library(settings)
        self._flags = " ".join(settings.flags)
        self._arguments = ktt_calls.Arguments(ktt)
        self._arrays: dict[str, serving.Array] = {}
        self._buffers: set[str] = set()
        self._definitions: dict[_Function, int] = {}
        self._kernel: int | None = None
        self._counters = ktt_counters.Counters(ktt)
        self._declare(_ABSENT)
        # Buffers are reached only while some kernel runs. This one is never compiled.
        carrier = ktt.call("AddKernelDefinition", _TRANSFERS, "")
        self._transfers = ktt.call("CreateSimpleKernel", _TRANSFERS, carrier)
        if ktt.platform.GetName() == "Portable Computing Language":
            # PoCL compiles at the first launch, and KTT does not tell when that is over.
            self.first_launch_s = 60.0

    def describe(self) -> serving.Description:
        self._require_compiler()
        return self._ktt.describe()._replace(legacy_counters=self._counters.have_old_names())

    def load(self, arrays: Sequence[serving.Array]) -> None:
        self._arrays.update((array.name, array) for array in arrays)
        self._written = [array for array in self._arrays.values() if array.use != "in"]
        self._has_checkpoint = False
        try:
            for array in arrays:
                self._allocate(array.name, array)
                self._fill(array.name, array)
                if array.use == "inout":
                    # Restored before every launch, which over the bus would let the GPU idle.
                    self._allocate(_first_values(array), array)
                    self._fill(_first_values(array), array)
        except Failure as error:
            fix = "Leave this size out with `sizes:`, or free the device."
            raise Failure("fault", f"The arrays do not fit the device ({error}). {fix}") from None

    def _declare(self, name: str) -> None:
        pyktt = self._ktt.pyktt
        use = pyktt.ArgumentAccessType.ReadWrite, pyktt.ArgumentMemoryLocation.Device
        managed = pyktt.ArgumentManagementType.User
        self._ktt.call("AddArgumentVectorInt", [0], *use, managed, False, name)

    def _allocate(self, name: str, array: serving.Array) -> None:
        """Grown on the device, since KTT would take the values one by one and keep a copy."""
        if name not in self._buffers:
            self._declare(name)
            self._transfer(lambda device: device.UploadBuffer(name))
            self._buffers.add(name)
        self._transfer(lambda device: device.ResizeBuffer(name, array.size_bytes, False))

    def _fill(self, name: str, array: serving.Array) -> None:
        # pyktt wants it writable.
        with Path(array.path).open("rb") as file:
            values = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        with values:
            pointer = self._ktt.pointer(values)
            self._transfer(lambda device: device.UpdateBuffer(name, pointer))

    def _forget(self) -> None:
        if self._kernel is not None:
            self._ktt.call("RemoveKernel", self._kernel)
            self._kernel = None
        while self._definitions:
            self._ktt.call("RemoveKernelDefinition", self._definitions.popitem()[1])
        self._arguments.forget()
        # KTT's cache goes by a function's name, not its source, and only this empties it.
        self._ktt.call("SetCompilerOptions", self._flags)

    def _compile(self, source: str, functions: Sequence[_Function]) -> str | None:
        """Why it failed, if it did."""
        ktt = self._ktt
        self._forget()
        ktt.call("SetKernelCacheCapacity", len(functions))
        for name, template in functions:
            definition = ktt.call("AddKernelDefinition", name, source, list(template))
            self._definitions[name, template] = definition
        every = list(self._definitions.values())
        self._kernel = ktt.call("CreateCompositeKernel", "configuration", every, lambda _: None)
        for definition in every:

            def launch_in_vain(device: Any, definition: int = definition) -> None:
                # KTT compiles only for a launch. It looks for the buffers next, and stops there.
                device.ChangeArguments(definition, [_ABSENT])
                device.RunKernel(definition)

            try:
                ktt.run(self._kernel, launch_in_vain)
            except KttError as error:
                if f"id {_ABSENT} was not found" not in str(error):
                    return str(error)
        return None

    def _require_compiler(self) -> None:
        if said := self._compile(_NOTHING[self._ktt.api], [("nothing", ())]):
            fix = "Check `flags:`, and that the toolkit in KTT suits the driver and the GPU."
            cause = serving.first_errors(said)
            raise Failure("fault", f"KTT cannot build any kernel: {cause}. {fix}")

    def build(self, source: Path, calls: Sequence[serving.Call]) -> None:
        distinct = list(dict.fromkeys(calls))
        functions = list(dict.fromkeys((call.function, call.template) for call in distinct))
        if said := self._compile(source.read_text(encoding="utf-8"), functions):
            if ktt_causes.status_of(said, "compile_failed") == "fault":
                raise Failure("fault", f"The device is out of memory, or lost: {said}.")
            self._require_compiler()
            log = said.partition(", additional info: ")[2]
            raise Failure("compile_failed", serving.first_errors(log or said))
        launches = {call: self._launch(call, distinct) for call in distinct}
        self._calls = [launches[call] for call in calls]

    def _launch(self, call: serving.Call, every: Sequence[serving.Call]) -> ktt_calls.Launch:
        definition, ids = self._definitions[call.function, call.template], self._arguments.ids(call)
        self._ktt.call("SetArguments", definition, ids)
        varies = any(c.function == call.function and c.arguments != call.arguments for c in every)
        vector = self._ktt.pyktt.DimensionVector
        sizes = vector(*call.groups), vector(*call.group_size)
        return ktt_calls.Launch(definition, *sizes, ids if varies else None)

    def _transfer(self, how: Callable[[Any], Any]) -> None:
        with _launching():
            self._ktt.run(self._transfers, how)

    def restore(self, array: serving.Array) -> None:
        if array.use == "inout":
            self._transfer(lambda device: device.CopyBuffer(array.name, _first_values(array)))
        else:
            self._fill(array.name, array)

    def copy(self, array: serving.Array, host: bytearray, to_device: bool) -> float:
        pointer, seconds = self._ktt.pointer(host), []

        def copy(device: Any) -> None:
            move = device.UpdateBuffer if to_device else device.DownloadBuffer
            seconds.append(serving.seconds_of(lambda: move(array.name, pointer)))

        self._transfer(copy)
        return seconds[0]

    def fetch(self, array: serving.Array) -> Any:
        values = bytearray(array.size_bytes)
        pointer = self._ktt.pointer(values)
        self._transfer(lambda device: device.DownloadBuffer(array.name, pointer))
        return values

    def execute(self) -> float:
        def launch(device: Any) -> None:
            device.SynchronizeDevice()
            queue, actions = device.GetDefaultQueue(), []
            try:
                for call in self._calls:
                    definition, groups, group_size = call.prepared(device)
                    actions.append(device.RunKernelAsync(definition, queue, groups, group_size))
            finally:
                # Also when a later call is refused, so that nothing is left running.
                for action in actions:
                    device.WaitForComputeAction(action)

        with _launching():
            # The sum of the device's own times for the calls.
            return float(self._ktt.run(self._kernel, launch).GetKernelDuration()) / 1e9

    def count(self, events: Sequence[str], restore: Callable[[], None]) -> list[Any]:
        with _launching():
            return [
                self._counters.read(self._kernel, self._calls, at, events, restore)
                for at in range(len(self._calls))
            ]

    def count_step(self, events: Sequence[str], calls: range) -> list[Any]:
        """Each pass starts from a checkpoint shortly before its call, not from the first call."""
        readings = []
        for at in calls:
            first = max(0, at - _LEAD_IN)
            if first:
                self._advance_checkpoint(self._calls[first - 1])
            elif at == 0:
                self._save_checkpoint()
            replayed = self._calls[first : at + 1]
            with _launching():
                readings.append(
                    self._counters.read(self._kernel, replayed, at - first, events, self._roll_back)
                )
        return readings

    def counted(self, readings: list[Any], weights: list[int]) -> serving.Counted:
        return serving.Counted(*ktt_counters.as_counts(readings, weights))

    def _advance_checkpoint(self, call: ktt_calls.Launch) -> None:
        self._roll_back()
        with _launching():
            self._ktt.run(self._kernel, lambda device: device.RunKernel(*call.prepared(device)))
        self._save_checkpoint()

    def _save_checkpoint(self) -> None:
        if not self._has_checkpoint:
            self._allocate_checkpoint()
        self._transfer(lambda d: [d.CopyBuffer(_checkpoint(a), a.name) for a in self._written])

    def _roll_back(self) -> None:
        self._transfer(lambda d: [d.CopyBuffer(a.name, _checkpoint(a)) for a in self._written])

    def _allocate_checkpoint(self) -> None:
        try:
            for array in self._written:
                self._allocate(_checkpoint(array), array)
        except Failure as error:
            raise Failure(
                "no_counters",
                f"Counting many launches takes another copy of the written arrays, which does not "
                f"fit the device ({error}). Use a smaller size, or `backend: cuda`.",
            ) from None
        self._has_checkpoint = True


if __name__ == "__main__":
    serving.serve(Ktt)
