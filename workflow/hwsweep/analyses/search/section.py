"""Its part of the page, with its figures and tables."""

from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import SHARDS, FigureSpec, Remark, Section

_figures = deferred_in("hwsweep.analyses.search.figures")
_HISTORY = "A search with history starts from the sweeps of other platforms, regions or sizes."
SECTION = Section(
    "search",
    "Search",
    "Searching with few measurements",
    template=Path(__file__).with_name("section.html"),
    findings=Deferred("hwsweep.analyses.search.findings:findings"),
    figures=[
        FigureSpec(
            "search",
            "Progress of each search towards the best configuration",
            "Each search is replayed with several seeds on a region's recorded sweep. Unless sizes "
            "are selected, the largest replayed size is shown. Lines give the median of the best "
            "result so far, relative to the best of the whole sweep. A run ends when it is within "
            "5% of that best, and then keeps its last value. In the grey strip, a marker gives the "
            "median number of tries that this took, and a bar its lower to upper quartile. A "
            "hollow arrow means that over a quarter of the runs were stopped before they got "
            "there.",
            _figures("numbers"),
            _figures("draw"),
            remarks=[Remark(_HISTORY, lambda table: table["method"].str.contains("history").any())],
            selectors=SHARDS,
        ),
        FigureSpec(
            "tries",
            "Tries needed to come within 5% of the best configuration",
            "Each search is replayed on the recorded sweep with several seeds. The numbers are "
            "medians of the distinct configurations that it tried, including those that failed. A "
            "number after > is a lower bound, because runs were stopped before they got there.",
            _figures("tries_table"),
            remarks=[Remark(_HISTORY, lambda table: "Tuner with history" in table)],
            selectors=SHARDS,
        ),
    ],
)
