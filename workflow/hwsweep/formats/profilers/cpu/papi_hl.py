"""The JSON that PAPI's high-level API writes, one file a rank."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from statistics import fmean
from typing import Any

import pyarrow as pa

from hwsweep.formats.numbers import is_missing
from hwsweep.formats.profilers.cpu.sums import can_be_added
from hwsweep.formats.records import Execution, table_of
from hwsweep.formats.source import InputFile

NAME = "PAPI high-level JSON"

_MARKS = re.compile(r'"(papi_version|event_definitions|cpu in mhz|max_cpu_rate_mhz)"\s*:')
# "cycles" is a wall-clock timer, and must not pass for a count of the thread's cycles.
_NOT_EVENTS = {"name", "parent_region_id", "region_count", "cycles", "real_time_nsec"}
# Without MPI, PAPI names the file by a random number of up to six digits.
_RANK = re.compile(r"rank_(00\d{4})")

Record = dict[str, Any]


def recognises(source: InputFile) -> bool:
    head = source.head.lstrip()
    return head.startswith("{") and '"threads"' in head and bool(_MARKS.search(head))


def read(source: InputFile) -> Iterator[pa.Table]:
    document = source.json()
    # A region's nth call in each thread is one execution.
    calls: dict[tuple[str, int], list[Record]] = {}
    for _, thread in _members(source, document.get("threads"), "threads"):
        earlier = Counter[str]()
        for name, record in _regions(source, thread):
            calls.setdefault((name, earlier[name]), []).append(record)
            earlier[name] += 1
    yield table_of([_execution(source, document, name, each) for (name, _), each in calls.items()])


def _members(source: InputFile, value: Any, what: str) -> list[tuple[str, Record]]:
    """PAPI 6.0.0 has lists where later versions have objects."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict) or not all(isinstance(each, dict) for each in value.values()):
        raise source.error(f"its '{what}' are not as PAPI writes them. Import the rank_* files.")
    return list(value.items())


def _regions(source: InputFile, thread: Record) -> Iterator[tuple[str, Record]]:
    regions = thread.get("regions")
    for wrapper in regions if isinstance(regions, list) else [regions]:
        for key, record in _members(source, wrapper, "regions"):
            if str(record.get("parent_region_id", -1)) != "-1":
                source.note("regions nest, and each includes those within it")
            if str(record.get("region_count", 1)) != "1":
                source.note(
                    "this version of PAPI adds up a region's calls, so a row is their total"
                )
            # Before regions had a parent, they were listed under their names.
            if not (name := record.get("name", None if "parent_region_id" in record else key)):
                raise source.error(f"region {key} has no name. Give it one.")
            yield str(name), record


def _execution(
    source: InputFile, document: Record, region: str, threads: list[Record]
) -> Execution:
    def known(name: str) -> list[float]:
        """Empty unless every thread has it, since a part would pass for the whole."""
        values = [_number(source, each.get(name), f"{name} of '{region}'") for each in threads]
        return [] if None in values else [value for value in values if value is not None]

    counters: dict[str, float | None] = {}
    for name in dict.fromkeys(name for each in threads for name in each if name not in _NOT_EVENTS):
        values = known(name)
        if not _adds_up(document, name):
            counters[name] = fmean(values) if values else None
        else:
            counters[name] = sum(values) if values and can_be_added(source, name, values) else None
    time_s = None
    if nanoseconds := known("real_time_nsec"):
        time_s = max(nanoseconds) / 1e9
    elif (ticks := known("cycles")) and (mhz := _number(source, document.get("cpu in mhz"), "MHz")):
        source.note("this version of PAPI records no time, so it is estimated from cycles and MHz")
        time_s = max(ticks) / (mhz * 1e6)
    if len(threads) > 1:
        source.note("counters are summed over threads, and the time is the longest thread's")
    cpu = str(document.get("cpu_info") or "").strip() or None
    rank = _RANK.fullmatch(source.stem)
    return Execution(
        region,
        cpu,
        parameters={"threads": len(threads)},
        time_s=time_s,
        counters=counters,
        counter_source="papi",
        rank=int(rank[1]) if rank else None,
    )


def _adds_up(document: Record, event: str) -> bool:
    """Readings such as power and temperature do not."""
    definitions = document.get("event_definitions")
    kind = definitions.get(event) if isinstance(definitions, dict) else None
    return (kind.get("type") if isinstance(kind, dict) else kind) in (None, "delta")


def _number(source: InputFile, value: Any, what: str) -> float | None:
    # With PAPI_hl_read, the readings on the way stand beside the region's own value.
    if isinstance(value, dict):
        value = next(
            (value[key] for key in ("region_value", "total", "avg") if key in value), value
        )
    if value is None or is_missing(text := str(value)):
        return None
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise source.error(
        f"{what} is '{text[:60]}', which is not a number. Correct it, or write null."
    )
