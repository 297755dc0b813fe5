"""Turning errors into one message and an exit status."""

import logging
import os
import sys
from collections.abc import Callable

from hwsweep.errors import INTERRUPTED, HwsweepError, Interrupted


def guarded(action: Callable[[], int | None]) -> int:
    try:
        return action() or 0
    except (Interrupted, KeyboardInterrupt) as reason:
        print(f"hwsweep: {str(reason) or 'Stopped.'}", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # As under `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except HwsweepError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename or 'A file operation failed'}: {error.strerror or error}."
    logging.getLogger("hwsweep").error("%s", message)
    return 1
