"""Intervals and verdicts that hold for all the comparisons together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hwsweep.comparing.estimates import Division, Estimate
from hwsweep.comparing.intervals import LogRatios
from hwsweep.comparing.result import LEVEL, Compared, Interval, Part, Verdict


def judged(estimates: Sequence[Estimate], drift: float) -> list[Compared]:
    """By Bonferroni's method, which unlike Holm's gives an interval to match each verdict.

    The regions get half of the level, and their parts the rest. So the many configurations do not
    widen the regions' intervals.
    """
    wholes = sum(each.whole is not None for each in estimates)
    values = sum(len(division.names) for each in estimates for division in each.by_value)
    singles = sum(len(division.names) for each in estimates for division in each.singly)
    of_parts = LEVEL / 2 if singles else 0
    of_each_kind = of_parts / 2 if values else of_parts
    found = []
    for each in estimates:
        compared = each.compared
        if each.whole:
            interval = _interval(each.whole, (LEVEL - of_parts) / wholes, drift)
            alone, verdict = _interval(each.whole, LEVEL, drift), _verdict(*interval)
            compared = replace(
                compared, interval=interval, verdict=verdict, uncorrected_interval=alone
            )
            parts = [
                part
                for divisions, count in ((each.by_value, values), (each.singly, singles))
                for division in divisions
                for part in _standing_out(division, compared, of_each_kind / count, drift)
            ]
            parts.sort(key=lambda part: -np.abs(np.log(part.interval)).min())
            compared = replace(compared, parts=parts, suspect=_suspect(each, parts, drift))
        found.append(compared)
    return found


def _suspect(estimate: Estimate, parts: Sequence[Part], drift: float) -> Part | None:
    suspects, certain = [], {part.name for part in parts}
    for division in (*estimate.by_value, *estimate.singly):
        lows, highs = division.ratios.bounds(LEVEL, drift)
        for at in np.flatnonzero(lows > max(1, estimate.compared.ratio)):
            ratio, interval = (
                np.exp(division.ratios.values[at]),
                (float(lows[at]), float(highs[at])),
            )
            part = Part(division.names[at], int(division.sizes[at]), float(ratio), interval, "same")
            suspects += [part] * (part.name not in certain)
    return max(suspects, key=lambda part: part.ratio, default=None)


def _interval(whole: LogRatios, level: float, drift: float) -> Interval:
    lows, highs = whole.bounds(level, drift)
    return float(lows[0]), float(highs[0])


def _verdict(low: float, high: float) -> Verdict:
    return "slower" if low > 1 else "faster" if high < 1 else "same"


def _standing_out(
    division: Division, whole: Compared, level: float, drift: float
) -> Iterator[Part]:
    lows, highs = division.ratios.bounds(level, drift)
    slower = lows > (whole.ratio if whole.verdict == "slower" else 1)
    faster = highs < (whole.ratio if whole.verdict == "faster" else 1)
    for at in np.flatnonzero(slower | faster):
        ratio, interval = np.exp(division.ratios.values[at]), (float(lows[at]), float(highs[at]))
        count = int(division.sizes[at])
        yield Part(division.names[at], count, float(ratio), interval, _verdict(*interval))
