"""A figure or a table, from a study's results to the contents of its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa

from hwsweep.report import tables
from hwsweep.report.figures import (
    best_settings,
    identification,
    ladder,
    minimal,
    noise,
    offload,
    placement,
    portability,
    regret,
    scaling,
    search,
    signatures,
    spaces,
    style,
)
from hwsweep.report.latex import as_latex
from hwsweep.report.results import PlatformResults
from hwsweep.report.subjects import Subject
from hwsweep.spreadsheets import kept_as_text
from hwsweep.study.figure_kinds import KINDS
from hwsweep.study.figures import Choice

SUBJECTS: dict[str, Subject] = {
    name: subject
    for module in (
        *(scaling, best_settings, spaces, portability, signatures, noise),
        *(identification, minimal, regret, search, ladder, offload, placement, tables),
    )
    for name, subject in module.SUBJECTS.items()
}
# More than any measurement has, and too few for the last bits of another CPU's arithmetic to show.
_DIGITS = "%.6g"


@dataclass(frozen=True)
class Exhibit:
    name: str
    choice: Choice
    platforms: Sequence[PlatformResults]

    @property
    def subject(self) -> Subject:
        return SUBJECTS[str(self.choice.kind)]

    @cached_property
    def _numbers(self) -> pd.DataFrame:
        several = KINDS[str(self.choice.kind)].compares_platforms
        found = self.subject.numbers(self.platforms if several else self.platforms[0], self.choice)
        return found.reset_index(drop=True)

    @cached_property
    def notice(self) -> str:
        """What a reader must know who sees nothing but this."""
        shown = self.platforms
        if "run_on" in self._numbers:
            shown = [each for each in shown if each.title in set(self._numbers["run_on"])]
        is_offload = KINDS[str(self.choice.kind)].stage == "offload"
        pairs = [pair for each in shown for pair in each.offload if is_offload]
        sources = [each["counter_source"] for each in (*pairs, *(p.dataset for p in shown))]
        is_partial = any(map(offload.is_partial, pairs))
        if KINDS[str(self.choice.kind)].stage == "placement":
            is_partial = placement.is_partial(shown[0], self.choice)
        facts = {
            "SIMULATED counters": self.subject.from_counters and "simulated" in sources,
            "run on a CPU, not a GPU": any(each.is_no_gpu for each in shown),
            "not every configuration was timed": is_partial,
            "some shards were disturbed": any(self._numbers.get("disturbed", ()))
            or any(row["disturbed"] for pair in pairs for row in pair.get("measured", ())),
            "unfinished sweep": any(each.dataset["incomplete"] for each in shown),
        }
        return "; ".join(fact for fact, holds in facts.items() if holds)

    def csv(self) -> bytes:
        """Raises Lacking if there is nothing to show."""
        table = self._numbers.assign(**{"notice": self.notice} if self.notice else {})
        safe = kept_as_text(pa.Table.from_pandas(table, preserve_index=False)).to_pandas()
        return str(safe.to_csv(index=False, float_format=_DIGITS, lineterminator="\n")).encode()

    def rendered(self) -> dict[str, bytes]:
        """Its other files, by suffix."""
        if not self.subject.draw:
            comment = f"{self.subject.title}. {self.subject.caption}"
            return {".tex": as_latex(self._numbers, comment, self.notice).encode()}
        with style.paper_style(self.name):
            return style.rendered(self.subject.draw(self._numbers, self.choice.width), self.notice)
