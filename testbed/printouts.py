"""Importing a profiler's text, and the ways in which people save it."""

import re
from functools import partial

from testbed.imports import imported_text

SAVED = {
    "as printed": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "indentation lost": lambda text: re.sub(r"(?m)^ +| +$", "", text),
    "spaces collapsed": lambda text: re.sub(" +", " ", text),
    "coloured": lambda text: re.sub(r"(?m)^.+$", "\x1b[32m\\g<0>\x1b[0m", text),
}


read_text = partial(imported_text, name="run.txt")


def counters(rows, at=0):
    """Those that were counted."""
    row = rows.filter(like="counter.").iloc[at].dropna()
    return {name.removeprefix("counter."): value for name, value in row.items()}
