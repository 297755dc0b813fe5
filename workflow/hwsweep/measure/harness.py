"""One running harness process. c/harness.c gives the protocol."""

import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hwsweep.errors import HwsweepError
from hwsweep.measure.processes import FROM_OUTSIDE, ending, last_words
from hwsweep.measure.topology import Topology
from hwsweep.study.grid import UNBOUND, Configuration

WAIT_POLICY = "active"
WAKE_EVERY_S = 15


class RegionFailure(Exception):
    """The region failed in one configuration. This becomes a row, and the sweep goes on."""

    def __init__(self, status: str, detail: str, from_outside: bool = False) -> None:
        super().__init__(detail)
        self.status = status
        self.from_outside = from_outside


class Run(NamedTuple):
    warmups: int
    repetitions: int
    events: tuple[str, ...]


@dataclass(frozen=True)
class Executions:
    time_s: NDArray[np.float64]
    counts: NDArray[np.float64]
    # The first event on the thread that counted most of it.
    busiest: NDArray[np.float64] | None


def environment(topology: Topology, threads: int, affinity: str, policy: str) -> dict[str, str]:
    """The user's own OpenMP settings would change what a row claims to have measured."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OMP_", "GOMP_", "KMP_", "LIBOMP_"))
    }
    kept |= {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": policy}
    if affinity == UNBOUND:
        return kept | {"OMP_PROC_BIND": "false"}
    places = ",".join(f"{{{cpu}}}" for cpu in topology.places(threads))
    return kept | {"OMP_PROC_BIND": affinity, "OMP_PLACES": places}


class Harness:
    """`while_waiting` is called now and then during a long request."""

    def __init__(
        self,
        command: Sequence[str],
        size_bytes: int,
        threads: int,
        cap_s: float,
        env: dict[str, str],
        while_waiting: Callable[[], object] = lambda: None,
    ) -> None:
        self._while_waiting = while_waiting
        self._cap_s = cap_s
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed in __exit__)
        try:
            self._process = subprocess.Popen(
                [*command, str(size_bytes), str(threads), repr(cap_s)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                env=env,
            )
        except OSError as error:
            raise HwsweepError(
                f"Cannot start {command[0]}: {error.strerror}. The study folder must lie on a "
                "file system from which programs may be run."
            ) from None
        self._group_numbers: dict[Sequence[str], int] = {}
        self.seconds_in_region = 0.0
        self.last_execution_s = 0.0
        self.working_set_bytes: int | None = None
        self.dimensions: str | None = None
        self.cpus: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        with suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)
        self._process.wait()
        self._output.close()

    def kill(self) -> None:
        # Not Popen.kill, which takes a lock and so is not safe in a signal handler.
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)

    def await_setup(self) -> None:
        working_set, self.cpus, self.dimensions = self._reply().rstrip("\n").split(" ", 2)
        self.working_set_bytes = int(working_set)

    def select(self, configuration: Configuration) -> None:
        self._ask(f"schedule {configuration.schedule} {configuration.chunk}")

    def reset(self) -> None:
        self._ask("reset")

    def check(self, seconds: float = 0, first_slice: int = 0) -> None:
        """Reset, execute once, and compare with the serial result for about `seconds` at most."""
        self.last_execution_s = int(self._ask(f"check {first_slice} {seconds}")) / 1e9
        self.seconds_in_region += self.last_execution_s

    def run(self, warmups: int, count: int, events: tuple[str, ...] = ()) -> Executions:
        return self.run_all([Run(warmups, count, events)])[0]

    def run_all(self, runs: Sequence[Run]) -> list[Executions]:
        """In one exchange, since waking a sleeping process can cost more than a short run."""
        requests = []
        for warmups, count, events in runs:
            group = self._group_numbers.setdefault(events, len(self._group_numbers))
            requests.append(f"run {warmups} {count} {group} {','.join(events)}")
        replies = self._ask("\t".join(requests)).split("\tok ")
        return [self._parse(run, reply) for run, reply in zip(runs, replies, strict=True)]

    def _parse(self, run: Run, reply: str) -> Executions:
        values = np.fromstring(reply, dtype=np.float64, sep=" ")
        rows = values[1:].reshape(run.repetitions, -1)
        time_s = rows[:, 0] / 1e9
        self.seconds_in_region += values[0] / 1e9 + float(time_s.sum())
        return Executions(time_s, rows[:, 1:-1], rows[:, -1] if run.events else None)

    def _ask(self, request: str) -> str:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), request.encode() + b"\n")
        return self._reply()

    def _reply(self) -> str:
        assert self._process.stdout
        while not select.select([self._process.stdout], [], [], WAKE_EVERY_S)[0]:
            self._while_waiting()
        line = self._process.stdout.readline().decode(errors="replace")
        if not line.endswith("\n"):
            raise self._why_it_ended()
        if line == "wrong\n":
            raise RegionFailure("wrong_result", "the result differs from the serial one")
        word, _, rest = line.rpartition("\t")[2].partition(" ")
        if word == "error":
            raise HwsweepError(f"The harness stopped: {rest.strip()}.")
        return line.partition(" ")[2]

    def _why_it_ended(self) -> Exception:
        code = self._process.wait()
        said = last_words(self._output)
        if code == -signal.SIGALRM:
            detail = (
                f"an execution ran past the cap of {self._cap_s:g} s, or set-up or a check hung"
            )
            return RegionFailure("timeout", detail)
        if "error while loading shared libraries" in said or said.startswith("libgomp:"):
            return HwsweepError(f"The harness cannot start on this node: {said[-300:]}")
        if "nrecognised instruction" in said or "unhandled instruction" in said:
            said = "Valgrind cannot decode an instruction, such as AVX-512. Change `flags:`."
        return RegionFailure("run_failed", ending(code, said[-300:]), -code in FROM_OUTSIDE)
