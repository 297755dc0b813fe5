"""The role of each column that the user gave none, from its name and its values together.

A wrong counter pools configurations, and a wrong parameter splits repetitions. So where the two
kinds of evidence disagree, or neither decides, a role is only proposed.
"""

from collections.abc import Collection

from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns.column import Columns
from hwsweep.formats.tables.columns.keys import Keys
from hwsweep.formats.tables.columns.measurements import Measurements
from hwsweep.formats.tables.columns.time_column import choose_time
from hwsweep.formats.tables.columns.unknown_numbers import UnknownNumbers


def guess_roles(source: InputFile, columns: Columns, counted: Collection[str]) -> None:
    """`counted` names the columns that a table of one counter a row gave as counters."""
    keys, measurements = Keys(source, columns, counted), Measurements(source, columns, counted)
    # What tells configurations apart comes first, since the rest is judged against it.
    for step in (keys.by_whole_name, keys.by_words, measurements.by_words):
        for column in columns.of(""):
            step(column)
    choose_time(columns)
    UnknownNumbers(source, columns).guess()
    keys.review()
