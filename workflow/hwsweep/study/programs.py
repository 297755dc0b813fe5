"""The config's keys for a user's program."""

import math
import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from hwsweep.errors import suggestion
from hwsweep.study.arguments import Arguments, Command, Steps, Text
from hwsweep.study.objective_setting import ObjectiveSetting
from hwsweep.study.objectives import ENERGY, PEAK_MEMORY, metric_among, objective_named
from hwsweep.study.parameters import Value, stored_value
from hwsweep.study.placeholders import Given, as_text, names_in
from hwsweep.study.platform import Name
from hwsweep.study.ranks import launcher_ranks
from hwsweep.study.sections import Count, Items, Section, Whole, Word, as_list, matching
from hwsweep.study.sizes import is_cache_size

MAX_COMBINATIONS = 200_000
# Parameters that say how a run is placed, so that no command need mention them.
PLACING = ("threads", "affinity", "ranks", "nodes")
AFFINITIES = ("close", "spread", "unbound")
_BUILT_IN = {"build", "size", "study", "scratch", "markers", "output", *PLACING}
_OF_BUILDS = re.compile(r"CC|CXX|FC|F77|F90|LDLIBS|(C|CPP|CXX|F|FC|LD|NVCC|RUST)FLAGS")

Identifier = Annotated[
    str, matching(r"[A-Za-z_][A-Za-z0-9_]{0,63}", "Use letters, digits and _, and no digit first")
]


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"'{pattern[:60]}' is no regular expression ({error}). Put a \\ before ( [ * + or ? "
            "that is meant as it is"
        ) from None
    return pattern


def _has_one_group(pattern: str) -> str:
    if re.compile(pattern).groups != 1:
        raise ValueError(
            rf"'{pattern[:60]}' needs one pair of brackets, round the number, as in 'Rate: (\S+)'. "
            r"Write any others as \( \) or (?: )"
        )
    return pattern


def _as_given(value: Any) -> Given:
    if isinstance(value, list | tuple):
        return tuple(as_text(_as_given(each)) for each in value)
    if value is None or isinstance(value, dict) or "\0" in str(value):
        raise ValueError('should be a list of numbers or words. Write an empty one as ""')
    return str(value).lower() if isinstance(value, bool) else str(value)


def _distinct(values: tuple[Given, ...]) -> tuple[Given, ...]:
    seen: dict[Value, Given] = {}
    for given in values:
        if (other := seen.setdefault(stored_value(given), given)) != given:
            raise ValueError(f"'{as_text(other)}' and '{as_text(given)}' are one value. Keep one")
    return values


Pattern = Annotated[Text, Field(min_length=1), AfterValidator(_compiles)]
Values = Annotated[Items[Annotated[Any, PlainValidator(_as_given)]], AfterValidator(_distinct)]


class Check(Section):
    pattern: Pattern | None = None
    command: Command | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_pattern_alone(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Check) else {"pattern": value}


class Program(Section):
    command: Command
    # Each size's arguments, which follow the command's.
    sizes: Annotated[dict[Name, Arguments], Field(min_length=1)] = Field({"default": ()})
    # Without these two, the study's `rounds` and `timeout_s` apply.
    repetitions: Annotated[Count, Field(le=1000)] | None = None
    timeout_s: Annotated[float, Field(ge=0.001, le=1e6)] | None = None
    stdin: str | None = None
    # More files whose content could change a measurement.
    inputs: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    parameters: dict[Identifier, Values] = Field({})
    constraints: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    build: Steps = ()
    env: dict[Identifier, Text] = Field({})
    metrics: dict[Name, Annotated[Pattern, AfterValidator(_has_one_group)]] = Field({})
    check: Check = Check()
    # Patterns of the files that it writes, in which `metrics` and `check` look too.
    output_files: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = ()
    exit_status: Items[Annotated[Whole, Field(ge=0, le=255)]] = (0,)
    scratch: bool | None = None
    objective: ObjectiveSetting | None = None
    search: Word[Literal["exhaustive", "random", "guided"]] = "exhaustive"
    budget: Count | None = None

    @cached_property
    def run_settings(self) -> dict[str, object]:
        """The keys beyond the command's that are set, and could change a run or its row."""
        keys = {"build", "env", "metrics", "check", "output_files", "exit_status"}
        settings = self.model_dump(mode="json", include=keys, exclude_defaults=True)
        if self.has_own_space:
            settings["parameters"] = self.columns
        if self.scratch not in (None, bool(settings)):
            settings["scratch"] = self.scratch
        return settings

    @cached_property
    def counts(self) -> dict[str, str]:
        """How its command and `env` state its threads and ranks: a number, or a `{parameter}`."""
        stated = {"threads": self.env.get("OMP_NUM_THREADS"), "ranks": launcher_ranks(self.command)}
        # One rank is a plain process.
        stated["ranks"] = None if stated["ranks"] == "1" else stated["ranks"]
        stated["threads"] = None if stated["threads"] == "{threads}" else stated["threads"]
        return {name: text for name, text in stated.items() if text}

    @property
    def binds_itself(self) -> bool:
        return bool(self.env.keys() & {"OMP_PROC_BIND", "OMP_PLACES"})

    @property
    def has_ranks(self) -> bool:
        return "ranks" in self.parameters or "ranks" in self.counts

    @property
    def has_own_space(self) -> bool:
        """Otherwise it is swept as OpenMP regions are, and so are its parallel regions."""
        own = (self.parameters, self.constraints, self.build, self.counts, self.budget)
        return any(own) or self.binds_itself

    @property
    def columns(self) -> tuple[str, ...]:
        """The parameters of its own space. Their order in the config means nothing."""
        ours = ["ranks"] * self.has_ranks + ["threads", "affinity"]
        return (*sorted(self.parameters.keys() - set(ours)), *ours)

    @property
    def runs_in_scratch(self) -> bool:
        """A plain command runs in the study folder, as it would by hand."""
        return bool(self.run_settings) if self.scratch is None else self.scratch

    @property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys([*self.metrics, PEAK_MEMORY, ENERGY]))

    @property
    def build_words(self) -> list[str]:
        """With the values of the variables that compilers and `make` go by."""
        variables = (v for k, v in self.env.items() if self.build and _OF_BUILDS.fullmatch(k))
        return [*(word for step in self.build for word in step), *variables]

    @property
    def templates(self) -> list[str]:
        """Every text through which a parameter reaches a run."""
        arguments = [word for each in self.sizes.values() for word in each]
        return [*self.command, *arguments, *self.build_words, *self.env.values(), self.stdin or ""]

    @model_validator(mode="before")
    @classmethod
    def _a_command_alone(cls, value: Any) -> Any:
        if not isinstance(value, dict | Program):
            return {"command": value}
        if isinstance(value, dict) and isinstance(value.get("sizes"), list):
            # Names alone, for `{size}`.
            return value | {"sizes": {str(name): () for name in value["sizes"]}}
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for size in filter(is_cache_size, self.sizes):
            raise ValueError(f"the size {size} would pass for a known working set. Rename it")
        if (self.search == "exhaustive") != (self.budget is None):
            raise ValueError("`budget` goes with `search: random` or `guided`: give both")
        if (count := math.prod(map(len, self.parameters.values()))) > MAX_COMBINATIONS:
            raise ValueError(
                f"`parameters` make {count:,} combinations; the limit is {MAX_COMBINATIONS:,}"
            )
        metric = objective_named(self.objective).metric if self.objective else None
        if metric and not metric_among(metric, self.metric_names):
            hint = suggestion(metric, self.metric_names)
            raise ValueError(f"the objective '{metric}' is not under `metrics`. {hint}")
        return self

    def mistake(self) -> str | None:
        """In its placeholders. An export's copy may lack some, so that is not held to this."""
        used, declared = names_in(self.templates), self.parameters.keys()
        for name in sorted(declared - used - set(PLACING)):
            meant = (
                f" Is {{{min(used - declared)}}} misspelt?" if used - declared - _BUILT_IN else ""
            )
            return f"no command, build or `env` has {{{name}}}, so it would change nothing.{meant}"
        if len(set(self.sizes.values())) < len(self.sizes) and "size" not in used - declared:
            return "two sizes have the same arguments. Keep one, or use {size}."
        if self.build and "build" in declared:
            return "{build} is the build's folder. Call that parameter something else."
        varying = names_in(self.build_words) & {*declared, "size", "threads", "ranks"}
        if varying and "build" not in names_in([*self.build_words, *self.env.values()]):
            return (
                f"each {{{min(varying)}}} has a build of its own, and they would overwrite each "
                "other. Have `build` put the program in the folder {build}."
            )
        given = [each for values in self.parameters.values() for each in values]
        if self.has_ranks and any(v == ":" or (isinstance(v, tuple) and ":" in v) for v in given):
            return "an MPI launcher takes the value ':' for the start of another program."
        affinities = set(self.parameters.get("affinity", ()))
        if not (self.binds_itself or affinities <= set(AFFINITIES)):
            return f"the parameter `affinity` takes {', '.join(AFFINITIES)}."
        return None
