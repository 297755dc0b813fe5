"""Finding a study's model for advice, and refusing one that does not fit."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from hwsweep.advice.launch import cpu_name
from hwsweep.analyses.analysis import CARD
from hwsweep.analyses.cards import Card, ModelInputs, read_result
from hwsweep.analyses.checkpoints import load_model, trained
from hwsweep.analyses.minimal import ADVISOR
from hwsweep.analyses.minimal.result import AdvisorCard
from hwsweep.analyses.offload import named_hosts
from hwsweep.analyses.offload.result import Pair
from hwsweep.dataset.records import T_co
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.project.imports import platform_folder
from hwsweep.project.study import Study, open_study
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.hardware import Hardware
from hwsweep.study.suite import SUITE

C_co = TypeVar("C_co", bound=Card[object], covariant=True)


@dataclass(frozen=True)
class Model(Generic[C_co]):
    folder: Path
    card: C_co
    # How to find a compiler and PAPI here.
    platform: CpuPlatform

    @property
    def cpu(self) -> str | None:
        return cpu_name(self.card.hardware) if isinstance(self.card.hardware, Hardware) else None

    @property
    def trained(self: "Model[Card[T_co]]") -> T_co:
        return trained(self.folder, self.card.outcome)

    def open(self, source: str | None = None, counters: Collection[str] | None = None) -> Any:
        with _process_restored():
            return load_model(self.folder, source, counters)


@contextmanager
def _process_restored() -> Iterator[None]:
    """scikit-learn sets KMP_ variables, and under OMP_PROC_BIND its own OpenMP runtime binds us to
    one core. The program's runs would inherit both."""
    cpus, names = os.sched_getaffinity(0), set(os.environ)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)
        for name in set(os.environ) - names:
            del os.environ[name]


# For settings or for offloading.
AnyModel = Model[Card[ModelInputs]]


def find_model(root: Path, platform: str | None, here: Hardware | None) -> Model[AdvisorCard]:
    study = open_study(root)
    paths = sorted(study.layout.models.glob(f"*/minimal/{ADVISOR}/{CARD}"))
    if not paths:
        raise HwsweepError(
            f"The study in {root.absolute()} has no model for advice. That needs an OpenMP sweep "
            "with counters over two or more settings, and then `hwsweep run models`."
        )
    return _choose(
        study, AdvisorCard, {path.parents[2].name: path for path in paths}, platform, here
    )


def find_offload_model(
    root: Path, gpu: str, platform: str | None, here: Hardware | None
) -> Model[Pair]:
    study = open_study(root)
    gpus = [*study.config.gpus, *(platform_folder(study, n) for n in study.config.models.offload)]
    if (gpu := platform_folder(study, gpu)) not in gpus:
        hint = "Add one of `kind: gpu`, or name an imported one under `models.offload`."
        hint = suggestion(gpu, gpus) if gpus else hint
        raise HwsweepError(f"--offload: the study has no GPU platform '{gpu}'. {hint}")
    paths = sorted(study.layout.model(gpu, "offload").glob(f"*/{CARD}"))
    if not paths:
        first = f"List {SUITE}/* under `regions:` of that platform and of a CPU platform. "
        raise HwsweepError(
            f"There is no model for offloading to {gpu}. {first * (not named_hosts(study, gpu))}"
            "`hwsweep run models` trains it."
        )
    platform = platform and platform_folder(study, platform)
    return _choose(study, Pair, {path.parent.name: path for path in paths}, platform, here)


def _choose(
    study: Study,
    kind: type[C_co],
    cards: dict[str, Path],
    platform: str | None,
    here: Hardware | None,
) -> Model[C_co]:
    """Of several platforms, the one with this machine's CPU."""
    models = {}
    for name, path in cards.items():
        measured = study.config.platforms.get(name)
        card = read_result(path, kind)
        models[name] = Model(
            path.parent, card, measured if isinstance(measured, CpuPlatform) else CpuPlatform()
        )
    if platform is None:
        usable = [name for name, each in models.items() if each.card.done] or list(models)
        fitting = [name for name in usable if here and models[name].cpu == cpu_name(here)] or usable
        if len(fitting) > 1:
            raise HwsweepError(f"Choose the model with --platform: {', '.join(fitting)}.")
        platform = fitting[0]
    if platform not in models:
        raise HwsweepError(
            f"There is no model of platform '{platform}'. {suggestion(platform, models)}"
        )
    return models[platform]
