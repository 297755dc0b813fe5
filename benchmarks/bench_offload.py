"""RAJAPerf's recorded CUDA times; and examples/offload, which on PoCL proves the mechanism only."""

import shutil
import subprocess
from pathlib import Path

from benchmarks.common import recorded_example, report
from hwsweep.files import read_json
from testbed.capabilities import REAL_DATA
from testbed.studies import BIN, CHECKOUT


def main(scratch: Path) -> None:
    if REAL_DATA.is_dir():
        recorded(scratch)
    else:
        print("  RAJAPerf is skipped: HWSWEEP_TEST_DATA names no folder.")
    measured(scratch)


def recorded(scratch: Path) -> None:
    study = recorded_example(scratch / "rajaperf", "rajaperf")
    study.build_imports()
    for pair in study.analyse("offload", "lassen")["pairs"]:
        cpu, (model, *others) = pair["platform"], pair["scores"]
        print(f"  {cpu}: {len(pair['measured'])} kernels in {len(pair['chosen'])} folds.")
        interval = "(95%: {low:.2f} to {high:.2f})".format(**model)
        report(f"{cpu}, model: error factor", model["error"], at_most=1.93, note=interval)
        report(f"{cpu}, model: against the aim", model["error"], at_most=1.5)
        for row in others:
            report(f"{cpu}, {row['method']}: error factor", row["error"])
        print(
            "  The model's error is {:.2f} to {:.2f} of the forest's.".format(*pair["over_forest"])
        )


def measured(scratch: Path) -> None:
    study = shutil.copytree(CHECKOUT / "examples/offload", scratch / "study")
    subprocess.run([BIN / "hwsweep", "run", "-C", study, "models"], check=True)
    (pair,) = read_json(study / "results/models/card/offload/card.json")["pairs"]
    print(f"{pair['device']['model']}: the {pair['answer']} answers.")
    for row in pair["scores"]:
        for name in ("error", "f1", "time_over_perfect"):
            if row.get(name) is not None:
                report(f"{row['transfers']}, {row['method']}: {name}", row[name])
