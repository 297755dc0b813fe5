"""Its part of the page, with its figures and tables."""

from functools import partial
from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import FigureSpec, Section

_figures = deferred_in("hwsweep.analyses.minimal.figures")
SECTION = Section(
    "counters",
    "Fewest counters",
    "The minimal counter set",
    template=Path(__file__).with_name("section.html"),
    findings=Deferred("hwsweep.analyses.minimal.findings:findings"),
    from_counters=True,
    figures=[
        *(
            FigureSpec(
                name,
                title,
                f"{meaning} Each fold chooses its counters without the {unit} that it is scored "
                "on. The curve is for the best set of each size, and the chosen sets are those "
                "that the folds settled on. The final set is chosen on all the data.",
                _figures(f"for_{use}"),
                partial(_figures("draw"), score=score),
                from_counters=True,
            )
            for name, use, score, title, meaning, unit in (
                (
                    "counters",
                    "identification",
                    "f1",
                    "How many counters it takes to recognise a region",
                    "A higher F1 is better.",
                    "measurements",
                ),
                (
                    "counters_for_tuning",
                    "tuning",
                    "regret",
                    "How many counters it takes to predict the best settings",
                    "Regret is the cost of the predicted setting over that of the best one.",
                    "family of regions",
                ),
            )
        ),
        FigureSpec(
            "minimal",
            "Minimal counter sets",
            "The fewest counters that were found for each use, chosen on all the training data.",
            _figures("set_table"),
            from_counters=True,
        ),
    ],
)
