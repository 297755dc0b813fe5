"""A figure or a table, from a study's results to the contents of its files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa

from hwsweep.errors import and_more
from hwsweep.report.declarations import FIGURE_FLOAT, TABLE_FLOAT, FigureSpec, Section
from hwsweep.report.figures import style
from hwsweep.report.latex import as_latex, captioned_figure, captioned_table
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import SHOWN
from hwsweep.spreadsheets import kept_as_text
from hwsweep.study.figures import SELECTORS, Choice

# More than any measurement has, and too few for the last bits of another CPU's arithmetic to show.
_DIGITS = "%.6g"
_PLATFORM_COLUMNS = ("run_on", "platform_a", "platform_b")
_MOST_NAMED = 8


@dataclass(frozen=True)
class RenderedFigure:
    name: str
    spec: FigureSpec
    section: Section
    choice: Choice
    platforms: Sequence[PlatformResults]

    @property
    def _results(self) -> PlatformResults | Sequence[PlatformResults]:
        return self.platforms if self.spec.compares_platforms else self.platforms[0]

    @cached_property
    def _numbers(self) -> pd.DataFrame:
        return self.spec.numbers(self._results, self.choice).reset_index(drop=True)

    @cached_property
    def _footnote(self) -> str:
        return self.spec.footnote(self._results, self._numbers) if self.spec.footnote else ""

    @cached_property
    def _shown(self) -> Sequence[PlatformResults]:
        titles = set(self._numbers.filter(_PLATFORM_COLUMNS).to_numpy().ravel())
        return [each for each in self.platforms if not titles or each.title in titles]

    @property
    def platform_line(self) -> str:
        names = [_platform_name(each) for each in self._shown]
        return f"Platform{'s' * (len(names) > 1)}: {'; '.join(names)}"

    @property
    def caption(self) -> str:
        remarks = (each.text for each in self.spec.remarks if each.applies(self._numbers))
        return " ".join(filter(None, [self.spec.caption, self._footnote, *remarks]))

    @property
    def full_caption(self) -> str:
        """For a paper, where no heading says what it is of."""
        sentences = [f"{self.spec.title}.", f"{self.platform_line}.", self.caption]
        for selector in SELECTORS:
            if names := list(map(str, getattr(self.choice, selector) or ())):
                more = and_more(names, _MOST_NAMED)
                sentences.append(f"Selected {selector}: {', '.join(names[:_MOST_NAMED])}{more}.")
        return " ".join(sentences + [f"Note: {self.notice}."] * bool(self.notice))

    @cached_property
    def notice(self) -> str:
        """What a reader must know who sees nothing but this."""
        shown = self._shown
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
        title, caption = self.spec.title, self.full_caption
        if not self.spec.draw:
            return {
                ".tex": as_latex(self._numbers, caption, self.notice).encode(),
                TABLE_FLOAT: captioned_table(self._numbers, self.name, title, caption).encode(),
            }
        with style.paper_style(self.name):
            figure = self.spec.draw(self._numbers, self.choice.width)
            note = f"Note: {self.notice}." * bool(self.notice)
            files = style.rendered(figure, [self._footnote, f"{self.platform_line}. {note}"])
        latex = captioned_figure(float(figure.get_figwidth()), self.name, title, caption)
        return files | {FIGURE_FLOAT: latex.encode()}


def _platform_name(platform: PlatformResults) -> str:
    """With its processor, since a name such as `local` tells a reader nothing.

    Exports hold figures as they are, so this may say nothing that publish/privacy.py removes.
    """
    hardware = platform.dataset.hardware
    model = " ".join(re.sub(r"\((R|TM)\)", "", hardware.model).split()) if hardware else ""
    return f"{platform.title} ({model})" if model not in platform.title else platform.title
