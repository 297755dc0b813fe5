"""Packing events into few groups, knowing only whether a given group can be counted."""

import random
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations

from hwsweep.measure.probe_clock import FIRST_PACKING_S, SEARCH_S, ProbeClock

Fits = Callable[[tuple[str, ...]], bool]
_MOST_TRIALS = 30_000
_PATIENCE = 150


def pack(
    events: Sequence[str], fits: Fits, reference: str | None, clock: ProbeClock | None = None
) -> list[tuple[str, ...]]:
    """Groups that each start with `reference` and together hold every other event once.

    Every event must fit beside the reference. A CPU's rules are unknown (events tied to certain
    counters, derived events that share counters), so this is a search: refill the groups
    first-fit in a new order, which can never need more of them, after trading events between
    groups to leave a dead end. When time runs out, the best packing so far is the answer.
    """
    head = (reference,) if reference else ()
    others = sorted(set(events) - set(head))
    if not others:
        return [head] if head else []

    clock = clock or ProbeClock()
    limit_s, progress = FIRST_PACKING_S, f"packing {len(others)} events into groups"

    @cache
    def together(group: frozenset[str]) -> bool:
        clock.report(progress)
        # Past the limit nothing more is tried, and an event that has no group yet gets its own.
        return not clock.is_past(limit_s) and fits(head + tuple(sorted(group)))

    shuffler = random.Random(0)
    groups = _first_fit(others, together)
    idle, limit_s = 0, SEARCH_S
    while len(groups) > 1 and idle < _PATIENCE and together.cache_info().currsize < _MOST_TRIALS:
        if clock.is_past(limit_s):
            break
        progress = f"{len(groups)} groups so far, and looking for fewer"
        before = len(groups)
        _trade(groups, together, shuffler)
        shuffler.shuffle(groups)
        if shuffler.random() < 0.5:
            groups.sort(key=len, reverse=True)
        order = [event for group in groups for event in shuffler.sample(sorted(group), len(group))]
        groups = min(_first_fit(order, together), groups, key=len)
        idle = 0 if len(groups) < before else idle + 1
    return sorted(head + tuple(sorted(group)) for group in groups)


def _first_fit(
    events: Sequence[str], together: Callable[[frozenset[str]], bool]
) -> list[frozenset[str]]:
    groups: list[frozenset[str]] = []
    for event in events:
        for position, group in enumerate(groups):
            if together(group | {event}):
                groups[position] = group | {event}
                break
        else:
            groups.append(frozenset([event]))
    return groups


def _trade(
    groups: list[frozenset[str]],
    together: Callable[[frozenset[str]], bool],
    shuffler: random.Random,
) -> None:
    pairs = list(combinations(range(len(groups)), 2))
    for one, other in shuffler.sample(pairs, min(len(pairs), 2 * len(groups))):
        traded = {shuffler.choice(sorted(groups[one])), shuffler.choice(sorted(groups[other]))}
        if together(groups[one] ^ traded) and together(groups[other] ^ traded):
            groups[one] ^= traded
            groups[other] ^= traded
