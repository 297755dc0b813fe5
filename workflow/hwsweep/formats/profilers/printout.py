"""A profiler's tables, among whatever it and the program printed around them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from hwsweep.formats.delimited import LINE_LIMIT, SEPARATORS, Row, lines_of, rows_in, used_width
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.source import InputFile

SUMMARY = "a summary: each row holds the averages over a kernel's launches"
_CANDIDATE_LINES = 100
# Enough to show the decimal mark. A later cell that contradicts it is an error.
_SAMPLE_CELLS = 20_000
_LISTED = 5


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """A column's name, whatever became of its letter case and spaces."""
    return re.sub(r"[\s_]+", "", name).lower()


@dataclass(frozen=True)
class Printout:
    source: InputFile
    separator: str

    @classmethod
    def find(
        cls, source: InputFile, hint: str, is_header: Callable[[list[str]], bool]
    ) -> "Printout | None":
        """The header shows the separator, however much chatter there is. `hint` matches in it."""
        pattern = re.compile(hint)
        lines = filter(pattern.search, source.head.lower().split("\n"))
        for line in islice(lines, _CANDIDATE_LINES):
            for separator in SEPARATORS:
                if any(is_header(cells) for _, cells in rows_in(source, [line], separator)):
                    return cls(source, separator)
        return None

    def rows(self) -> Iterator[Row]:
        return rows_in(self.source, self._lines(), self.separator)

    def _lines(self) -> Iterator[str]:
        for number, line in printed_lines(self.source):
            quotes = line.startswith('"') or self.separator + '"' in line
            unclosed = quotes and line.count('"') % 2
            if unclosed and not line.endswith("\n") and len(line) <= LINE_LIMIT:
                raise cut_off(self.source, number)
            yield line

    def numbers(self, cells: Iterable[str]) -> Numbers:
        """No profiler prints three decimals: 406,240 is whole, and 406.240 may be, in German."""
        sample = list(islice(cells, _SAMPLE_CELLS))
        doubtful = any(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell) for cell in sample)
        as_printed = self.separator == "," and not doubtful
        return Numbers(self.source, sample, "point" if as_printed else None)


def printed_lines(source: InputFile) -> Iterator[tuple[int, str]]:
    """Each with its number and its newline, which only a file's last line can lack."""
    return enumerate(lines_of(source), 1)


def plain_numbers(source: InputFile, cells: Iterable[str], separator: str = ",") -> Numbers:
    """For tools that do print three decimals. Only a spreadsheet changes their separator."""
    return Numbers(source, islice(cells, _SAMPLE_CELLS), "point" if separator == "," else None)


def is_past_the_head(source: InputFile) -> bool:
    """Profilers print their results last, so a long log may show none to recognition."""
    return source.path.stat().st_size > len(source.head_bytes)


def ends_within_a_name(line: str) -> bool:
    shortened = line.rstrip(" |").endswith(("…", "..."))
    unclosed = line.count("(") > line.count(")") or line.count("[") > line.count("]")
    return unclosed and not (shortened or line.endswith("\n"))


def listed(names: Iterable[object]) -> str:
    texts = list(dict.fromkeys(map(str, names)))
    more = f" and {len(texts) - _LISTED} more" if len(texts) > _LISTED else ""
    return ", ".join(texts[:_LISTED]) + more


class Header:
    def __init__(self, cells: list[str]) -> None:
        self.names = without_padding(cells)
        self.places = {key_of(name): at for at, name in reversed(list(enumerate(self.names)))}

    def has(self, *keys: str) -> bool:
        return all(key in self.places for key in keys)

    def cell(self, cells: Sequence[str], *keys: str) -> str:
        """From the first of these columns that the table has."""
        at = next((self.places[key] for key in keys if key in self.places), len(cells))
        return cells[at] if at < len(cells) else ""

    @staticmethod
    def cells_in(cells: Sequence[str], columns: Mapping[int, str]) -> dict[str, str]:
        return {name: cells[at] if at < len(cells) else "" for at, name in columns.items()}

    def check(self, source: InputFile, row: Row, needed: int) -> None:
        """That the row has its first `needed` cells, and none has slipped to the right."""
        line, cells = row
        if len(cells) < needed:
            raise cut_off(source, line)
        if any(cells[len(self.names) :]):
            raise too_long(source, line)


def without_padding(cells: list[str]) -> list[str]:
    return cells[: used_width(cells)]


def cut_off(source: InputFile, line: int) -> Exception:
    return source.error("the row is cut off. Copy the file again, or delete the row.", line)


def too_long(source: InputFile, line: int) -> Exception:
    return source.error(
        "the row has more values than the header allows. Quote any cell that holds the separator.",
        line,
    )


def launch_size(grid: Iterable[str], block: Iterable[str]) -> str:
    """Without trailing 1s, so that a 1-D launch reads the same where only totals are printed."""
    shapes = {"grid": "x".join(grid), "block": "x".join(block)}
    return " ".join(f"{k} {re.sub(r'(x1)+$', '', shape)}" for k, shape in shapes.items() if shape)


def device_name(text: str) -> str | None:
    """Without its number in the machine, which is all that some versions print."""
    return re.sub(r"^[\d.,]+$|\s*\(\d+\)$", "", text) or None
