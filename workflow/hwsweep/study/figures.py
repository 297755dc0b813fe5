"""The config's `figures:`, which says what each figure and table shows, and how wide."""

import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hwsweep.study.sections import Items, Section, Word, lower
from hwsweep.study.sizes import canonical_size

COLUMN_INCHES, PAGE_INCHES = 3.4, 7.0
# The entry whose keys every other starts from.
ALL = "all"
TARGETS = ("collect", "dataset", "models", "figures", "report")
_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}
SELECTORS = ("regions", "sizes", "threads", "counters")


def _as_inches(value: Any) -> Any:
    if named := {"column": COLUMN_INCHES, "page": PAGE_INCHES}.get(str(lower(value))):
        return named
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?)\s*(in|cm|mm|pt)?", str(lower(value)))
    inches = float(match[1].replace(",", ".")) / _PER_INCH[match[2] or "in"] if match else 0
    if not 2 <= inches <= 20:
        raise ValueError(
            f"'{value}' is no width. Write column, page or a length of 2 to 20 inches, such as "
            "3.3in, 85mm or 241pt"
        )
    return inches


class Choice(Section):
    kind: Word[str] | None = None
    platforms: Items[str] | None = None
    regions: Items[str] | None = None
    sizes: Items[str] | None = None
    threads: Items[Annotated[int, Field(ge=1)]] | None = None
    counters: Items[str] | None = None
    # None is a column, or the page where a column would be too crowded.
    width: Annotated[float, BeforeValidator(_as_inches)] | None = None

    def admits(self, selector: str, *names: object) -> bool:
        """Whether any of a thing's names is chosen."""
        patterns = getattr(self, selector)
        return not patterns or any(matching(pattern, names) for pattern in patterns)


def matching(pattern: object, names: Iterable[object]) -> bool:
    """A name counts as itself first, since it may hold a pattern's brackets."""
    spellings = {str(pattern)}
    with suppress(ValueError):
        spellings.add(canonical_size(str(pattern)))
    return any(str(name) in spellings or fnmatchcase(str(name), str(pattern)) for name in names)
