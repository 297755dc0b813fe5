"""Identifying kernels from recorded GPU counters: KTT's files, and Rodinia with a GPU held out."""

from pathlib import Path
from typing import Any

import yaml

from benchmarks.common import report
from testbed.capabilities import REAL_DATA
from testbed.studies import CHECKOUT, StudyFolder


def _example(scratch: Path, name: str) -> StudyFolder:
    config = yaml.safe_load((CHECKOUT / f"examples/{name}/config/config.yaml").read_text())
    config["models"]["cross_validation"] = False
    study = StudyFolder(scratch / name).set(platforms={}, **config)
    (study.root / "data").symlink_to(REAL_DATA / name)
    return study


def _show(name: str, card: dict[str, Any], result: dict[str, Any]) -> None:
    f1 = {model: each["f1"] for model, each in result["scores"].items()}
    others = ", ".join(f"{model} {value:.3f}" for model, value in list(f1.items())[1:])
    report(f"{name}, {len(card['counters'])} counters: F1", f1["ensemble"], note=f"({others})")


def main(scratch: Path) -> None:
    if not REAL_DATA.is_dir():
        print("  Skipped: HWSWEEP_TEST_DATA names no folder.")
        return
    study, platform = _example(scratch, "ktt"), "NVIDIA-GeForce-RTX-2080-Ti"
    study.build_imports()
    card = study.analyse("identify", platform)
    _show("RTX 2080 Ti, configurations held out", card, card["protocols"]["strict"])
    study = _example(scratch, "rodinia-gpus")
    for platform in study.build_imports():
        card = study.analyse("across", platform)
        _show(f"{platform} held out", card, card)
