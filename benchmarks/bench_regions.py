"""A program with 100 regions against one with a single region, of the same run time."""

import resource
from pathlib import Path
from statistics import median

from benchmarks.common import report, timed
from testbed.many_regions import program_study
from testbed.studies import BIN, StudyFolder

MANY = 100


def _seconds(study: StudyFolder, target: str) -> tuple[float, float]:
    """Of the wall clock, and of the CPUs."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall = timed([BIN / "hwsweep", "run", "-C", study.root, target])
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(scratch: Path, seconds: tuple[float, ...] = (0.1, 1.0), trials: int = 3) -> None:
    for each in seconds:
        for target in ("dataset", "report"):
            times: dict[int, list[tuple[float, float]]] = {1: [], MANY: []}
            for trial in range(trials):
                for regions, found in times.items():
                    root = scratch / f"{each}-{target}-{trial}-{regions}"
                    found.append(_seconds(program_study(root, regions, each), target))
            (one, one_cpu), (many, many_cpu) = (
                map(median, zip(*found, strict=True)) for found in times.values()
            )
            report(
                f"{target} of a {each:g} s program, {MANY} regions over 1",
                many / one,
                at_most=1.5 if target == "dataset" else None,
                note=f"{many:.1f} s against {one:.1f} s; CPU {many_cpu:.1f} s and {one_cpu:.1f} s",
            )
