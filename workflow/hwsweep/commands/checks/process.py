"""Running one part in a process of its own, which is stopped when its time is up.

So neither a crash nor a driver that hangs costs the other parts their time.
"""

import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from hwsweep.sweeps.sweeper import Finding

# For a part that was told to stop to store what it has.
GRACE_S = 10.0


class Order(BaseModel):
    """What a part's process is to do."""

    part: str
    root: str
    seconds: float
    # The arguments of `platforms_to_check`.
    source: str | None
    platform: str | None
    keys: dict[str, str | None]


class PartProcess:
    def __init__(self, order: Order) -> None:
        self._order = order
        # Known once `findings` has ended.
        self.was_cut = False

    def findings(self) -> Iterator[Finding]:
        """Each as it comes."""
        command = [
            sys.executable,
            "-P",
            "-m",
            f"{__package__}.parts",
            self._order.model_dump_json(),
        ]
        # A part that has to be killed leaves its arrays there.
        with TemporaryDirectory(prefix="hwsweep-", ignore_cleanup_errors=True) as scratch:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                env=os.environ | {"TMPDIR": scratch},
                process_group=0,
            )
            try:
                for line in self._lines(process, time.monotonic() + self._order.seconds):
                    yield Finding(*json.loads(line))
            finally:
                self._end(process)
        if process.returncode and not self.was_cut:
            text = f"Its process ended with status {process.returncode}."
            yield Finding("error", self._order.part, text)

    def _lines(self, process: "subprocess.Popen[bytes]", deadline: float) -> Iterator[bytes]:
        assert process.stdout
        unread = b""
        while select.select([process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
            if not (more := os.read(process.stdout.fileno(), 1 << 16)):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(max(0, deadline - time.monotonic()))
                break
            *whole, unread = (unread + more).split(b"\n")
            yield from whole
        self.was_cut = process.poll() is None

    def _end(self, process: "subprocess.Popen[bytes]") -> None:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=GRACE_S)
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            # A process cannot end while a broken driver holds it.
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=1)
