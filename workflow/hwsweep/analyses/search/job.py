"""One search job: replay the searches on a region's sweep, and rank it from other platforms."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.search import ANALYSIS, SMALLEST_SPACE
from hwsweep.analyses.search_sweeps import Sweep, history_for, other_code, recorded_sweeps
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.files import atomic_path, write_json
from hwsweep.project.study import Study
from hwsweep.spreadsheets import kept_as_text
from hwsweep.study.config import Config

log = logging.getLogger(__name__)
_MOST_SIZES = 3
# Any search ends within a few tries in a smaller space, so that one size says all there is to say.
_SMALLEST_FOR_SEVERAL_SIZES = 32


def replay_region(study: Study, platform: str, region: str) -> None:
    sweeps = recorded_sweeps(study, platform, region)
    usable = [sweep for sweep in sweeps if not _objection(sweep)]
    result: dict[str, Any] = {"region": region, "sizes_recorded": len(sweeps), "sizes": []}
    if usable:
        others = [
            recorded_sweeps(study, name, region)
            for name in Platforms(study).platforms_with(region, like=platform)
            if name != platform and region not in other_code(study, platform, name)
        ]
        result |= _replayed(_spread(usable), others, study.config)
    else:
        largest = max(sweeps, key=lambda sweep: len(sweep.costs), default=None)
        result["unavailable"] = (
            _objection(largest) if largest else "No sweep of its parameters is stored."
        )
    output = ANALYSIS.folder(study, platform, region)
    _write_tables(output, result)
    write_json(output / "search.json", result)


def _objection(sweep: Sweep) -> str | None:
    if sweep.partial:
        return "Only part of its space was measured, so the best configuration is not known."
    if len(sweep.costs) < SMALLEST_SPACE:
        return f"A replay needs {SMALLEST_SPACE} configurations or more at one size."
    if np.isnan(sweep.costs).all():
        return "None of its configurations has a time."
    return None


def _spread(sweeps: list[Sweep]) -> list[Sweep]:
    if max(len(sweep.costs) for sweep in sweeps) < _SMALLEST_FOR_SEVERAL_SIZES:
        return sweeps[-1:]
    positions = np.linspace(0, len(sweeps) - 1, min(len(sweeps), _MOST_SIZES))
    return [sweeps[round(position)] for position in positions]


def _replayed(sweeps: list[Sweep], others: list[list[Sweep]], config: Config) -> dict[str, Any]:
    from hwsweep.analyses.search.opentuner_search import is_installed
    from hwsweep.analyses.search.ranking import FAST_SHARE
    from hwsweep.analyses.search.replay import SEEDS

    if not is_installed():
        log.warning("OpenTuner is left out. To compare with it: pip install opentuner")
    seeds, cap = range(config.seed, config.seed + SEEDS), config.models.max_tries
    return {
        "objective": sweeps[0].objective.name,
        "seeds": SEEDS,
        "most_tries": cap,
        "fast_share": FAST_SHARE,
        "opentuner_installed": is_installed(),
        "sizes": [_one_size(sweep, others, seeds, cap) for sweep in sweeps],
    }


def _one_size(sweep: Sweep, others: list[list[Sweep]], seeds: range, cap: int) -> dict[str, Any]:
    from hwsweep.analyses.search import replay
    from hwsweep.analyses.search.opentuner_search import is_installed, opentuner_search
    from hwsweep.analyses.search.ranking import rank_held_out

    recording = replay.Recording(sweep.configurations, sweep.costs)
    history, sources = history_for(sweep, others)
    searches: dict[str, replay.Search] = {}
    if sources:
        searches["tuner_with_history"] = partial(replay.tuner_search, history=history)
    searches |= {"tuner": replay.tuner_search, "random": replay.random_search}
    if is_installed():
        searches["opentuner"] = opentuner_search
    methods = {}
    for name, search in searches.items():
        runs = [replay.replay(search, recording, seed, cap) for seed in seeds]
        by_seed = [replay.needed(run) for run in runs]
        median = replay.median_needed(by_seed)
        log.info("%s needs %s of %d configurations", name, median, len(sweep.costs))
        methods[name] = median._asdict() | {
            "by_seed": [{"seed": s, **n._asdict()} for s, n in zip(seeds, by_seed, strict=True)],
            "curve": replay.quartile_curves(runs),
        }
    return {
        "size": sweep.size,
        "configurations": len(sweep.costs),
        "failed": int(np.isnan(sweep.costs).sum()),
        "near_best": int((sweep.costs / recording.best <= NEAR_BEST).sum()),
        "history": sources,
        "methods": methods,
        "held_out": rank_held_out(recording, history, seeds[0]) if sources else None,
    }


def _write_tables(output: Path, result: dict[str, Any]) -> None:
    tables: dict[str, list[dict[str, Any]]] = {"tries": [], "progress": [], "ranking": []}
    for size in result["sizes"]:
        key = {"region": result["region"], "size": size["size"]}
        for name, method in size["methods"].items():
            points = pd.DataFrame(method["curve"]).to_dict("records")
            tables["tries"] += [key | {"method": name} | run for run in method["by_seed"]]
            tables["progress"] += [key | {"method": name} | point for point in points]
        for name, scores in size["held_out"]["methods"].items() if size["held_out"] else ():
            tables["ranking"].append(key | {"method": name} | scores)
    for name, rows in tables.items():
        if not rows:
            (output / f"{name}.csv").unlink(missing_ok=True)
            continue
        with atomic_path(output / f"{name}.csv") as path:
            table = kept_as_text(pa.Table.from_pandas(pd.DataFrame(rows)))
            table.to_pandas().to_csv(path, index=False)
