"""Its part of the page, with its figures and tables."""

from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import SHARDS, FigureSpec, Remark, Section

_figures = deferred_in("hwsweep.analyses.tune.figures")
_METHODS = {
    "classifiers": "The classifiers predict each parameter from a run's counters.",
    "regret model": "The regret model predicts each setting's regret from a run's counters.",
    "best fixed setting": "The best fixed setting is the one that is best over the training runs.",
    "OpenMP's defaults": "OpenMP's defaults lie outside the sweep, so they can score below 1.",
    "all cores": "All cores stands for an untuned run.",
}


def _method_remarks(column: str) -> list[Remark]:
    def remark(method: str) -> Remark:
        return Remark(_METHODS[method], lambda table: method in set(table[column]))

    return list(map(remark, _METHODS))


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
            remarks=[
                *_method_remarks("chosen_by"),
                Remark(
                    "Pi is proportional to threads × time², and so weighs speed against cores.",
                    lambda table: "pi" in set(table["objective"]),
                ),
            ],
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
            remarks=_method_remarks("Chosen by"),
            from_counters=True,
        ),
    ],
)
