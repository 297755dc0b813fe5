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
            "Speed-up from offloading",
            "The CPU's fastest time over this platform's. Above the line, offloading pays. A bar "
            "spans what the rounds of the two would give.",
            _figures("measured"),
            _figures("draw_measured"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "offload_predicted",
            "Speed-ups of unseen computations",
            "Each point is a computation at one size, foreseen from its run on the CPU. The upper "
            "left and lower right quarters are wrong decisions.",
            _figures("predicted"),
            _figures("draw_predicted"),
            selectors=SHARDS,
            from_counters=True,
        ),
        FigureSpec(
            "break_even",
            "Break-even sizes",
            "The side N from which offloading pays, with the measured sides around it.",
            _figures("break_even_table"),
            selectors=("regions",),
        ),
        FigureSpec(
            "offload_scores",
            "Foreseeing the gain from offloading",
            "Geometric means over held-out computations and their sizes.",
            _figures("score_table"),
            from_counters=True,
        ),
        FigureSpec(
            "kernel_speedups",
            "Speed-ups of unseen kernels, without transfers",
            "Each point is a kernel at one size, foreseen from its run on the CPU with its whole "
            "family held out. Transfers are left out, so it does not show where offloading pays.",
            _figures("predicted_kernels"),
            _figures("draw_predicted_kernels"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "kernel_speedup_scores",
            "Foreseeing kernels' speed-ups, without transfers",
            "Geometric means over held-out kernels and their sizes, with 95% intervals.",
            _figures("kernel_score_table"),
        ),
    ],
)
