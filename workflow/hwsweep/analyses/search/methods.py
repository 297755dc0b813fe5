"""Each search replayed on a region's sweeps, with and without history."""

import logging
from functools import partial

import numpy as np

from hwsweep.analyses.search import opentuner_search, replay
from hwsweep.analyses.search.history import Histories, Known, as_table
from hwsweep.analyses.search.ranking import FAST_SHARE, rank_held_out
from hwsweep.analyses.search.result import Method, ReplayedSize, Replays, Run
from hwsweep.analyses.search_sweeps import Sweep
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.study.config import Config

log = logging.getLogger(__name__)


def replayed(
    sweeps: list[Sweep], histories: Histories, config: Config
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
    ), [_one_size(sweep, histories.of(sweep), seeds, cap) for sweep in sweeps]


def _one_size(sweep: Sweep, known: list[Known], seeds: range, cap: int) -> ReplayedSize:
    recording = replay.Recording(sweep.configurations, sweep.costs)
    sources, held_out = [source for source, _ in known], None
    searches: dict[str, replay.Search] = {}
    if known:
        history = as_table(known)
        searches["tuner_with_history"] = partial(replay.tuner_search, history=history)
        searches["sorted_by_history"] = replay.sorted_search(recording, history)
        if sources[0].platform != sweep.platform:
            held_out = rank_held_out(recording, history, seeds[0])
    searches |= {"tuner": replay.tuner_search, "random": replay.random_search}
    if opentuner_search.is_installed():
        searches["opentuner"] = opentuner_search.opentuner_search
    methods = {}
    for name, search in searches.items():
        runs = [replay.replay(search, recording, seed, cap) for seed in seeds]
        by_seed = [replay.needed(run) for run in runs]
        median = replay.median_needed(by_seed)
        log.info(
            "replay: %s comes near the best after %s of %d settings", name, median, len(sweep.costs)
        )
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
        held_out=held_out,
    )
