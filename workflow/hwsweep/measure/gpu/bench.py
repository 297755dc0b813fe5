"""A problem's arrays in scratch files, and the one worker at a time that holds them."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.files import writing_to
from hwsweep.measure.gpu.failures import KernelFailure
from hwsweep.measure.gpu.process import Worker
from hwsweep.measure.gpu.workers.serving import Array, Counted
from hwsweep.regions.dependencies import require_same_files
from hwsweep.regions.problems import Problem
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.grid import Values

# An execution of so many is replayed whole, which costs no more than going from checkpoints.
_FEW_LAUNCHES = 3


class Bench:
    def __init__(
        self, platform: GpuPlatform, problem: Problem, timeout_s: float, on_wait: Callable[[], None]
    ) -> None:
        self.platform, self.problem = platform, problem
        self._timeout_s, self._on_wait = timeout_s, on_wait
        self._folder = TemporaryDirectory(prefix="hwsweep-", ignore_cleanup_errors=True)
        self.scratch = Path(self._folder.name)
        self._arrays: list[Array] = []
        self._stopping = False
        self.worker: Worker | None = None
        # How many configurations the worker has been given.
        self.builds = 0
        # Set only to find what counting costs, since the counts are then those of a part.
        self.most_steps: int | None = None
        # Of each `count`: what it took, and what it would have taken without `most_steps`.
        self.count_seconds: list[tuple[float, float]] = []

    def close(self) -> None:
        self.dismiss()
        self._folder.cleanup()

    def dismiss(self) -> None:
        worker, self.worker, self.builds = self.worker, None, 0
        if worker:
            worker.close()

    def stop(self) -> None:
        self._stopping = True
        if worker := self.worker:
            worker.kill()

    def raise_if_stopped(self) -> None:
        if self._stopping:
            raise Interrupted("Stopped.") from None

    def start(self, launcher: Sequence[str] = ()) -> Worker:
        self.dismiss()
        self._arrays = self._arrays or self._write_arrays()
        self.worker = Worker(self.platform, self.scratch, self._timeout_s, self._on_wait, launcher)
        self.raise_if_stopped()
        try:
            self.worker.ask("open", settings=self.worker.settings)
            self.worker.ask("load", arrays=self._arrays)
        except KernelFailure as failure:
            if failure.from_outside:
                raise
            raise HwsweepError(f"The worker could not set the device up: {failure}") from None
        return self.worker

    def _write_arrays(self) -> list[Array]:
        arrays = []
        for at, (name, values) in enumerate(self.problem.arrays.items()):
            path, given = self.scratch / f"array{at}", self.problem.kernel.declaration.arrays[name]
            with writing_to(self.scratch):
                path.write_bytes(np.ascontiguousarray(values).data)
            files = str(path), f"{path}.result"
            arrays.append(Array(name, given.type, given.use, values.size, *files))
        return arrays

    def build(self, worker: Worker, configuration: Values) -> list[str]:
        """The functions that one execution calls."""
        kernel, size, path = self.problem.kernel, self.problem.size, self.scratch / "kernel.src"
        calls = kernel.calls(size, configuration)
        source = self.problem.source(configuration)
        if kernel.build:
            # A driver's cache may go by this text alone, and miss an edit to a header.
            source += f"#define HW_HEADERS_{kernel.build.dependencies.digest}\n"
        with writing_to(self.scratch):
            path.write_text(source, encoding="utf-8")
        self.builds += 1
        try:
            worker.ask("build", source=str(path), calls=calls)
        finally:
            # Each build reads the headers anew, and not even a failure of edited code is a row.
            if kernel.build:
                require_same_files(kernel, kernel.build.dependencies)
        return [call.function for call in calls]

    def count(self, worker: Worker, events: Sequence[str], repetitions: int) -> list[Counted]:
        kernel, began = self.problem.kernel, time.monotonic()
        # A checkpoint or a comparison of the arrays would miss what the source keeps elsewhere.
        whole = kernel.launches(self.problem.size) <= _FEW_LAUNCHES or kernel.has_own_state
        reply = worker.ask(
            "count",
            events=list(events),
            repetitions=repetitions,
            step=None if whole else len(kernel.declaration.launch),
            most_steps=self.most_steps,
        )
        seconds = time.monotonic() - began
        self.count_seconds.append((seconds, seconds / reply["share"]))
        return [Counted(*each) for each in reply["executions"]]

    def check(self, worker: Worker) -> None:
        worker.ask("check")
        outputs = {
            array.name: np.memmap(array.result, self.problem.arrays[array.name].dtype, "r")
            for array in self._arrays
            if array.name in self.problem.kernel.declaration.outputs
        }
        if wrong := self.problem.mismatch(outputs):
            raise KernelFailure("wrong_result", wrong)
