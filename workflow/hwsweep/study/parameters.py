"""The values of a program's parameters, as its rows hold them."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from hwsweep.study.placeholders import Given, as_text

Value = int | float | str
# Larger whole numbers would not survive a column of floats.
_EXACT = 2**53
_HOME = re.compile(r"(?<![\w./-])/(?:home|Users)/[\w.-]+")


@lru_cache(4096)
def as_value(text: str) -> Value:
    """A number only if that is written the same, so 1.10 and 010 stay text."""
    for kind in (int, float):
        with suppress(ValueError):
            number = kind(text)
            if str(number) == text and abs(number) < _EXACT and math.isfinite(number):
                return number
    return text


def as_values(row: Iterable[Any]) -> tuple[Any, ...]:
    """Of a stored row, in which a column with any word has its numbers as text too."""
    return tuple(as_value(each) if type(each) is str else each for each in row)


def without_home(text: str) -> str:
    """Values are published with the rows, so they do not name a home folder's owner."""
    return _HOME.sub("~", text)


def stored_value(given: Given) -> Value:
    if isinstance(given, str):
        return as_value(without_home(given))
    # Several arguments are not the one that has spaces in it.
    return (
        stored_value(given[0])
        if len(given) == 1
        else f"[{as_text(tuple(map(without_home, given)))}]"
    )
