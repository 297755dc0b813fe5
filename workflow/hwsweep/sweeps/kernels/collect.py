"""Measuring one shard of a GPU platform, whole or as far as a search's budget goes."""

import time
from collections.abc import Sequence

from hwsweep.measure.gpu.session import Session
from hwsweep.measure.gpu.sweep import KernelSweep
from hwsweep.measure.gpu.workers.serving import HOST, RUNS_ON
from hwsweep.regions.problems import Problem
from hwsweep.study.suite import in_suite
from hwsweep.sweeps.collector import Conditions, ShardCollector, recording
from hwsweep.sweeps.kernels.probe import identity_on, probed
from hwsweep.sweeps.kernels.samples import note_counter_pass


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
                # Imported late: an exhaustive shard needs neither pandas nor the Tuner.
                from hwsweep.sweeps.kernels.search import search

                search(collector, sweep)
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
