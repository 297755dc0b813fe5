"""The scores that results hold. Reading them loads no learning library."""

from pydantic import ConfigDict, Field

from hwsweep.dataset.records import Attempt, Record, Unavailable

# The baselines among the regrets.
DEFAULT = "OpenMP's defaults"
# For imports, which seldom have a run with the defaults.
ALL_CORES = "all cores"
FIXED = "best fixed setting"
# No method, since it is chosen on the test regions, but the most that any one setting could give.
HINDSIGHT = "best fixed setting in hindsight"
# Among the tries: the best fixed setting, and then those that make up for it.
FIXED_ORDER = "fixed order"

Interval = tuple[float, float]


class Scores(Record):
    accuracy: float
    precision: float
    recall: float
    f1: float
    roc_auc: float


class RocCurve(Record):
    """True positive rates: the mean over the classes, and the worst and best class's."""

    mean: list[float]
    low: list[float]
    high: list[float]


class RocCurves(Record):
    false_positive_rates: list[float]
    models: dict[str, RocCurve]


class Evaluation(Record):
    """Of identifying regions. The scores and intervals are by model."""

    rows: int
    scores: dict[str, Scores]
    # The ensemble's.
    accuracy_interval: Interval
    accuracy_intervals: dict[str, Interval]
    roc: RocCurves
    # True classes down, predicted ones across.
    confusion: list[list[int]]


class ProtocolScores(Attempt[Evaluation]):
    # The strict protocol's folds.
    held_out: list[str] | None = None
    # The published protocol's, on the rows that it did not hold out.
    cross_validation: Evaluation | Unavailable | None = None


class Regret(Record):
    mean: float
    # None for a single sweep.
    interval: Interval | None
    median: float
    worst: float
    near_best: float
    # The shares of an advisor's choices that have no time, and that had to be replaced.
    untimed: float | None = None
    replaced: float | None = None


class ShardRegrets(Record):
    """Each further key is an advisor or a baseline, with its regret."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float]

    region: str
    size: str


class ParameterScores(Record):
    """Of predicting its best value. It has scores, by model, only if that value varies."""

    constant: str | None = None
    # If pooled: in how many regions it varies, and of how many.
    regions: int | None = None
    of: int | None = None
    scores: dict[str, Scores] | None = None
    # The share of signatures that are not scored, since no one value is the best there.
    undecided: float = 0


class Judgement(Record):
    """Of advisors and baselines, by name."""

    rows: int
    regret: dict[str, Regret]
    shards: list[ShardRegrets]
    parameters: dict[str, ParameterScores]
    cross_validation: "Judgement | None" = None
    # By method, and then by the number of settings that are measured: the regret of their best.
    tries: dict[str, dict[str, float]] = Field(default_factory=dict)


class PooledJudgement(Record):
    regret: dict[str, Regret]
    parameters: dict[str, ParameterScores]
    cross_validation: "PooledJudgement | None" = None
