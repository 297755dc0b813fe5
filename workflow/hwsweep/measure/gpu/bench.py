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
from hwsweep.regions.problems import Arrays, Problem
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
        # What the scratch files hold, and what the worker does.
        self._written: Arrays = {}
        self._loaded: Arrays = {}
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
        self._loaded = self.problem.fixed_arrays
        arrays = self._write(self._loaded)
        self.worker = Worker(self.platform, self.scratch, self._timeout_s, self._on_wait, launcher)
        self.raise_if_stopped()
        try:
            self.worker.ask("open", settings=self.worker.settings)
            self.worker.ask("load", arrays=arrays)
        except KernelFailure as failure:
            if failure.from_outside:
                raise
            raise HwsweepError(f"The worker could not set the device up: {failure}") from None
        return self.worker

    def _array(self, name: str) -> Array:
        declared = self.problem.kernel.declaration.arrays
        path, given = self.scratch / f"array{list(declared).index(name)}", declared[name]
        elements = self._written[name].size
        return Array(name, given.type, given.use, elements, str(path), f"{path}.result")

    def _write(self, arrays: Arrays) -> list[Array]:
        for name, values in arrays.items():
            if self._written.get(name) is not values:
                self._written[name] = values
                array = self._array(name)
                with writing_to(self.scratch):
                    Path(array.path).write_bytes(np.ascontiguousarray(values).data)
                    # It is written in place, and may have been longer.
                    Path(array.result).unlink(missing_ok=True)
        return [self._array(name) for name in arrays]

    def _reload(self, worker: Worker, configuration: Values) -> None:
        """Those arrays that are not the same in this configuration as in the last."""
        self.problem = self.problem.at(configuration)
        try:
            arrays = self.problem.arrays
        except MemoryError as error:
            cause = f"its arrays do not fit the host's memory ({error})"
            raise KernelFailure("run_failed", cause, harmless=True) from None
        if changed := {n: each for n, each in arrays.items() if self._loaded.get(n) is not each}:
            worker.ask("reload", arrays=self._write(changed))
            self._loaded = arrays

    def build(self, worker: Worker, configuration: Values) -> list[str]:
        """The functions that one execution calls."""
        kernel, size, path = self.problem.kernel, self.problem.size, self.scratch / "kernel.src"
        step, repeats = kernel.step(size, configuration), kernel.repeats(size)
        self._reload(worker, configuration)
        source = self.problem.source(configuration)
        if kernel.build:
            # A driver's cache may go by this text alone, and miss an edit to a header.
            source += f"#define HW_HEADERS_{kernel.build.dependencies.digest}\n"
        with writing_to(self.scratch):
            path.write_text(source, encoding="utf-8")
        self.builds += 1
        try:
            worker.ask("build", source=str(path), step=step, repeats=repeats)
        finally:
            # Each build reads the headers anew, and not even a failure of edited code is a row.
            if kernel.build:
                require_same_files(kernel, kernel.build.dependencies)
        return [call.function for call in step] * repeats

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
            name: np.memmap(self._array(name).result, self._loaded[name].dtype, "r")
            for name in self.problem.kernel.declaration.outputs
        }
        if wrong := self.problem.mismatch(outputs):
            raise KernelFailure("wrong_result", wrong)
