"""Its part of the page, with its figures and tables."""

from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import FigureSpec, Remark, Section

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
            "Error in predicting run time at each rung of the baseline ladder",
            "The error factor is the greater of predicted / measured and measured / predicted run "
            "time, so 1 is exact. Each application is predicted with its own runs left out of "
            "training. Large markers, with their values on the right, summarise all "
            "configurations, and each grey dot is one application's median. The axis is "
            "logarithmic in the excess over 1. Rungs 2 to 4 use counters from a run of the "
            "application itself, so they are measurements and not forecasts.",
            _figures("error_numbers"),
            _figures("draw_errors"),
            from_counters=True,
        ),
        FigureSpec(
            "cycles",
            "Run time against cycles",
            "Each point is one configuration of one region. Where there are too many to draw, they "
            "are a random sample.",
            _figures("cycle_numbers"),
            _figures("draw_cycles"),
            remarks=[
                Remark(
                    "The dashed line is the time that the cycles take at the peak frequency. A "
                    "point lies above it by the factor 1 / η, where η is its efficiency.",
                    lambda table: table["peak_ghz"].notna().any(),
                )
            ],
            from_counters=True,
        ),
        FigureSpec(
            "rungs",
            "Error in predicting run time at each rung of the baseline ladder",
            "The error factor is the greater of predicted / measured and measured / predicted run "
            "time, so 1 is exact. Each application is predicted with its own runs left out of "
            "training. The median and the 90th percentile are over all configurations. The "
            "efficiency η is t divided by the run time. Rungs 2 to 4 use counters from a run of "
            "the application itself, so they are measurements and not forecasts.",
            _figures("rung_table"),
            from_counters=True,
        ),
    ],
)
