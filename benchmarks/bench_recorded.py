"""The ensemble against its best member and the plain vote, on every set of recorded counters."""

from pathlib import Path
from typing import Any

from benchmarks.common import recorded_example, report
from hwsweep.learn.voting import ENSEMBLE, MAJORITY, MEMBERS, PLAIN_VOTE
from testbed.capabilities import REAL_DATA

SETS = ("nyx-haswell", "polybench-papi", "ktt", "rodinia-gpus")
# Of macro-F1, behind the best member.
TOLERANCE = 0.01


def _show(title: str, result: dict[str, Any]) -> None:
    f1 = {model: each["f1"] for model, each in result["scores"].items()}
    ranked = sorted(MEMBERS, key=f1.__getitem__, reverse=True)
    others = ", ".join(f"{model} {f1[model]:.3f}" for model in (PLAIN_VOTE, *ranked, MAJORITY))
    report(f"{title}: F1", f1[ENSEMBLE], at_least=f1[ranked[0]] - TOLERANCE, note=f"({others})")


def main(scratch: Path) -> None:
    if not REAL_DATA.is_dir():
        print("  Skipped: HWSWEEP_TEST_DATA names no folder.")
        return
    for name in SETS:
        study = recorded_example(scratch / name, name, cross_validation=False)
        platforms = study.build_imports()
        for platform in platforms:
            # A platform with one kernel, or without counters, has nothing to identify.
            for protocol, result in (
                study.analyse("identify", platform).get("protocols", {}).items()
            ):
                _show(f"{platform}, {protocol}", result)
        if name == "rodinia-gpus":
            for platform in platforms:
                _show(f"{platform} held out", study.analyse("across", platform))
