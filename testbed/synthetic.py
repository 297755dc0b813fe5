"""SYNTHETIC measurements, for tests of what comes after measuring."""

import numpy as np

from hwsweep.dataset.executions import Executions
from hwsweep.store.coverage import Coverage
from hwsweep.store.part import Footer, write_part
from hwsweep.store.pins import write_pin
from hwsweep.store.provenance import ActiveIdentity, CollectorRecord, Identity, ProbeSettings
from hwsweep.store.schema import Block, executions_table
from hwsweep.store.shard import shard_folder
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import TIME_ONLY, Configuration, Shard
from hwsweep.study.hardware import Hardware

SHARD = Shard("local", "stream/triad", "L1x0.5")
SERIAL = Configuration(1, "close", "static", 0)
HARDWARE = Hardware(
    model="synthetic",
    cores=32,
    cpus=32,
    sockets=4,
    l1=32 << 10,
    l2=256 << 10,
    l3=16 << 20,
    l3_total=64 << 20,
)


def pin(groups=(), platform=None, **identity):
    fields = {
        "hardware": HARDWARE,
        "region_source": "synthetic",
        "harness_protocol": 1,
        "compiler": "synthetic",
        "flags": ("-O2",),
        "counter_source": "papi" if groups else "none",
    }
    return ActiveIdentity(
        identity=Identity(**fields | identity),
        request=ProbeSettings.of(platform or CpuPlatform()),
        event_groups=groups,
        source_reason="Synthetic data.",
        versions={},
    )


def sitting():
    return CollectorRecord(
        id="synthetic",
        node="synthetic",
        started="2000-01-01T00:00:00",
        seconds=1,
        seconds_in_region=1,
        seed=0,
        warmup=3,
        governor="performance",
        wait_policy="active",
        warnings=(),
        versions={},
    )


def blocks(times, configuration=SERIAL, group=TIME_ONLY, counts=None, rounds=1):
    """Repetition r gets times[r] and counts[r], and lies in round r modulo `rounds`."""
    times = np.asarray(times, float)
    return [
        Block(
            configuration,
            group,
            range(number, len(times), rounds),
            number,
            "exhaustive",
            60,
            working_set_bytes=1 << 14,
            dimensions="",
            time_s=times[number::rounds],
            counts=None if counts is None else np.asarray(counts, float)[number::rounds],
        )
        for number in range(rounds)
    ]


def failure(status, configuration=SERIAL, repetition=0, cap=60, group=TIME_ONLY):
    return Block(configuration, group, [repetition], 0, "exhaustive", cap, status, "synthetic")


def executions(some):
    return Executions(executions_table(SHARD, "synthetic", "synthetic", some))


def store_blocks(store, some, shard=SHARD, with_pin=None):
    with_pin = with_pin or pin()
    coverage = Coverage()
    for block in some:
        coverage.add(block)
    name = with_pin.identity.name
    write_pin(store, shard.platform, shard.region, with_pin)
    table = executions_table(shard, name, "synthetic", some)
    footer = Footer(with_pin, coverage, [sitting()])
    return write_part(shard_folder(store, shard, name), table, footer)
