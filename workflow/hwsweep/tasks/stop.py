"""`hwsweep stop`: end a study's run, on whichever login node it is, and cancel its jobs."""

import logging
import os
import threading
import time

from hwsweep.cluster.queue import cancel_and_wait
from hwsweep.errors import INTERRUPTED, HwsweepError
from hwsweep.files import write_bytes
from hwsweep.store.lease import STALE_S, Lease, is_in_use
from hwsweep.study.layout import Layout

log = logging.getLogger(__name__)


def stop_study(layout: Layout) -> str:
    was_running, deadline = is_in_use(layout.work), time.monotonic() + STALE_S + 30
    try:
        # Through a file, since no signal reaches another login node.
        while is_in_use(layout.work):
            if time.monotonic() > deadline:
                raise HwsweepError("The run does not stop. Is it suspended? End it with `kill`.")
            if not layout.stop_request.exists():
                write_bytes(layout.stop_request, b"")
            time.sleep(0.2)
    finally:
        layout.stop_request.unlink(missing_ok=True)
    cancelled = cancel_and_wait(layout)
    if not (was_running or cancelled):
        return "Nothing of this study is running."
    done = ["Stopped the run."] * was_running + [f"Cancelled {cancelled} job(s)."] * bool(cancelled)
    return " ".join([*done, "What was measured is stored; `hwsweep run` goes on from there."])


def heed_stop_requests(layout: Layout, lease: Lease) -> None:
    """Ends this process when asked. Its local jobs notice, store what they have and end too."""

    def watch() -> None:
        while not layout.stop_request.exists():
            time.sleep(1)
        log.info("Stopped by `hwsweep stop`.")
        lease.release()
        os._exit(INTERRUPTED)

    layout.stop_request.unlink(missing_ok=True)
    threading.Thread(target=watch, daemon=True).start()
