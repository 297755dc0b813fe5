"""The placement model's choices on the recorded convolution sweeps of an A100 and an A4000."""

import itertools
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.common import report
from hwsweep.files import read_json
from hwsweep.placement.scores import FIXED, MODEL, regrets
from testbed.capabilities import REAL_DATA
from testbed.studies import BIN, CHECKOUT

GPUS = ("A100", "A4000")
AIM = 1.05
PAIRS = [("global", "readonly"), ("readonly+shared", "shared"), ("readonly+padded", "padded")]


def regret_with(points: pd.DataFrame, order: tuple[str, ...]) -> float:
    """If placements that are predicted alike were preferred in this order."""
    ties = points["placement"].str.removeprefix("input=").map(order.index)
    best = (points["predicted_s"] * (1 + 1e-9 * ties)).groupby(points["shape"]).idxmin()
    chosen = points.assign(chosen=points.index.isin(best))
    return float(regrets(chosen, "input=global")[0][MODEL].mean())


def main(scratch: Path) -> None:
    if not REAL_DATA.is_dir():
        print("  Skipped: HWSWEEP_TEST_DATA names no folder.")
        return
    study = shutil.copytree(CHECKOUT / "examples/tuning-spaces", scratch / "study")
    (study / "data").symlink_to(REAL_DATA / "tuning-spaces")
    config = study / "config/config.yaml"
    imports = [
        e for e in yaml.safe_load(config.read_text())["imports"] if e.get("platform") in GPUS
    ]
    config.write_text(yaml.safe_dump({"imports": imports}))
    subprocess.run(
        [BIN / "hwsweep", "run", "-C", study, *(f"placement-{g}" for g in GPUS)], check=True
    )
    points, fixed = {}, {}
    for gpu in GPUS:
        (space,) = read_json(study / f"results/models/{gpu}/placement/card.json")["spaces"]
        points[gpu] = pd.DataFrame(space["points"])
        print(f"{gpu}: {len(space['regrets'])} shapes; {FIXED} is {space['best_fixed']}")
        means = {row["method"]: row["mean"] for row in space["scores"]}
        fixed[gpu] = means[FIXED]
        for method, mean in means.items():
            report(f"{gpu}, {method}: mean regret", mean, at_most=AIM if method == MODEL else None)
        ratios = points[gpu]["measured_s"] / points[gpu]["predicted_s"]
        report(f"{gpu}: measured over predicted time, median", ratios.median())
    orders = [sum(each, ()) for each in itertools.product(*((p, p[::-1]) for p in PAIRS))]
    for gpu, other in (GPUS, GPUS[::-1]):
        order = min(orders, key=lambda each: regret_with(points[other], each))
        regret = regret_with(points[gpu], order)
        report(f"{gpu}, with the {other}'s best order of ties", regret, at_most=fixed[gpu])
