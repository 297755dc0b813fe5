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
            "Regret on unseen regions",
            "The objective at the chosen setting over that at the best one: the geometric mean "
            "over the sizes, and their range. Each region's whole family was held out, and nas/* "
            "are never trained on.",
            _figures("numbers"),
            _figures("draw"),
            selectors=SHARDS,
            from_counters=True,
        ),
        FigureSpec(
            "regrets",
            "Regret of the advice",
            "Geometric means over regions and sizes.",
            _figures("regret_table"),
            from_counters=True,
        ),
    ],
)
