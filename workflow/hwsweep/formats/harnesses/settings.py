"""A harness's named settings, as an execution's size and parameters."""

import re
from collections.abc import Iterable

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


def chosen_time(source: InputFile, usual: str, *others: str) -> str:
    chosen = source.options.columns.time or (usual,)
    if len(chosen) > 1 or chosen[0] not in (usual, *others):
        raise source.error(f"--column time must name one of {', '.join((usual, *others))}.")
    return chosen[0]
