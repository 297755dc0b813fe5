"""One search job: replay the searches on a region's sweep, and rank it from other platforms."""

import numpy as np
import pandas as pd
import pyarrow as pa

from hwsweep.analyses.job import Job
from hwsweep.analyses.search import SMALL_SPACE, SMALLEST_SPACE
from hwsweep.analyses.search.history import Histories
from hwsweep.analyses.search.result import RegionSearch, ReplayedSize, Replays
from hwsweep.analyses.search_sweeps import Sweep, recorded_sweeps
from hwsweep.dataset.records import Unavailable
from hwsweep.files import atomic_path
from hwsweep.spreadsheets import kept_as_text

_MOST_SIZES = 3


def replay_region(job: Job) -> RegionSearch:
    sweeps = recorded_sweeps(job.study, job.platform, job.region)
    outcome, sizes = _replayed(job, sweeps)
    _write_tables(job, sizes)
    return RegionSearch(region=job.region, sizes_recorded=len(sweeps), sizes=sizes, outcome=outcome)


def _replayed(job: Job, sweeps: list[Sweep]) -> tuple[Replays | Unavailable, list[ReplayedSize]]:
    if not sweeps:
        return Unavailable(reason="No sweep of its parameters is stored."), []
    if not (usable := [sweep for sweep in sweeps if not _objection(sweep)]):
        return Unavailable(reason=_objection(max(sweeps, key=lambda each: len(each.costs)))), []
    # Imported late: it takes seconds, which a region without a replay need not spend.
    from hwsweep.analyses.search.methods import replayed

    return replayed(_spread(usable), Histories(job, sweeps), job.study.config)


def _objection(sweep: Sweep) -> str | None:
    if sweep.partial:
        return "Only part of its space was measured, so the best configuration is not known."
    if len(sweep.costs) < SMALLEST_SPACE:
        return f"A replay needs {SMALLEST_SPACE} configurations or more at one size."
    if np.isnan(sweep.costs).all():
        return f"None of its configurations has a {'value' if sweep.objective.metric else 'time'}."
    return None


def _spread(sweeps: list[Sweep]) -> list[Sweep]:
    if max(len(sweep.costs) for sweep in sweeps) < SMALL_SPACE:
        return sweeps[-1:]
    positions = np.linspace(0, len(sweeps) - 1, min(len(sweeps), _MOST_SIZES))
    return [sweeps[round(position)] for position in positions]


def _write_tables(job: Job, sizes: list[ReplayedSize]) -> None:
    tries, progress, ranking = [], [], []
    for size in sizes:
        key = {"region": job.region, "size": size.size}
        for name, method in size.methods.items():
            points = pd.DataFrame(dict(method.curve)).to_dict("records")
            tries += [key | {"method": name} | dict(run) for run in method.by_seed]
            progress += [key | {"method": name} | point for point in points]
        for name, scores in size.held_out.methods.as_json().items() if size.held_out else ():
            ranking.append(key | {"method": name} | scores)
    for name, rows in (("tries", tries), ("progress", progress), ("ranking", ranking)):
        if rows:
            with atomic_path(job.folder / f"{name}.csv") as path:
                table = kept_as_text(pa.Table.from_pandas(pd.DataFrame(rows)))
                table.to_pandas().to_csv(path, index=False)
