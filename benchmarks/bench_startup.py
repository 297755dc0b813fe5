"""How long `hwsweep --help` takes to answer, beside a Python that does nothing."""

import sys
from pathlib import Path
from statistics import median

from benchmarks.common import report, timed
from testbed.studies import BIN

PAIRS = 21


def main(scratch: Path) -> None:
    commands = [BIN / "hwsweep", "--help"], [sys.executable, "-c", "pass"]
    # The first pair is dropped: it may compile modules and fill the page cache.
    pairs = [[timed(command, cwd=scratch) for command in commands] for _ in range(PAIRS + 1)][1:]
    report("hwsweep --help, seconds", median(ours for ours, _ in pairs), at_most=0.5)
    report("python -c pass, seconds", median(bare for _, bare in pairs))
    report("hwsweep --help over python -c pass", median(ours / bare for ours, bare in pairs))
