"""What a user can say about files to import, in the config or on the command line."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hwsweep.study.durations import seconds_per
from hwsweep.study.objective_setting import ObjectiveSetting
from hwsweep.study.sections import Items, Section, Word, as_list

Text = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
CounterSource = Literal["papi", "simulated", "cupti", "perf", "likwid", "rocprof"]
# What names a configuration, beside its parameters.
LABELS = ("platform", "region", "size")
NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


def typed_values(texts: Collection[str]) -> dict[str, int | float | str]:
    """Numbers, unless that would make one fraction of two, such as versions 3.1 and 3.10."""
    if all(map(NUMBER.fullmatch, texts)):
        if all(text.lstrip("-").isdigit() for text in texts):
            return {text: int(text) for text in texts}
        if len(set(map(float, texts))) == len(texts):
            return {text: float(text) for text in texts}
    return {text: text for text in texts}


def _parameters(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    parameters = {}
    for key, value in given.items():
        name, text = str(key).strip().removeprefix("param."), str(value).strip()
        if name.lower() in LABELS:
            raise ValueError(f"the {name.lower()} is no parameter, and has an option of its own")
        if not isinstance(value, str | int | float) or not name or not text:
            raise ValueError(f"'{name}' needs a name and one value, such as threads: 4")
        if name == "threads" and not re.fullmatch("[0-9]+", text):
            raise ValueError(f"threads should be a whole number, not '{text}'")
        # Another entry may give version 3.1 beside this one's 3.10.
        is_version = re.fullmatch(r"[1-9][0-9]*\.[1-9]0", text)
        parameters[name] = text if is_version else typed_values([text])[text]
    return parameters


def _time_unit(name: str) -> str:
    if seconds_per(name) is None:
        raise ValueError(f"'{name}' is not a unit of time. Write s, ms, us or ns")
    return name


class Columns(Section):
    """A table's columns by their role. Several platforms, regions, sizes or groups are joined."""

    platform: Names = ()
    region: Names = ()
    size: Names = ()
    param: Names = ()
    # The parameter that scaling and Pi go by.
    threads: Annotated[Names, Field(max_length=1)] = ()
    group: Names = ()
    repetition: Annotated[Names, Field(max_length=1)] = ()
    # Several are a table's repetitions, one in each column.
    time: Names = ()
    # How many calls a row's time is the total of.
    calls: Annotated[Names, Field(max_length=1)] = ()
    # The unit of each row's time.
    unit: Annotated[Names, Field(max_length=1)] = ()
    energy: Annotated[Names, Field(max_length=1)] = ()
    metric: Names = ()
    counter: Names = ()
    ignore: Names = ()


class ReadOptions(Section):
    # These three replace what the files say.
    platform: Text | None = None
    region: Text | None = None
    size: Text | None = None
    # For every execution. A file that gives several values of one is refused.
    parameters: Annotated[dict[str, int | float | str], BeforeValidator(_parameters)] = Field({})
    # These three settle what the files leave open.
    time_unit: Annotated[str, AfterValidator(_time_unit)] | None = None
    decimal: Word[Literal["point", "comma"]] | None = None
    counter_source: Word[CounterSource] | None = None
    columns: Columns = Columns()


class Import(ReadOptions):
    # Files, folders or patterns, from the study folder.
    files: Items[Text]
    # For its regions, in place of the study's.
    objective: ObjectiveSetting | None = None
    # Whether each repetition was a process of its own, and so a round. Only the user can know.
    separate_runs: bool = False

    @model_validator(mode="before")
    @classmethod
    def _a_path_alone(cls, value: Any) -> Any:
        return {"files": value} if isinstance(value, str) else value
