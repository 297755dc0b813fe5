"""The heat map and the roofline, as the page and the config know them."""

from hwsweep.deferred import Deferred
from hwsweep.report.declarations import SHARDS, FigureSpec, Remark, Section

HEAT_MAP = FigureSpec(
    "heat_map",
    "Time by threads and size",
    "A cell's colour is its median time over the fastest time at that size. "
    "A dot marks the fastest thread count, which need not be the best by Pi. An OpenMP "
    "region's times are those of the figure of time by size. Any other region has its fastest "
    "configuration at each thread count.",
    Deferred("hwsweep.report.figures.heat_map:numbers"),
    Deferred("hwsweep.report.figures.heat_map:draw"),
    selectors=(*SHARDS, "threads"),
)

_CEILINGS = Remark(
    "The ceilings are the best rates that any region reached on this platform, so some region "
    "always touches each ceiling, and the hardware's peaks may be far higher.",
    lambda table: any(table["role"] != "point"),
)
ROOFLINE = Section(
    "roofline",
    "Roofline",
    "Roofline",
    figures=[
        FigureSpec(
            "roofline",
            "Roofline",
            "Each mark is a region at one size, in the fastest configuration whose operations and "
            "bytes are known. A line joins a region's sizes.",
            Deferred("hwsweep.report.roofline:numbers"),
            Deferred("hwsweep.report.figures.roofline:draw"),
            remarks=[_CEILINGS],
            selectors=SHARDS,
        )
    ],
)
