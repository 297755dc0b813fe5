"""One column of a table, and what a sample of its cells looks like."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median

from hwsweep.formats.numbers import Numbers, is_missing
from hwsweep.formats.tables.columns import words
from hwsweep.formats.tables.columns.cell_units import clock_seconds, is_quantity, split
from hwsweep.formats.tables.columns.names import papi_preset, prefix_of, role_of, time_unit_in
from hwsweep.store.schema import COUNTER, METRIC, PARAM
from hwsweep.study.durations import seconds_per
from hwsweep.study.objectives import ENERGY

# Several columns can have these roles together, with this between their cells.
JOINERS = {"platform": "/", "region": "/", "size": "x", "group": "+"}
# The roles that several columns have, each under its own name.
PREFIXES = {"param": PARAM, "metric": METRIC, "counter": COUNTER}
MEASURED = ("time", "counter", "energy", "metric")
# The role of a number of calls that a row's measurements are the total of.
DIVISOR = "divisor"
# A column's role until the time is chosen.
DURATION = "duration"
_DATE = re.compile(r"(19|20)\d\d([-/.]\d\d?){2}([ T_].*)?|(\d\d?[-/.]){2}(19|20)\d\d( .*)?")
_CLOCK_DATE = re.compile(r".*\d\d:\d\d:\d\d.* (19|20)\d\d|.* (19|20)\d\d,? .*\d\d:\d\d:\d\d.*")

Configurations = Sequence[tuple[str, ...]]


@dataclass(eq=False)
class Column:
    position: int
    name: str
    # A cell for each of the rows that were sampled.
    sample: Sequence[str]
    numbers: Numbers
    # A role of --column, "status", "counter_source", or the name of an optional column.
    role: str = ""
    # The name by which the user gave it a role.
    chosen: str | None = None
    # The role in which another column was preferred, which must then tell the same rows apart.
    rival_for: str | None = None
    # Why the role is only a proposal, which the user has to confirm.
    doubt: str = ""
    # Whether the role holds only as long as the column never changes.
    is_fixed: bool = False

    @property
    def target(self) -> str:
        """Its name among the executions."""
        if self.role not in PREFIXES:
            return {"time": "time_s", "energy": METRIC + ENERGY}.get(self.role, self.role)
        prefix, name = PREFIXES[self.role], self.chosen or self.name
        if name.startswith(prefix):
            return name
        name = name[len(prefix_of(name) or "") :]
        if self.role == "param" and not self.chosen and role_of(name) == "param":
            name = re.sub(r"[\s-]+", "_", name.lower())
        return prefix + (papi_preset(name) or name)

    def propose(self, role: str, doubt: str) -> None:
        self.role, self.doubt = role, doubt

    def flag(self, role: str) -> str:
        return "--column " + shlex.quote(f"{role}={self.name}")

    @cached_property
    def cells(self) -> list[str]:
        """Those of the sample that hold something."""
        return [cell for cell in self.sample if not is_missing(cell)]

    @cached_property
    def distinct(self) -> list[str]:
        return list(dict.fromkeys(self.cells))

    @cached_property
    def numeric(self) -> bool:
        """A few words among numbers are mistakes, which are reported with their lines."""
        some = self.cells[:100]
        return 2 * sum(map(is_quantity, some)) >= len(some)

    @cached_property
    def units(self) -> set[str]:
        """Those in its cells, with an empty one for a bare number."""
        return {split(cell)[1] if clock_seconds(cell) is None else "s" for cell in self.distinct}

    @cached_property
    def seconds(self) -> float | None:
        """Of the unit in its name."""
        return time_unit_in(self.name)[1]

    @property
    def is_percentage(self) -> bool:
        return "%" in self.name or "%" in self.units

    @cached_property
    def holds_durations(self) -> bool:
        return self.numeric and any(map(seconds_per, self.units))

    @cached_property
    def by_row(self) -> list[float | None]:
        values = {c: clock_seconds(c) or self.numbers.value(split(c)[0]) for c in self.distinct}
        return [values.get(cell) for cell in self.sample]

    @cached_property
    def values(self) -> list[float]:
        return [value for value in self.by_row if value is not None] if self.numeric else []

    @cached_property
    def has_fractions(self) -> bool:
        return any(value % 1 for value in self.values)

    @cached_property
    def is_round(self) -> bool:
        return all(map(_is_round, set(self.values) - {0}))

    @cached_property
    def is_irregular(self) -> bool:
        """Whether nobody would have chosen these numbers. Small whole ones may be anything."""
        ordered = sorted(set(self.values) - {0})
        steps = {round(high - low, 9) for low, high in pairwise(ordered)}
        if not ordered or (len(ordered) > 3 and len(steps) == 1):
            return False
        plausible = (_is_round(each) or (abs(each) < 1000 and not each % 1) for each in ordered)
        return 2 * sum(plausible) <= len(ordered)

    @cached_property
    def is_measured(self) -> bool:
        """Measurements are irregular, and hardly repeat."""
        values = [value for value in self.values if value]
        return self.is_irregular and 2 * len(set(values)) > len(values)

    @cached_property
    def digits(self) -> float:
        """How many significant ones a value typically has."""
        return median([len(_digits(value)) for value in set(self.values) - {0}] or [0])

    @cached_property
    def is_consecutive(self) -> bool:
        ordered = sorted(set(self.values))
        return bool(ordered[1:]) and all(high - low == 1 for low, high in pairwise(ordered))

    @cached_property
    def repeats(self) -> bool:
        return 2 * len(self.distinct) <= len(self.cells)

    @cached_property
    def repeats_evenly(self) -> bool:
        """Also with some rows missing. Small counts have rare values beside common ones."""
        often = Counter(self.cells).values()
        return bool(often) and min(often) >= max(2, max(often) / 3)

    @cached_property
    def is_numbering(self) -> bool:
        """Whole numbers with few gaps between them, such as 0, 1, 2."""
        values = set(self.values)
        return not self.has_fractions and max(values) - min(values) < 2 * len(values)

    @cached_property
    def rises(self) -> bool:
        return len(set(self.values)) > 1 and all(a <= b for a, b in pairwise(self.values))

    @cached_property
    def holds_dates(self) -> bool:
        some = [cell[:100] for cell in self.distinct[:20]]
        return bool(some) and all(_DATE.fullmatch(c) or _CLOCK_DATE.fullmatch(c) for c in some)

    @cached_property
    def may_be_a_clock(self) -> bool:
        """A clock's readings are large and close together. They creep upwards, unless they are
        seconds since 1970, or a date's digits."""
        if len(self.distinct) < 2 or min(self.values, default=0) < max([1e9, *self.values]) * 0.98:
            return False
        return self.rises or bool(re.match(r"1[4-9]\d{8}(\d{3})*\b|20[12]\d{11}\b", self.cells[0]))

    def splits(self, configurations: Configurations) -> bool:
        """Whether it varies among rows that would otherwise be repetitions."""
        return any(len(counts) > 1 for counts in self._counts(configurations))

    def is_swept(self, configurations: Configurations) -> bool:
        """Whether every configuration has the same few values equally often, as in a grid."""
        counts = self._counts(configurations)
        often = {count for each in counts for count in each.values()}
        is_even = len(often) == 1 and all(len(each) == len(set(self.sample)) for each in counts)
        return is_even and len(self.distinct) > 1 and len(set(self.sample)) < len(self.sample)

    def _counts(self, configurations: Configurations) -> list[Counter[str]]:
        counts = defaultdict[object, Counter[str]](Counter)
        for configuration, cell in zip(configurations, self.sample, strict=True):
            counts[configuration][cell] += 1
        return list(counts.values())


class Columns(list[Column]):
    def of(self, *roles: str) -> list[Column]:
        return [column for column in self if column.role in roles]

    def configurations(self, without: Column | None = None) -> Configurations:
        """Each row's, by the roles that are settled when this is first asked for."""
        if without in self._keys:
            return self._rows([each for each in self._keys if each is not without])
        return self._configurations

    @cached_property
    def _keys(self) -> list[Column]:
        return self.of(*JOINERS, "param")

    @cached_property
    def _configurations(self) -> Configurations:
        return self._rows(self._keys)

    def _rows(self, keys: list[Column]) -> Configurations:
        return list(zip(*(each.sample for each in keys), strict=True)) or [()] * len(self[0].sample)

    def is_measured(self, column: Column) -> bool:
        """1.2 and 2.4 may be chosen, which matters where nothing else tells their rows apart."""
        is_coarse = column.digits < 3 and column.splits(self.configurations())
        return column.is_measured and not is_coarse

    def is_setting(self, column: Column) -> bool:
        """Whether a few values come again and again, within what would be one configuration."""
        is_pruned = column.repeats and column.is_round and not column.is_consecutive
        is_even = column.repeats_evenly or (is_pruned and 0 not in column.values)
        return is_even and len(column.distinct) > 1 and column.splits(self.configurations())

    def is_first(self, column: Column) -> bool:
        """People put what they chose before what they measured."""
        return column.position <= self._first_measured < len(self)

    @cached_property
    def _first_measured(self) -> int:
        named = (c for c in self if c.role in MEASURED or words.is_duration(c.name) or _counts(c))
        varied = (c for c in named if c.numeric and not (c.is_round and c.repeats_evenly))
        return next((each.position for each in varied), len(self))


def _counts(column: Column) -> bool:
    return words.COUNT(column.name) or words.has_event_form(column.name)


def _digits(value: float) -> str:
    return f"{abs(value):.11e}".partition("e")[0].replace(".", "").rstrip("0")


def _is_round(value: float) -> bool:
    """Such as 48, 2500, 4096, 4095, 0.2 and 0.125."""
    digits = _digits(value)
    if len(digits) == 1 or (len(digits) <= 3 and digits.endswith("5")):
        return True
    if value % 1:
        return False
    whole = abs(int(value))
    nearby = (whole - 1, whole, whole + 1) if whole > 500 else (whole,)
    return (whole > 100 and len(digits) == 2) or any(each // (each & -each) < 16 for each in nearby)


def listed(columns: Sequence[Column], most: int = 8) -> str:
    more = f" and {len(columns) - most} more" if len(columns) > most else ""
    return ", ".join(f"'{column.name}'" for column in columns[:most]) + more
