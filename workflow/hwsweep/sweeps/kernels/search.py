"""A guided search of a kernel's space. Other platforms or sizes are the Tuner's history."""

import logging

import pandas as pd

import hwsweep
from hwsweep.measure.gpu.sweep import KernelSweep
from hwsweep.project.study import Study
from hwsweep.store.measurement import Measurement
from hwsweep.store.part import DamagedPart
from hwsweep.store.pins import read_pin
from hwsweep.store.rows import last_retakes
from hwsweep.store.schema import PARAM
from hwsweep.store.shard import holdings, read_measurement, shard_folder
from hwsweep.study.grid import Shard, Values, configuration_type
from hwsweep.sweeps.collector import ShardCollector
from hwsweep.sweeps.kernels.target import KernelTarget

log = logging.getLogger(__name__)
# None stands for a failure.
Times = dict[Values, float | None]


def search(collector: ShardCollector, sweep: KernelSweep) -> None:
    study, shard, kernel = collector.study, collector.shard, sweep.problem.kernel
    names, make = list(kernel.parameters), configuration_type(kernel.parameters)
    others = _history(study, shard)
    log.info("%s: guided by %s", shard, ", ".join(others) or "its own results alone")
    history = [(*each, name, t) for name, times in others.items() for each, t in times.items()]
    tuner = hwsweep.Tuner(
        pd.DataFrame(kernel.space(shard.size), columns=names),
        pd.DataFrame(history, columns=[*names, "platform", "time_s"]) if history else None,
        random_state=study.config.seed,
    )
    own = _median_times(collector.writer.stored(), kernel.parameters)
    for each in sweep.grid.configurations:
        tuner.tell(dict(zip(names, each, strict=True)), own.get(each))
    for _ in range(sweep.grid.unchosen):
        asked = tuner.ask()
        tuner.tell(asked, sweep.try_out(make(asked[name] for name in names)))
        sweep.grid = collector.grid()


def _history(study: Study, shard: Shard) -> dict[str, Times]:
    """Every other platform in the store, whether or not the config still lists it. If none has
    this size, the platform's own earlier sizes."""
    target = study.target(shard.platform, shard.region)
    assert isinstance(target, KernelTarget)
    others = sorted({path.name for path in study.layout.store.glob("*/")} - {shard.platform})
    found = {name: _times(study, shard._replace(platform=name), target) for name in others}
    if not any(found.values()):
        earlier = target.earlier_shards(shard.size)
        found = {f"size {each.size}": _times(study, each, target) for each in earlier}
    return {name: times for name, times in found.items() if times}


def _times(study: Study, shard: Shard, target: KernelTarget) -> Times:
    """Empty unless it tells two of the target's configurations apart."""
    store = study.layout.store
    if not (pin := read_pin(store, shard.platform, shard.region)):
        return {}
    stored = holdings(shard_folder(store, shard, pin.identity.name)).used
    try:
        times = _median_times(stored, target.region.parameters)
    except DamagedPart as damage:
        log.warning("%s is damaged (%s), so it is no history.", damage.path, damage.reason)
        return {}
    return times if len(set(times.values())) > 1 else {}


def _median_times(stored: Measurement, parameters: tuple[str, ...]) -> Times:
    """From the rows. A footer has only a rounded mean, in which one slow launch hides a winner."""
    tried = sorted(each for each in stored.coverage.tried if each._fields == parameters)
    if not tried:
        return {}
    rows = last_retakes(read_measurement(stored, lean=True)).to_pandas()
    timed = rows[rows["status"] == "ok"].dropna(subset="time_s")
    columns = [PARAM + name for name in parameters]
    medians = timed.groupby(columns, observed=True)["time_s"].median().reset_index()
    found = {tuple(values): time_s for *values, time_s in medians.itertuples(index=False)}
    return {each: None if stored.coverage.has_failed(each) else found.get(each) for each in tried}
