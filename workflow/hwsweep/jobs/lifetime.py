"""How our processes start and end."""

import atexit
import ctypes
import gc
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def reduce_gc() -> None:
    """Looking for garbage among modules, as they load and at exit, is a quarter of a short job."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def end_with_parent(parent: int, how: signal.Signals) -> None:
    """So that a killed run leaves nothing measuring behind."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(how), 0, 0, 0)
        # The parent may have died before the request was made.
        if os.getppid() != parent:
            os.kill(os.getpid(), how)
