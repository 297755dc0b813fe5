"""Importing a profiler's text, and the ways in which people save it."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from testbed.imports import imported

SAVED = {
    "as printed": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "indentation lost": lambda text: re.sub(r"(?m)^ +| +$", "", text),
    "spaces collapsed": lambda text: re.sub(" +", " ", text),
    "coloured": lambda text: re.sub(r"(?m)^.+$", "\x1b[32m\\g<0>\x1b[0m", text),
}


def read_text(text, name="run.txt", **options):
    with TemporaryDirectory() as folder:
        (path := Path(folder) / name).write_bytes(text.encode())
        return imported(path, **options)


def counters(rows, at=0):
    """Those that were counted."""
    row = rows.filter(like="counter.").iloc[at].dropna()
    return {name.removeprefix("counter."): value for name, value in row.items()}
