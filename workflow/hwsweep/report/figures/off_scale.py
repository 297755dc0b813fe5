"""Logarithmic axes that an extreme value cannot stretch, and marks for the values beyond them."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator
from numpy.typing import ArrayLike

from hwsweep.report.figures import style

# However narrow the typical values' range, values within this factor of it stay on the axis.
_LEAST_REACH = 3
# An axis is not cut if that would shorten it by less than this share.
_NOT_WORTH_CUTTING = 0.4
_ARROWS = {"x": "<>", "y": "v^"}


class Limits(NamedTuple):
    low: float
    high: float

    def excludes(self, values: Any) -> Any:
        return (values < self.low) | (values > self.high)

    def widened(self, factor: float) -> "Limits":
        return Limits(self.low / factor, self.high * factor)

    def padded(self, share: float = 0.04) -> "Limits":
        return self.widened((self.high / self.low) ** share)


def limits(typical: ArrayLike, every: ArrayLike, spare: float = 1) -> Limits:
    """They hold the typical values, and all others within `spare` times their range of them."""
    core = Limits(float(np.nanmin(typical)), float(np.nanmax(typical)))
    allowed = core.widened(max((core.high / core.low) ** spare, _LEAST_REACH))
    values = np.append(np.asarray(every, float), core)
    kept = values[~allowed.excludes(values)]
    cut, whole = (Limits(float(np.nanmin(each)), float(np.nanmax(each))) for each in (kept, values))
    near = cut.padded(_NOT_WORTH_CUTTING)
    return Limits(
        whole.low if whole.low >= near.low else cut.low,
        whole.high if whole.high <= near.high else cut.high,
    )


def bulk(values: ArrayLike) -> Limits:
    """Of values of which none is more typical than another, except by lying in their midst."""
    middle = np.nanquantile(np.asarray(values, float), (0.05, 0.95), method="nearest")
    return limits(middle, values)


def ratio_ticks(axis: Axis) -> None:
    """For an axis from about 1 whose limits are set. Most of what matters lies below 2."""
    style.log_ticks(axis, style.times)
    high = axis.get_view_interval()[1]
    if 3 <= high < 10:
        axis.set_major_locator(FixedLocator((0.5, 1, 1.5, 2, 3, 5)))


def number(value: float) -> str:
    """Two digits are enough to say how far off it is."""
    return style.plain(float(f"{value:.2g}"))


def arrow_look(arrow: str, colour: Any) -> dict[str, Any]:
    """Keywords for `plot`. It is hollow, so that it cannot pass for a value."""
    hollow = {"linestyle": "", "markerfacecolor": "white", "markeredgewidth": 0.7}
    return hollow | {"color": colour, "marker": arrow, "clip_on": False, "zorder": 5}


def key(arrow: str = ">") -> Line2D:
    return Line2D([], [], **arrow_look(arrow, style.GREY))


def arrows(panel: Axes, axis: str, values: ArrayLike, places: ArrayLike, colour: Any) -> bool:
    """At the edge, for each value beyond that axis's limits. Returns whether there is any.

    `places` are their positions on the other axis."""
    values, places = np.asarray(values, float), np.asarray(places, float)
    low, high = panel.get_xlim() if axis == "x" else panel.get_ylim()
    sides = zip((low, high), (values < low, values > high), _ARROWS[axis], strict=True)
    for edge, beyond, arrow in sides:
        if beyond.any():
            point = np.full(beyond.sum(), edge), places[beyond]
            look = arrow_look(arrow, colour)
            panel.plot(*(point if axis == "x" else point[::-1]), scalex=False, scaley=False, **look)
    return bool(Limits(low, high).excludes(values).any())


def points(
    panel: Axes, across: ArrayLike, up: ArrayLike, look: int, area: float, alpha: float
) -> None:
    """A scatter in a panel whose limits are set."""
    marks: Any = {"color": style.COLOURS[look], "marker": style.MARKERS[look]}
    panel.scatter(across, up, area, alpha=alpha, linewidth=0, **marks)
    arrows(panel, "x", across, np.clip(up, *panel.get_ylim()), marks["color"])
    arrows(panel, "y", up, np.clip(across, *panel.get_xlim()), marks["color"])


def note_extremes(panel: Axes, across: ArrayLike, up: ArrayLike, unit: str = "") -> bool:
    """Writes the farthest value beyond each edge, after its arrow. Returns whether there is any."""
    upper_left: list[str] = []
    lower_right: list[str] = []
    # The figures that use this rise to the right, which leaves those corners free.
    for values, (low, high), (less, more), corners in (
        (across, panel.get_xlim(), "◁▷", (upper_left, lower_right)),
        (up, panel.get_ylim(), "▽△", (lower_right, upper_left)),
    ):
        least, most = float(np.nanmin(values)), float(np.nanmax(values))
        if least < low:
            corners[0].append(f"{less} to {number(least)}{unit}")
        if most > high:
            corners[1].append(f"{more} to {number(most)}{unit}")
    if np.nanmax(up) > panel.get_ylim()[1]:
        # Arrows stand on the upper edge.
        panel.set_title(panel.get_title(), pad=4)
    look: Any = {"size": style.SMALL, "transform": panel.transAxes, "zorder": 6}
    if upper_left:
        panel.text(0.05, 0.94, "\n".join(upper_left), va="top", **look)
    if lower_right:
        panel.text(0.95, 0.06, "\n".join(lower_right), ha="right", **look)
    return bool(upper_left or lower_right)


def in_margin(panel: Axes, place: float, text: str, colour: Any = "0.15") -> None:
    """To the right of a listing's row."""
    panel.annotate(
        text,
        (1, place),
        xycoords=panel.get_yaxis_transform(),
        xytext=(4, -0.5),
        textcoords="offset points",
        va="center",
        size=style.SMALL,
        color=colour,
    )
