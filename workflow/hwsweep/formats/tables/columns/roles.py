"""Which column of a table is what: as the user says, or else as its name and values show."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.formats.metrics import joules_per
from hwsweep.formats.numbers import Numbers, shown_mark
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns.cell_units import is_quantity, split
from hwsweep.formats.tables.columns.column import (
    DIVISOR,
    JOINERS,
    MEASURED,
    PREFIXES,
    Column,
    Columns,
    listed,
)
from hwsweep.formats.tables.columns.guessing import guess_roles
from hwsweep.formats.tables.columns.names import folded, is_rank, role_of, time_unit_in
from hwsweep.formats.tables.columns.time_column import parameter_across
from hwsweep.formats.tables.columns.time_unit import TimeUnit
from hwsweep.formats.unsettled import Unsettled
from hwsweep.store.schema import CALLS, OPTIONAL_COLUMNS, RANK, TRANSFERS

_SINGLE = (*JOINERS, "repetition", "energy", "counter_source", "node")
_TOLD = (
    *_SINGLE,
    "status",
    "time",
    "unit",
    DIVISOR,
    RANK,
    "error",
    *TRANSFERS,
    *PREFIXES,
    "ignore",
)
_CONTRACT = {"platform", "region", "size", "group", "repetition", "status", "times"}
_OPTIONAL = {folded(name): name for name in (*OPTIONAL_COLUMNS, CALLS)}


class Roles:
    """`sample` holds the first cells of each column, and `counted` names known counters."""

    def __init__(
        self,
        source: InputFile,
        names: Sequence[str],
        sample: Sequence[Sequence[str]],
        line: int | None = None,
        counted: Collection[str] = (),
    ) -> None:
        self._source, self._line = source, line
        self._again = partial(Roles, names=names, sample=sample, line=line, counted=counted)
        self._guessed_before = dict(source.guessed)
        mark = shown_mark(split(cell)[0] for cells in sample for cell in set(cells))
        numbers = Numbers(source, (), mark or "point")
        self.columns = Columns(
            Column(at, name or f"column {at + 1}", cells, numbers)
            for at, (name, cells) in enumerate(zip(names, sample, strict=True))
        )
        self.of = self.columns.of
        # One of hwsweep's own tables of executions.
        self.own = source.is_own = set(map(folded, names)) >= _CONTRACT | {"countersource"}
        self._take_choices()
        self.time_unit = TimeUnit(self.columns, source.options.time_unit)
        for column, name in zip(self.columns, names, strict=True):
            column.role = column.role or self._by_contract(column, name)
        guess_roles(source, self.columns, counted)
        self._refuse_duplicates()
        for role in _SINGLE:
            self._settle(role)
        self._refuse_doubts()
        if not any(map(self.of, MEASURED)):
            raise self._error("it has no column of times or of counters. --column names them.")
        if self.of(DIVISOR) and not self.of("time"):
            raise self._error("it has no time to divide by the calls. --column time=NAME names it.")
        if contradiction := self.time_unit.contradiction():
            raise self._error(contradiction)
        self.joules = self._energy_unit()
        self.spread = parameter_across(self.of("time"))
        self._tell()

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
                if role == "time":
                    found = [self._as_time(found)]
                for column in found:
                    self._choose(column, role, name.strip())

    def _as_time(self, found: list[Column]) -> Column:
        if not (times := [each for each in found if not each.is_percentage]):
            raise self._error(f"'{found[0].name}' is a percentage, and cannot be the time.")
        if len(times) > 1:
            raise self._error(f"{listed(times)} could each be the time. Give its name in full.")
        return times[0]

    def _choose(self, column: Column, role: str, name: str) -> None:
        if role == "threads":
            role, name = "param", "threads"
        elif role == "metric" and role_of(column.name) == "energy":
            role = "energy"
        elif role == "calls":
            role = DIVISOR
        if column.role not in ("", role):
            raise self._error(
                f"'{column.name}' is given as both {column.role} and {role}. Choose one."
            )
        column.role, column.chosen = role, name

    def _by_contract(self, column: Column, name: str) -> str:
        optional: str = _OPTIONAL.get(folded(name), "")
        is_message = optional == "error" and not any(
            is_quantity(c.lstrip("±")) for c in column.cells
        )
        if optional and (self.own or is_message or optional in TRANSFERS):
            return optional
        if folded(name) or "%" in name:
            return (role_of(name) or "") if self.own else ""
        if column.position == 0 and column.numeric:
            return "ignore"
        return "" if column.cells else "empty"

    def _refuse_duplicates(self) -> None:
        seen: dict[str, Column] = {}
        for column in self.columns:
            key = column.target if column.role in PREFIXES else folded(column.name)
            # mJ and MJ differ.
            key = column.name if column.role == "energy" else key
            if column.role != "ignore" and (first := seen.setdefault(key, column)) is not column:
                raise self._error(
                    f"columns {first.position + 1} and {column.position + 1} are both "
                    f"'{column.name}'. Rename or remove one."
                )

    def _settle(self, role: str) -> None:
        """Where several columns could have it."""
        columns = [column for column in self.of(role) if not column.doubt]
        if len(columns) < 2:
            return
        winners = [column for column in columns if column.chosen]
        # What the user says needs no proof. Energy in two units differs by its roundings.
        decided = bool(winners or getattr(self._source.options, role, None)) or role == "energy"
        if role == "energy":
            winners = _nearest_to_joules(winners or columns)
        winners = winners or _preferred(role, columns)
        if not winners:
            # The user can choose no node, and so ignores the others.
            can_choose = role in ("repetition", "energy")
            for column in columns[:1] if can_choose else columns[1:]:
                others = listed([each for each in columns if each is not column])
                column.propose(
                    role if can_choose else "ignore", f"or {others} could each be the {role}"
                )
            return
        for column in (each for each in columns if each not in winners):
            if role == "repetition" and is_rank(column.name):
                column.role = RANK
            elif decided and role in JOINERS and role_of(column.name) != role:
                # Nothing but a word or its values put it here, so the user has not seen it yet.
                is_apart = column.splits(list(zip(*(w.sample for w in winners), strict=True)))
                column.propose(role if is_apart else "ignore", is_apart * f"may be the {role} too")
            else:
                column.role, column.rival_for = "ignore", None if decided else role

    def _refuse_doubts(self) -> None:
        if not self.of("region") and not self._source.options.region:
            for column in self.of("ignore"):
                # Names under `id` may be all that tells the regions apart.
                if folded(column.name) == "id" and not column.numeric and not column.chosen:
                    column.propose("region", "may be the region or a row's name")
        doubts, proposed = [], defaultdict[str, list[str]](list)
        for column in (each for each in self.columns if each.doubt):
            doubts.append(f"column '{column.name}' ({_examples(column)}) {column.doubt}.")
            # A choice for one of these roles replaces the columns that have it by their names.
            fellows = self.of(column.role) if column.role in (*JOINERS, "time") else [column]
            names = proposed["calls" if column.role == DIVISOR else column.role]
            names += [each.name for each in fellows if not each.chosen and each.name not in names]
        unitless = [each for each in self.of("time") if self.time_unit.is_lacking(each)]
        if unitless:
            doubts.append(
                f"columns {listed(unitless)} are taken as times, and state no unit."
                if unitless[1:]
                else f"column '{unitless[0].name}' states no unit."
            )
        if doubts:
            raise self._with_further_doubts(
                Unsettled(self._source, self._line, doubts, proposed, bool(unitless))
            )

    def _with_further_doubts(self, first: Unsettled) -> Unsettled:
        """Those that would only show once the proposals are taken."""
        source = self._source
        options = first.settled(source.options)
        try:
            if options != source.options:
                self._again(
                    replace(source, options=options, notes=[], guessed=self._guessed_before)
                )
        except Unsettled as further:
            return first + further
        except HwsweepError:
            pass
        return first

    def _energy_unit(self) -> float:
        for column in self.of("energy"):
            if not (joules := joules_per(column.name)) and "" in column.units:
                raise self._error(
                    f"column '{column.name}' states no unit of energy. End its name with one, "
                    f"such as (J), (mJ) or (Wh), or give {column.flag('metric')} instead."
                )
            return joules or 1.0
        return 1.0

    def _tell(self) -> None:
        """Every column is named, however many there are."""
        note = self._source.note
        if self.own and not any(column.chosen or column.rival_for for column in self.columns):
            note("its columns are hwsweep's own")
            return
        for column in self.of("empty"):
            if role_of(column.name) or not column.name.startswith("column "):
                note(f"'{column.name}' is empty, and left out")
        for role in _TOLD:
            if not (columns := self.of(role)):
                continue
            names = listed(columns, 60 if role == "counter" else len(columns))
            if role in JOINERS and (given := getattr(self._source.options, role, None)):
                note(f"{role}: '{given}', in place of {names}")
            elif role == "time":
                kind = f"value of {self.spread[0]}" if self.spread else "repetition"
                each = f", each a {kind}" if columns[1:] else ""
                note(f"time: {names}, in {self.time_unit.described(columns[0])}{each}")
            elif role == DIVISOR:
                note(f"times and counts are totals, and are divided by {names}")
            else:
                note(f"{role}: {names}")
        if not self.of("time"):
            note("no column is taken as the time; --column time=NAME names one")


def _nearest_to_joules(columns: list[Column]) -> list[Column]:
    units = [abs(math.log(joules_per(each.name) or 1)) for each in columns]
    return [columns[units.index(min(units))]] if units.count(min(units)) == 1 else []


def _preferred(role: str, columns: list[Column]) -> list[Column]:
    """Empty where there is no sound choice."""
    if role == "repetition":
        runs = [column for column in columns if not is_rank(column.name)]
        return runs if len(runs) == 1 else []
    if role not in JOINERS:
        return []
    stems = {re.sub(r"(\d+|[xyz])$", "", folded(column.name)) for column in columns}
    are_sides = role == "size" and (len(stems) == 1 or stems <= {"m", "n", "k"})
    if are_sides or any(role_of(column.name) != role for column in columns):
        return columns
    texts = [column for column in columns if not column.numeric]
    plain = [column for column in columns if folded(column.name) == role]
    # Joined, they can never pool what the table keeps apart.
    return texts if len(texts) == 1 else plain or columns


def _examples(column: Column) -> str:
    cells = [cell[:30] for cell in dict.fromkeys(filter(None, column.sample))]
    return ", ".join([*cells[:3], *["…"] * (len(cells) > 3)]) or "empty"
