"""Kernel Tuner's cache, which is valid JSON only once its run has ended."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, Field

from hwsweep.formats.source import InputFile
from hwsweep.formats.tuners.trials import (
    Duration,
    TunerResult,
    checked,
    is_nvidia_counter,
    seconds_per_unit,
    size_name,
    table_of_trials,
)

NAME = "Kernel Tuner cache"

# These stand in place of the objective's value, or under __error__ in later versions.
_FAILURES = {
    "CompilationFailedConfig": "compile_failed",
    # It breaks a restriction, and was never built.
    "InvalidConfig": "compile_failed",
    "RuntimeFailedConfig": "run_failed",
    "ErrorConfig": "run_failed",
}
# The time that early versions give to any failure.
_FAILED_MS = 1e20
_CACHE = re.compile(r'"cache"\s*:\s*\{')
_KEY = re.compile(r'\s*,?\s*("(?:[^"\\]|\\.)*")\s*:\s*')
# What the decoder stops at when the text ends within a number, a word or a \u escape.
_PART_OF_A_TOKEN = re.compile(r"[.eE][-+]?|\\?u[0-9a-fA-F]{0,4}")
_WORDS = ("true", "false", "null", "NaN", "Infinity", "-Infinity")


class _Header(BaseModel, defer_build=True):
    device_name: str | None = None
    kernel_name: str | None = None
    problem_size: Any = None
    tune_params_keys: list[str] = Field(min_length=1)
    cache: dict[str, Any]


class _Times(BaseModel, defer_build=True):
    time: Duration | None = None
    times: list[Duration] = []


def recognises(source: InputFile) -> bool:
    # With sorted keys, the cache comes first and the header may lie beyond the head.
    head = source.head.lstrip()
    is_sorted = re.match(r'\{\s*"cache"\s*:', head) and '"time"' in head
    return head.startswith("{") and ('"tune_params_keys"' in head or bool(is_sorted))


def read(source: InputFile) -> Iterator[pa.Table]:
    # A file system pads with zeros what a crashed node had not yet written.
    text = source.text().rstrip("\0 \t\n")
    cache = _CACHE.search(text)
    start = cache.end() if cache else len(text)
    is_cut = bool(cache) and _is_cut_off(text)
    document = source.json(text[:start] + "}}" if is_cut else text)
    header = checked(source, _Header, document, "the header")
    unit = seconds_per_unit(source, "ms")
    trials = (
        _trial(source, header, key, entry, unit)
        for key, entry in _entries(source, text, start, header.tune_params_keys[0], is_cut)
    )
    yield table_of_trials(source, trials)


def failure_among(values: Iterable[object]) -> tuple[str, str] | None:
    """The status and the error, from an entry's measurements."""
    for value in values:
        if isinstance(value, str) and value in _FAILURES:
            return _FAILURES[value], value
        if value == _FAILED_MS:
            return "run_failed", "failed, with no reason recorded"
    return None


def _is_cut_off(text: str) -> bool:
    """Whether it is sound JSON up to its last character, and only fails to go on."""
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        rest = text[error.pos :]
        return error.msg != "Extra data" and (
            error.msg.startswith("Unterminated string")
            or any(word.startswith(rest) for word in _WORDS)
            or bool(_PART_OF_A_TOKEN.fullmatch(rest))
        )
    except (RecursionError, ValueError):
        pass
    return False


def _entries(
    source: InputFile, text: str, at: int, parameter: str, is_cut: bool
) -> Iterator[tuple[str, Any]]:
    """One by one, which also keeps both of two entries that have the same key."""
    decoder, whole = json.JSONDecoder(), 0
    marker = re.compile(re.escape(json.dumps(parameter)) + r"\s*:")

    # A lost or stray brace leaves sound JSON, in which one entry swallows those after it.
    def refuse_more_than(entries: int, end: int) -> None:
        if len(marker.findall(text, at, end)) > entries:
            line = text.count("\n", 0, len(text) - len(text[at:].lstrip(", \t\n"))) + 1
            raise source.error("an entry's braces do not match. Mend or remove it.", line)

    while key := _KEY.match(text, at):
        try:
            entry, end = decoder.raw_decode(text, key.end())
        except json.JSONDecodeError:
            break
        refuse_more_than(1, end)
        yield key[1], entry
        at, whole = end, whole + 1
    if is_cut:
        refuse_more_than(1 if key else 0, len(text))
        if not whole:
            raise source.error("it was cut off before its first whole entry, so it holds nothing.")
        lost = "; the unfinished one is left out" if text[at:].strip(",} \t\n") else ""
        source.note(f"it was cut off, as by a killed job; whole entries read: {whole:,}{lost}")


def _trial(source: InputFile, header: _Header, key: str, entry: Any, unit: float) -> TunerResult:
    names = header.tune_params_keys
    if missing := [name for name in names if not isinstance(entry, dict) or name not in entry]:
        raise source.error(f"entry {key} lacks the parameter '{missing[0]}'. Mend or remove it.")
    # The size is written as "callable" where a function computed it.
    size = "" if header.problem_size == "callable" else size_name(header.problem_size)
    parameters = {name: entry[name] for name in names}
    trial = TunerResult(header.kernel_name, header.device_name, size, parameters)
    measured = {name: value for name, value in entry.items() if name not in names}
    if failure := failure_among(measured.values()):
        trial.status, trial.error = failure
    elif "__error__" in measured:
        trial.status, trial.error = "run_failed", str(measured["__error__"]) or "ErrorConfig"
    else:
        stated = checked(source, _Times, measured, f"entry {key}")
        times = stated.times or ([] if stated.time is None else [stated.time])
        trial.times_s = [time * unit for time in times]
        trial.counters = {
            k: v for k, v in measured.items() if is_nvidia_counter(k, since_volta=True)
        }
        trial.others = {
            k: measured[k] for k in measured.keys() - trial.counters - {"time", "times"}
        }
    return trial
