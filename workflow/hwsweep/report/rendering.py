"""A figure or a table, from a study's results to the contents of its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa

from hwsweep.report.declarations import FigureSpec, Section
from hwsweep.report.figures import style
from hwsweep.report.latex import as_latex
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import SHOWN
from hwsweep.spreadsheets import kept_as_text
from hwsweep.study.figures import Choice

# More than any measurement has, and too few for the last bits of another CPU's arithmetic to show.
_DIGITS = "%.6g"
_PLATFORM_COLUMNS = ("run_on", "platform_a", "platform_b")


@dataclass(frozen=True)
class RenderedFigure:
    name: str
    spec: FigureSpec
    section: Section
    choice: Choice
    platforms: Sequence[PlatformResults]

    @cached_property
    def _numbers(self) -> pd.DataFrame:
        several = self.spec.compares_platforms
        found = self.spec.numbers(self.platforms if several else self.platforms[0], self.choice)
        return found.reset_index(drop=True)

    @cached_property
    def notice(self) -> str:
        """What a reader must know who sees nothing but this."""
        shown = self.platforms
        if titles := set(self._numbers.filter(_PLATFORM_COLUMNS).to_numpy().ravel()):
            shown = [each for each in shown if each.title in titles]
        caveats = [self.section.caveats(each, self.choice) for each in shown]
        simulated = any(p.simulated for p in shown) or any(c.simulated for c in caveats)
        facts = {
            "SIMULATED counters": self.spec.from_counters and simulated,
            "run on a CPU, not a GPU": any(each.is_no_gpu for each in shown),
            "not every configuration was timed": any(each.partial for each in caveats),
            "some shards were disturbed": any(self._numbers.get("disturbed", ()))
            or any(each.disturbed for each in caveats),
            "unfinished sweep": any(each.dataset.incomplete for each in shown),
        }
        facts |= dict.fromkeys(self._numbers.get(SHOWN, ()), True)
        return "; ".join(fact for fact, holds in facts.items() if holds)

    def csv(self) -> bytes:
        """Raises NothingToShow if there is nothing to show."""
        table = self._numbers.assign(**{"notice": self.notice} if self.notice else {})
        safe = kept_as_text(pa.Table.from_pandas(table, preserve_index=False)).to_pandas()
        return str(safe.to_csv(index=False, float_format=_DIGITS, lineterminator="\n")).encode()

    def rendered(self) -> dict[str, bytes]:
        """Its other files, by suffix."""
        if not self.spec.draw:
            comment = f"{self.spec.title}. {self.spec.caption}"
            return {".tex": as_latex(self._numbers, comment, self.notice).encode()}
        with style.paper_style(self.name):
            return style.rendered(self.spec.draw(self._numbers, self.choice.width), self.notice)
