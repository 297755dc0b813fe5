"""Running a command under c/whole_run.c."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.measure.build import Builder
from hwsweep.measure.launch.records import Record, parse_record
from hwsweep.measure.launch.whole_run import Launch


class Wrapper:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._programs: dict[bool, Path] = {}
        self._stopping = False
        # The wrapper ends the run when this pipe has data, or closes because we were killed.
        self._lifeline: int | None = None

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True
        if self._lifeline is not None:
            with suppress(OSError):
                os.write(self._lifeline, b".")

    def words(self, events: Sequence[str]) -> list[str]:
        counts = bool(events)
        if counts not in self._programs:
            self._programs[counts] = self._builder.whole_run(counts)
        return [str(self._programs[counts]), *(f"-e{name}" for name in events)]

    def run(self, launch: Launch, options: Sequence[str] = ()) -> Record:
        """Starts the command as it stands, and places nothing."""
        words = [*self.words(launch.events), *options, f"-t{launch.cap_s}"]
        env = {**launch.env, **launch.own_env}
        if "LD_PRELOAD" in env:
            words.append(f"-vLD_PRELOAD={env['LD_PRELOAD']}")
            env["LD_PRELOAD"] = os.environ.get("LD_PRELOAD", "")
        with ExitStack() as stack:
            (listening, lifeline), (reading, writing) = os.pipe(), os.pipe()
            for each in (listening, lifeline, reading, writing):
                stack.callback(os.close, each)
            self._lifeline = lifeline
            stack.callback(setattr, self, "_lifeline", None)
            self._heed_stop()
            words += [f"-l{listening}", f"-o{writing}", "--", *launch.command]
            process = _start(words, env, launch, (listening, writing))
            try:
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            except BaseException:
                os.write(lifeline, b".")
                process.wait()
                raise
            # In case the wrapper itself was killed. Until it is reaped, the group's id is ours.
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            os.write(writing, b"\n")
            record = parse_record(os.read(reading, 1 << 16))
        self._heed_stop()
        if record.errno or record.error:
            why = record.error or os.strerror(record.errno)
            raise HwsweepError(f"Cannot start {launch.command[0]}: {why}.")
        if record.code is None and process.returncode >= 0:
            raise HwsweepError(f"{words[0]} cannot run on this node. Delete it to have it rebuilt.")
        return record

    def _heed_stop(self) -> None:
        if self._stopping:
            raise Interrupted("Stopped.")


def _start(
    words: list[str], env: dict[str, str], launch: Launch, pipes: tuple[int, int]
) -> "subprocess.Popen[bytes]":
    try:
        with (
            launch.stdin.open("rb") as stdin,
            launch.output.open("wb") as output,
            launch.errors.open("wb") as errors,
        ):
            return subprocess.Popen(
                words,
                stdin=stdin,
                stdout=output,
                stderr=errors,
                cwd=launch.cwd,
                env=env,
                pass_fds=pipes,
                process_group=0,
            )
    except OSError as error:
        raise HwsweepError(
            f"Cannot start {launch.command[0]}: {error.filename}: {error.strerror}."
        ) from None
