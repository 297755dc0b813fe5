"""What a figure and a section of the page are.

Checking a config and loading the workflow need every figure's name, but neither pandas nor
Matplotlib. So a declaration names its functions with `Deferred`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hwsweep.study.figures import Choice

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from hwsweep.report.findings import Finding
    from hwsweep.report.results import PlatformResults

TEMPLATES = Path(__file__).with_name("templates")
SHARDS = ("regions", "sizes")
# The suffixes of a figure and of a table as a LaTeX float, with its caption.
FIGURE_FLOAT, TABLE_FLOAT = ".tex", ".captioned.tex"


class Caveats(NamedTuple):
    """What a figure's notice must say, beyond what its platform's dataset shows."""

    simulated: bool = False
    partial: bool = False
    disturbed: bool = False


class Remark(NamedTuple):
    """A sentence that a caption has only if it applies to the figure's numbers."""

    text: str
    applies: Callable[["pd.DataFrame"], object]


@dataclass(frozen=True)
class FigureSpec:
    name: str
    title: str
    caption: str
    # From a platform's results, or from a list of them if it compares platforms.
    numbers: Callable[[Any, Choice], "pd.DataFrame"]
    # From those numbers and a width in inches, or None for any that fits. A table has none.
    draw: Callable[["pd.DataFrame", float | None], "Figure"] | None = None
    _: KW_ONLY
    # The keys of `figures:` that can narrow it.
    selectors: tuple[str, ...] = ()
    remarks: Sequence[Remark] = ()
    # From the results and the numbers: a line for its footer and caption that the numbers lack.
    footnote: Callable[[Any, "pd.DataFrame"], str] | None = None
    from_counters: bool = False
    compares_platforms: bool = False

    @property
    def is_table(self) -> bool:
        return self.draw is None


@dataclass(frozen=True)
class Section:
    anchor: str
    # In the page's menu, and above the section. Without them it continues the one before.
    link: str = ""
    title: str = ""
    _: KW_ONLY
    figures: Sequence[FigureSpec] = ()
    findings: Callable[["PlatformResults"], Iterable["Finding"]] = lambda _: ()
    caveats: Callable[["PlatformResults", Choice], Caveats] = lambda *_: Caveats()
    # With a macro `section(platform)`. The figures that it does not place follow it.
    template: Path | None = None
    from_counters: bool = False
    # If set, only platforms with a result have the section, and this is said if there is none.
    when_absent: str | None = None
