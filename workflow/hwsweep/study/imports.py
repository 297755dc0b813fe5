"""What a user can say about files to import, in the config or on the command line."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hwsweep.study.durations import seconds_per
from hwsweep.study.objective_setting import ObjectiveSetting
from hwsweep.study.sections import Items, Section, Word, as_list

Text = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
CounterSource = Literal["papi", "simulated", "cupti", "perf", "likwid", "rocprof"]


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
    parameters: dict[Text, int | float | Text] = {}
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
