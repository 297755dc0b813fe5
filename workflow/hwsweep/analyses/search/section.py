"""Its part of the page, with its figures and tables."""

from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import SHARDS, FigureSpec, Section

_figures = deferred_in("hwsweep.analyses.search.figures")
SECTION = Section(
    "search",
    "Search",
    "Searching with few measurements",
    template=Path(__file__).with_name("section.html"),
    findings=Deferred("hwsweep.analyses.search.findings:findings"),
    figures=[
        FigureSpec(
            "search",
            "Search progress",
            "Medians and quartiles over the seeds, at each region's largest replayed size. A run "
            "ends once it is near the best, and keeps that value. A marker shows when the median "
            "does.",
            _figures("numbers"),
            _figures("draw"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "tries",
            "Tries until within 5% of the best",
            "Medians over the seeds.",
            _figures("tries_table"),
            selectors=SHARDS,
        ),
    ],
)
