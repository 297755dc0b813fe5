"""One table of the regions that matter, for `advise` and `tune`."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from hwsweep.advice.document import Applied, Region
from hwsweep.measure.preload.names import short_name, without_scopes
from hwsweep.report.wording import counted

WIDTH = 100
_MOST_ROWS = 10
# Of the program's time: what a region takes, and what its advice saves.
_LEAST_SHARE, _LEAST_SAVING = 0.01, 0.002
_GAP = "  "
_LEAST_TITLE = 20


def regions_that_matter(regions: Sequence[Region]) -> dict[int, Region]:
    """The table's regions, the dearest first, by their place among all regions from 1."""
    ranked = sorted(enumerate(regions, 1), key=lambda each: -(each[1].share or 0))
    return dict([each for each in ranked if _matters(each[1])][:_MOST_ROWS] or ranked[:1])


def region_table(regions: Sequence[Region], gain: Literal["predicted", "measured"]) -> list[str]:
    """Its lines. Names come from the user's files, so print them through `plain`."""
    if not (shown := regions_that_matter(regions)):
        return []
    columns = [
        _column("", [str(number) for number in shown], ">"),
        _column("time", [_percent(region.share) for region in shown.values()], ">"),
        _column("now", [_present(region) for region in shown.values()], "<"),
        _column("advised", [change_text(region) for region in shown.values()], "<"),
        _column(f"{gain} gain", [_gain(region) for region in shown.values()], ">"),
    ]
    columns = [column for column in columns if column]
    room = max(WIDTH - sum(len(column[0] + _GAP) for column in columns), _LEAST_TITLE)
    columns.insert(1, _column("region", _titles(list(shown.values()), room), "<"))
    lines = [_GAP.join(row).rstrip() for row in zip(*filter(None, columns), strict=True)]
    if rest := [region for number, region in enumerate(regions, 1) if number not in shown]:
        lines.append(" " * len(columns[0][0] + _GAP) + _summary(rest))
    return lines


def change_text(region: Region) -> str:
    """What its advice changes."""
    if _is_left_alone(region):
        return "left alone"
    return ", ".join(_changes(region)) or "as it is"


def _matters(region: Region) -> bool:
    if region.share is None:
        # One that runs only inside others has no time of its own.
        return bool(region.calls or not region.nested_calls)
    saving = region.share * (1 - 1 / (region.speedup or 1))
    return region.share >= _LEAST_SHARE or saving >= _LEAST_SAVING


def _column(heading: str, cells: list[str], side: str) -> list[str]:
    """Empty if no region has a value."""
    width = max(map(len, [heading, *cells]))
    return [f"{cell:{side}{width}}" for cell in (heading, *cells)] if any(cells) else []


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _present(region: Region) -> str:
    threads = counted(region.threads, "thread") if region.threads else None
    return ", ".join(filter(None, (threads, region.schedule)))


def _is_left_alone(region: Region) -> bool:
    return bool(region.evidence and not region.evidence.same_results)


def _changes(region: Region) -> list[str]:
    if _is_left_alone(region) or not (to := region.advice or region.applied):
        return []
    parts = []
    if to.threads and to.threads != region.threads:
        parts.append(counted(to.threads, "thread"))
    # Neither binding nor a schedule matters to one thread.
    if (to.threads or region.threads) != 1:
        # A program ran under this process's variables, and a file's region did not.
        bound = os.environ.get("OMP_PROC_BIND", "").lower() if region.module else None
        if to.affinity and to.affinity != bound:
            parts.append(f"bind {to.affinity}")
        if _is_new_schedule(region, to):
            parts.append(f"{to.schedule},{to.chunk}" if to.chunk else str(to.schedule))
    return parts


def _is_new_schedule(region: Region, to: Applied) -> bool:
    if not to.schedule:
        return False
    if region.schedule:
        # No chunk means 1 under dynamic and guided.
        default = "0" if to.schedule == "static" else "1"
        kind, _, chunk = region.schedule.partition(",")
        return (kind, chunk or default) != (to.schedule, str(to.chunk or default))
    # A loop that names its own schedule gets another only by an edit.
    is_fixed = region.advice and region.has is not None and "runtime" not in region.has
    return not is_fixed or any(each.startswith("schedule(") for each in region.needs_edit)


def _gain(region: Region) -> str:
    return f"{region.speedup:.2f}×" if region.speedup and _changes(region) else "–"


def _titles(regions: list[Region], room: int) -> list[str]:
    """Regions that would read alike get their addresses."""
    titles = [_title(region, room) for region in regions]
    seen = Counter(titles)
    for at, region in enumerate(regions):
        if seen[titles[at]] > 1 and region.module:
            address = f" +{region.offset:#x}"
            titles[at] = _title(region, room - len(address)) + address
    return titles


def _title(region: Region, room: int) -> str:
    if len(region.title) <= room:
        return region.title
    name = without_scopes(short_name(region.name)) if region.module else region.name
    place = f" ({Path(region.file).name}:{region.line})" if region.file else ""
    if len(name + place) > room and region.module and " in " in name:
        # The template and its line are shared, and the lambda's function tells them apart.
        name, place = name.replace("<…>", ""), ""
        name = name if len(name) <= room else "… in " + name.partition(" in ")[2]
    if len(place) > room // 2:
        place = f":{region.line}"
    return _cut(name, room - len(place)) + place


def _cut(text: str, room: int) -> str:
    """In the middle, since names tend to differ at their ends."""
    if len(text) <= room:
        return text
    kept = max(room - 1, 2)
    return f"{text[: kept - kept // 2]}…{text[-(kept // 2) :]}"


def _summary(rest: list[Region]) -> str:
    text = f"and {counted(len(rest), 'more region')}"
    if shares := [region.share for region in rest if region.share is not None]:
        text += f" with {sum(shares):.1%} of the time"
    changed = sum(bool(_changes(region)) for region in rest)
    return text + (f"; new settings for {changed:,} of them" if changed else "")
