"""One running worker. workers/serving.py gives the protocol."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from hwsweep.errors import HwsweepError
from hwsweep.files import writing_to
from hwsweep.measure.gpu.failures import REFUSED, CountersUnavailable, Ended, KernelFailure
from hwsweep.measure.gpu.workers.serving import PREPARATION_S, Reply, Settings
from hwsweep.measure.processes import FROM_OUTSIDE, ending, last_words
from hwsweep.study.gpu import GpuPlatform

# A script named cuda.py would hide the package of that name from CuPy.
_SCRIPTS = {
    "opencl": "through_opencl.py",
    "cuda": "through_cupy.py",
    "ktt": "ktt.py",
    "openmp": "through_openmp.py",
}
_MOST_OUTPUT_BYTES = 1 << 16
_TICK_S = 0.05
# A tick this late means that the job was suspended, and that time counts against no cap.
_PAUSE_S = 1.0
# The worker judges a finished execution exactly. This is only for one that does not finish.
_SLACK_S = 1.0


def _interpreter(platform: GpuPlatform) -> tuple[str, dict[str, str]]:
    env = dict(os.environ)
    if platform.backend != "ktt":
        # A module that was loaded for its CUDA may have brought another Python's paths.
        env.pop("PYTHONHOME", None)
        return sys.executable, env | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    if platform.ktt.path:
        folder = str(Path(platform.ktt.path).expanduser().absolute())
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
            env[name] = os.pathsep.join(filter(None, [folder, env.get(name)]))
    return os.path.expanduser(str(platform.ktt.python)), env  # noqa: PTH111 (keeps a leading ./)


class Worker:
    """`launcher` is a command that starts it in turn, such as a profiler."""

    def __init__(
        self,
        platform: GpuPlatform,
        scratch: Path,
        timeout_s: float,
        on_wait: Callable[[], None] = lambda: None,
        launcher: Sequence[str] = (),
    ) -> None:
        self._on_wait, self._waited_at, self._timeout_s = on_wait, time.monotonic(), timeout_s
        self._unsent = self._unread = b""
        self._stage, self._left_s = "open", PREPARATION_S
        self.paused = False
        device, flags, api = platform.device, list(platform.flags), platform.ktt.api
        self.settings = Settings(device, flags, timeout_s, str(scratch), api, platform.compiler)
        with writing_to(scratch):
            self._pipes = tempfile.TemporaryDirectory(dir=scratch)
            self._ends = {name: self._pipe(name) for name in ("requests", "replies", "lifeline")}
        self._log = Path(self._pipes.name, "output")
        python, env = _interpreter(platform)
        script = Path(__file__).with_name("workers") / _SCRIPTS[platform.backend]
        command = [*launcher, python, str(script), self._pipes.name]
        try:
            with self._log.open("ab") as log:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    # A profiler prints numbers in the user's locale.
                    env=env | {"LC_ALL": "C"} if launcher else env,
                    process_group=0,
                )
        except OSError as error:
            self._release()
            fix = " Correct `ktt: {python: ...}`." if platform.backend == "ktt" else ""
            raise HwsweepError(f"Cannot start {command[0]}: {error.strerror}.{fix}") from None

    def _pipe(self, name: str) -> int:
        os.mkfifo(Path(self._pipes.name, name))
        # Opened for both, so that neither side waits for the other to open it.
        return os.open(Path(self._pipes.name, name), os.O_RDWR | os.O_NONBLOCK)

    def kill(self) -> None:
        # Not Popen.kill, which takes a lock and so is not safe in a signal handler.
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        # A process cannot end while a broken driver holds it.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(60)
        self._release()

    def _release(self) -> None:
        while self._ends:
            os.close(self._ends.popitem()[1])
        self._pipes.cleanup()

    def finish(self) -> None:
        """Let it end by itself, which is when a profiler prints its results."""
        os.close(self._ends.pop("requests"))
        self._stage, self._left_s = "exit", PREPARATION_S
        while self._process.poll() is None:
            self._tick()

    def output(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _MOST_OUTPUT_BYTES))
            return log.read().decode(errors="replace")

    def ask(self, do: str, **arguments: object) -> Reply:
        self._unsent = json.dumps({"do": do, **arguments}).encode() + b"\n"
        self._stage, self._left_s = do, PREPARATION_S
        while "stage" in (reply := self._next_line()):
            self._stage, self._left_s = reply["stage"], reply["allow"] + _SLACK_S
        match reply.get("error"):
            case None:
                return reply
            case "fault":
                raise HwsweepError(reply["detail"])
            case "no_counters":
                raise CountersUnavailable(reply["detail"])
            case "refused":
                detail = f"{REFUSED}: {reply['detail']}"
                raise KernelFailure("run_failed", detail, harmless=True)
            case status:
                raise KernelFailure(status, reply["detail"], harmless=status == "compile_failed")

    def _next_line(self) -> Reply:
        while b"\n" not in self._unread:
            # Asked first, so that its last words are still read.
            ended = self._process.poll() is not None
            if not self._tick() and ended:
                raise self._why_it_ended()
        line, _, self._unread = self._unread.partition(b"\n")
        return cast(Reply, json.loads(line))

    def _tick(self) -> bool:
        """Whether it said something."""
        if time.monotonic() - self._waited_at >= 1:
            self._on_wait()
            self._waited_at = time.monotonic()
        began = time.monotonic()
        if self._unsent:
            with suppress(BlockingIOError):
                self._unsent = self._unsent[os.write(self._ends["requests"], self._unsent) :]
        said = bool(select.select([self._ends["replies"]], [], [], _TICK_S)[0])
        if (spent := time.monotonic() - began) > _PAUSE_S:
            self.paused, spent = True, 0
        self._left_s -= spent
        if said:
            self._unread += os.read(self._ends["replies"], 1 << 20)
        elif self._left_s < 0:
            raise self._hang()
        return said

    def _hang(self) -> KernelFailure:
        if self._stage == "launch":
            detail = f"an execution ran past the cap of {self._timeout_s:g} s"
        else:
            detail = f"the step '{self._stage}' did not end in {PREPARATION_S:g} s or more"
        return KernelFailure("timeout", detail)

    def _why_it_ended(self) -> Ended:
        code = self._process.returncode
        # A wrapper script passes a signal on as 128 more than its number.
        if code - 128 in signal.valid_signals():
            code = 128 - code
        status = "compile_failed" if self._stage == "build" else "run_failed"
        with self._log.open("rb") as log:
            detail = ending(code, last_words(log)[-300:])
        return Ended(status, detail, from_outside=-code in FROM_OUTSIDE)
