"""The objects of `perf stat -j`.

They are often no valid JSON: numbers follow the locale, and some versions drop a brace or a comma.
"""

import re
from collections.abc import Iterator

from hwsweep.formats.profilers.cpu.perf_runs import (
    SUMMARY,
    Count,
    Start,
    damaged,
    decimal,
    implied_unit,
    only_metrics,
)
from hwsweep.formats.source import InputFile

NAME = "JSON"

_PLACES = ("cpu", "core", "cache", "cluster", "die", "socket", "node", "thread")
_KEYS = {
    *(*_PLACES, "interval", "aggregate-number", "counters", "counter-value", "unit", "event"),
    *("cgroup", "variance", "event-runtime", "pcnt-running"),
}
# Not objects deep in a user's own document, whose other keys may tell the runs apart.
_COUNT = re.compile(r'(?:^ ?|\A\s*\[\s*)\{[^{}]{0,500}"counter-value"', re.MULTILINE)
_METRIC = re.compile(r'^\{.{0,500}"(metric-value|insn per cycle|% +tma_\w+)" : ', re.MULTILINE)
_OBJECT = re.compile(r"^\s?# started on |\{(?:[^{}\n]+|\n(?!#))*\}?", re.MULTILINE)
_MEMBER = re.compile(r'"([\w-]+)"\s*:\s*(?:"([^"]*)"|([-\w.+]+(?:,\d+)?)(?=\s*[,}]|\s))')
_NUMBER = re.compile(r"-?\d{1,30}([.,]\d+)?")
_NO_VALUE = re.compile(r"<not \w+>|-?nan")


def recognises(source: InputFile) -> bool:
    head = source.head
    return ('"counter-value"' in head and bool(_COUNT.search(head))) or bool(_METRIC.search(head))


def printed(source: InputFile) -> Iterator[Count | Start]:
    text, line, at, in_intervals = source.text(), 1, 0, False
    if '"counter-value"' not in text:
        raise only_metrics(source)
    for match in _OBJECT.finditer(text):
        line, at = line + text.count("\n", at, match.start()), match.start()
        if not match[0].startswith("{"):
            in_intervals = False
            yield Start()
        elif '"counter-value"' in match[0]:
            count = _count(source, match[0], line)
            if in_intervals and not count.stamp:
                count.stamp = SUMMARY
            in_intervals = bool(count.stamp)
            yield count


def _count(source: InputFile, text: str, line: int) -> Count:
    members = {key: quoted or bare for key, quoted, bare in _MEMBER.findall(text)}
    value, event = members.get("counter-value", ""), members.get("event")
    stamp, share = members.get("interval", ""), members.get("pcnt-running", "")
    is_missing = _NO_VALUE.fullmatch(value)
    numbers = ("0" if is_missing else value, stamp or "0", share)
    if not event or not all(map(_NUMBER.fullmatch, numbers)):
        raise damaged(source, " ".join(text.split()), line)
    if others := [key for key in members if key not in _KEYS and not key.startswith("metric")]:
        source.note(f"these keys are not perf's, and are left out: {', '.join(others)}")
    number = None if is_missing else decimal(value)
    return Count(
        line,
        event,
        number,
        # Every value has six decimals here, so they say nothing of the unit.
        members.get("unit") or implied_unit(event, has_decimals=False),
        stamp,
        place=next((members[key] for key in _PLACES if key in members), ""),
        cgroup=members.get("cgroup", ""),
        share=decimal(share),
        is_mean="variance" in members,
    )
