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
                f"Score against the number of counters, for {use}",
                f"Each fold chooses its best set of each size without its held-out {unit}, on "
                "which a forest is then scored. Bars span the folds.",
                _figures(f"for_{use}"),
                partial(_figures("draw"), score=score),
                from_counters=True,
            )
            for name, use, score, unit in (
                ("counters", "identification", "f1", "rows"),
                ("counters_for_tuning", "tuning", "regret", "family of regions"),
            )
        ),
        FigureSpec(
            "minimal",
            "Minimal counter sets",
            "Chosen on all training rows.",
            _figures("set_table"),
            from_counters=True,
        ),
    ],
)
