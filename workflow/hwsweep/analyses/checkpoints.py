"""A trained model on disk: a pickle, and a card that is checked before the pickle is opened."""

import hashlib
import pickle
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hwsweep.analyses.analysis import CARD, MODEL
from hwsweep.dataset.description import read_dataset
from hwsweep.errors import HwsweepError
from hwsweep.files import read_json, write_bytes, write_json
from hwsweep.jobs.versions import LEARNING, versions
from hwsweep.project.study import Study

FORMAT_VERSION = 1
# Their pickles are not promised to open, or to predict the same, in another release.
_PICKLED_LIBRARIES = ("scikit-learn", "xgboost", "xgboost-cpu", "pytorch-tabnet")
_RETRAIN = "`hwsweep run models` in its study trains it again, and measures nothing anew."


def new_card(study: Study, platform: str, job: str) -> dict[str, Any]:
    dataset = read_dataset(study.layout, platform)
    return {
        "format_version": FORMAT_VERSION,
        "job": job,
        "platform": dataset.platform,
        "hardware": dataset.hardware.model_dump() if dataset.hardware else None,
        "counter_source": dataset.counter_source,
        "seed": study.config.seed,
        "versions": versions(LEARNING),
    }


def save_checkpoint(folder: Path, card: dict[str, Any], model: object | None = None) -> None:
    if model is not None:
        pickled = pickle.dumps(model)
        write_bytes(folder / MODEL, pickled)
        card = card | {"model_sha256": hashlib.sha256(pickled).hexdigest()}
    write_json(folder / CARD, card)


def load_model(
    folder: str | Path, counter_source: str | None = None, counters: Collection[str] | None = None
) -> Any:
    """The model in a folder under results/models/, if its card allows.

    Give the source and the names of the counters that you have, to have them checked too.
    A pickle can run any code: open only models from people whom you trust.
    """
    folder = Path(folder)
    card = _read_card(folder)
    if counter_source not in (None, card["counter_source"]):
        raise HwsweepError(
            f"The model in {folder} learnt from {card['counter_source']} counters, and these are "
            f"{counter_source}. Train one on a study with the same source."
        )
    if counters is not None and (missing := [c for c in card["counters"] if c not in counters]):
        raise HwsweepError(f"The model in {folder} needs the counters {', '.join(missing)}.")
    _check_versions(folder, card["versions"])
    try:
        pickled = (folder / MODEL).read_bytes()
    except OSError as error:
        raise HwsweepError(f"Cannot read {folder / MODEL}: {error.strerror}. {_RETRAIN}") from None
    if hashlib.sha256(pickled).hexdigest() != card["model_sha256"]:
        raise HwsweepError(f"{folder / MODEL} is not the file that its card describes. {_RETRAIN}")
    return pickle.loads(pickled)


def _read_card(folder: Path) -> dict[str, Any]:
    path = folder / CARD
    try:
        card = dict(read_json(path))
        if card["format_version"] > FORMAT_VERSION:
            raise HwsweepError(f"{path} is of a newer hwsweep. Upgrade this one.")
        if "unavailable" in card:
            raise HwsweepError(f"No model was trained in {folder}. {card['unavailable']}")
        kinds = {"counter_source": str, "counters": list, "versions": dict, "model_sha256": str}
        if not all(isinstance(card[key], kind) for key, kind in kinds.items()):
            raise TypeError
    except OSError as error:
        raise HwsweepError(
            f"Cannot read {path}: {error.strerror}. No model is opened without its card."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise HwsweepError(f"{path} is damaged, or describes no model. {_RETRAIN}") from None
    return card


def _check_versions(folder: Path, trained_with: dict[str, str]) -> None:
    installed = versions(LEARNING)
    for library in set(_PICKLED_LIBRARIES) & set(trained_with) & set(installed):
        then, now = str(trained_with[library]), installed[library]
        if then.split(".")[:2] != now.split(".")[:2]:
            raise HwsweepError(
                f"The model in {folder} was trained with {library} {then}, and {now} is "
                f"installed. Install that version; or {_RETRAIN}"
            )
