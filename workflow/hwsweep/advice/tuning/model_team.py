"""The thread count and binding that a study's model advises for a whole process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hwsweep.advice.choosing import Room, add_advice
from hwsweep.advice.document import FORMAT_VERSION, Advice
from hwsweep.advice.model import Model
from hwsweep.advice.profile import Profile, counting_node, regions_of, signatures_of
from hwsweep.analyses.minimal.result import AdvisorCard
from hwsweep.errors import HwsweepError
from hwsweep.measure.preload.recording import Recorded
from hwsweep.measure.probe import Node
from hwsweep.study.objectives import TIME

# Runs the program once to read these events. Its threads must wait as they did in training,
# which is by `harness.WAIT_POLICY`.
Count = Callable[[Node, tuple[str, ...]], Recorded]


@dataclass(frozen=True)
class ModelTeam:
    threads: int
    affinity: str | None
    from_counters: bool


@dataclass(frozen=True)
class LoadedModel:
    model: Model[AdvisorCard]
    fitted: Any

    @property
    def thread_counts(self) -> list[int]:
        return [int(each) for each in self.fitted[TIME.name].settings["threads"].unique()]

    def advise(
        self, recorded: Recorded, most_threads: int, count: Count | None
    ) -> ModelTeam | None:
        """None if the run has no region to ask about."""
        if not any(seen.calls for seen in recorded.regions.values()):
            return None
        counted = self._counted(count) if count else None
        if counted and (team := self._ask([recorded, counted], most_threads)):
            return team
        return self._ask([recorded], most_threads)

    def _counted(self, count: Count) -> Recorded | None:
        """Only if one native run can read all the counters, since runs are tuning's budget."""
        if self.model.card.counter_source != "papi" or not self.model.trained.counters:
            return None
        try:
            node, groups = counting_node(self.model)
        except HwsweepError:
            return None
        return count(node, groups[0]) if len(groups) == 1 else None

    def _ask(self, runs: list[Recorded], most_threads: int) -> ModelTeam | None:
        card, inputs, times_only = self.model.card, self.model.trained, len(runs) == 1
        regions = regions_of(runs, timed=True)
        signatures = signatures_of(regions, runs, inputs, guess_work=times_only)
        profile = Profile(list(regions.values()), signatures, is_partial=times_only)
        advice = Advice(
            format_version=FORMAT_VERSION,
            platform=card.platform,
            counter_source=card.counter_source,
            counters=inputs.counters,
            objective=TIME.name,
            regions=profile.regions,
        )
        add_advice(advice, profile, self.fitted, Room(most_threads))
        if not (found := advice.environment):
            return None
        return ModelTeam(int(found["OMP_NUM_THREADS"]), found.get("OMP_PROC_BIND"), not times_only)


def load(model: Model[AdvisorCard]) -> LoadedModel:
    try:
        return LoadedModel(model, model.open())
    except HwsweepError:
        raise
    # Unpickling raises whatever the pickled classes do.
    except Exception as error:
        raise HwsweepError(
            f"The model in {model.folder} does not open ({type(error).__name__}: {error}). "
            "`hwsweep run models --forceall` trains it again."
        ) from None
