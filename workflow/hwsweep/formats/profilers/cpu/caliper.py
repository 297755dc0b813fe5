"""Caliper's .cali region profiles, through its own reader."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from caliperreader import CaliperReader
from caliperreader.readererror import ReaderError

from hwsweep.errors import suggestion
from hwsweep.formats.profilers.cpu import rajaperf
from hwsweep.formats.records import Execution, Value, table_of
from hwsweep.formats.source import InputFile
from hwsweep.study.durations import seconds_per

NAME = "Caliper profile"

# A region's whole time, the most fitting first. Each prefix is an aggregation, and the first is
# over the ranks where there are several. So sum#inclusive#… is no time that anything took.
_PREFIXES = ("max#inclusive#sum#", "max#sum#", "inclusive#sum#", "inclusive#", "sum#sum#", "sum#")
_TIMES = [f"{prefix}time.duration{suffix}" for prefix in _PREFIXES for suffix in ("", ".ns")]
# Caliper's top-down ratios, and PAPI's counts where they were only ever added up.
_COUNTER = re.compile(r"(?:any#)*(?P<ratio>topdown\.\w+)|(?:sum#)+papi\.(?P<count>.+)")
_RANK = "mpi.rank"

Record = dict[str, Any]


def recognises(source: InputFile) -> bool:
    return source.head.lstrip().startswith("__rec=")


def read(source: InputFile) -> Iterator[pa.Table]:
    profile = _Profile(source, _parsed(source))
    records = profile.records()
    if records:
        yield table_of(profile.executions(records))


def _parsed(source: InputFile) -> CaliperReader:
    reader, number = CaliperReader(), 0

    def lines() -> Iterator[str]:
        nonlocal number
        for number, line in enumerate(source.text().split("\n"), 1):  # noqa: B007
            # The reader would never finish with a node that is its own parent.
            if re.match(r"\s*__rec=node,id=(\d+),.*,parent=\1\s*$", line):
                raise ValueError
            if line.strip():
                yield line

    try:
        reader.read(lines())
    except (ReaderError, LookupError, ValueError, AttributeError, StopIteration):
        raise source.error("this is no record of Caliper's. Copy the file again.", number) from None
    if not reader.globals:
        raise source.error("it is cut off before the record of globals. Copy the file again.")
    return reader


@dataclass
class _Profile:
    source: InputFile
    reader: CaliperReader

    def records(self) -> list[Record]:
        if any(
            name.startswith(("event.begin#", "event.end#")) for name in self.reader.attributes()
        ):
            raise self.source.error(
                "it is a trace of events. Record a profile, as with CALI_CONFIG=spot."
            )
        return [
            each
            for each in self.reader.records
            if "path" in each and each.get("spot.channel", "regionprofile") == "regionprofile"
        ]

    def executions(self, records: list[Record]) -> list[Execution]:
        source, run = self.source, self.reader.globals
        if len(source.options.columns.time) > 1:
            raise source.error("it has one time for a region. Give --column time=NAME once.")
        source.taken.update(("size", name) for name in source.options.columns.size)
        outer = {tuple(each["path"][:at]) for each in records for at in range(len(each["path"]))}
        time = self._time(records)
        is_suite = rajaperf.made(run, records)
        if is_suite and (not time or "inclusive#" in time):
            outer = {path for path in outer if not rajaperf.is_kernel(path)}
        kept = [each for each in records if tuple(each["path"]) not in outer]
        if is_suite:
            kept = [each for each in kept if rajaperf.is_kernel(each["path"])]
        else:
            source.note("an execution is all of a region's calls in the run")
            if any(outer):
                source.note("regions that hold others are left out")
        seconds, counters = self._seconds(time) if time else 1, self._counters(records)
        executions = []
        for record in kept:
            given = run | record
            taken = self._number(record, time) if time else None
            rank = self._number(record, _RANK)
            execution = Execution(
                region="/".join(record["path"]),
                platform=run.get("cluster"),
                time_s=taken and taken * seconds,
                counters={name: self._number(record, each) for each, name in counters.items()},
                counter_source="papi" if any(map(_COUNTER.fullmatch, counters)) else None,
                rank=None if rank is None else int(rank),
            )
            if is_suite:
                counts = [name for each, name in counters.items() if "papi." in each]
                numbers = {
                    _bare(name): self._number(record, name)
                    for name in record
                    if _bare(name) in rajaperf.ATTRIBUTES
                }
                rajaperf.describe(source, execution, run, numbers, counts)
            self._add_chosen(execution, given)
            executions.append(execution)
        self._refuse_twins(kept, executions)
        self._tell(records, time, counters, is_suite)
        return executions

    def _attribute(self, name: str, among: Record) -> str:
        """The one that the user means, with or without its aggregations."""
        found = [name] if name in among else [each for each in among if _bare(each) == name]
        if len(found) > 1:
            raise self.source.error(f"'{name}' could be {' or '.join(found)}. Give it in full.")
        if not found:
            raise self.source.error(f"it has no attribute '{name}'. {suggestion(name, among)}")
        return found[0]

    def _time(self, records: list[Record]) -> str | None:
        names = _attributes(records)
        for chosen in self.source.options.columns.time:
            return self._attribute(chosen, names)
        known = next((each for each in _TIMES if each in names), None)
        # Beside a mean over the ranks, a plain sum is over them too.
        has_ranks = any(re.match(r"avg#.+#time\.duration", each) for each in names)
        if known and (known.startswith("max#") or not has_ranks):
            return known
        if others := [each for each in names if "time" in each.lower()]:
            raise self.source.error(
                f"it is not clear which of {', '.join(others)} is a region's time. "
                "Give --column time=NAME."
            )
        return None

    def _seconds(self, time: str) -> float:
        unit = self.reader.attribute(time).get("attribute.unit") or ""
        # Scaling changes the unit, and leaves the name.
        if not unit and time.endswith(".ns") and "scale#" not in time:
            unit = "ns"
        option = self.source.options.time_unit
        stated, given = seconds_per(unit), seconds_per(option or "")
        if stated and given and stated != given:
            raise self.source.error(
                f"'{time}' states another unit than --time-unit {option}. Leave the option out."
            )
        if not (seconds := stated or given):
            raise self.source.error(f"'{time}' states no unit. Give --time-unit s, ms, us or ns.")
        self.source.time_units.add(unit if stated else str(option))
        self.source.note(f"time: '{time}', in {unit if stated else option}")
        return seconds

    def _counters(self, records: list[Record]) -> dict[str, str]:
        """Their names, by attribute. Metrics are among them until the table is completed."""
        names, chosen = _attributes(records), self.source.options.columns
        counters = {
            each: found["ratio"] or found["count"]
            for each in names
            if (found := _COUNTER.fullmatch(each))
        }
        for name in (*chosen.counter, *chosen.metric, *chosen.energy):
            if name not in counters.values():
                counters[self._attribute(name, names)] = name
        return {each: name for each, name in counters.items() if name not in chosen.ignore}

    def _add_chosen(self, execution: Execution, given: Record) -> None:
        chosen = self.source.options.columns

        def value(name: str) -> Value:
            text = str(given[self._attribute(name, given)])
            if not re.fullmatch(r"-?\d{1,15}(\.\d+)?", text):
                return text
            return int(number) if (number := float(text)).is_integer() else number

        named = {name: value(name) for name in (*chosen.param, *chosen.threads)}
        parameters = {**execution.parameters, **named}
        execution.parameters = {k: v for k, v in parameters.items() if k not in chosen.ignore}
        execution.size = "x".join(str(value(name)) for name in chosen.size) or execution.size

    def _number(self, record: Record, name: str) -> float | None:
        if name not in record:
            return None
        with suppress(ValueError, TypeError):
            return number if math.isfinite(number := float(record[name])) else None
        raise self.source.error(
            f"'{name}' of '{record['path'][-1]}' is '{str(record[name])[:60]}', which is no number."
        )

    def _refuse_twins(self, records: list[Record], executions: list[Execution]) -> None:
        """Ranks serve as repetitions. Any other split would make a part pass for the whole."""
        seen: dict[object, Record] = {}
        for record, each in zip(records, executions, strict=True):
            key = (each.region, each.size, *each.parameters.values(), record.get(_RANK))
            if (first := seen.setdefault(key, record)) is not record:
                differing = [
                    name
                    for name in first | record
                    if "#" not in name and first.get(name) != record.get(name)
                ]
                raise self.source.error(
                    f"region '{each.region}' has several records. "
                    + (
                        f"Give --column param={differing[0]} to keep them apart."
                        if differing
                        else "Keep one run in each file."
                    )
                )

    def _tell(
        self, records: list[Record], time: str | None, counters: dict[str, str], is_suite: bool
    ) -> None:
        chosen = self.source.options.columns
        used = {_bare(each) for each in (time or "", *counters, *chosen.param, *chosen.size)}
        used |= set(rajaperf.ATTRIBUTES if is_suite else ())
        unused = {_bare(each) for each in _attributes(records) if "#" in each} - used
        if unused:
            self.source.note(f"left out: {', '.join(sorted(unused))}")
        if not (is_suite or chosen.param or chosen.size or chosen.threads or self.source.captured):
            self.source.note(
                "no attribute is taken as a size or a parameter, so files count as repetitions; "
                "--column size=NAME and --column param=NAME name them"
            )


def _attributes(records: list[Record]) -> Record:
    return dict.fromkeys(name for each in records for name in each if name != "path")


def _bare(attribute: str) -> str:
    return attribute.rpartition("#")[2]
