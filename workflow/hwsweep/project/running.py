"""One run at a time in a study, and ending it from anywhere with `hwsweep stop`."""

import logging
import os
import threading
import time
from pathlib import Path

from hwsweep.cluster.slurm import cancel_and_wait
from hwsweep.errors import INTERRUPTED, HwsweepError
from hwsweep.files import write_bytes
from hwsweep.store.lease import STALE_S, Lease, is_in_use
from hwsweep.study.layout import Layout

log = logging.getLogger(__name__)
WAIT_OR_STOP = "Wait for that run, or end it with `hwsweep stop`."


def is_being_run(layout: Layout) -> bool:
    return is_in_use(layout.launcher) or is_in_use(layout.work)


def take_leases(*folders: Path) -> list[Lease]:
    """A dead run's leases are taken over, so no one unlocks by hand."""
    leases, began, announced = [Lease(folder) for folder in folders], time.monotonic(), False
    wanted = leases
    while wanted := [lease for lease in wanted if not lease.try_acquire()]:
        holder = wanted[0].holder
        who = f"process {holder.get('pid', '?')} on {holder.get('node', '?')}"
        # A run that was killed a moment ago may still be on its way out.
        if time.monotonic() - began > 3:
            if wanted[0].holder_is_alive:
                for lease in leases:
                    lease.release()
                raise HwsweepError(f"This study is being run already, by {who}. {WAIT_OR_STOP}")
            if not announced:
                log.info("Waiting up to two minutes to see whether %s is still running.", who)
                announced = True
        time.sleep(0.2)
    return leases


def heed_stop_requests(layout: Layout, *leases: Lease, grace_s: float = 0) -> None:
    """Ends this process when asked. Its local jobs notice, store what they have and end too."""

    def watch() -> None:
        while not layout.stop_request.exists():
            time.sleep(0.5)
        time.sleep(grace_s)
        log.info("Stopped by `hwsweep stop`.")
        for lease in leases:
            lease.release()
        os._exit(INTERRUPTED)

    layout.stop_request.unlink(missing_ok=True)
    threading.Thread(target=watch, daemon=True).start()


def stop_study(root: Path) -> str:
    layouts = [Layout(root), Layout(root, partial=True)]
    stopped = [_stop_run(layout) for layout in layouts]
    cancelled = sum(map(cancel_and_wait, layouts))
    done = ["Stopped the run."] * any(stopped) + [f"Cancelled {cancelled} job(s)."] * bool(
        cancelled
    )
    if not done:
        return "Nothing of this study is running."
    return " ".join([*done, "What was measured is stored; `hwsweep run` goes on from there."])


def _stop_run(layout: Layout) -> bool:
    """Through a file, since no signal reaches another login node."""
    was_running, deadline = is_being_run(layout), time.monotonic() + STALE_S + 30
    try:
        while is_being_run(layout):
            if time.monotonic() > deadline:
                raise HwsweepError("The run does not stop. Is it suspended? End it with `kill`.")
            if not layout.stop_request.exists():
                write_bytes(layout.stop_request, b"")
            time.sleep(0.2)
    finally:
        layout.stop_request.unlink(missing_ok=True)
    return was_running
