"""Finding the regions whose own settings leave a program's results as they are."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from hwsweep.advice.applying import Plan, place_of
from hwsweep.advice.document import Evidence, Region
from hwsweep.advice.trials import TrialRuns
from hwsweep.measure.preload.recording import Recorded

log = logging.getLogger(__name__)
# Enough to find three culprits among some thirty regions.
MOST_TRIALS = 24
# A region, or one of its settings.
T = TypeVar("T")


class Search:
    """Tries plans against the plain runs, each only once."""

    def __init__(self, trials: TrialRuns) -> None:
        self._trials = trials
        self._known: dict[object, str | None] = {}
        # From the last run whose regions all passed.
        self.recorded = Recorded()

    def difference(self, plan: Plan) -> str | None:
        key = frozenset(map(place_of, plan.regions)), frozenset(plan.variables.items())
        if plan and key not in self._known:
            what = f"{len(plan.regions)} region(s)" if plan.regions else "the whole process"
            log.info("hwsweep: checking its results with the settings for %s.", what)
            run = self._trials.run(plan, records=bool(plan.regions))
            self._known[key] = self._trials.difference(run, plan)
            if self._known[key]:
                self._trials.tainted |= run.files.written.keys()
            elif plan.regions:
                self.recorded = run.recorded
        return self._known.get(key)

    def sift(self, plan: Plan, as_advised: Sequence[Region]) -> Plan:
        """Gives each region its evidence, and returns the part of the plan that passed.

        `as_advised` are all the regions as they ran for the advice, if that was this command.
        """
        variables = plan.variables
        if self.difference(plan) and self.difference(Plan((), variables)):
            variables = {}
        kept, reasons = bisect(plan.regions, lambda some: self.difference(Plan(some, variables)))
        # A run that finds its work done proves nothing about one that does it.
        if kept and (idle := [r for r in as_advised if 2 * self._calls(r) < r.calls]):
            hold_back(plan.regions, f"{idle[0].title} ran far less often than when it was advised")
            return Plan()
        for region in plan.regions:
            unseen = None if self._calls(region) else "they were never used in these runs"
            give(region, reasons.get(id(region), unseen))
        return Plan([r for r in kept if r.evidence and r.evidence.same_results], variables)

    def _calls(self, region: Region) -> int:
        seen = self.recorded.regions.get(place_of(region))
        return seen.calls if seen else 0


def bisect(
    regions: Sequence[T], difference: Callable[[list[T]], str | None]
) -> tuple[list[T], dict[int, str]]:
    """Those that passed together, and why not for each other one by its `id`.

    Every group is tried on top of those kept so far, since settings can be wrong only together.
    """
    kept: list[T] = []
    reasons: dict[int, str] = {}
    groups, tried = [list(regions)], set()
    while groups:
        group = groups.pop()
        tried.add(frozenset(map(id, kept + group)))
        if len(tried) > MOST_TRIALS:
            reason = f"the search for those that change the results ended after {MOST_TRIALS} runs"
            reasons |= {id(region): reason for each in (group, *groups) for region in each}
            break
        if not (found := difference(kept + group)):
            kept += group
        elif len(group) == 1:
            reasons[id(group[0])] = f"with them, {found}"
        else:
            # The first regions take the most time, so they are settled first.
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
    return kept, reasons


def give(region: Region, reason: str | None) -> None:
    assert region.applied
    region.evidence = Evidence(
        applied=region.applied.model_copy(), same_results=not reason, reason=reason
    )


def hold_back(regions: Sequence[Region], reason: str) -> None:
    for region in regions:
        give(region, reason)
