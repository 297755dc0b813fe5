"""Whether a run gave the same results as plain runs, by what is stable between those.

What cannot be explained as rounding, a time or a name counts against the change.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hwsweep.advice.labels import Line, Value, read_lines

# Sums of doubles in another order differ by far less. Binary files have no printed last digit.
_ROUNDING, _BINARY_ROUNDING = 1e-9, 1e-12
# An error or residual below this is made of rounding, so none of its digits are stable.
_NEGLIGIBLE_ERROR = 1e-8
# But none above this rounds to 0.
_VANISHING_ERROR = 1e-12
# A result that varies by up to this share may lie that many of its ranges from the plain ones.
_SLIGHT_NOISE, _RANGES = 0.05, 5
# Steadier than this, a value is a time only if its own label says so.
_STEADY = 1e-3
# A header's time stamps: the most 8-byte words, and the greatest share of a file.
_STAMP_WORDS, _STAMP_SHARE = 16, 0.01
# Text is read value by value, which takes some seconds for each megabyte.
_LONG_LINES, _MOST_TEXT_BYTES = 10_000, 4 << 20
# A shorter word with digits is a name, and no checksum.
_CHECKSUM_LENGTH = 8
_VERDICT = re.compile(r"\b(pass(ed)?|successful|correct|validate[sd]|verified)\b", re.I)


class Output(NamedTuple):
    """What one run printed on a stream, or wrote to a file."""

    digest: str
    # Its start only, if it is too large to hold.
    content: bytes
    is_complete: bool
    run_s: float

    @property
    def is_text(self) -> bool:
        return b"\0" not in self.content

    def lines(self) -> dict[str, list[Line]]:
        """By their wording, since threads and ranks print theirs in any order."""
        found = defaultdict(list)
        for line in read_lines(self.content.decode(errors="replace")):
            found[line.wording].append(line)
        return found


class Finding(NamedTuple):
    # The ends of sentences that start with the output's name.
    difference: str | None = None
    doubt: str | None = None
    has_result: bool = False


def compare(
    plain: Sequence[Output], trial: Output, words: Collection[str] = (), threads: str | None = None
) -> Finding:
    """`words` are the command's, whose echo is no result. `threads` is a new count for the process.

    With a plain run as the trial, this says whether there is anything to compare.
    """
    if len({each.digest for each in (*plain, trial)}) == 1:
        start = trial._replace(content=trial.content[: 1 << 16])
        if start.is_text:
            return _compare_text([start], start, words, None)
        return Finding(has_result=True)
    is_text = all(each.is_text for each in plain)
    if is_text:
        *plain, trial = _without_common_lines([*plain, trial])
    if any(
        not each.is_complete or (is_text and len(each.content) > _MOST_TEXT_BYTES)
        for each in (*plain, trial)
    ):
        if len({each.digest for each in plain}) > 1:
            return Finding(doubt="varies between plain runs, and is too large to compare in parts")
        return Finding("is not the same, and is too large to allow for rounding")
    if is_text:
        return _compare_text(plain, trial, words, threads)
    return _compare_binary([each.content for each in plain], trial.content)


def _without_common_lines(outputs: list[Output]) -> list[Output]:
    """Of a long text, its start and the lines that differ."""
    runs = [each.content.split(b"\n") for each in outputs]
    if len(runs[0]) <= _LONG_LINES or len(set(map(len, runs))) > 1:
        return outputs
    rows = enumerate(zip(*runs, strict=True))
    kept = [lines for at, lines in rows if at < _LONG_LINES // 10 or len(set(lines)) > 1]
    return [
        each._replace(content=b"\n".join(lines))
        for each, lines in zip(outputs, zip(*kept, strict=True), strict=True)
    ]


def _compare_text(
    plain: Sequence[Output], trial: Output, words: Collection[str], threads: str | None
) -> Finding:
    runs, seconds = [each.lines() for each in (*plain, trial)], [e.run_s for e in (*plain, trial)]
    findings = [
        finding
        for wording in dict.fromkeys(wording for run in runs for wording in run)
        for finding in _compare_lines(
            [run.get(wording, []) for run in runs], seconds, words, threads
        )
    ]
    return Finding(
        next((each.difference for each in findings if each.difference), None),
        next((each.doubt for each in findings if each.doubt), None),
        any(each.has_result for each in findings),
    )


def _compare_lines(
    runs: list[list[Line]], seconds: list[float], words: Collection[str], threads: str | None
) -> Iterator[Finding]:
    """Those of one wording in each run, of which the trial is the last."""
    example = next(line for lines in runs for line in lines)
    if len({len(lines) for lines in runs[:-1]}) > 1:
        if not example.says_cost:
            yield Finding(doubt=f"has {_quoted(example)} more often in some plain runs than others")
        return
    if len(runs[-1]) != len(runs[0]):
        more = len(runs[-1]) > len(runs[0])
        yield Finding(f"{'has another' if more else 'lacks a'} line like {_quoted(example)}")
        return
    in_order = [sorted(lines, key=lambda line: [v.text for v in line.values]) for lines in runs]
    if _varying(in_order[:-1]) < _varying(runs[:-1]):
        runs = in_order
    has_result = bool(_VERDICT.search(example.text))
    for lines in zip(*runs, strict=True):
        for values in zip(*(line.values for line in lines), strict=True):
            if values[-1].says_threads and values[-1].text == threads:
                continue
            verdict = _judge(values, seconds)
            if verdict == "differs":
                yield Finding(f"has {_quoted(lines[-1])} in place of {_quoted(lines[0])}")
                return
            if verdict == "random":
                yield Finding(doubt=f"varies between plain runs in {_quoted(lines[0])}")
                return
            has_result |= verdict == "same" and _may_be_a_result(values[0], words)
    yield Finding(has_result=has_result)


def _may_be_a_result(value: Value, words: Collection[str]) -> bool:
    is_name = value.number is None and (len(value.text) < _CHECKSUM_LENGTH or "/" in value.text)
    return not (is_name or value.says_threads or value.text in words)


def _varying(runs: list[list[Line]]) -> int:
    return sum(
        len({value.text for value in values}) > 1
        for lines in zip(*runs, strict=True)
        for values in zip(*(line.values for line in lines), strict=True)
    )


def _judge(values: Sequence[Value], seconds: list[float]) -> str:
    """`same`, `differs`, `random`, or `ignored`, for one place in each run's output."""
    *plain, trial = values
    if all(_is_same(plain[0], each) for each in plain):
        if all(each.is_coarse_clock(run_s) for each, run_s in zip(values, seconds, strict=True)):
            return "ignored"
        return "same" if any(_is_same(each, trial) for each in plain) else "differs"
    numbers = np.array([each.number for each in values], float)
    if np.isnan(numbers).any():
        return "ignored" if plain[0].says_identifier or plain[0].says_cost else "random"
    low, high = numbers[:-1].min(), numbers[:-1].max()
    # No time or rate falls from three digits to none, whatever its label says.
    if trial.number == 0 and low > 1000 * plain[0].last_place:
        return "differs"
    is_steady = high - low < _STEADY * max(abs(low), abs(high))
    is_cost = plain[0].is_timer or (plain[0].says_cost and not is_steady)
    if is_cost or all(each.says_identifier for each in plain):
        return "ignored"
    is_named = bool(re.search("[a-zA-Z]", plain[0].label))
    is_count = is_named and all(each.is_whole for each in plain)
    if not is_count and _follows_the_clock(numbers, np.array(seconds), is_named):
        return "ignored"
    if high - low > _SLIGHT_NOISE * max(abs(low), abs(high)):
        return "random"
    margin = _RANGES * (high - low)
    return "ignored" if low - margin <= numbers[-1] <= high + margin else "differs"


def _is_same(one: Value, other: Value) -> bool:
    if one.number is None or other.number is None or (one.is_whole and other.is_whole):
        return one.text == other.text
    size = max(abs(one.number), abs(other.number))
    if one.says_error and size < (
        _NEGLIGIBLE_ERROR if one.number and other.number else _VANISHING_ERROR
    ):
        return True
    # Any rounding can tip the last digit, but of few digits that is a large share.
    finer = min(one, other, key=lambda value: value.last_place)
    tipped = 1.01 * finer.last_place * (finer.digits > 4)
    return one.text == other.text or abs(one.number - other.number) <= max(_ROUNDING * size, tipped)


def _follows_the_clock(numbers: np.ndarray, seconds: np.ndarray, is_named: bool) -> bool:
    """A time that no word marks: in some unit, it is a good part of every plain run.

    One with a name may be a result, and has to keep in step with the trial's time too.
    """
    shares = np.outer([1, 1e-3, 1e-6, 1e-9], numbers / seconds)
    fits = (shares[:, :-1] > 0.25).all(axis=1) & ((shares > 0) & (shares <= 1)).all(axis=1)
    if is_named and np.ptp(shares[0]) > 0.25 * shares[0].max():
        return False
    return bool(fits.any() and np.ptp(numbers[:-1]) > 1e-3 * numbers[0])


def _quoted(line: Line) -> str:
    text = " ".join(line.text.split())
    return f"'{text[:100]}{'...' * (len(text) > 100)}'"


def _compare_binary(plain: list[bytes], trial: bytes) -> Finding:
    if len(set(map(len, plain))) > 1:
        return Finding(doubt="varies in size between plain runs")
    if len(trial) != len(plain[0]):
        return Finding(f"has {len(trial):,} bytes in place of {len(plain[0]):,}")
    offset = _doubles_at(plain[0])
    unlike = [_unlike_words(plain[0], each, offset) for each in (*plain, trial)]
    stamps = np.logical_or.reduce(unlike[:-1])
    if stamps.sum() > min(_STAMP_WORDS, _STAMP_SHARE * len(stamps)):
        return Finding(doubt="varies between plain runs")
    if count := int((unlike[-1] & ~stamps).sum()):
        return Finding(f"differs by more than rounding in {count:,} of its 8-byte words")
    return Finding(has_result=True)


def _words(content: bytes, offset: int) -> np.ndarray:
    front = bytes(-offset % 8)
    return np.frombuffer(front + content + bytes(-(len(front) + len(content)) % 8), np.float64)


def _look_like_doubles(words: np.ndarray) -> np.ndarray:
    return np.asarray((np.abs(words) > 1e-40) & (np.abs(words) < 1e40))


def _doubles_at(content: bytes) -> int | None:
    """The offset at which it is nearly all doubles, as after a header or Fortran's record mark."""
    shares = []
    for offset in range(8):
        words = _words(content, offset)
        shares.append(_look_like_doubles(words).sum() / max(np.count_nonzero(words), 1))
    return int(np.argmax(shares)) if max(shares) > 0.8 else None


def _unlike_words(one: bytes, other: bytes, offset: int | None) -> np.ndarray:
    first, second = _words(one, offset or 0), _words(other, offset or 0)
    unlike: np.ndarray = first.view(np.uint64) != second.view(np.uint64)
    if offset is not None:
        with np.errstate(all="ignore"):
            is_near = np.abs(first - second) <= _BINARY_ROUNDING * np.abs(first)
            unlike &= ~(is_near & _look_like_doubles(first))
    return unlike
