"""A SYNTHETIC study of the paper preset's shape. Its times and counts come from formulas.

The formulas have caches, saturating memory, schedules that win for uneven loops and tie for the
others, and GPUs that resemble their neighbours, so that figures can be judged on them.
"""

import zlib
from dataclasses import replace

import numpy as np
import yaml

from hwsweep.store.coverage import Coverage
from hwsweep.store.part import Footer, write_part
from hwsweep.store.pins import write_pin
from hwsweep.store.schema import Block, executions_table
from hwsweep.store.shard import shard_folder
from hwsweep.study.grid import TIME_ONLY
from hwsweep.study.hardware import Device
from hwsweep.study.sizes import size_bytes
from hwsweep.sweeps.openmp.work import work_of
from testbed.studies import CHECKOUT
from testbed.synthetic import HARDWARE, pin, sitting

ROUNDS = 3
_CPU = HARDWARE.model_copy(update={"model": "SYNTHETIC CPU"})
_HERTZ = 2.2e9
_PRESETS = """
    BR_CN BR_INS BR_MSP BR_NTK BR_TKN BR_UCN DP_OPS FDV_INS FP_INS FP_OPS L1_DCM L1_ICM L1_LDM
    L1_STM L1_TCM L2_DCA L2_DCH L2_DCM L2_DCR L2_DCW L2_ICA L2_ICH L2_ICM L2_ICR L2_STM L2_TCA
    L2_TCM L2_TCR L2_TCW L3_DCA L3_DCR L3_DCW L3_ICA L3_ICR L3_TCA L3_TCM L3_TCR L3_TCW LD_INS
    REF_CYC SP_OPS SR_INS STL_ICY TLB_DM TLB_IM TOT_CYC TOT_INS VEC_DP VEC_SP BR_PRC
"""
# By how much the slowest thread of a static loop exceeds the mean.
_UNEVEN = {"collatz": 0.25, "friendly": 0.9, "syrk": 0.9, "syr2k": 0.9, "cg-spmv": 0.08}
# Multiprocessors, instructions and bytes a second, counters, and a place among the generations.
_GPUS = {
    "gtx-680": (8, 1.5e12, 1.5e11, 32, 0),
    "gtx-750": (4, 0.5e12, 0.7e11, 32, 0.25),
    "gtx-1070": (15, 3.2e12, 2e11, 32, 0.4),
    "rtx-2080": (46, 5e12, 3.8e11, 167, 0.7),
    "rtx-3090": (82, 16e12, 8.2e11, 167, 0.9),
    "rtx-4080": (76, 22e12, 6.4e11, 167, 1),
}


def _seeded(*names):
    return np.random.default_rng(zlib.crc32(" ".join(map(str, names)).encode()))


def write_paper_study(folder, only=None):
    """The store and the datasets. `only` names platforms, with keys that replace their own."""
    preset = yaml.safe_load((CHECKOUT / "workflow/hwsweep/study/presets/paper.yaml").read_text())
    platforms = {}
    for name, keys in (only or {name: {} for name in preset["platforms"]}).items():
        own = preset["platforms"][name] | {"frozen": True} | keys
        own.pop("slurm")
        platforms[f"synthetic-{name}"] = own | ({"counter_repetitions": 1} if name in _GPUS else {})
    folder.set(**preset | {"platforms": platforms, "repetitions": ROUNDS, "rounds": ROUNDS})
    study = folder.open()
    for name in platforms:
        for region in study.regions[name]:
            (_store_kernel if name in study.config.gpus else _store_region)(study, name, region)
        folder.build_dataset(name)
    return folder


def _store(study, shard, active, blocks):
    coverage, identity = Coverage(), active.identity.name
    for block in blocks:
        coverage.add(block)
    table = executions_table(shard, identity, "synthetic", blocks)
    footer = Footer(active, coverage, [sitting().model_copy(update={"peak_ghz": _HERTZ / 1e9})])
    write_part(shard_folder(study.layout.store, shard, identity), table, footer)


def _store_region(study, platform, region):
    target = study.target(platform, region)
    events = tuple(f"PAPI_{name}" for name in _PRESETS.split())
    active = pin((events,), study.config.cpu(platform), hardware=_CPU)
    write_pin(study.layout.store, platform, region, active)
    (group,) = active.groups
    for shard in study.shards(platform, region):
        work, noise = work_of(target.region, shard.size), _seeded(*shard)
        side = max(3, round((size_bytes(shard.size, _CPU) / work.cell_bytes) ** (1 / work.rank)))
        held, operations = work.cell_bytes * side**work.rank, work.operations * side**work.order
        every = target.grid(shard.size, _CPU, [group], Coverage()).with_default
        threads = np.array([each.threads for each in every])
        seconds = _region_seconds(region, every, side, held, operations, work.loops)
        seconds = seconds[:, None] * noise.lognormal(0, 0.012, (len(every), ROUNDS))
        counts = _region_counts(region, group.events, threads, seconds, held, operations, noise)
        first = Block(
            *(None, group, (), 0, "exhaustive", 60),
            working_set_bytes=int(held),
            dimensions=_dimensions(region, side, work.rank),
        )
        blocks = [
            replace(
                first,
                configuration=each,
                repetitions=[n],
                round=n,
                time_s=seconds[at, n : n + 1],
                **{"group": TIME_ONLY, "chosen_by": "default"}
                if at == len(every) - 1
                else {
                    "counts": counts[at, n : n + 1],
                    "busiest_cycles": _HERTZ * seconds[at, n : n + 1] * noise.uniform(0.9, 1),
                },
            )
            for at, each in enumerate(every)
            for n in range(ROUNDS)
        ]
        _store(study, shard, active, blocks)


def _dimensions(region, side, rank):
    if region == "polybench/doitgen":
        return f"nr={side} nq={side} np={side}"
    if rank == 3:
        return f"planes={side} rows={side} columns={side}"
    return f"n={side}" + f" nonzeros={16 * side}" * (region == "nas/cg-spmv")


def _beyond(held, capacity):
    """The share of the accesses that miss a cache."""
    return 1 / (1 + (capacity / held) ** 4)


def _region_seconds(region, configurations, side, held, operations, loops):
    threads, affinity, schedule, chunk = map(np.array, zip(*configurations, strict=True))
    is_blocked, piece = (schedule == "static") & (chunk == 0), np.maximum(chunk, 1)
    busy = np.minimum(threads, np.ceil(side / piece))
    sockets = np.where(affinity == "close", np.ceil(busy / 8), np.minimum(busy, _CPU.sockets))
    per_byte = (
        1 / (40e9 * busy)
        + _beyond(held, busy * _CPU.l1) / (40e9 * busy)
        + _beyond(held, busy * _CPU.l2) / np.minimum(16e9 * busy, 90e9 * sockets)
        + _beyond(held, sockets * _CPU.l3) / np.minimum(9e9 * busy, 22e9 * sockets)
    )
    remote = 1 + 0.3 * ~is_blocked * (sockets > 1) * _beyond(held, sockets * _CPU.l3)
    computing = operations / (_seeded(region).uniform(1.2e9, 4e9) * busy)
    uneven = _UNEVEN.get(region.partition("/")[2], 0) * (1 - 1 / busy)
    balance = 1 + uneven * np.select([is_blocked, schedule == "guided"], [1, 0.4], 0.02)
    balance *= np.where(is_blocked, 1, np.ceil(side / piece / busy) * busy / np.ceil(side / piece))
    grabs = np.select([schedule == "dynamic", schedule == "guided"], [side / piece, 4 * busy], 0)
    waiting = loops * (0.4e-6 + 0.12e-6 * (threads - 1) * (1 + 0.3 * (sockets - 1)))
    dealing = loops * grabs * np.where(threads > 1, 12e-9, 3e-9)
    seconds = np.hypot(computing, held * per_byte * remote) * balance + waiting + dealing
    return seconds * np.where(affinity == "unbound", 1.06, 1)


def _region_counts(region, events, threads, seconds, held, operations, noise):
    cycles = _HERTZ * seconds * threads[:, None]
    misses = {
        level: (held / 64 * (0.01 + _beyond(held, capacity)))[:, None] + 20 * threads[:, None]
        for level, capacity in (
            ("L1", threads * _CPU.l1),
            ("L2", threads * _CPU.l2),
            ("L3", np.ceil(threads / 8) * _CPU.l3),
        )
    }
    instructions = np.minimum(3 * operations + 0.05 * cycles, 3 * cycles)
    columns = []
    for event in events:
        name = event.removeprefix("PAPI_")
        # Regions of one suite look alike.
        look = _seeded(region.partition("/")[0], name).normal(0, 0.5)
        share = np.exp(look + _seeded(region, name).normal(0, 0.25))
        if name[:2] in misses:
            count = misses[name[:2]] * share * (0.02 if name.endswith("M") else 1)
        else:
            count = instructions * share * (1e-4 if name[:3] == "TLB" or "MSP" in name else 0.05)
        count = {"TOT_CYC": cycles, "TOT_INS": instructions}.get(name, count)
        spread = 0.002 if name[:3] == "TOT" else _seeded(name).uniform(0.003, 0.08)
        columns.append(np.round(count * noise.lognormal(0, spread, seconds.shape)))
    return np.stack(columns, axis=2)


def _store_kernel(study, platform, region):
    gpu, kernel = platform.removeprefix("synthetic-"), study.kernel(platform, region)
    multiprocessors, instructions_per_s, bytes_per_s, counters, generation = _GPUS[gpu]
    device = Device(model=f"SYNTHETIC {gpu}", multiprocessors=multiprocessors, is_gpu=True)
    events = ("sm__cycles_elapsed.avg", *(f"synthetic_{n:03}.sum" for n in range(1, counters)))
    active = pin((events,), study.config.gpu(platform), hardware=device, counter_source="none")
    write_pin(study.layout.store, platform, region, active)
    for shard in study.shards(platform, region):
        space, noise = kernel.space(shard.size), _seeded(*shard)
        held = kernel.working_set_bytes(shard.size)
        least = max(held / bytes_per_s, kernel.instructions(shard.size) / instructions_per_s)
        losses = _losses(region, np.array(space, object), generation)
        total = losses.sum(axis=1) + _seeded(gpu, region).normal(0, 0.05, len(space))
        seconds = 5e-6 + 1.15 * least * np.exp(total - total.min())
        seconds *= _seeded(shard.size, region).lognormal(0, 0.03, len(space))
        times = seconds[:, None] * noise.lognormal(0, 0.008, (len(space), ROUNDS))
        mixing = _seeded("mixing").normal(0, 0.5, (32, 167))[: losses.shape[1], :counters]
        logs = _seeded(region).normal(0, 1, 167)[:counters] + losses @ mixing
        counts = 1.5e9 * seconds[:, None] * np.exp(logs + noise.normal(0, 0.03, logs.shape))
        counts[:, 0] = 1.5e9 * (seconds - 3e-6)
        first = Block(None, TIME_ONLY, (), 0, "exhaustive", 60, working_set_bytes=held)
        blocks = []
        for at, each in enumerate(space):
            own = replace(first, configuration=each)
            blocks += [
                replace(own, repetitions=[n], round=n, time_s=times[at, n : n + 1])
                for n in range(ROUNDS)
            ]
            counted = counts[at : at + 1].round()
            blocks.append(replace(own, group=active.groups[0], repetitions=[0], counts=counted))
        _store(study, shard, active, blocks)


def _losses(region, space, generation):
    """Each parameter's, in the logarithm of the time. Its best value drifts with the generation."""
    ranks = np.column_stack([np.unique(each, return_inverse=True)[1] for each in space.T])
    levels = ranks / np.maximum(ranks.max(axis=0), 1)
    oldest, newest, weights = _seeded(region, "losses").random((3, space.shape[1]))
    losses = 2.5 * weights**2 * (levels - oldest - generation * (newest - oldest)) ** 2
    losses[:, 0] += 0.5 * np.abs(levels[:, 0] - levels[:, -1])
    return losses
