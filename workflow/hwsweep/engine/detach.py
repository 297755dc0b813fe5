"""`hwsweep run --detach`: a run that outlives the login session."""

import logging
import subprocess
import sys
import time

from hwsweep.errors import HwsweepError
from hwsweep.files import writing_to
from hwsweep.project.running import WAIT_OR_STOP, is_being_run
from hwsweep.study.layout import Layout

log = logging.getLogger(__name__)
# Logged once every check has passed and the first job is about to start.
STARTED = "The run has started."


def run_detached(layout: Layout, arguments: list[str]) -> int:
    """Shows the run's messages until it has started, so that no early error goes unseen."""
    path = layout.run_log
    if is_being_run(layout):
        raise HwsweepError(f"This study is being run already. {WAIT_OR_STOP}")
    with writing_to(path.parent), path.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "hwsweep.cli.main", "run", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    with path.open(errors="replace") as messages:
        while True:
            code, line = process.poll(), messages.readline()
            if line.startswith(STARTED):
                log.info(
                    "The run goes on in the background, as process %d, and writes to %s. "
                    "`hwsweep status` follows it, and `hwsweep stop` ends it.",
                    process.pid,
                    path,
                )
                return 0
            sys.stderr.write(line)
            if not line and code is not None:
                return code
            if not line:
                time.sleep(0.1)
