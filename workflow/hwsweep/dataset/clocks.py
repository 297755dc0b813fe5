"""Counters that tell the time, which a model that predicts the time must not see."""

import re

import numpy as np
import pandas as pd

from hwsweep.dataset.counters import TIME

# Matched against a name's words. In doubt a counter is left out, since a leak would flatter.
_BY_NAME = {
    "reference cycles, or those of another clock": (
        r"ref(erence)? ?(cyc(les)?|tsc|xclk)|unhalted ref\w*|bus cycles|(rd)?tsc|mperf|clockticks"
        r"|(dram|fbpa|lt[cs]|sys|l2|uncore) (\w+ )?cycles (elapsed|active)"
        r"|(dram|l2|uncore) (elapsed |active )?cycles"
    ),
    "a throughput, or a share of a peak one": (
        r"throughput|bandwidth|bw|speed(up)?|per (m|u|n)?s(ec|econd)?|[kmgt]i?b(yte)?s? s"
        # AMD's RETIRED_SSE_AVX_FLOPS counts operations.
        r"|[kmgt](bps|ips|ups|ops)|(?<!avx )[kmgtp]?flops|flop (\w+ )?efficiency"
        r"|(?<!fu )(?<!unit )(?<!slot )utili[sz](ation|ed)"
        r"|(dram|lts) .*peak|(?<!hit )(?<!miss )(?<!misprediction )rate"
    ),
    "a frequency": r"freq(uency)?|[kmg]?hz",
    "a duration or a clock": (
        # Intel's events count the duration of a page walk or a lock in cycles.
        r"\w*time|timer|(?<!walk )(?<! lock )duration|clock|wall"
        r"|(?<!cycles )(?<!sustained )elapsed(?! cycles)"
        r"|([mun]|milli|micro|nano)?sec(ond)?s?|[munµ]?s$"
    ),
    "interrupts or energy, which accrue with time": (
        r"hw int|interrupts?|irqs?|energy|joules?|power|pwr|watts?"
    ),
}
_FEWEST_TO_COMPARE = 10
# How much more steadily than the cycles a count must follow the time to be taken for a clock.
_STEADIER = 10


def named_as_clock(name: str) -> str | None:
    """What the counter is, if its name shows that it derives from time."""
    # An event's mask, as in L2_LINES_IN:S, is not a unit.
    spelt = re.sub(r"/(?=[mun]?s\b)", " per ", re.sub(r"[:.]M?S$", "", name))
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])", " ", spelt)
    words = " ".join(re.findall(r"[^\W_]+", spaced.lower()))
    found = (kind for kind, names in _BY_NAME.items() if re.search(rf"\b({names})\b", words))
    return next(found, None)


def derived_from_time(
    name: str, normalised_by: str | None, counts: pd.Series, cycles: pd.Series, time_s: pd.Series
) -> str | None:
    """Why the counter is taken to tell the time, or None."""
    if kind := named_as_clock(name):
        return kind
    if TIME in (normalised_by or "").split(" or "):
        return "normalised by time"
    counted = counts > 0
    if counted.sum() >= _FEWEST_TO_COMPARE:
        own, of_cycles = (_spread((each / time_s)[counted]) for each in (counts, cycles))
        if _STEADIER * own < of_cycles:
            return "proportional to the time"
    return None


def _spread(ratios: pd.Series) -> float:
    low, high = np.quantile(np.log(ratios), [0.1, 0.9])
    # Rounded, so that two exact proportions are alike.
    return round(float(high - low), 9)
