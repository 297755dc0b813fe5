"""Its part of the page, with its figures and tables."""

from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import FigureSpec, Section

_figures = deferred_in("hwsweep.analyses.ladder.figures")
SECTION = Section(
    "ladder",
    "The ladder",
    "The baseline ladder",
    template=Path(__file__).with_name("section.html"),
    findings=Deferred("hwsweep.analyses.ladder.findings:findings"),
    figures=[
        FigureSpec(
            "ladder",
            "The baseline ladder",
            "Each rung's error in predicting run time, with the application left out: over all "
            "configurations, and each application's median. Rungs 2 to 4 need a run of the target "
            "itself.",
            _figures("error_numbers"),
            _figures("draw_errors"),
            from_counters=True,
        ),
        FigureSpec(
            "cycles",
            "Run time against cycles",
            "The distance above the line, drawn where the peak frequency is known, is 1 / η.",
            _figures("cycle_numbers"),
            _figures("draw_cycles"),
            from_counters=True,
        ),
        FigureSpec(
            "rungs",
            "The baseline ladder",
            "An error of 1 is exact.",
            _figures("rung_table"),
            from_counters=True,
        ),
    ],
)
