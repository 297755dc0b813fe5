"""Which column of a table is what: as the user says, or else as its name and first cells show."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.formats.metrics import joules_per
from hwsweep.formats.numbers import is_missing, is_number
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.column_names import (
    folded,
    is_rank,
    papi_preset,
    prefix_of,
    role_of,
    time_unit_in,
)
from hwsweep.store.schema import CALLS, COUNTER, METRIC, OPTIONAL_COLUMNS, PARAM, RANK, TRANSFERS
from hwsweep.study.durations import seconds_per
from hwsweep.study.objectives import ENERGY

# Several columns can have these roles together, with this between their cells.
JOINERS = {"platform": "/", "region": "/", "size": "x", "group": "+"}
_SINGLE = (*JOINERS, "repetition", "time", "energy", "status", "counter_source", "node")
# The roles that several columns have, each under its own name.
_PREFIXES = {"param": PARAM, "metric": METRIC, "counter": COUNTER}
MEASURED = ("time", "counter", "energy", "metric")
_CONTRACT = {"platform", "region", "size", "group", "repetition", "status", "times"}
_OPTIONAL = {folded(name): name for name in (*OPTIONAL_COLUMNS, CALLS)}


@dataclass
class Column:
    position: int
    name: str
    # The first cells that hold something.
    cells: list[str]
    # A role of --column, "status", "counter_source", or the name of an optional column.
    role: str = ""
    # The name by which the user gave it a role.
    chosen: str | None = None
    # The role in which another column was preferred, which must then tell the same rows apart.
    rival_for: str | None = None

    @cached_property
    def numeric(self) -> bool:
        """A few words among numbers are mistakes, which are reported with their lines."""
        some = self.cells[:100]
        return 2 * sum(map(is_number, some)) >= len(some)

    @property
    def target(self) -> str:
        """Its name among the executions."""
        if self.role not in _PREFIXES:
            return {"time": "time_s", "energy": METRIC + ENERGY}.get(self.role, self.role)
        prefix, name = _PREFIXES[self.role], self.chosen or self.name
        if name.startswith(prefix):
            return name
        name = name[len(prefix_of(name) or "") :]
        if self.role == "param" and not self.chosen and role_of(name) == "param":
            name = re.sub(r"[\s-]+", "_", name.lower())
        return prefix + (papi_preset(name) or name)

    def flag(self, role: str) -> str:
        return "--column " + shlex.quote(f"{role}={self.name}")


class Roles:
    def __init__(
        self,
        source: InputFile,
        names: Sequence[str],
        cells: Sequence[Sequence[str]],
        line: int | None = None,
    ) -> None:
        self._source, self._line = source, line
        self.columns = [
            Column(at, name or f"column {at + 1}", [c for c in some if not is_missing(c)])
            for at, (name, some) in enumerate(zip(names, cells, strict=True))
        ]
        # One of hwsweep's own tables of executions.
        self.own = set(map(folded, names)) >= _CONTRACT | {"countersource"}
        self._take_choices()
        for column, name in zip(self.columns, names, strict=True):
            column.role = column.role or self._recognised(column, name)
        self._refuse_duplicates()
        for role in _SINGLE:
            self._settle(role)
        self._refuse_unknown()
        if not any(map(self.of, MEASURED)):
            raise self._error("it has no column of times or of counters. --column names them.")
        self.seconds, self.joules = self._time_unit(), self._energy_unit()
        self._tell()

    def of(self, role: str) -> list[Column]:
        return [column for column in self.columns if column.role == role]

    def _error(self, cause: str) -> HwsweepError:
        return self._source.error(cause, self._line)

    def _take_choices(self) -> None:
        for role, names in self._source.options.columns:
            for name in names:
                found = [each for each in self.columns if each.name == name.strip()] or [
                    each
                    for each in self.columns
                    if folded(name) in (folded(each.name), time_unit_in(each.name)[0])
                ]
                if not found:
                    known = [each.name for each in self.columns]
                    raise self._error(f"it has no column '{name}'. {suggestion(name, known)}")
                for column in found:
                    self._choose(column, role, name.strip())

    def _choose(self, column: Column, role: str, name: str) -> None:
        if role == "threads":
            role, name = "param", "threads"
        elif role == "metric" and role_of(column.name) == "energy":
            role = "energy"
        if column.role not in ("", role):
            raise self._error(
                f"'{column.name}' is given as both {column.role} and {role}. Choose one."
            )
        column.role, column.chosen = role, name

    def _recognised(self, column: Column, name: str) -> str:
        optional: str = _OPTIONAL.get(folded(name), "")
        is_message = optional == "error" and not any(map(is_number, column.cells))
        if optional and (self.own or is_message or optional in TRANSFERS):
            return optional
        if not folded(name):
            is_index = column.position == 0 and column.numeric
            return "ignore" if is_index else "" if column.cells else "empty"
        role = role_of(name)
        if role == "repetition" and not self.own and len(set(column.cells)) > 1:
            words = {cell for cell in column.cells if not is_number(cell)}
            return role if len(words) < 2 else ""
        if folded(name) in ("value", "metricvalue", "countervalue") and not name.startswith(METRIC):
            raise self._error(
                f"column '{name}' suggests one counter per row, but each counter needs a column. "
                f"Pivot the table, or give {column.flag('counter')} if it is one counter."
            )
        return role or ("counter" if column.numeric else "")

    def _refuse_duplicates(self) -> None:
        seen: dict[str, Column] = {}
        for column in self.columns:
            key = column.target if column.role in _PREFIXES else folded(column.name)
            # mJ and MJ differ.
            key = column.name if column.role == "energy" else key
            if column.role != "ignore" and (first := seen.setdefault(key, column)) is not column:
                raise self._error(
                    f"columns {first.position + 1} and {column.position + 1} are both "
                    f"'{column.name}'. Rename or remove one."
                )

    def _settle(self, role: str) -> None:
        columns = self.of(role)
        if len(columns) < 2:
            return
        winners = [column for column in columns if column.chosen]
        # What the user says needs no proof.
        decided = bool(winners or getattr(self._source.options, role, None))
        if role == "energy":
            # One quantity in two units, whose roundings differ.
            winners, decided = _preferred(role, winners or columns), True
        else:
            winners = winners or _preferred(role, columns) or (columns[:1] if decided else [])
        if not winners:
            together = ", or several to join them" if role in JOINERS else ""
            raise self._error(
                f"{_listed(columns)} could each be the {role}. Choose one with "
                f"{columns[0].flag(role)}{together}."
                if role in type(self._source.options.columns).model_fields
                else f"{_listed(columns)} could each be the {role}. Give --column ignore=NAME."
            )
        for column in columns:
            if column in winners:
                continue
            if role == "repetition" and is_rank(column.name):
                column.role = RANK
            else:
                column.role, column.rival_for = "ignore", None if decided else role

    def _refuse_unknown(self) -> None:
        unknown = self.of("")
        if not self.of("region") and not self._source.options.region:
            # Names under `id` may be all that tells the regions apart.
            ids = [each for each in self.of("ignore") if folded(each.name) == "id"]
            unknown += [each for each in ids if not each.numeric and not each.chosen]
        if unknown:
            first = unknown[0]
            example = next((cell for cell in first.cells if not is_number(cell)), first.cells[0])
            others = f" The same goes for {_listed(unknown[1:])}." if unknown[1:] else ""
            raise self._error(
                f"column '{first.name}' holds cells such as '{example[:40]}', and its name does "
                f"not show what they are. Give {first.flag('param')}, or in place of param: "
                f"region, platform, size, group or ignore. A counter needs plain numbers.{others}"
            )

    def _time_unit(self) -> float:
        if not self.of("time"):
            return 1.0
        column, option = self.of("time")[0], self._source.options.time_unit
        stated, given = time_unit_in(column.name)[1], seconds_per(option or "")
        if stated and given and stated != given:
            raise self._error(
                f"column '{column.name}' states another unit than --time-unit {option}. "
                "Leave the option out, or correct the header."
            )
        if not (seconds := stated or given):
            raise self._error(
                f"column '{column.name}' states no unit. Give --time-unit s, ms, us or ns."
            )
        return seconds

    def _energy_unit(self) -> float:
        for column in self.of("energy"):
            if not (joules := joules_per(column.name)):
                raise self._error(
                    f"column '{column.name}' states no unit of energy. End its name with one, "
                    f"such as (J), (mJ) or (Wh), or give {column.flag('metric')} instead."
                )
            return joules
        return 1.0

    def _tell(self) -> None:
        if self.own and not any(column.chosen or column.rival_for for column in self.columns):
            self._source.note("its columns are hwsweep's own")
            return
        for role in dict.fromkeys(
            [*_SINGLE, RANK, "param", "error", *TRANSFERS, *_PREFIXES, "ignore"]
        ):
            columns = self.of(role)
            if columns and not (role in JOINERS and getattr(self._source.options, role, None)):
                unit = f", in {_UNITS[self.seconds]}" if role == "time" else ""
                self._source.note(f"{role}: {_listed(columns, 60)}{unit}")
        if not self.of("time"):
            self._source.note("no column is taken as the time; --column time=NAME names one")


_UNITS = {seconds_per(unit): unit for unit in ("ns", "us", "ms", "s", "min")}


def _preferred(role: str, columns: list[Column]) -> list[Column]:
    """Of several that could have a role. Empty where there is no sound choice."""
    if role == "energy":
        # The one whose unit is nearest to a joule.
        units = [abs(math.log(joules_per(each.name) or 1)) for each in columns]
        return [columns[units.index(min(units))]] if units.count(min(units)) == 1 else []
    stems = {re.sub(r"(\d+|[xyz])$", "", folded(column.name)) for column in columns}
    if role == "size" and (len(stems) == 1 or stems <= {"m", "n", "k"}):
        return columns
    texts = [column for column in columns if not column.numeric]
    if role in JOINERS and len(texts) == 1:
        return texts
    return [each for each in columns if folded(each.name) == role and role in JOINERS]


def _listed(columns: list[Column], most: int = 8) -> str:
    more = f" and {len(columns) - most} more" if len(columns) > most else ""
    return ", ".join(f"'{column.name}'" for column in columns[:most]) + more
