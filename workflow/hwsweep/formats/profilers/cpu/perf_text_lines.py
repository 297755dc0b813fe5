"""One line of the table that perf stat prints by default."""

import re
from dataclasses import dataclass

from hwsweep.formats.profilers.cpu.perf_runs import GENERIC_EVENT, Count, decimal, implied_unit

# Counts have no decimals, two or six, and never three. So each reads one way in every locale.
_BETWEEN = r"(?:[.,' ]|[^\x00-\x7f]{1,3})"
_WHOLE = rf"\d{{1,3}}(?:{_BETWEEN}\d\d){{0,9}}(?:{_BETWEEN}\d{{3}}){{1,9}}|\d{{1,30}}"
VALUE = rf"<not \w+>|-?nan|(?P<whole>-?(?:{_WHOLE}))(?:[.,](?P<fraction>\d\d|\d{{6}}))?"
STAMP = r"\d+\.\d{9}"

_STAMP = re.compile(rf"({STAMP})(?:\s+|$)")
# A core, socket or node is followed by its number of CPUs, unless the event is a percore one.
_PLACE = re.compile(r"(CPU ?\d+|[SN]\d+(?:-[A-Z]+\d+)*(?:(?!.*percore)\s+\d+)?)(?:\s+|$)")
_THREAD = re.compile(r"(\S.{0,63}?-\d+)(?:\s+(?=[\d<])|$)")
_COUNT = re.compile(rf"(?:{VALUE})(?P<gap>\s+)(?P<words>[A-Za-z%'].*)")
_NAMES = re.compile(
    r"(?P<event>[A-Za-z]\S*?(?: \[\w+\])?)(?P<msec> \(msec\)|-msecs)?(?:\s+(?P<cgroup>[\w/]\S*))?"
)
_UNIT = re.compile(r"(?!(?:cs|faults|migrations|slots)\s)([A-Za-z%'][A-Za-z/]{0,9})\s+(?=[A-Za-z])")
_USUAL_UNITS = ("msec", "ns", "Joules", "MiB", "Bytes")
_SHARE = re.compile(r"[(\[] *(?:scaled from +)?(\d{1,3}[.,]\d+)% *[)\]]$")
_REMARKS = re.compile(r"(?:^|\s)#(?:\s|$)|\( *\+-")


@dataclass
class Line:
    stamp: str
    place: str
    # Between those and the remarks: a count, a group of metrics, or nothing.
    body: str
    share: float | None
    has_remarks: bool


def parts_of(text: str) -> Line:
    body, stamp, place = text.strip(), "", ""
    if share := _SHARE.search(body):
        body = body[: share.start()]
    body, *remarks = _REMARKS.split(body, maxsplit=1)
    body = body.strip()
    if match := _STAMP.match(body):
        stamp, body = match[1], body[match.end() :]
    if not _COUNT.fullmatch(body) and (match := _PLACE.match(body) or _THREAD.match(body)):
        place, body = " ".join(match[1].split()), body[match.end() :]
    return Line(stamp, place, body, decimal(share[1]) if share else None, bool(remarks or share))


def count_in(parts: Line, line: int) -> Count | None:
    if not (match := _COUNT.fullmatch(parts.body)):
        return None
    unit, words = _unit_and_rest(match)
    if not (names := _NAMES.fullmatch(words)):
        return None
    value = None
    if match["whole"]:
        value = float(re.sub("[^-0-9]", "", match["whole"]) + "." + (match["fraction"] or ""))
    unit = "ms" if names["msec"] else unit or implied_unit(names["event"], bool(match["fraction"]))
    share = 100 if parts.share is None else parts.share
    cgroup = names["cgroup"] or ""
    return Count(line, names["event"], value, unit, parts.stamp, parts.place, cgroup, share)


def _unit_and_rest(count: re.Match[str]) -> tuple[str, str]:
    """Two words are a unit and an event, or an event and a cgroup. A unit is next to its value."""
    unit = _UNIT.match(count["words"])
    is_placed = unit and (count["gap"] == " " or unit[1] in _USUAL_UNITS)
    if unit and is_placed and not GENERIC_EVENT.fullmatch(unit[1]):
        return unit[1], count["words"][unit.end() :]
    return "", count["words"]


def may_be_chatter(text: str, parts: Line, count: Count) -> bool:
    """Such as "100 iterations done", which has neither perf's padding nor its words."""
    is_padded = text.startswith(("  ", "\t")) or "   " in text.strip() or (count.value or 0) > 1e11
    is_known = GENERIC_EVENT.fullmatch(count.event) or count.unit in _USUAL_UNITS
    return not (is_padded or is_known or parts.has_remarks or count.value is None)
