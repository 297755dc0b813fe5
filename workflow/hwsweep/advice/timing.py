"""The gain from pairs of timed runs, of which only the undisturbed count."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from hwsweep.advice.document import Gain, Verification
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


def paired_gain(without: Sequence[float], with_: Sequence[float]) -> Gain:
    logs = np.log(np.divide(without, with_))
    margin = stdtrit(len(logs) - 1, 0.975) * logs.std(ddof=1) / len(logs) ** 0.5
    low, high = np.exp([logs.mean() - margin, logs.mean() + margin])
    return Gain(speedup=np.exp(logs.mean()), interval=(low, high), pairs=len(logs))


def verdict(gain: Gain) -> str:
    # As they are printed, so that no gain has an interval that starts at 1.00.
    low, high = (float(f"{each:.3g}") for each in gain.interval)
    return "gain" if low > 1 else "loss" if high < 1 else "no clear difference"


def _gain(pairs: list[Pair]) -> Verification:
    without, with_ = [p.without_s for p in pairs], [p.with_s + p.launch_s for p in pairs]
    gain = paired_gain(without, with_)
    return Verification(
        seconds_without=without,
        seconds_with=with_,
        launch_seconds=[pair.launch_s for pair in pairs],
        speedup=gain.speedup,
        interval=gain.interval,
        verdict=verdict(gain),
    )
