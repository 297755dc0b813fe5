"""A trained model on disk: a pickle, and a card that is checked before the pickle is opened."""

import hashlib
import pickle
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from hwsweep.analyses.analysis import CARD, MODEL
from hwsweep.analyses.cards import FORMAT_VERSION, Card
from hwsweep.dataset.records import T_co, Unavailable
from hwsweep.errors import HwsweepError
from hwsweep.files import read_json, write_bytes, write_json
from hwsweep.jobs.versions import LEARNING, versions

C = TypeVar("C", bound=Card[object])
# Their pickles are not promised to open, or to predict the same, in another release.
_PICKLED_LIBRARIES = ("scikit-learn", "xgboost", "xgboost-cpu", "pytorch-tabnet")
_RETRAIN = "`hwsweep run models` in its study trains it again, and measures nothing anew."


class _Checked(BaseModel):
    """What is read of any job's card."""

    counter_source: str
    counters: list[str]
    versions: dict[str, str]
    sha256: str = Field(alias="model_sha256")


def with_model(folder: Path, card: C, model: object | None) -> C:
    """Saves the model, if there is one, and returns the card that vouches for it."""
    if model is None:
        return card
    write_bytes(folder / MODEL, pickled := pickle.dumps(model))
    return card.model_copy(update={"model_sha256": hashlib.sha256(pickled).hexdigest()})


def save_checkpoint(folder: Path, card: Card[object], model: object | None) -> None:
    """For a further model of a job, in a folder below its own."""
    write_json(folder / CARD, with_model(folder, card, model).as_json())


def trained(folder: Path, outcome: T_co | Unavailable) -> T_co:
    if isinstance(outcome, Unavailable):
        raise HwsweepError(f"No model was trained in {folder}. {outcome.reason}")
    return outcome


def load_model(
    folder: str | Path, counter_source: str | None = None, counters: Collection[str] | None = None
) -> Any:
    """The model in a folder under results/models/, if its card allows.

    Give the source and the names of the counters that you have, to have them checked too.
    A pickle can run any code: open only models from people whom you trust.
    """
    folder = Path(folder)
    card = _read_card(folder)
    if counter_source not in (None, card.counter_source):
        raise HwsweepError(
            f"The model in {folder} learnt from {card.counter_source} counters, and these are "
            f"{counter_source}. Train one on a study with the same source."
        )
    if counters is not None and (missing := [c for c in card.counters if c not in counters]):
        raise HwsweepError(f"The model in {folder} needs the counters {', '.join(missing)}.")
    _check_versions(folder, card.versions)
    try:
        pickled = (folder / MODEL).read_bytes()
    except OSError as error:
        raise HwsweepError(f"Cannot read {folder / MODEL}: {error.strerror}. {_RETRAIN}") from None
    if hashlib.sha256(pickled).hexdigest() != card.sha256:
        raise HwsweepError(f"{folder / MODEL} is not the file that its card describes. {_RETRAIN}")
    return pickle.loads(pickled)


def _read_card(folder: Path) -> _Checked:
    path = folder / CARD
    try:
        card = dict(read_json(path))
        if card["format_version"] > FORMAT_VERSION:
            raise HwsweepError(f"{path} is of a newer hwsweep. Upgrade this one.")
        if "unavailable" in card:
            trained(folder, Unavailable(reason=card["unavailable"]))
        return _Checked.model_validate(card)
    except OSError as error:
        raise HwsweepError(
            f"Cannot read {path}: {error.strerror}. No model is opened without its card."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise HwsweepError(f"{path} is damaged, or describes no model. {_RETRAIN}") from None


def _check_versions(folder: Path, trained_with: dict[str, str]) -> None:
    installed = versions(LEARNING)
    for library in set(_PICKLED_LIBRARIES) & set(trained_with) & set(installed):
        then, now = trained_with[library], installed[library]
        if then.split(".")[:2] != now.split(".")[:2]:
            raise HwsweepError(
                f"The model in {folder} was trained with {library} {then}, and {now} is "
                f"installed. Install that version; or {_RETRAIN}"
            )
