"""The advice as it is printed, saved and applied. See docs/reference/tune-and-advise.md."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from hwsweep.errors import HwsweepError
from hwsweep.files import read_user_text
from hwsweep.measure.preload.names import short_name
from hwsweep.study.loading import explain

# Format 1 has no evidence. A release that knows no other would apply everything unchecked.
FORMAT_VERSION = 2
MOST_BYTES = 32 << 20
Whole = Annotated[int, Field(ge=0, lt=2**31)]
Environment = dict[
    Annotated[str, Field(pattern="^OMP_[A-Z_]+$")], Annotated[str, Field(pattern="^[^\0]*$")]
]


def variables_text(variables: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in variables.items())


class Applied(BaseModel):
    """None leaves one as it is."""

    threads: Annotated[Whole, Field(ge=1)] | None = None
    affinity: Literal["close", "spread"] | None = None
    schedule: Literal["static", "dynamic", "guided"] | None = None
    chunk: Whole = 0


class Setting(Applied):
    threads: int

    @property
    def schedule_text(self) -> str:
        return f"{self.schedule},{self.chunk}" if self.chunk else str(self.schedule)


class Evidence(BaseModel):
    """What runs with and without a region's settings showed, beside the others that passed."""

    applied: Applied
    same_results: bool
    # Why not, as the end of a sentence.
    reason: str | None = None


class Conditions(BaseModel):
    """What could send a program down another path. Evidence holds only while they are the same."""

    # A word that names a program is given as its file's name.
    command: list[str]
    # Fingerprints of the programs and of the files that were read.
    programs: dict[str, str | None]
    files: dict[str, str | None]
    standard_input: str | None
    cpus: int
    openmp: dict[str, str]


class Checked(BaseModel):
    conditions: Conditions
    # The user's command, if that judged the results.
    check: str | None = None
    # What went with the regions' settings, or with a tuned schedule, in the runs that passed.
    preload_environment: Environment = {}
    # How `environment` changed the results, if it did.
    environment_difference: str | None = None


class Region(BaseModel):
    name: str
    file: str | None = None
    line: int | None = None
    # Which tell it from all others when the advice is applied.
    module: Annotated[str, Field(pattern="^[^/\0]*$")] | None = None
    module_bytes: Annotated[int, Field(ge=0)] = 0
    offset: Annotated[int, Field(ge=0)] = 0
    path: str | None = None
    sha256: str | None = None
    calls: int = 0
    nested_calls: int = 0
    seconds: float | None = None
    share: float | None = None
    threads: int | None = None
    # That its schedule(runtime) loops ran under, such as dynamic,1.
    schedule: str | None = None
    # Its loops' schedules other than static, and what else it or its program sets.
    # None where that is not known.
    has: list[str] | None = None
    # The share of a call for which its threads wait for the slowest.
    idle: float = 0
    # Of its schedule(runtime) loops, in all calls.
    iterations: int = 0
    # The least and the most that its source gives a dynamic or guided loop.
    chunks: list[int] = []
    counts: dict[str, float] = {}
    resembles: str | None = None
    likeness: str | None = None
    advice: Setting | None = None
    confidence: str | None = None
    chance_near_best: float | None = None
    # Its time now over its time as advised: predicted by `advise`, and measured by `tune`.
    speedup: float | None = None
    clauses: str | None = None
    # What can be done with no edit, and what cannot.
    applied: Applied | None = None
    evidence: Evidence | None = None
    needs_edit: list[str] = []
    notes: list[str] = []

    @property
    def title(self) -> str:
        name = short_name(self.name) if self.module else self.name
        return f"{name} ({Path(self.file).name}:{self.line})" if self.file else name


class Verification(BaseModel):
    # Of the undisturbed pairs. A run with the advice includes its launch.
    seconds_without: list[float] = []
    seconds_with: list[float] = []
    launch_seconds: list[float] = []
    disturbed_pairs: int = 0
    # The ratio of the two sides' geometric means.
    speedup: float | None = None
    interval: tuple[float, float] | None = None
    # gain, loss, no clear difference, or none with the reason.
    verdict: str = "none"
    reason: str | None = None
    # Under all of the advice. None where there was nothing to compare.
    same_output: bool | None = None
    not_applied: list[str] = []


class Gain(BaseModel):
    """From paired runs: the ratio of the two sides' geometric means, and its 95% interval."""

    speedup: float
    interval: tuple[float, float]
    pairs: int


class Trial(BaseModel):
    environment: Environment
    # How many regions had settings of their own, and how many sets of those the run went through.
    regions: int = 0
    arms: int = 1
    seconds: float
    cut_short: bool = False
    # How it crashed or changed the results, as a clause.
    fault: str | None = None


class Tuning(BaseModel):
    """What `hwsweep tune` measured."""

    # What is advised.
    choice: Literal["as it is", "environment", "regions"]
    cpus: int
    runs: int
    seconds: float
    # What ordered the first tries, if a study did.
    ordered_by: str | None = None
    trials: list[Trial]
    best_environment: Environment = {}
    # The final runs: each round has the seconds of its sides, which are named like the choice.
    rounds: list[dict[str, float]] = []
    environment_gain: Gain | None = None
    regions_gain: Gain | None = None
    regions_gain_over_environment: Gain | None = None
    # How many CPUs other programs kept busy, in the worst of those rounds.
    other_cpus: float = 0
    # False if it was given no standard input, and never asked for any.
    reads_input: bool = True
    launcher: str | None = None


class Advice(BaseModel):
    format_version: int
    command: list[str] | None = None
    exit_status: int | None = None
    interrupted: bool = False
    platform: str
    cpu: str | None = None
    counter_source: str
    counters: list[str]
    objective: str
    # Of the model with a family of regions held out, and of one fixed setting.
    strict_regret: dict[str, float] | None = None
    regions: list[Region]
    # The best for all regions at once; and what goes with the preloading.
    environment: Environment = {}
    preload_environment: Environment = {}
    notes: list[str] = []
    checked: Checked | None = None
    verification: Verification | None = None
    tuning: Tuning | None = None


def read_advice(path: Path) -> Advice:
    try:
        # Pydantic's own parser refuses the escapes in a path that is not UTF-8.
        advice = Advice.model_validate(json.loads(read_user_text(path, MOST_BYTES)))
    except (ValueError, RecursionError) as error:
        cause = explain(error.errors()[0]) if isinstance(error, ValidationError) else error
        raise HwsweepError(
            f"{path} is not advice that `hwsweep advise --json` or `hwsweep tune` wrote: {cause}"
        ) from None
    if advice.format_version > FORMAT_VERSION:
        raise HwsweepError(f"{path} is of a newer hwsweep. Upgrade this one.")
    return advice
