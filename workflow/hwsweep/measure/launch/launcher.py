"""One whole run of a user's program."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.measure.launch.energy import energy_zones
from hwsweep.measure.launch.records import parse_record
from hwsweep.measure.probe import Node


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    # Complete, but for the placement of ranks.
    env: Mapping[str, str]
    # The program's `env:`, which wins over everything.
    own_env: Mapping[str, str]
    cwd: Path
    stdin: Path
    output: Path
    errors: Path
    threads: int
    affinity: str
    # None is one process, which `env` has placed.
    ranks: int | None
    nodes: int
    events: tuple[str, ...]
    cap_s: float
    # The exit statuses of a rank that are no reason to end the others.
    accepted: Sequence[int] = (0,)


@dataclass(frozen=True)
class WholeRun:
    # Negative for a signal.
    code: int
    timed_out: bool
    seconds: float
    peak_bytes: int | None
    energy_j: float | None
    counts: dict[str, float]
    notes: tuple[str, ...]


class Launcher:
    def __init__(self, node: Node, folder: Path) -> None:
        self._node, self._folder = node, folder
        self._zones = [f"-z{zone}" for zone in energy_zones()]
        self._programs: dict[bool, Path] = {}
        self._stopping = False
        self._lifeline: int | None = None

    def stop(self) -> None:
        self._stopping = True
        if self._lifeline is not None:
            with suppress(OSError):
                os.write(self._lifeline, b".")

    def run(self, launch: Launch) -> WholeRun:
        counts = bool(launch.events)
        if counts not in self._programs:
            self._programs[counts] = self._node.builder.whole_run(counts)
        env = {**launch.env, **launch.own_env}
        options = [f"-t{launch.cap_s}", *self._zones, *(f"-e{name}" for name in launch.events)]
        if "LD_PRELOAD" in env:
            options.append(f"-vLD_PRELOAD={env['LD_PRELOAD']}")
            env["LD_PRELOAD"] = os.environ.get("LD_PRELOAD", "")
        with ExitStack() as stack:
            (listen, lifeline), (read, write) = os.pipe(), os.pipe()
            for each in (listen, lifeline, read):
                stack.callback(os.close, each)
            self._lifeline = lifeline
            stack.callback(setattr, self, "_lifeline", None)
            try:
                if self._stopping:
                    raise Interrupted("Stopped.")
                wrapper = [str(self._programs[counts]), f"-l{listen}", f"-o{write}", *options]
                process = subprocess.Popen(
                    [*wrapper, "--", *launch.command],
                    stdin=stack.enter_context(launch.stdin.open("rb")),
                    stdout=stack.enter_context(launch.output.open("wb")),
                    stderr=stack.enter_context(launch.errors.open("wb")),
                    cwd=launch.cwd,
                    env=env,
                    pass_fds=(listen, write),
                    process_group=0,
                )
            except OSError as error:
                raise HwsweepError(
                    f"Cannot start {launch.command[0]}: {error.filename}: {error.strerror}."
                ) from None
            finally:
                os.close(write)
            process.wait()
            record = parse_record(os.read(read, 1 << 16))
        if self._stopping:
            raise Interrupted("Stopped.")
        if record.errno or record.error:
            why = record.error or os.strerror(record.errno)
            raise HwsweepError(f"Cannot start {launch.command[0]}: {why}.")
        return WholeRun(
            -signal.SIGKILL if record.code is None else record.code,
            record.timed_out,
            record.seconds,
            record.peak_bytes,
            record.energy_j,
            dict(zip(launch.events, map(float, record.counts), strict=False)),
            (f"Whole runs have no counts: {record.uncounted}.",) if record.uncounted else (),
        )
