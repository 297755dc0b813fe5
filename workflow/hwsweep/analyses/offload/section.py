"""Its part of the page, with its figures and tables."""

from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import SHARDS, FigureSpec, Section
from hwsweep.study.suite import SUITE

NEEDS = f"It needs a GPU platform and a CPU platform that have measured the same {SUITE} regions."
NEEDS_PAIR = "It needs a pair with an imported platform, under `models.offload`."
ONE_FAMILY = (
    "It needs two or more families of regions, to hold one out. `models.families` sets them."
)
_figures = deferred_in("hwsweep.analyses.offload.figures")
SECTION = Section(
    "offload",
    "Offloading",
    "Offloading to this platform",
    template=Path(__file__).with_name("section.html"),
    findings=Deferred("hwsweep.analyses.offload.findings:findings"),
    caveats=_figures("caveats"),
    when_absent=f"what offloading gains. {NEEDS} `models.offload` pairs imported ones.",
    figures=[
        FigureSpec(
            "offload",
            "Measured speed-up from offloading, by problem size",
            "The speed-up is the time of the fastest configuration on the CPU divided by that of "
            "the fastest on this platform, with and without the time to move the data. Offloading "
            "pays above the horizontal line. A bar reaches from the least to the greatest speed-up "
            "that the rounds of measurement give.",
            _figures("measured"),
            _figures("draw_measured"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "offload_predicted",
            "Predicted against measured speed-up from offloading",
            "Each point is one computation at one size. Its speed-up is predicted from its run on "
            "the CPU, with that computation left out of training. The roofline uses the two "
            "platforms' best rates, and the model corrects it with the CPU's counters. Points on "
            "the dashed line are exact. In the shaded areas, the prediction leads to the wrong "
            "decision on whether to offload.",
            _figures("predicted"),
            _figures("draw_predicted"),
            selectors=SHARDS,
            from_counters=True,
        ),
        FigureSpec(
            "break_even",
            "Problem sizes from which offloading pays",
            "Each entry is the problem side N from which this platform is faster than the CPU at "
            "every larger measured size. It is interpolated between the two measured sides in "
            "brackets. “Not by” gives the largest side that was measured, at which the CPU still "
            "wins.",
            _figures("break_even_table"),
            selectors=("regions",),
        ),
        FigureSpec(
            "offload_scores",
            "Scores for predicting the speed-up from offloading",
            "The error factor is the greater of predicted / measured and measured / predicted "
            "speed-up, so 1 is exact. F1 scores the decision to offload, and is absent where "
            "offloading never pays. The last column is the run time under a method's decisions "
            "divided by that under perfect ones. The baselines always or never offload. Errors and "
            "times are geometric means over held-out computations and their sizes.",
            _figures("score_table"),
            from_counters=True,
        ),
        FigureSpec(
            "kernel_speedups",
            "Predicted against measured speed-up of kernels, without transfers",
            "Each point is one kernel at one size. Its speed-up over the CPU is predicted from its "
            "run on the CPU, with its whole family left out of training. The model is the method "
            "that did best on the training families, and the plain random forest is the baseline. "
            "Points on the dashed line are exact. The time to move data is not included, so the "
            "figure does not show where offloading pays.",
            _figures("predicted_kernels"),
            _figures("draw_predicted_kernels"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "kernel_speedup_scores",
            "Error in predicting the speed-up of kernels, without transfers",
            "The error factor is the greater of predicted / measured and measured / predicted "
            "speed-up, so 1 is exact. The columns give its geometric mean over held-out kernels "
            "and their sizes, the ends of that mean's 95% confidence interval, and its 90th "
            "percentile.",
            _figures("kernel_score_table"),
        ),
    ],
)
