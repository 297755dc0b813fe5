"""Its part of the page, with its figures and tables."""

from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import SHARDS, FigureSpec, Section

_figures = deferred_in("hwsweep.analyses.tune.figures")
SECTION = Section(
    "tuning",
    "Advice",
    "Predicting the best settings",
    template=Path(__file__).with_name("section.html"),
    findings=Deferred("hwsweep.analyses.tune.findings:findings"),
    from_counters=True,
    figures=[
        FigureSpec(
            "regret",
            "Regret of the chosen settings on unseen regions",
            "Regret is the factor by which the chosen setting is worse than the best setting of "
            "the sweep, so 1 is perfect. Markers give the geometric mean over a region's sizes, "
            "and bars reach from its best size to its worst. A shaded row is the geometric mean "
            "over all sizes of the regions above it. No method was trained on the region that it "
            "is scored on, or on any of its family.",
            _figures("numbers"),
            _figures("draw"),
            selectors=SHARDS,
            from_counters=True,
        ),
        FigureSpec(
            "regrets",
            "Regret of each method of choosing settings",
            "Regret is the factor by which the chosen setting is worse than the best setting of "
            "the sweep, so 1 is perfect. The columns give its geometric mean over regions and "
            "sizes, the ends of that mean's 95% confidence interval, and the worst case. The "
            "strict protocol holds out whole families of regions, validation uses regions that are "
            "never trained on, and the published protocol holds out shuffled rows of known "
            "regions.",
            _figures("regret_table"),
            from_counters=True,
        ),
    ],
)
