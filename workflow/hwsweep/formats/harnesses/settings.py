"""A harness's named settings, as an execution's size and parameters."""

import re
from collections.abc import Iterable

from hwsweep.formats.delimited import Row
from hwsweep.formats.numbers import Numbers
from hwsweep.formats.profilers.printout import Header
from hwsweep.formats.records import Value
from hwsweep.formats.source import InputFile

_SIZE = re.compile(r"n|((input|problem|data|matrix|vector|array)[_-]?)?size", re.IGNORECASE)


def size_and_parameters(
    source: InputFile, settings: Iterable[tuple[str, Value]]
) -> tuple[str, dict[str, Value]]:
    """A setting without a name is part of the size."""
    named = source.options.columns
    sides, parameters = [], dict[str, Value]()
    for name, value in settings:
        if name in named.ignore:
            continue
        if not name or name in named.size:
            sides.append(str(value))
        elif _SIZE.fullmatch(name) and name not in (*named.param, *named.threads):
            if name.lower() == "n":
                source.note(f"'{name}' is the size; --column param={name} makes it a parameter")
            sides.append(str(value))
        else:
            key = "threads" if name.lower() == "threads" and not named.threads else name
            # An argument may be called threads, beside the harness's own.
            while key in parameters:
                key += "_2"
            parameters[key] = value
    return "x".join(sides), parameters


def setting_names(source: InputFile) -> tuple[str, ...]:
    """A platform or region is made from a parameter."""
    named = source.options.columns
    return (*named.size, *named.param, *named.threads, *named.platform, *named.region)


def named_cells(
    source: InputFile, header: Header, numbers: Numbers, row: Row
) -> tuple[dict[str, Value], dict[str, float | None]]:
    """The settings and measurements that --column chose in a row of the harness's CSV."""
    named, (line, cells) = source.options.columns, row
    settings, measured = dict[str, Value](), {}
    for name, cell in zip(header.names, cells, strict=False):
        if name in named.ignore:
            source.taken.add(("ignore", name))
        elif name in (*named.metric, *named.counter, *named.energy):
            measured[name] = numbers.parse(cell, line, name)
        # The first column is the benchmark's name, which is the region already.
        elif name in setting_names(source) and (name != header.names[0] or name in named.param):
            value = numbers.value(cell)
            settings[name] = cell if value is None else plain(value)
    return settings, measured


def plain(number: float) -> float:
    return int(number) if number % 1 == 0 else number


def chosen_time(source: InputFile, usual: str, *others: str) -> str:
    chosen = source.options.columns.time or (usual,)
    if len(chosen) > 1 or chosen[0] not in (usual, *others):
        raise source.error(f"--column time must name one of {', '.join((usual, *others))}.")
    return chosen[0]
