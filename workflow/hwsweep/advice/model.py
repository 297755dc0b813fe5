"""Finding a study's model for advice, and refusing one that does not fit."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwsweep.advice.launch import cpu_name
from hwsweep.analyses.analysis import CARD
from hwsweep.analyses.checkpoints import load_model
from hwsweep.analyses.minimal import ADVISOR
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.files import read_json
from hwsweep.project.study import Study, open_study
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.hardware import Hardware
from hwsweep.study.suite import SUITE


@dataclass(frozen=True)
class Model:
    folder: Path
    card: dict[str, Any]
    # How to find a compiler and PAPI here.
    platform: CpuPlatform

    @property
    def cpu(self) -> str | None:
        return cpu_name(Hardware(**self.card["hardware"])) if self.card["hardware"] else None

    def open(self, source: str | None = None, counters: Collection[str] | None = None) -> Any:
        return load_model(self.folder, source, counters)


def find_model(root: Path, platform: str | None, here: Hardware | None) -> Model:
    study = open_study(root)
    paths = sorted(study.layout.models.glob(f"*/minimal/{ADVISOR}/{CARD}"))
    if not paths:
        raise HwsweepError(
            f"The study in {root.absolute()} has no model for advice. That needs an OpenMP sweep "
            "with counters over two or more settings, and then `hwsweep run models`."
        )
    return _choose(study, {path.parents[2].name: path for path in paths}, platform, here)


def find_offload_model(root: Path, gpu: str, platform: str | None, here: Hardware | None) -> Model:
    study = open_study(root)
    gpus = study.config.gpus
    if gpu not in gpus:
        hint = suggestion(gpu, gpus) if gpus else "Add one of `kind: gpu`."
        raise HwsweepError(f"--offload: the study has no GPU platform '{gpu}'. {hint}")
    paths = sorted(study.layout.model(gpu, "offload").glob(f"*/{CARD}"))
    if not paths:
        raise HwsweepError(
            f"There is no model for offloading to {gpu}. List {SUITE}/* under `regions:` of that "
            "platform and of a CPU platform, and then run `hwsweep run models`."
        )
    return _choose(study, {path.parent.name: path for path in paths}, platform, here)


def _choose(
    study: Study, cards: dict[str, Path], platform: str | None, here: Hardware | None
) -> Model:
    """Of several platforms, the one with this machine's CPU."""
    models = {}
    for name, path in cards.items():
        measured = study.config.platforms.get(name)
        try:
            card = read_json(path)
        except ValueError:
            raise HwsweepError(
                f"{path} is damaged. `hwsweep run models --forceall` mends it."
            ) from None
        models[name] = Model(
            path.parent, card, measured if isinstance(measured, CpuPlatform) else CpuPlatform()
        )
    if platform is None:
        trained = [name for name, each in models.items() if "unavailable" not in each.card] or [
            *models
        ]
        fitting = [
            name for name in trained if here and models[name].cpu == cpu_name(here)
        ] or trained
        if len(fitting) > 1:
            raise HwsweepError(f"Choose the model with --platform: {', '.join(fitting)}.")
        platform = fitting[0]
    if platform not in models:
        raise HwsweepError(
            f"There is no model of platform '{platform}'. {suggestion(platform, models)}"
        )
    return models[platform]
