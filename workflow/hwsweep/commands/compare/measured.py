"""A measured platform as one side of a comparison, read from its store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from hwsweep.commands.compare.history import (
    CURRENT,
    LATEST,
    History,
    picked,
    read_history,
)
from hwsweep.commands.compare.source import Loaded, Source
from hwsweep.comparing.matching import Side
from hwsweep.dataset.kernels import summarise_kernel
from hwsweep.dataset.quality import Quality
from hwsweep.errors import HwsweepError
from hwsweep.project.overrides import NO_OVERRIDES
from hwsweep.project.several import require_choices
from hwsweep.project.shard_rows import rows_in_use
from hwsweep.project.study import Study, open_study
from hwsweep.project.survey import ShardState, survey
from hwsweep.store.measurement import Measurement
from hwsweep.store.shard import StoredShard
from hwsweep.study.config import MAX_REPETITIONS, Cleaning
from hwsweep.study.grid import TIME_ONLY, Grid, Group, Shard
from hwsweep.study.hardware import Device
from hwsweep.summarising.summarise import timed_summary


@dataclass
class MeasuredSource(Source):
    # Opened as partial, so that it goes by what is stored and not by the files beside it.
    study: Study
    platform: str
    # Those that pick among its measurements.
    words: Sequence[str]

    @cached_property
    def history(self) -> History:
        return read_history(self.study, self.platform)

    @cached_property
    def _in_use(self) -> dict[Shard, ShardState]:
        states = survey(self.study, self.platform)
        require_choices(self.study, states)
        return {each.shard: each for state in states for each in state.shards if each.held.parts}

    @cached_property
    def _picked(self) -> dict[Shard, Measurement]:
        if set(self.words) <= {CURRENT}:
            return {shard: state.held.used for shard, state in self._in_use.items()}
        if CURRENT in self.words:
            raise HwsweepError(f"'{CURRENT}' names one measurement, and takes no date or build.")
        programs = [each.name for each in self.study.programs[self.platform]]
        return picked(self.history, self.words, programs)

    @cached_property
    def sizes(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for shard in self._picked:
            found.setdefault(shard.region, []).append(shard.size)
        return found

    def load(self, region: str, sizes: Sequence[str]) -> Loaded:
        tables, doubts, measurements = list[pd.DataFrame](), {}, {}
        for size in sizes:
            state, quality = self._state(Shard(self.platform, region, size)), Quality()
            summaries = _configurations(state, self.study.config.cleaning, quality)
            tables += (each.assign(size=size) for each in summaries)
            measurements[size] = state.held.used
            if quality.disturbed_sizes:
                doubts[size] = "was disturbed by other load. Try `hwsweep run --again disturbed`"
            elif state.overrides.refusal:
                doubts[size] = f"cannot be swept: {state.overrides.refusal}"
            elif self._is_used(state.shard) and state.missing:
                doubts[size] = f"is unfinished: {state.missing:,} execution(s) are missing"
        simulated = any(m.pin.counter_source == "simulated" for m in measurements.values())
        table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        return Loaded(Side(table, simulated), doubts, measurements)

    def outdated(self) -> Iterator[tuple[str, str]]:
        if not set(self.words) <= {CURRENT, LATEST}:
            return
        now = open_study(self.study.layout.root)
        unknown = now.unknown_programs(self.platform)
        for name in unknown:
            yield f"{name}/*", "has changed or is new, and is not yet measured as it is now"
        for state in survey(now, self.platform):
            region = state.region.name
            if region.partition("/")[0] in unknown:
                continue
            if state.outdated:
                yield region, "has changed, and is not yet measured as it is now"
            elif any(s.shard in self._picked and not self._is_used(s.shard) for s in state.shards):
                yield region, f"is not the measurement that its study uses, which is `{CURRENT}`"

    def _is_used(self, shard: Shard) -> bool:
        used = self._in_use.get(shard)
        return used is not None and used.held.used.newness == self._picked[shard].newness

    def _state(self, shard: Shard) -> ShardState:
        if self._is_used(shard):
            return self._in_use[shard]
        measurement, overrides = self._picked[shard], NO_OVERRIDES
        if shard.region in self.study.regions[self.platform]:
            target = self.study.target(self.platform, shard.region)
            overrides = target.overrides(shard.size, measurement.pin)
        held = StoredShard([measurement], measurement)
        return ShardState(shard, _all_of(measurement), held, overrides)


def _all_of(measurement: Measurement) -> Grid:
    """Today's config need not say what an older build was asked for."""
    coverage = measurement.coverage
    names = sorted({name for masks in coverage.measured.values() for name in masks})
    groups = tuple(Group(name, "none", ()) for name in names) or (TIME_ONLY,)
    return Grid(tuple(coverage.tried), groups, MAX_REPETITIONS, timeout_s=0)


def _configurations(state: ShardState, settings: Cleaning, unread: Quality) -> list[pd.DataFrame]:
    """As a summarise job cleans them."""
    pin = state.held.used.pin
    if not isinstance(pin.identity.hardware, Device):
        summary, left_out, _ = timed_summary(state, pin.counters, settings)
        unread.update(left_out)
        return [summary.configurations] if summary else []
    table = rows_in_use(state, settings, unread)
    summaries = summarise_kernel(table, state.grid, pin.counters, settings, unread)
    return [each.configurations for each in summaries]
