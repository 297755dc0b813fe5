"""What a tuning found, as advice that can be saved and applied."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from hwsweep.advice.document import (
    FORMAT_VERSION,
    Advice,
    Applied,
    Checked,
    Conditions,
    Region,
    Setting,
)
from hwsweep.advice.evidence import give
from hwsweep.advice.tuning.arms import schedule_text
from hwsweep.advice.tuning.environments import Settings
from hwsweep.advice.tuning.runs import Candidate, Result, Runs
from hwsweep.measure.preload.recording import Seen
from hwsweep.measure.preload.steering import Place, Steering


@dataclass(frozen=True)
class Findings:
    runs: Runs
    cpu: str
    conditions: Conditions
    regions: Mapping[Place, Region]
    offenders: Mapping[Place, tuple[Steering, str]]

    def advice(self, candidate: Candidate) -> Advice:
        regions = {place: region.model_copy(deep=True) for place, region in self.regions.items()}
        steering, variables = dict(candidate.steering), candidate.settings.variables
        for place, region in regions.items():
            if place in self.offenders:
                _give(region, *self.offenders[place])
            if place in steering:
                _give(region, steering[place], None)
        trials = self.runs.trials
        return Advice(
            format_version=FORMAT_VERSION,
            command=list(trials.command),
            exit_status=trials.exit_status,
            platform="none",
            cpu=self.cpu,
            counter_source="none",
            counters=[],
            objective="time",
            regions=list(regions.values()),
            environment={} if steering else variables,
            preload_environment=variables,
            checked=Checked(
                conditions=self.conditions,
                check=shlex.join(trials.check) or None,
                preload_environment=variables,
            ),
        )

    def describe_regions(
        self, advice: Advice, candidate: Candidate, result: Result, speedup: float
    ) -> None:
        """From their shares of two runs and the final gain, which one run's noise cannot move."""
        steering, scale = dict(candidate.steering), result.seconds / self.runs.baseline.seconds
        for place, region in zip(self.regions, advice.regions, strict=True):
            seen = result.recorded.regions.get(place)
            if seen and seen.threads and seen.seconds and region.seconds:
                region.speedup = round(speedup * scale * region.seconds / seen.seconds, 3)
                if place in steering or not steering:
                    region.advice = _as_run(region, steering.get(place), candidate.settings, seen)


def _give(region: Region, to: Steering, objection: str | None) -> None:
    region.applied = Applied.model_validate(to._asdict() | {"threads": to.threads or None})
    region.clauses = (
        f"num_threads({to.threads})" if to.threads else f"schedule({schedule_text(to)})"
    )
    give(region, objection)


def _as_run(region: Region, own: Steering | None, settings: Settings, seen: Seen) -> Setting:
    """By its own settings, or else by the process's."""
    if own:
        return Setting.model_validate(own._asdict() | {"threads": seen.threads})
    kind, _, chunk = (("runtime" in (region.has or ()) and settings.schedule) or "").partition(",")
    shared = {"affinity": settings.places and settings.binding, "schedule": kind or None}
    return Setting.model_validate(shared | {"threads": seen.threads, "chunk": chunk or 0})
