"""What the workers share: the protocol, and the steps that measure one configuration.

KTT's worker runs under the user's interpreter, so this needs only Python 3.8 and its library.

A worker is a script that subclasses `Backend` and calls `serve`. Its one argument is a folder with
three named pipes: `requests` and `replies` carry one JSON object a line, and `lifeline` carries
nothing: the worker is killed when its other end closes. Libraries may print what they like.

A request names a public method of `_Steps` under `do`, and gives its arguments. It gets a `Reply`.
A named tuple travels as the list of its fields.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import resource
import signal
import sys
import time
import traceback
from pathlib import Path
from statistics import median
from typing import Any, Callable, NamedTuple, Sequence, TypedDict  # noqa: UP035 (Python 3.8)

# For all but an execution. Compilers take minutes over a kernel that is unrolled far.
PREPARATION_S = 600.0
# Notes wake the other process, so short executions share one.
_NOTE_EVERY_S = 0.25
_CHUNK = 1 << 24
# Among the facts of the `openmp` back end.
RUNS_ON, HOST = "target regions run on", "the host"
# Each type of scalar argument, with its code in `struct` and NumPy.
SCALARS = {"int": "i", "uint": "I", "long": "q", "ulong": "Q", "float": "f", "double": "d"}


class Failure(Exception):
    """The status is the configuration's (compile_failed, run_failed, wrong_result, timeout), or
    `fault` for what no configuration could help, or `no_counters`. The last two name their fix.
    Only after compile_failed and `refused`, a launch that never began, is the process used again.
    """

    def __init__(self, status: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Settings(NamedTuple):
    # A part of its name, or its number.
    device: str | None
    flags: list[str]
    timeout_s: float
    # Lasts as long as the session, and so over restarts.
    scratch: str
    ktt_api: str
    compiler: str


class Array(NamedTuple):
    name: str
    # float, double or int
    type: str
    # in, out, inout or scratch
    use: str
    elements: int
    # Files of bare values: what it holds before a launch, and where `check` puts an output.
    path: str
    result: str

    @property
    def size_bytes(self) -> int:
        return Path(self.path).stat().st_size


class Argument(NamedTuple):
    # With `array` the value is its name, and with `local` it is bytes of local memory, which CUDA
    # takes at the launch and not as an argument. Any other is among SCALARS.
    kind: str
    value: Any


class Call(NamedTuple):
    function: str
    groups: tuple[int, ...]
    group_size: tuple[int, ...]
    arguments: tuple[Argument, ...]
    # The arguments of a CUDA function template.
    template: tuple[str, ...]

    @property
    def local_bytes(self) -> int:
        return sum(value for kind, value in self.arguments if kind == "local")


def _call(function: str, groups: Any, group_size: Any, arguments: Any, template: Any) -> Call:
    """From JSON's lists, which could not be keys."""
    typed = tuple(Argument(*each) for each in arguments)
    return Call(function, tuple(groups), tuple(group_size), typed, tuple(template))


class Description(NamedTuple):
    """Of the open device. `Device` and `GpuProbe` explain the fields that they share with it."""

    model: str
    multiprocessors: int
    is_gpu: bool
    compiler: str
    choice: str
    facts: dict[str, str]
    versions: dict[str, str]
    peak_ghz: float | None = None
    # NVIDIA's only.
    pci_bus_id: str | None = None
    # Under `cuda`: the device's number, and the 8 of compute capability 8.0.
    number: int = 0
    major_capability: int = 0
    # Under `ktt`: whether it was built with the legacy CUPTI.
    legacy_counters: bool = False


class Counted(NamedTuple):
    """One execution."""

    # By event, for each call that was read. Empty where a profiler outside does the counting.
    counts: list[dict[str, float]]
    # For how many of the execution's calls each one stands.
    weights: list[int]


class Reply(TypedDict, total=False):
    description: Description
    seconds: list[float]
    # One for each repetition, and the share of an execution's calls that they stand for.
    executions: list[Counted]
    share: float
    # In place of a result: a `Failure`'s status and cause.
    error: str
    detail: str
    # A note before the reply. A worker that is then silent for over `allow` seconds has hung.
    stage: str
    allow: float


class Backend:
    """Its constructor takes the `Settings` and opens the device."""

    # Beyond the cap, for what a driver leaves until a kernel is first launched.
    first_launch_s = 2.0
    # `serve` sets this to send a note, with a stage and its seconds.
    allow: Callable[[str, float], None]

    def describe(self) -> Description:
        raise NotImplementedError

    def load(self, arrays: Sequence[Array]) -> None:
        """Put them on the device, in place of any of the same name. `build` follows."""
        raise NotImplementedError

    def build(self, source: Path, calls: Sequence[Call]) -> None:
        """Make this the configuration that is executed, and forget the one before."""
        raise NotImplementedError

    def restore(self, array: Array) -> None:
        """Give it its first values again."""
        raise NotImplementedError

    def execute(self) -> float:
        """Make all the calls, synchronised before and after. Their seconds on the device."""
        raise NotImplementedError

    def fetch(self, array: Array) -> Any:
        """What it holds now, as anything contiguous that `memoryview` takes."""
        raise NotImplementedError

    def copy(self, array: Array, host: bytearray, to_device: bool) -> float:
        """One way, synchronised. Its seconds by the host's clock."""
        raise NotImplementedError

    def count(self, events: Sequence[str], restore: Callable[[], None]) -> list[Any]:
        """A reading of each call of an execution. `restore` goes before each further pass."""
        raise Failure("no_counters", "This back end gives times only.")

    def count_step(self, events: Sequence[str], calls: range) -> list[Any]:
        """As `count`, for the next calls of a long execution. The arrays are as the calls before
        them left them, and end up as these leave them."""
        raise Failure("no_counters", "This back end gives times only.")

    def counted(self, readings: list[Any], weights: list[int]) -> Counted:
        return Counted(readings, weights)


def seconds_of(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def choose(wanted: str | None, names: Sequence[str], first_gpu: int | None) -> tuple[int, str]:
    """The number of the device to take, and a sentence that says why."""
    if wanted is None:
        at, why = first_gpu or 0, "the first GPU"
        if first_gpu is None:
            why = "the first device, since there is no GPU"
    else:
        by_number = [at for at in range(len(names)) if str(at) == wanted]
        # 3090 is a part of a name, but 1 is not meant as a part of A100.
        by_name = [at for at, name in enumerate(names) if wanted.lower() in name.lower()]
        found = by_number if wanted.isdigit() and len(wanted) < 3 else by_name
        if not found:
            listed = "; ".join(f"{at}: {name}" for at, name in enumerate(names))
            raise Failure("fault", f"No device matches `device: {wanted}`. There are: {listed}.")
        at, why = found[0], f"as `device: {wanted}` asks"
    return at, f"Took device {at} of {len(names)}, {names[at]}: {why}."


def first_errors(log: str) -> str:
    """What matters of a compiler's log, on one line."""
    errors = [line for line in log.splitlines() if "error" in line.lower()]
    return " ".join(" ".join(errors[:3] or [log]).split())[:400].rstrip(".")


class _Steps:
    """One public method for each request."""

    def __init__(
        self, backend: Callable[[Settings], Backend], send: Callable[[Reply], None]
    ) -> None:
        self._open_backend, self._send = backend, send
        self._noted: tuple[str, float] = ("", 0.0)
        self._noted_at = 0.0
        self._launched = False
        self._inputs_verified = True
        self._arrays: dict[str, Array] = {}

    def _allow(self, stage: str, seconds: float) -> None:
        now = time.monotonic()
        if (stage, seconds) != self._noted or now - self._noted_at > _NOTE_EVERY_S:
            self._noted, self._noted_at = (stage, seconds), now
            self._send({"stage": stage, "allow": seconds + _NOTE_EVERY_S})

    def answer(self, do: str, **arguments: object) -> Reply:
        self._noted = ("", 0.0)
        try:
            return getattr(self, do)(**arguments) or Reply()
        except Failure as failure:
            return {"error": failure.status, "detail": str(failure)}
        except OSError as error:
            return {"error": "fault", "detail": f"The worker failed: {error}. Is TMPDIR full?"}
        except Exception as error:
            # Unforeseen, so it must not be stored as the configuration's.
            traceback.print_exc()
            return {"error": "fault", "detail": f"The worker failed: {error!r}"}

    def open(self, settings: Settings) -> None:
        settings = Settings(*settings)
        self._cap_s = float(settings.timeout_s)
        self._backend = self._open_backend(settings)
        self._backend.allow = self._allow

    def describe(self) -> Reply:
        return {"description": self._backend.describe()}

    def load(self, arrays: list[Array]) -> None:
        arrays = [Array(*each) for each in arrays]
        self._arrays.update((array.name, array) for array in arrays)
        self._backend.load(arrays)

    def reload(self, arrays: list[Array]) -> None:
        """Those of one configuration, which alone fails if they do not fit."""
        try:
            self.load(arrays)
        except Failure as failure:
            raise Failure("run_failed", str(failure)) from None

    def build(self, source: str, step: list[Call], repeats: int) -> None:
        self._launched, self._call_count = False, len(step) * repeats
        self._backend.build(Path(source), [_call(*each) for each in step] * repeats)

    def check(self) -> None:
        """Leaves each output in its `result` file."""
        self._restore("out", "scratch", *([] if self._inputs_verified else ["in"]))
        self._execute()
        self._allow("transfer", PREPARATION_S)
        for array in self._used_as("out", "inout"):
            # In place, since the pages are cached by now.
            Path(array.result).touch()
            with Path(array.result).open("r+b") as file:
                file.write(self._backend.fetch(array))

    def time(self, warmups: int, repetitions: int) -> Reply:
        return {"seconds": [self._execute() for _ in range(warmups + repetitions)][warmups:]}

    def transfer(self) -> Reply:
        """To the device, and from it. The host's memory is paged in, as a program's arrays are."""
        seconds = [0.0, 0.0]
        for way, uses in enumerate([("in", "inout"), ("out", "inout")]):
            for array in self._used_as(*uses):
                self._allow("transfer", PREPARATION_S)
                host = bytearray(Path(array.path).read_bytes())
                # The median, since a driver sets its buffers up in the first.
                seconds[way] += median(self._backend.copy(array, host, not way) for _ in range(3))
        return {"seconds": seconds}

    def verify(self) -> None:
        """Fails unless the inputs are as they were loaded."""
        for array in self._used_as("in"):
            now = memoryview(self._backend.fetch(array)).cast("B")
            with Path(array.path).open("rb") as first:
                for start in range(0, len(now), _CHUNK):
                    if first.read(_CHUNK) != now[start : start + _CHUNK].tobytes():
                        raise Failure("wrong_result", f"it changed its input {array.name}")
        self._inputs_verified = True

    def count(
        self, events: list[str], repetitions: int, step: int | None, most_steps: int | None
    ) -> Reply:
        """With `step`, an execution is counted so many calls at a time. `most_steps` stops it
        early, which only shows what counting costs."""
        # Each counter could need a pass of its own, and counting slows a pass.
        self._count_s = PREPARATION_S + self._cap_s * len(events)
        executions = []
        for _ in range(repetitions):
            self._allow("count", self._count_s)
            self._restore("inout")
            self._inputs_verified = False
            if step:
                readings, weights = self._count_steps(events, step, most_steps)
            else:
                readings = self._backend.count(events, lambda: self._restore("inout"))
                weights = [1] * len(readings)
            executions.append(self._backend.counted(readings, weights))
        return {"executions": executions, "share": sum(weights) / self._call_count}

    def _count_steps(
        self, events: list[str], step: int, most_steps: int | None
    ) -> tuple[list[Any], list[int]]:
        """A launch's work follows from its function, its grid and what the arrays hold. So once a
        step changes no array, all later ones repeat it, and until then each must be counted."""
        steps, readings = self._call_count // step, []
        for at in range(steps):
            if at == most_steps:
                self._restore("out", "scratch")
                break
            self._allow("count", self._count_s)
            # Ever more rarely, since it takes transfers. The first steps meet other caches.
            compares = 2 <= at < steps - 1 and not at & (at - 1)
            before = self._written_digest() if compares else None
            readings += self._backend.count_step(events, range(at * step, (at + 1) * step))
            if compares and before == self._written_digest():
                return readings, [1] * (at * step) + [steps - at] * step
        return readings, [1] * len(readings)

    def _written_digest(self) -> bytes:
        digest = hashlib.sha256()
        for array in self._used_as("out", "inout", "scratch"):
            digest.update(self._backend.fetch(array))
        return digest.digest()

    def _used_as(self, *uses: str) -> list[Array]:
        return [array for array in self._arrays.values() if array.use in uses]

    def _restore(self, *uses: str) -> None:
        for array in self._used_as(*uses):
            self._backend.restore(array)

    def _execute(self) -> float:
        restored = self._used_as("inout")
        # A long transfer is no part of the execution, and a short one needs no note.
        if sum(array.elements for array in restored) > 1 << 18:
            self._allow("transfer", PREPARATION_S)
        self._restore("inout")
        grace = 0 if self._launched else self._backend.first_launch_s
        self._allow("launch", self._cap_s + grace)
        self._launched, self._inputs_verified = True, False
        seconds = self._backend.execute()
        if seconds > self._cap_s:
            raise Failure("timeout", f"an execution ran past the cap of {self._cap_s:g} s")
        return seconds


def _die_with(lifeline: Path) -> None:
    """A kernel that spins on would spoil the next sweep. The system sends this signal, so it works
    while a library holds the interpreter's lock, and whichever launcher stands in between."""
    end = os.open(lifeline, os.O_RDONLY | os.O_NONBLOCK)
    fcntl.fcntl(end, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(end, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)
    try:
        os.read(end, 1)
    except BlockingIOError:
        return
    sys.exit("The process that started this worker has ended.")


def serve(backend: Callable[[Settings], Backend]) -> None:
    pipes = Path(sys.argv[1])
    _die_with(pipes / "lifeline")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with (pipes / "requests").open() as requests, (pipes / "replies").open("w") as replies:
        steps = _Steps(backend, lambda reply: print(json.dumps(reply), file=replies, flush=True))
        for line in requests:
            print(json.dumps(steps.answer(**json.loads(line))), file=replies, flush=True)
