"""The gain from pairs of timed runs, of which only the undisturbed count."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hwsweep.advice.document import Verification
from hwsweep.study.config import QUIET_CPUS

log = logging.getLogger(__name__)
# Load that cannot be seen, such as a virtual machine's neighbours, shows as a run this much slower
# than the quickest of its kind. The slack is for the scheduler's ticks.
_MOST_SPREAD, _SLACK_S = 2, 0.02
# Load that lasts this many pairs is not worth waiting out.
_MOST_IN_A_ROW = 4


class Pair(NamedTuple):
    without_s: float
    # The program alone, and hwsweep's own start before it.
    with_s: float
    launch_s: float
    # How many CPUs other programs kept busy, in the worst of the three.
    other_cpus: float


def timed(take_pair: Callable[[], Pair], wanted: int) -> Verification:
    """A disturbed pair is taken again, up to as many more as are wanted."""
    pairs: list[Pair] = []
    sound: list[Pair] = []
    while len(sound) < wanted and len(pairs) - len(sound) <= wanted:
        log.info(
            "hwsweep: timing it with and without the advice, pair %d of %d%s.",
            len(sound) + 1,
            wanted,
            f" ({len(pairs) - len(sound)} disturbed)" * (len(pairs) > len(sound)),
        )
        pairs.append(take_pair())
        sound = _undisturbed(pairs)
        if len(pairs) >= _MOST_IN_A_ROW and not any(p in sound for p in pairs[-_MOST_IN_A_ROW:]):
            break
    disturbed = len(pairs) - len(sound)
    if len(sound) == wanted:
        return _gain(sound).model_copy(update={"disturbed_pairs": disturbed})
    cause = f"some runs took over {_MOST_SPREAD} times as long as others"
    if (most := max(pair.other_cpus for pair in pairs)) >= QUIET_CPUS:
        cause = f"other programs kept up to {most:.1f} CPU(s) busy"
    return Verification(
        disturbed_pairs=disturbed,
        reason=f"{disturbed} of {len(pairs)} pairs of runs were disturbed, since {cause}. Time it "
        "again on a quiet machine",
    )


def _undisturbed(pairs: list[Pair]) -> list[Pair]:
    most_s = _MOST_SPREAD * np.min([pair[:3] for pair in pairs], axis=0) + _SLACK_S
    return [p for p in pairs if p.other_cpus < QUIET_CPUS and (p[:3] <= most_s).all()]


def _gain(pairs: list[Pair]) -> Verification:
    from scipy.stats import ttest_1samp

    without, with_ = [p.without_s for p in pairs], [p.with_s + p.launch_s for p in pairs]
    logs = np.log(np.divide(without, with_))
    low, high = np.exp(ttest_1samp(logs, 0).confidence_interval(0.95))
    # As they are printed, so that no gain has an interval that starts at 1.00.
    shown_low, shown_high = (float(f"{each:.3g}") for each in (low, high))
    return Verification(
        seconds_without=without,
        seconds_with=with_,
        launch_seconds=[pair.launch_s for pair in pairs],
        speedup=np.exp(logs.mean()),
        interval=(low, high),
        verdict="gain" if shown_low > 1 else "loss" if shown_high < 1 else "no clear difference",
    )
