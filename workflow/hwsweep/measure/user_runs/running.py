"""Running a user's program, once as their own run and then again with the same input."""

import os
import signal
import stat
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import psutil

from hwsweep.errors import HwsweepError

_PASSED_ON = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
# These reach the whole foreground group, and so the program too.
_FROM_THE_TERMINAL = (signal.SIGINT, signal.SIGQUIT)
_STEP_END_S = 10


class Outcome(NamedTuple):
    # Negative for a signal.
    status: int
    seconds: float
    # The user or the batch system asked for an end.
    interrupted: bool
    timed_out: bool = False

    @property
    def exit_status(self) -> int:
        """As a shell gives it."""
        return self.status if self.status >= 0 else 128 - self.status

    def __str__(self) -> str:
        if self.timed_out:
            return "ran far too long, and was stopped"
        if self.status < 0:
            return f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with {self.status}"


class Runner:
    """Keeps our standard input where the program is to be run more than once."""

    def __init__(self, repeats: bool) -> None:
        self._start: int | None = None
        self._copy: IO[bytes] | None = None
        with suppress(OSError):
            mode = os.fstat(0).st_mode
            if stat.S_ISREG(mode):
                self._start = os.lseek(0, 0, os.SEEK_CUR)
            elif repeats and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
                self._copy = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as we do)
        self._reading = threading.Lock()
        self._nothing: int | None = None

    def first(self, command: Sequence[str], env: Mapping[str, str]) -> Outcome:
        """With the user's own input, output and errors."""
        return self._run(command, env)

    def again(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        folder: Path,
        timeout_s: float | None = None,
    ) -> Outcome:
        """With the same input. Its streams go to the files `stdout` and `stderr` in the folder."""
        with (folder / "stdout").open("ab") as output, (folder / "stderr").open("ab") as errors:
            return self._run(command, env, output, errors, timeout_s)

    @property
    def has_piped_input(self) -> bool:
        return bool(self._copy and os.fstat(self._copy.fileno()).st_size)

    def give_no_input(self) -> None:
        """Later runs get an empty file in memory, whose time of access shows a try to read it."""
        self._start, self._nothing = None, os.memfd_create("no input")
        os.utime(self._nothing, (0, 0))

    @property
    def may_read_input(self) -> bool:
        return self._nothing is None or os.fstat(self._nothing).st_atime > 0

    def _run(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        output: IO[bytes] | None = None,
        errors: IO[bytes] | None = None,
        timeout_s: float | None = None,
    ) -> Outcome:
        source = self._nothing or (subprocess.PIPE if self._copy else None)
        if self._start is not None:
            os.lseek(0, self._start, os.SEEK_SET)
        elif output and not source:
            # What was typed at a terminal is gone.
            source = subprocess.DEVNULL
        began, signals = time.perf_counter(), []
        try:
            # An MPI launcher speaks to its ranks through further descriptors.
            process = subprocess.Popen(
                command,
                env=env,
                stdin=source,
                stdout=output,
                stderr=errors,
                close_fds=False,
                bufsize=0,
            )
        except OSError as error:
            raise HwsweepError(f"Cannot run {command[0]}: {error.strerror}.") from None

        def heed(number: int, _: object) -> None:
            signals.append(number)
            if number in _PASSED_ON:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, number)

        # One that is ignored, as under nohup, stays so.
        heeded = [
            n for n in (*_PASSED_ON, *_FROM_THE_TERMINAL) if signal.getsignal(n) != signal.SIG_IGN
        ]
        handlers = {number: signal.signal(number, heed) for number in heeded}
        # Waiting with a timeout would poll, and so round the time.
        watchdog = threading.Timer(timeout_s or 0, _kill_tree, [process.pid])
        try:
            if timeout_s:
                watchdog.start()
            if process.stdin:
                threading.Thread(target=self._feed, args=[process.stdin], daemon=True).start()
            status = process.wait()
            seconds = time.perf_counter() - began
        finally:
            watchdog.cancel()
            # It may still be ending the program's children.
            if watchdog.is_alive():
                watchdog.join()
            for number, handler in handlers.items():
                signal.signal(number, handler)
        stopped = bool(set(signals) - {signal.SIGUSR1, signal.SIGUSR2})
        return Outcome(status, seconds, stopped, bool(timeout_s and seconds >= timeout_s))

    def _feed(self, pipe: IO[bytes]) -> None:
        """From the copy, which grows only as far as a run reads: the input may never end."""
        assert self._copy
        copy, offset = self._copy.fileno(), 0
        with suppress(BrokenPipeError), pipe:
            while True:
                if not (piece := os.pread(copy, 1 << 16, offset)):
                    with self._reading:
                        if not (piece := os.pread(copy, 1 << 16, offset)):
                            os.write(copy, piece := os.read(0, 1 << 16))
                if not piece:
                    return
                offset += pipe.write(piece)


def _kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
        for process in tree:
            with suppress(psutil.Error):
                # Its tasks are the daemon's children, and would run on beside the next trial.
                if process.name() == "srun":
                    _end_step(process)
                process.kill()


def _end_step(srun: psutil.Process) -> None:
    """Without reaping it, which is for its parent to do."""
    srun.terminate()
    deadline = time.monotonic() + _STEP_END_S
    while srun.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
        time.sleep(0.02)
