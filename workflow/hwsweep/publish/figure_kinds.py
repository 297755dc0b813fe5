"""The figures and tables that there are, and checking the config against them."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hwsweep.analyses.registry import ANALYSES
from hwsweep.errors import suggestion
from hwsweep.report.declarations import FigureSpec, Section
from hwsweep.report.sections import LEADING, PORTABILITY, QUALITY
from hwsweep.study.figures import ALL, SELECTORS, TARGETS, Choice

# By the name of their analysis.
ANALYSIS_SECTIONS: dict[str, Section] = {
    name: analysis.section.load() for name, analysis in ANALYSES.items() if analysis.section
}


class Kind(NamedTuple):
    spec: FigureSpec
    section: Section
    # Whose results it shows, if it needs more than the dataset.
    analysis: str | None

    @property
    def analyses(self) -> list[str]:
        """All whose jobs it waits for."""
        return [self.analysis, *ANALYSES[self.analysis].also_shown] if self.analysis else []


def kinds_in(sections: Iterable[tuple[str | None, Section]]) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for analysis, section in sections:
        for spec in section.figures:
            if spec.name in kinds:
                raise ValueError(f"Two figures are declared as '{spec.name}'.")
            kinds[spec.name] = Kind(spec, section, analysis)
    return kinds


_OF_THE_DATASET = [(None, section) for section in (*LEADING, PORTABILITY, QUALITY)]
KINDS = kinds_in([*_OF_THE_DATASET, *ANALYSIS_SECTIONS.items()])


def checked(entries: dict[str, Choice]) -> dict[str, Choice]:
    for name, entry in entries.items():
        # A hyphen parts a file's figure from its platform.
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name) or name in TARGETS:
            raise ValueError(f"'{name}' cannot name a figure. Use up to 40 of a-z, 0-9 and _")
        kind = entry.kind or name
        if (name in KINDS or name == ALL) and kind != name:
            raise ValueError(f"'{name}' takes no `kind`. Give that figure a name of its own")
        if name == ALL:
            continue
        if kind not in KINDS:
            advice = "" if entry.kind else " A figure with a name of your own needs a `kind`."
            raise ValueError(f"there is no figure '{kind}'. {suggestion(kind, KINDS)}{advice}")
        if entry.width and KINDS[kind].spec.is_table:
            raise ValueError(f"{name}: a table takes no `width`. It shrinks to fit its column")
        for selector in SELECTORS:
            if getattr(entry, selector) and selector not in KINDS[kind].spec.selectors:
                raise ValueError(f"{name}: `{kind}` cannot be narrowed by `{selector}`")
    return entries


def choices(entries: Mapping[str, Choice]) -> dict[str, Choice]:
    """Every figure and table by name, with its kind and what it takes from `all`."""
    shared, found = entries.get(ALL, Choice()), {}
    for name in {**KINDS, **entries}:
        if name != ALL:
            own = entries.get(name, Choice())
            kind = own.kind or name
            keys = ("platforms", "width", *KINDS[kind].spec.selectors)
            values = {key: getattr(own, key) or getattr(shared, key) for key in keys}
            found[name] = own.model_copy(update={"kind": kind, **values})
    return found
