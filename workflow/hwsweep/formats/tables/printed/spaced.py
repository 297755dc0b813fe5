"""Finding the header of a table that has only spaces or tabs between its cells."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

from hwsweep.formats.numbers import is_missing
from hwsweep.formats.tables.printed.layout import (
    UNIT,
    Layout,
    is_comment,
    is_convincing,
    is_rule,
    is_value,
    known_names,
)
from hwsweep.formats.tables.printed.positions import Band, Word, bands_of, text_of, words_in
from hwsweep.formats.tables.printed.spaced_rows import CELLS, PHRASES, QUOTED, WORDS, Spaced

_SAMPLE_ROWS = 200
_MOST_WORDS = 10_000
# How many lines of text may lie between a header and its rows.
_REACH = 12
_BRACKETS = r"[(\[][^()\[\]]{1,40}[)\]]"
_NAMES = re.compile(rf"{QUOTED}|[^ ]+(?: {_BRACKETS}(?![^ ]))?")
# Words that name no column by themselves.
_QUALIFIER = r"(?i:num|no\.?|nb|number|of|avg\.?|average|mean|total|wall|elapsed|exec|execution)"
_LONG_NAMES = re.compile(
    rf"{QUOTED}|(?:{_QUALIFIER} ){{0,3}}[^ ]+(?: (?:{_BRACKETS}|{UNIT})(?![^ ]))?"
)
_LISTED_NAMES = re.compile(r"[^ ,;|]+(?: [^ ,;|]+)*")
_COMMENT_MARK = re.compile(r" *(?:#+|%+|//)(?: *(?i:columns|fields|format):)?")
_UNITS = re.compile(rf"{_BRACKETS}|{UNIT}|-+|bytes|count")

# A line's number and its text.
Line = tuple[int, str]


def layouts(lines: list[str]) -> Iterator[tuple[Layout, bool]]:
    """Each table in the lines, and whether it is convincing."""
    numbered = [
        (at, line) for at, line in enumerate(lines, 1) if line.strip() and not is_rule(line)
    ]
    above: list[Line] = []
    for has_values, group in groupby(numbered, lambda each: _may_be_row(each[1])):
        block = list(group)
        if has_values and (found := _table(above[-_REACH:], block, lines)):
            yield found
        # A header may hold a number too, as in `run 1`.
        elif has_values and known_names(block[0][1].split()) and len(block) > 1:
            yield from filter(None, [_table(block[:1], block[1:], lines)])
        above = block


def first_unplaced_row(lines: list[str]) -> int | None:
    """Where rows of numbers follow one another, for which no header fits."""
    counts = [0 if is_comment(line) else sum(map(is_value, line.split())) for line in lines]
    for at, (line, count) in enumerate(zip(lines[:-1], counts, strict=False)):
        if 1 < count == counts[at + 1] and 2 * count >= len(line.split()):
            return at + 1
    return None


def _may_be_row(line: str) -> bool:
    words = line.split()
    return not is_comment(line) and len(words) <= _MOST_WORDS and any(map(is_value, words))


def _table(above: list[Line], block: list[Line], lines: list[str]) -> tuple[Layout, bool] | None:
    rows = _typical([line for _, line in block[:_SAMPLE_ROWS]])
    # If only these fit, each of the others is refused with its line.
    like_first = [row for row in rows if len(row.split()) == len(rows[0].split())]
    units = above[-1][1] if len(above) > 1 and _is_units(above[-1][1]) else ""
    candidates = above[: len(above) - bool(units)]
    fitting = []
    for at, line in candidates:
        # Among comments, only the names can tell the header from a title.
        if at != candidates[-1][0] and known_names(line.split()) < (1 if is_comment(line) else 2):
            continue
        rule = lines[at] if is_rule(lines[at]) and not is_comment(lines[at]) else ""
        if layout := _fitted(at, line, rule, rows) or _fitted(at, line, rule, like_first):
            fitting.append(layout)
    if not fitting:
        return None
    layout = max(fitting, key=lambda each: (known_names(each.names) > 1, each.header.start))
    nearer = (line for at, line in candidates if at > layout.header.start and not is_comment(line))
    if any(known_names(line.split()) > known_names(layout.names) for line in nearer):
        return None
    if units and layout.header.start == candidates[-1][0]:
        layout.add_units(above[-1][0], words_in(WORDS, _uncommented(units)))
    # Pandas puts the name of its index on a line of its own.
    at, line = above[-1]
    if not layout.names[0] and at == layout.header.stop and len(PHRASES.findall(line)) == 1:
        layout.names[0], layout.header = line.strip(), range(layout.header.start, at + 1)
    return layout, is_convincing(layout.names, [row.split() for row in rows])


def _typical(lines: list[str]) -> list[str]:
    """Without the chatter, and the rows with gaps."""
    shapes, weights = [], defaultdict[tuple[bool, int], float](float)
    for line in lines:
        words = line.split()
        labelled = any(word.endswith((":", "=")) for word in words)
        shapes.append((not labelled, sum(is_value(word) or is_missing(word) for word in words)))
        weights[shapes[-1]] += shapes[-1][1] ** 2 / len(words)
    usual = max(weights, key=lambda shape: (weights[shape], shape))
    return [line for line, shape in zip(lines, shapes, strict=True) if shape == usual]


def _is_units(line: str) -> bool:
    return all(map(_UNITS.fullmatch, _uncommented(line).split()))


def _uncommented(line: str) -> str:
    mark = _COMMENT_MARK.match(line)
    return " " * mark.end() + line[mark.end() :] if mark else line


def _fitted(at: int, line: str, rule: str, rows: list[str]) -> Spaced | None:
    """By counting words where that is enough, and by their positions where those say more."""
    header = _uncommented(line)
    if len(header.split()) > _MOST_WORDS:
        return None
    counted = _by_counting(header, rows)
    # With a column for the unit, the number before it is a cell of its own.
    pattern = WORDS if re.search(r"(?i)(\b|_)units?\b", header) else CELLS
    dashes = words_in(WORDS, rule)
    bands = bands_of(
        words_in(_NAMES, header),
        dashes if len(dashes) > 1 else [],
        [words_in(pattern, row) for row in rows],
    )
    if bands and not bands[0].name and not _is_index(bands, line, bool(counted)):
        bands = None
    if bands and counted and [text_of(band.name) for band in bands] != counted[0]:
        bands, counted = (bands, None) if _overrule_counting(bands) else (None, counted)
    names = counted[0] if counted else [text_of(band.name) for band in bands or ()]
    if len(names) < 2 or "=" in names or 2 * sum(map(is_value, names)) > len(names):
        return None
    split_by = counted[1] if counted else pattern
    return Spaced.learnt(at, names, rows, split_by, bands)


def _by_counting(header: str, rows: list[str]) -> tuple[list[str], re.Pattern[str]] | None:
    """The names, and what a cell is, if that gives every row a cell for each name."""
    wordings = [_NAMES, PHRASES, _LONG_NAMES]
    if re.search(r"[,;|] ", header) and not any(re.search(r"[,;|] ", row) for row in rows):
        wordings = [_LISTED_NAMES]
    tried = [[word.text for word in words_in(each, header)] for each in wordings]
    cell_patterns = (WORDS, CELLS) if re.search(r"(?i)(\b|_)units?\b", header) else (CELLS,)
    for pattern in (*cell_patterns, PHRASES):
        cells = [pattern.findall(row) for row in rows]
        if len(widths := {len(row) for row in cells}) > 1:
            continue
        if any(sum(map(is_value, cell.split())) > 1 and not is_value(cell) for cell in cells[0]):
            continue
        if names := next((names for names in tried if {len(names)} == widths), None):
            return names, pattern
        if {len(tried[0]) + 1} == widths and _has_row_names(header, cells):
            return ["", *tried[0]], pattern
    return None


def _has_row_names(header: str, rows: list[list[str]]) -> bool:
    """R's write.table starts each row with its number, and gives that column no name."""
    numbered = all(row[0].strip('"') == str(at) for at, row in enumerate(rows, 1))
    quoted = header.startswith('"') and rows[0][0].startswith('"')
    return quoted or (numbered and len(rows) > 1 and not is_value(rows[0][1]))


def _is_index(bands: list[Band], header: str, counted: bool) -> bool:
    """As pandas and R print it, or under a # that is the column's name."""
    labels = [text_of(words) for words in bands[0].cells.values()]
    flush = all(band.flush_left or band.flush_right for band in bands[1:])
    if not all(band.cells for band in bands[1:2]) or len(set(labels)) < len(labels):
        return False
    if is_comment(header[: bands[0].end]):
        numbered = labels == [str(at) for at in range(1, len(labels) + 1)]
        return flush and numbered and len(bands) > 2 and not counted
    return flush or bands[1].flush_left or bands[1].flush_right


def _overrule_counting(bands: list[Band]) -> bool:
    """A name of two words and a cell of two words, in different columns, even each other out."""

    def differs(name: list[Word], cells: dict[int, list[Word]]) -> bool:
        return any(len(words) != len(name) for words in cells.values())

    flush = all(band.flush_left or band.flush_right for band in bands)
    spaced = any(right.start - left.end > 1 for left, right in pairwise(bands))
    return (
        flush
        and (spaced or not bands[0].name)
        and any(differs(band.name, band.cells) for band in bands)
    )
