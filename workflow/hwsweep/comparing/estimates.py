"""One region's ratios at each size, before it is known how many comparisons there are."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hwsweep.comparing.intervals import LogRatios, Rounds, log_ratios, rounds_of
from hwsweep.comparing.matching import ROUND_TIMES, Pairs, Side, configuration_name, paired
from hwsweep.comparing.moved import Quantities, most_moved
from hwsweep.comparing.result import Compared, Gap
from hwsweep.dataset.calls import ROUND_TOTALS
from hwsweep.dataset.statistics import Floats, Indices
from hwsweep.store.schema import CALLS

ONE_ROUND = "With one round there is no interval, so it counts as same, whatever its ratio."
_SPIKES = "{:,} very slow round(s) of A and {:,} of B are left out."
_PER_CALL = "Only {} has its number of calls, so times are per call."
_UNLIKE_COUNTERS = "One side's counters are simulated, so they are not set against the other's."


@dataclass(frozen=True)
class Division:
    """A shard's configurations, in groups."""

    names: list[str]
    sizes: Indices
    ratios: LogRatios


@dataclass(frozen=True)
class Estimate:
    # With no interval, verdict or parts as yet.
    compared: Compared
    # None with one round.
    whole: LogRatios | None
    # By the value of each parameter, and one by one.
    by_value: list[Division]
    singly: list[Division]


class _Columns:
    def __init__(self, side: Side) -> None:
        table = side.configurations
        self.times: list[Floats] = list(table.get(ROUND_TIMES, ()))
        self.totals: list[Floats] = list(table.get(ROUND_TOTALS, ()))
        self.rounds = np.array([len(each) for each in self.times])
        self.calls: Floats = np.zeros(len(table))
        if CALLS in table:
            self.calls = table[CALLS].to_numpy(float, na_value=np.nan)
        self.problems = [
            each if isinstance(each, str) else ""
            for each in table.get("dimensions", [""] * len(table))
        ]
        self.quantities = Quantities(side)

    def has_calls(self, rows: Indices) -> bool:
        return bool((self.calls[rows] > 0).all())

    def times_of(self, rows: Indices, of_all_calls: bool) -> list[Floats]:
        return [(self.totals if of_all_calls else self.times)[row] for row in rows]


def estimates(region: str, a: Side, b: Side) -> Iterator[Estimate | Gap]:
    columns = _Columns(a), _Columns(b)
    for found in paired(region, a, b):
        yield found if isinstance(found, Gap) else _estimate(region, found, *columns)


def _estimate(region: str, every: Pairs, a: _Columns, b: _Columns) -> Estimate:
    repeated = np.minimum(a.rounds[every.a], b.rounds[every.b]) > 1
    is_tested = bool(repeated.any())
    pairs = _only(every, np.flatnonzero(repeated)) if is_tested else every
    has_calls = a.has_calls(pairs.a), b.has_calls(pairs.b)
    summed, count = all(has_calls), len(pairs.a)
    calls = (a.calls[pairs.a], b.calls[pairs.b]) if summed else (np.ones(count), np.ones(count))
    times = rounds_of(a.times_of(pairs.a, summed), b.times_of(pairs.b, summed))
    spikes = [side.left_out for side in times]
    whole = log_ratios(*times, np.zeros(count, np.intp))
    problems = a.problems[pairs.a[0]], b.problems[pairs.b[0]]
    same_problem = not all(problems) or problems[0] == problems[1]
    quantities = a.quantities, b.quantities
    notes = {
        ONE_ROUND: not is_tested,
        _SPIKES.format(*spikes): any(spikes),
        f"{len(every.a) - count:,} configuration(s) with one round are left out.": (
            count < len(every.a)
        ),
        _PER_CALL.format("A" if has_calls[0] else "B"): any(has_calls) and not summed,
        "The size is not the same problem: A has '{}' and B '{}'.".format(*problems): (
            not same_problem
        ),
        _UNLIKE_COUNTERS: all(each.has_counters for each in quantities)
        and a.quantities.simulated != b.quantities.simulated,
    }
    compared = Compared(
        region=region,
        size=pairs.size,
        ratio=float(np.exp(whole.values[0])),
        interval=None,
        verdict="same",
        uncorrected_interval=None,
        time_s=(float(np.exp(times[0].means.mean())), float(np.exp(times[1].means.mean()))),
        rounds=(int(np.median(times[0].counts)), int(np.median(times[1].counts))),
        calls=(float(calls[0].mean()), float(calls[1].mean())) if summed else None,
        configurations=count,
        same_problem=same_problem,
        parts=[],
        moved=most_moved(quantities, (pairs.a, pairs.b), calls),
        notes=[text for text, holds in notes.items() if holds],
    )
    if not is_tested or count == 1:
        return Estimate(compared, whole if is_tested else None, [], [])
    return Estimate(compared, whole, *_divisions(pairs, *times))


def _only(pairs: Pairs, kept: Indices) -> Pairs:
    parameters = {name: [each[at] for at in kept] for name, each in pairs.parameters.items()}
    return Pairs(pairs.size, pairs.a[kept], pairs.b[kept], parameters)


def _divisions(pairs: Pairs, a: Rounds, b: Rounds) -> tuple[list[Division], list[Division]]:
    def divided(labels: list[str]) -> Division:
        groups, names = pd.factorize(np.array(labels, object))
        return Division(list(names), np.bincount(groups), log_ratios(a, b, groups))

    varied = {name: values for name, values in pairs.parameters.items() if len(set(values)) > 1}
    by_value = [
        divided([f"{name}={value}" for value in values])
        for name, values in varied.items()
        if len(set(values)) < len(values)
    ]
    names = [configuration_name([*varied], each) for each in zip(*varied.values(), strict=True)]
    return by_value, [divided(names)]
