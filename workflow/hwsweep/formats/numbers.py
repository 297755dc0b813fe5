"""Numbers as people and tools write them, in any locale."""

import math
import re
from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.formats.source import InputFile

# In lower case. A ratio that divided by zero was not measured either.
MISSING = frozenset(
    {"", "-", "--", "–", "—", "n/a", "n.a.", "na", "null", "none", "#n/a", "#div/0!", "\\n"}
    | {"<not counted>", "<not supported>", "not counted", "<na>", "<overflow>"}
    | {sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity")}
)
MARKS = {"point": ".", "comma": ","}
# A thousand, or one and a fraction.
AMBIGUOUS = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
_SPACERS = " '\u2019\xa0\u202f\u2009"


def _written_with(mark: str, other: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    digits = rf"(?:{thousands}|{lakhs}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+−]?(?:{digits})(?:[eE][-+]?\d+)?", re.ASCII)


_PATTERNS = {"point": _written_with(".", ","), "comma": _written_with(",", ".")}
_PLAIN = {
    "point": str.maketrans("−", "-", "," + _SPACERS),
    "comma": str.maketrans("−,", "-.", "." + _SPACERS),
}


def is_missing(text: str) -> bool:
    return text.strip().lower() in MISSING


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())


def _readings(text: str) -> dict[str, float]:
    return {
        mark: float(text.translate(_PLAIN[mark]))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


class Numbers:
    """The numbers of one file. `default` is "point" or "comma", for cells that show neither."""

    def __init__(self, source: InputFile, cells: Iterable[str], default: str | None = None) -> None:
        self._source = source
        self.mark: str | None = source.options.decimal or shown_mark(cells) or default

    def parse(self, text: str, line: int | None = None, column: str = "") -> float | None:
        if is_missing(text := text.strip()):
            return None
        if (value := self.value(text)) is None:
            raise self._source.error(self.complaint(text, column), line)
        return value

    def value(self, text: str) -> float | None:
        """None unless the text is a number with only one reading."""
        values = {value for mark, value in _readings(text).items() if self.mark in (mark, None)}
        return values.pop() if len(values) == 1 and all(map(math.isfinite, values)) else None

    def plain(self, number: str) -> str:
        """With a decimal point, and nothing between thousands."""
        return number.translate(_PLAIN[self.mark or next(iter(_readings(number)))])

    def complaint(self, text: str, column: str = "") -> str:
        """About a cell that has no `value`."""
        readings = _readings(text := text.strip())
        if len(set(readings.values())) > 1:
            low, high = sorted(readings.values())
            cause = f"could be {low:g} or {high:g}. Give --decimal point or --decimal comma."
        elif readings and self.mark and self.mark not in readings:
            cause = (
                f"is not a number in a file with a decimal {self.mark}. "
                "Write all its numbers one way, or give the right --decimal."
            )
        else:
            cause = "is not a number. Correct it, empty it, or remove the row."
        where = f" in column '{column}'" if column else ""
        return f"'{text[:60]}'{where} {cause}"

    def parse_all(self, cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
        """A column's values, and which of its cells are neither numbers nor missing."""
        cells = pc.utf8_trim_whitespace(cells).fill_null("")
        good = pc.match_substring_regex(cells, f"^{_PATTERNS[self.mark or 'point'].pattern}$")
        if not self.mark:
            good = pc.and_not(good, pc.match_substring_regex(cells, "[.,]"))
        missing = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING))
        plain = pc.if_else(good, cells, None)
        if self.mark == "comma":
            plain = pc.replace_substring(pc.replace_substring(plain, ".", ""), ",", ".")
        else:
            plain = pc.replace_substring(plain, ",", "")
        if pc.any(pc.match_substring_regex(plain, f"[−+{_SPACERS}]")).as_py():
            plain = pc.replace_substring_regex(plain, f"[+{_SPACERS}]", "")
            plain = pc.replace_substring(plain, "−", "-")
        return plain.cast(pa.float64()), pc.invert(pc.or_(good, missing))


def shown_mark(cells: Iterable[str]) -> str | None:
    """By the cells that are numbers with one mark only: 0,5 and 1.234.567, but not 1,234."""
    votes = Counter[str]()
    for cell in cells:
        if ("." in cell or "," in cell) and len(readings := _readings(cell.strip())) == 1:
            votes.update(list(readings))
    return max(votes, key=votes.__getitem__, default=None)
