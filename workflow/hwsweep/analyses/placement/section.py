"""Its part of the page, with its figures and tables."""

from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import SHARDS, FigureSpec, Section

NEEDS = "It needs a GPU's times of a kernel with placed arrays, or of one that has a pattern file."
_figures = deferred_in("hwsweep.analyses.placement.figures")
SECTION = Section(
    "placement",
    "Placement",
    "Which memory each array should live in",
    template=Path(__file__).with_name("section.html"),
    findings=Deferred("hwsweep.analyses.placement.findings:findings"),
    caveats=_figures("caveats"),
    when_absent=f"the placement of arrays. {NEEDS}",
    figures=[
        FigureSpec(
            "placement",
            "Predicted and measured times of placements",
            "Each point is one placement under one launch shape. The model is meant to order a "
            "shape's placements, and leaves out much of what sets the time itself.",
            _figures("times_by_placement"),
            _figures("draw_times"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "placement_regret",
            "What a choice of placement costs",
            "The share of launch shapes under which a method's choice stays within a factor of the "
            "best timed placement. Higher is better.",
            _figures("regrets"),
            _figures("draw_regrets"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "placement_scores",
            "Choosing placements",
            "A method's time over that of the best timed placement, across the launch shapes.",
            _figures("score_table"),
            selectors=SHARDS,
        ),
    ],
)
