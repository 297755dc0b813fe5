"""Each search replayed on a region's sweeps, with the other platforms' as history."""

import logging
from functools import partial

import numpy as np
import pandas as pd

from hwsweep.analyses.search import opentuner_search, replay
from hwsweep.analyses.search.ranking import FAST_SHARE, rank_held_out
from hwsweep.analyses.search.result import HistorySource, Method, ReplayedSize, Replays, Run
from hwsweep.analyses.search_sweeps import Sweep
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.learn.search_history import times_by_row
from hwsweep.learn.search_space import SearchSpace
from hwsweep.study.config import Config

log = logging.getLogger(__name__)


def replayed(
    sweeps: list[Sweep], others: list[list[Sweep]], config: Config
) -> tuple[Replays, list[ReplayedSize]]:
    if not opentuner_search.is_installed():
        log.warning("OpenTuner is left out. To compare with it: pip install opentuner")
    seeds, cap = range(config.seed, config.seed + replay.SEEDS), config.models.max_tries
    return Replays(
        objective=sweeps[0].objective.name,
        seeds=len(seeds),
        most_tries=cap,
        fast_share=FAST_SHARE,
        opentuner_installed=opentuner_search.is_installed(),
    ), [_one_size(sweep, others, seeds, cap) for sweep in sweeps]


def _one_size(sweep: Sweep, others: list[list[Sweep]], seeds: range, cap: int) -> ReplayedSize:
    recording = replay.Recording(sweep.configurations, sweep.costs)
    history, sources = history_for(sweep, others)
    searches: dict[str, replay.Search] = {}
    if sources:
        searches["tuner_with_history"] = partial(replay.tuner_search, history=history)
    searches |= {"tuner": replay.tuner_search, "random": replay.random_search}
    if opentuner_search.is_installed():
        searches["opentuner"] = opentuner_search.opentuner_search
    methods = {}
    for name, search in searches.items():
        runs = [replay.replay(search, recording, seed, cap) for seed in seeds]
        by_seed = [replay.needed(run) for run in runs]
        median = replay.median_needed(by_seed)
        log.info("%s needs %s of %d configurations", name, median, len(sweep.costs))
        methods[name] = Method(
            **median._asdict(),
            by_seed=[Run(seed=s, **n._asdict()) for s, n in zip(seeds, by_seed, strict=True)],
            curve=replay.quartile_curves(runs),
        )
    return ReplayedSize(
        size=sweep.size,
        configurations=len(sweep.costs),
        failed=int(np.isnan(sweep.costs).sum()),
        near_best=int((sweep.costs / recording.best <= NEAR_BEST).sum()),
        history=sources,
        methods=methods,
        held_out=rank_held_out(recording, history, seeds[0]) if sources else None,
    )


def history_for(
    target: Sweep, platforms: list[list[Sweep]]
) -> tuple[pd.DataFrame, list[HistorySource]]:
    """From each platform that says anything of these candidates, the same or the nearest size."""
    space = SearchSpace(target.configurations)
    varied = {parameter.name for parameter in space.parameters if len(parameter.values) > 1}
    tables, sources = [], []
    for sweeps in platforms:
        for sweep in sorted(sweeps, key=lambda each: _remoteness(each, target)):
            is_alike = sweep.objective.name == target.objective.name
            if not is_alike or not varied <= set(sweep.configurations):
                continue
            times = times_by_row(space, sweep.configurations.assign(time_s=sweep.costs))
            if times.nunique(dropna=False) > 1:
                known = pd.DataFrame(map(space.configuration, times.index))
                tables.append(known.assign(platform=sweep.platform, time_s=times.to_numpy()))
                sources.append(
                    HistorySource(platform=sweep.platform, size=sweep.size, shared=len(times))
                )
                break
    return pd.concat(tables) if tables else pd.DataFrame(), sources


def _remoteness(sweep: Sweep, target: Sweep) -> tuple[bool, float]:
    return sweep.size != target.size, abs(np.log(sweep.extent / target.extent))
