"""examples/offload on this machine's OpenCL device. On PoCL it proves the mechanism only."""

import shutil
import subprocess
from pathlib import Path

from benchmarks.common import report
from hwsweep.files import read_json
from testbed.studies import BIN, CHECKOUT


def main(scratch: Path) -> None:
    study = shutil.copytree(CHECKOUT / "examples/offload", scratch / "study")
    subprocess.run([BIN / "hwsweep", "run", "-C", study, "models"], check=True)
    (pair,) = read_json(study / "results/models/card/offload/card.json")["pairs"]
    print(f"{pair['device']['model']}: the {pair['answer']} answers.")
    for row in pair["scores"]:
        for name in ("error", "f1", "time_over_perfect"):
            if row.get(name) is not None:
                report(f"{row['transfers']}, {row['method']}: {name}", row[name])
