"""The parts in which files' names differ, and a pattern with a field for them."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path

from hwsweep.formats.naming.file_names import blanked_runs, without_runs
from hwsweep.formats.naming.patterns import COMPRESSED, FIELD

_TOKEN = re.compile(rf"{FIELD.pattern}|\0+|[0-9]+(?:\.[0-9]{{1,3}}(?![0-9]))?|[^\W\d_]+|.", re.S)
# A piece of each name, and the same with nothing in place of a run's number or date.
Column = Sequence[tuple[str, str]]


def variants_of(names: Sequence[str]) -> list[tuple[str, ...]]:
    """What each name has of its own, apart from what numbers or dates a run."""
    if len({name.count("/") for name in names}) > 1:
        return [(without_runs(name),) for name in names]
    columns = list(filter(_tells, _columns(names)))
    return [tuple(column[at][1] for column in columns) for at in range(len(names))]


def are_round(values: Collection[str]) -> bool:
    """As sizes are, and the IDs of processes are not."""
    numbers = [int(each) for each in values if re.fullmatch(r"0{0,2}[1-9]\d?|[1-9]\d+", each)]
    fit = all(each % 100 == 0 or each.bit_count() == 1 for each in numbers)
    return len(numbers) == len(values) and fit and max(numbers) >= 8


def patterns_for(
    group: Sequence[str], others: Sequence[str], taken: Collection[str]
) -> tuple[str, str] | None:
    """One that tells the group's files apart, and one that calls them repetitions.

    Both match those of the others that are built alike.
    """

    def build(name: str) -> tuple[object, ...]:
        return name.count("/"), *FIELD.findall(name)

    if len(set(map(build, group))) > 1:
        return None
    kinds = {(build(name), Path(name).suffix) for name in group}
    columns = _columns([*group, *(n for n in others if (build(n), Path(n).suffix) in kinds)])
    is_told = any(_tells(column[: len(group)]) for column in columns)
    numbered = ("variant" + str(at) * (at > 1) for at in count(1))
    fields = (f"{{{field}}}" for field in numbered if field not in taken)
    apart = pooled = ""
    for column in columns:
        own = column[: len(group)]
        piece = "{repetition}" if len(set(own)) > 1 else "*" if len(set(column)) > 1 else None
        piece = piece or own[0][0].replace("[", "[[]")
        pooled += piece
        apart += next(fields) if len(set(own)) > 1 and (_tells(own) or not is_told) else piece
    # Where nothing stands between two of them, a name could be split in several ways.
    apart = re.sub(r"(?:\*|\{repetition\})*(\{variant\d*\})(?:\*|\{variant\d*\})*", r"\1", apart)
    return apart, re.sub(r"\**\{repetition\}(?:\*|\{repetition\})*", "{repetition}", pooled)


def _tells(column: Column) -> bool:
    values = {plain for _, plain in column}
    if len(values) < 2 or not all(map(str.isdecimal, values)):
        return len(values) > 1
    numbers = set(map(int, values))
    are_ids = min(numbers) >= 10_000 and not are_round(values)
    return not are_ids and max(numbers) - min(numbers) >= len(numbers)


def _columns(names: Sequence[str]) -> list[Column]:
    steps = zip(*(COMPRESSED.sub("", name).split("/") for name in names), strict=True)
    slash: Column = [("/", "/")] * len(names)
    return [each for step in steps for each in (slash, *_aligned(list(map(_tokens, step))))][1:]


def _tokens(step: str) -> list[tuple[str, str]]:
    found = _TOKEN.finditer(blanked_runs(step))
    return [(step[each.start() : each.end()], each[0].strip("\0")) for each in found]


def _aligned(names: list[list[tuple[str, str]]]) -> Iterator[Column]:
    """Word for word if they are built alike. Else all between their common ends is one column."""

    def are_all(test: Callable[[str], bool], column: Column) -> bool:
        return len(set(column)) == 1 or all(test(text[0]) for text, _ in column)

    def common(lists: list[list[tuple[str, str]]]) -> list[Column]:
        # A field cannot be empty, so each name keeps a token.
        columns = zip(*(each[:-1] for each in lists), strict=False)
        return list(takewhile(lambda column: are_all(str.isdigit, column), columns))

    columns = list(zip(*names, strict=False))
    alike = all(are_all(str.isdigit, each) or are_all(str.isalpha, each) for each in columns)
    if alike and len(set(map(len, names))) == 1:
        yield from columns
        return
    end = common([each[::-1] for each in names])[::-1]
    start = common([each[: len(each) - len(end)] for each in names])
    middles = (each[len(start) : len(each) - len(end)] for each in names)
    yield from start
    yield [("".join(t for t, _ in each), "".join(p for _, p in each)) for each in middles]
    yield from end
