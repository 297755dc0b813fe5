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
            "Predicted against measured time of each placement of arrays",
            "Each point is one placement of a kernel's arrays in the GPU's memories, under one "
            "launch shape. Squares are the placements that the cost model predicts to be the "
            "fastest of their shape. The model is meant to rank the placements of one shape, and "
            "leaves out much of what sets the absolute time.",
            _figures("times_by_placement"),
            _figures("draw_times"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "placement_regret",
            "Cost of each method of placing arrays",
            "Each curve gives the share of launch shapes for which a method's placement takes at "
            "most that multiple of the time of the best timed placement. A curve further up and to "
            "the left is better. The best fixed placement is the same for all shapes and is chosen "
            "with hindsight, and the random one is the mean over all timed placements.",
            _figures("regrets"),
            _figures("draw_regrets"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "placement_scores",
            "Cost of each method of placing arrays",
            "The time of a method's placement is divided by that of the best timed placement under "
            "the same launch shape, so 1 is perfect. The columns summarise that ratio over the "
            "launch shapes. The best fixed placement is the same for all shapes and is chosen with "
            "hindsight.",
            _figures("score_table"),
            selectors=SHARDS,
        ),
    ],
)
