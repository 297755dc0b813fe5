"""Whole runs of a user's program, each under one configuration and counter group."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.measure import callgrind
from hwsweep.measure.harness import WAIT_POLICY, RegionFailure, environment
from hwsweep.measure.preload.recording import Recorded, Recording, Seen
from hwsweep.measure.probe import Node
from hwsweep.measure.processes import FROM_OUTSIDE, ending, last_words
from hwsweep.regions.programs import SweptProgram
from hwsweep.study.grid import UNBOUND, Configuration, Group

# Many programs crash without these, and they change nothing that a row claims.
_KEPT_VARIABLES = ("OMP_STACKSIZE", "GOMP_STACKSIZE", "OMP_CANCELLATION")


def why_not_as_asked(seen: Seen, threads: int) -> str | None:
    """Why a row of this region would claim a setting that it did not have."""
    if not seen.calls:
        return "it runs only inside another region, whose time includes it"
    if "proc_bind" in seen.clauses:
        return "it sets its own affinity, with proc_bind"
    if seen.threads != threads:
        return f"it ran on {seen.threads} thread(s) when {threads} were asked for"
    if "side_by_side" in seen.clauses:
        return "the program's own threads run it beside another region, on the same cores"
    if "varying_team" in seen.clauses:
        return "it changes its thread count between calls"
    if "num_threads" in seen.clauses and threads > 1:
        return "it sets its own thread count, with a num_threads or if clause"
    return None


class Runner:
    def __init__(self, node: Node, source: SweptProgram, size: str, cap_s: float) -> None:
        self._node, self._source, self._cap_s = node, source, cap_s
        self.command = [*source.program.command, *source.program.sizes[size]]
        # Of the latest run, from start to end.
        self.seconds = 0.0
        self._group: int | None = None
        self._stopping = self._paused = False

    def stop(self) -> None:
        """Safe in a signal handler. `run` then raises Interrupted."""
        self._stopping = True
        self._kill()

    def note_pause(self) -> None:
        self._paused = True

    def run(self, configuration: Configuration, group: Group) -> Recorded:
        """Raises RegionFailure for what is the program's fault, and so becomes a row."""
        killed = False
        while True:
            self._paused = False
            try:
                recorded = self._run_once(configuration, group)
            except RegionFailure as failure:
                if failure.from_outside and killed:
                    raise HwsweepError(
                        f"Program {self._source.name} was ended from outside twice ({failure}), as "
                        "happens when memory runs out. Free some or use a smaller size."
                    ) from None
                killed = failure.from_outside
                if not (killed or self._paused):
                    raise
            else:
                # A suspension would be part of some region's time.
                if not self._paused or group.is_untimed:
                    return recorded

    def _run_once(self, configuration: Configuration, group: Group) -> Recorded:
        threads, affinity = configuration[:2]
        policy, cap_s = WAIT_POLICY, self._cap_s
        if group.is_untimed:
            # Callgrind runs one thread at a time, and would count a spinning one's whole turn.
            affinity, policy, cap_s = UNBOUND, "passive", cap_s * callgrind.TIME_CAP_FACTOR
        env = environment(self._node.topology, threads, affinity, policy)
        env |= {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        env["PWD"] = str(self._source.root.absolute())
        with TemporaryDirectory(prefix="hwsweep-") as folder:
            recording = Recording(self._node, Path(folder), group.events)
            command, env = recording.command(self.command), recording.environment(env)
            code, said = self._execute(command, env, cap_s)
            recorded, unsimulated = recording.read(), recording.why_not_simulated(code)
        if unsimulated:
            raise RegionFailure("run_failed", unsimulated)
        errors = " ".join(sorted(recorded.errors))
        if code and ("error while loading shared libraries" in said or "libgomp: " in said):
            raise HwsweepError(f"Program {self._source.name} cannot run on this node: {said}")
        if errors and not (code and group.is_untimed):
            raise HwsweepError(f"Program {self._source.name} could not be watched. {errors}")
        if code:
            # A wrapper script reports a signal as 128 plus its number.
            outside = -code in FROM_OUTSIDE or code - 128 in FROM_OUTSIDE
            raise RegionFailure("run_failed", ending(code, errors or said), outside)
        if recorded.side_by_side > 1:
            raise HwsweepError(
                f"Program {self._source.name} ran parallel regions in {recorded.side_by_side} "
                "processes at once, which would be pinned to the same cores. Sweep one process."
            )
        return recorded

    def _execute(
        self, command: Sequence[str], env: dict[str, str], cap_s: float
    ) -> tuple[int, str]:
        """Its exit status, and the end of its standard error."""
        root, stdin = self._source.root, self._source.program.stdin
        timer = threading.Timer(cap_s, self._kill)
        with TemporaryFile() as errors, self._own_process_group():
            self._heed_stop()
            try:
                with (root / (stdin or os.devnull)).open("rb") as given:
                    began = time.monotonic()
                    process = subprocess.Popen(
                        command,
                        stdin=given,
                        stdout=subprocess.DEVNULL,
                        stderr=errors,
                        cwd=root,
                        env=env,
                        process_group=self._group,
                    )
            except OSError as error:
                raise HwsweepError(
                    f"Cannot start program {self._source.name}: {error.filename}: {error.strerror}."
                ) from None
            timer.start()
            try:
                # A stop just before the start had nothing to kill.
                if self._stopping:
                    self._kill()
                code = process.wait()
            finally:
                timer.cancel()
            self.seconds = time.monotonic() - began
            said = last_words(errors)[-300:]
        self._heed_stop()
        if code == -signal.SIGKILL and self.seconds >= cap_s:
            raise RegionFailure("timeout", f"the program ran past the cap of {cap_s:g} s")
        return code, said

    @contextmanager
    def _own_process_group(self) -> Iterator[None]:
        """Its leader kills it when our pipe closes, so nothing outlives even a killed collector."""
        leader = ["/bin/sh", "-c", "read _; kill -9 0"]
        with subprocess.Popen(leader, stdin=subprocess.PIPE, process_group=0) as process:
            self._group = process.pid
            try:
                yield
            finally:
                self._kill()
                self._group = None

    def _kill(self) -> None:
        if group := self._group:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def _heed_stop(self) -> None:
        if self._stopping:
            raise Interrupted("Stopped.")
