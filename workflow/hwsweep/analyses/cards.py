"""What several analyses' results have in common, and reading one from its file."""

from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from hwsweep.dataset.records import Attempt, Record, T_co
from hwsweep.errors import HwsweepError
from hwsweep.files import read_json
from hwsweep.study.hardware import Device, Hardware

FORMAT_VERSION = 1
R = TypeVar("R", bound=Record)


class Heading(Record):
    """Where a card comes from."""

    format_version: int
    job: str
    platform: str
    hardware: Hardware | Device | None
    counter_source: str
    seed: int
    versions: dict[str, str]


class Card(Attempt[T_co], Heading):
    # Of the pickle beside it, if it has one.
    model_sha256: str | None = None


class CounterSet(Record):
    counters: list[str]
    # The further counters that they are divided by.
    references: list[str]
    # Both together, and in how many of the measured groups they lay.
    events: list[str]
    groups: int
    # The line of the config that collects them, if one can.
    config: str | None


class ModelInputs(Record):
    """What `hwsweep advise` has to count in a program."""

    counters: list[str]
    # Which of them counts instructions.
    instructions: str | None
    # What each of the platform's counters is divided by.
    references: dict[str, str | None]


class TrainedOnSweeps(Record):
    # With those that the features are made with.
    counters: list[str]
    features: list[str]
    rows: int
    settings: int
    # The number of sweeps, by reason.
    left_out: dict[str, int]
    # The name of the advisor that is saved.
    advice: str
    # Those that only some sweeps have.
    settings_left_out: int = 0


def read_result(path: Path, kind: type[R]) -> R:
    try:
        stored = dict(read_json(path))
        if stored.get("format_version", 0) > FORMAT_VERSION:
            raise HwsweepError(f"{path} is of a newer hwsweep. Upgrade this one.")
        return kind.model_validate(stored)
    except OSError as error:
        problem = f"Cannot read {path}: {error.strerror}"
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{path} is damaged, or is another job's ({first['loc'][-1]}: {first['msg']})"
    except (ValueError, TypeError):
        problem = f"{path} is damaged"
    raise HwsweepError(f"{problem}. `hwsweep run models --forceall` mends it.")
