"""Measuring one shard of a GPU platform, whole or as far as a search's budget goes."""

import logging
import time
from collections.abc import Sequence

import hwsweep
from hwsweep.measure.gpu.session import Session
from hwsweep.measure.gpu.sweep import KernelSweep
from hwsweep.measure.gpu.workers.serving import HOST, RUNS_ON
from hwsweep.project.study import Study
from hwsweep.regions.problems import Problem
from hwsweep.store.pins import read_pin
from hwsweep.store.shard import holdings, shard_folder
from hwsweep.study.grid import Shard, Values, configuration_type
from hwsweep.study.suite import in_suite
from hwsweep.sweeps.collector import Conditions, ShardCollector, recording
from hwsweep.sweeps.kernels.probe import identity_on, probed
from hwsweep.sweeps.kernels.samples import note_counter_pass
from hwsweep.sweeps.kernels.target import KernelTarget

log = logging.getLogger(__name__)
# None stands for a failure.
Times = dict[Values, float | None]


def measure_kernel(collectors: Sequence[ShardCollector]) -> None:
    (collector,) = collectors
    study, shard = collector.study, collector.shard
    platform, kernel = study.config.gpu(shard.platform), study.kernel(shard.platform, shard.region)
    probe = probed(study, shard.platform, counters=False)
    collector.require_identity(identity_on(probe, platform, kernel))
    problem = Problem(kernel, shard.size)
    form = platform.form + " on host" * (probe.facts.get(RUNS_ON) == HOST)

    def flush_if_due() -> None:
        if collector.writer.flush_if_due():
            collector.show_progress(sweep.grid)

    with Session(platform, problem, study.config.timeout_s, flush_if_due) as session:
        sweep = KernelSweep(
            config=study.config,
            grid=collector.grid(),
            search=platform.search,
            problem=problem,
            session=session,
            writer=collector.writer,
            shuffler=collector.shuffler(shard),
            retaker=collector.retaker(),
            between=flush_if_due,
            form=form if in_suite(shard.region) else None,
        )
        conditions = Conditions(peak_ghz=probe.peak_ghz, device_facts=probe.facts)
        with recording(collectors, sweep, conditions):
            if sweep.grid.unchosen and platform.search == "placement":
                _try_placements(collector, sweep)
            elif sweep.grid.unchosen:
                _search(collector, sweep)
            sweep.time_all()
            # The times are safe before the profiler starts.
            collector.writer.flush()
            _count(collector, sweep)


def _count(collector: ShardCollector, sweep: KernelSweep) -> None:
    began, before = time.monotonic(), collector.writer.rows_added
    try:
        sweep.count_all()
    finally:
        if rows := collector.writer.rows_added - before:
            note_counter_pass(
                collector.study, collector.shard, collector.pin, time.monotonic() - began, rows
            )


def _try_placements(collector: ShardCollector, sweep: KernelSweep) -> None:
    # Imported late: every shard's job loads this module, and few need the cost model.
    from hwsweep.sweeps.kernels.placement_choice import best_untried

    study, shard, coverage = collector.study, collector.shard, collector.writer.coverage
    for configuration in best_untried(study, shard, sweep.problem, coverage.tried):
        sweep.try_out(configuration)
        sweep.grid = collector.grid()


def _search(collector: ShardCollector, sweep: KernelSweep) -> None:
    # Imported late: an exhaustive shard needs neither pandas nor the Tuner.
    import pandas as pd

    study, shard, coverage = collector.study, collector.shard, collector.writer.coverage
    kernel = sweep.problem.kernel
    names, make = list(kernel.parameters), configuration_type(kernel.parameters)
    others = _history(study, shard)
    log.info("%s: guided by %s", shard, ", ".join(others) or "its own results alone")
    history = [(*each, name, t) for name, times in others.items() for each, t in times.items()]
    tuner = hwsweep.Tuner(
        pd.DataFrame(kernel.space(shard.size), columns=names),
        pd.DataFrame(history, columns=[*names, "platform", "time_s"]) if history else None,
        random_state=study.config.seed,
    )
    for each in sweep.grid.configurations:
        tuner.tell(dict(zip(names, each, strict=True)), coverage.seconds.get(each))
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
    coverage = holdings(shard_folder(store, shard, pin.identity.name)).coverage
    tried = [each for each in sorted(coverage.tried) if each._fields == target.region.parameters]
    times = {each: coverage.seconds.get(each) for each in tried}
    return times if len(set(times.values())) > 1 else {}
