"""Tying a process to its parent, so that a killed run leaves nothing measuring behind."""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def end_with_parent(parent: int, how: signal.Signals) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(how), 0, 0, 0)
        # The parent may have died before the request was made.
        if os.getppid() != parent:
            os.kill(os.getpid(), how)
