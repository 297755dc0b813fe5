"""What a ladder job finds. Its lists of rows are also its CSV files."""

from hwsweep.dataset.records import Attempt, Record


class Rung(Record):
    rung: int
    prediction: str
    needs: str
    # None if it is left out.
    median_error: float | None
    p90_error: float | None


class Gain(Record):
    rung: int
    over_rung: int
    gain: float
    # None if no rung beats the first.
    share: float | None
    better_configurations: int
    worse_configurations: int
    p_configurations: float
    better_applications: int
    worse_applications: int
    p_applications: float


class Application(Record):
    application: str
    configurations: int
    trained_on: bool
    # Its median errors, on the rungs that are not left out.
    rung_0: float
    rung_1: float | None = None
    rung_2: float | None = None
    rung_3: float
    rung_4: float | None = None
    correlation: float | None
    eta_median: float | None

    @property
    def errors(self) -> list[float | None]:
        return [self.rung_0, self.rung_1, self.rung_2, self.rung_3, self.rung_4]


class CyclesAndTime(Record):
    correlation: float | None
    # They need the peak frequency.
    eta_q1: float | None
    eta_median: float | None
    eta_q3: float | None


class Points(Record):
    cycles: list[int | float]
    time_s: list[float]


class Climbed(Record):
    configurations: int
    unusable_configurations: int
    unusable_applications: list[str]
    # The number of configurations, by where their cycles come from.
    cycles_from: dict[str, int]
    cycles_summed: bool
    peak_ghz: float | None
    peak_from: str | None
    # The reason, by the rung's number.
    rungs_left_out: dict[str, str]
    rungs: list[Rung]
    gains: list[Gain]
    applications: list[Application]
    cycles: CyclesAndTime
    folds: int
    # How many applications the regions are of, if some are of the same. Of only one, each region is
    # left out alone.
    families: int | None = None
    max_rows: int
    rung_1_features: list[str]
    rung_4_features: list[str]
    # The counters that rung 4 may not see, by reason.
    derived_from_time: dict[str, list[str]]
    points: Points


class Ladder(Attempt[Climbed]):
    format_version: int
    platform: str
    counter_source: str
    seed: int
