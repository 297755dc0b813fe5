"""The store's files, on SYNTHETIC rows."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.measure.harness import WAKE_EVERY_S
from hwsweep.store.coverage import Coverage, repetitions_in
from hwsweep.store.lease import Lease
from hwsweep.store.part import DamagedPart, open_part, read_rows
from hwsweep.store.pins import read_pin
from hwsweep.store.rows import read_executions
from hwsweep.store.schema import Block
from hwsweep.store.shard import StoredShard, compact, holdings, part_paths
from hwsweep.store.writer import ShardWriter
from hwsweep.study.config import Config
from hwsweep.study.grid import Group
from hwsweep.sweeps.openmp.target import make_grid
from testbed import synthetic
from testbed.studies import CHECKOUT
from testbed.synthetic import SERIAL, SHARD, blocks, store_blocks

GROUPS = [Group.of("papi", ["PAPI_TOT_CYC", event]) for event in ("A", "B")]
GRID = make_grid(Config(repetitions=6, platforms={"p": {"threads": [1, 2]}}), "p", 2, GROUPS)
CELLS = [(c, group, number) for c, group, count in GRID.cells() for number in range(count)]


@given(st.lists(st.sets(st.sampled_from(CELLS)), max_size=4))
def test_the_missing_cells_are_exactly_those_in_no_part(parts):
    merged = Coverage()
    for cells in parts:
        coverage = Coverage()
        for configuration, group, number in cells:
            coverage.add(Block(configuration, group, [number], 0, "exhaustive", 60))
        merged.update(Coverage.from_json(coverage.to_json()))
    missing = {(c, g, n) for c, g, mask in merged.missing(GRID) for n in repetitions_in(mask)}
    assert missing == set(CELLS).difference(*parts)
    assert (merged.missing_rows(GRID), merged.stored_rows(GRID)) == (
        len(missing),
        len(CELLS) - len(missing),
    )


def test_any_tool_reads_the_contracted_columns(tmp_path):
    store_blocks(tmp_path, blocks([0.5], group=GROUPS[0], counts=[[7, float("nan")]]))
    row = pd.read_parquet(tmp_path).iloc[0]
    assert row[["platform", "region", "size"]].tolist() == list(SHARD)
    assert row.filter(like="param.").tolist() == list(SERIAL)
    assert row[["group", "repetition", "status", "time_s", "counter_source"]].tolist() == [
        *("A+PAPI_TOT_CYC", 0, "ok", 0.5, "papi")
    ]
    assert row["counter.PAPI_TOT_CYC"] == 7
    assert pd.isna(row["counter.A"])


def test_compaction_joins_columns_by_name_and_keeps_each_row_once(tmp_path):
    first = store_blocks(tmp_path, blocks([1, 2], group=GROUPS[0], counts=[[1, 2], [3, 4]]))
    store_blocks(tmp_path, blocks([3], group=GROUPS[1], counts=[[5, 6]]))
    store_blocks(tmp_path, blocks([1], group=GROUPS[0], counts=[[1, 2]]))
    before = holdings(first.parent).coverage.measured
    assert len(read_executions(part_paths(first.parent))) == 3
    compact(first.parent)
    (merged,) = part_paths(first.parent)
    table = pd.read_parquet(merged).select_dtypes(float).fillna(-1)
    assert table[["time_s", "counter.A", "counter.B"]].to_numpy().tolist() == [
        *([1, 2, -1], [2, 4, -1], [3, -1, 6])
    ]
    assert open_part(merged).footer.coverage.measured == before


def test_any_changed_byte_is_noticed(tmp_path):
    path = store_blocks(tmp_path, blocks(range(1, 50)))
    sound = path.read_bytes()
    for position in range(0, len(sound), 97):
        path.write_bytes(sound[:position] + bytes([sound[position] ^ 1]) + sound[position + 1 :])
        with pytest.raises(DamagedPart, match=path.name):
            read_rows(path)


def test_a_newer_format_is_refused_and_not_taken_for_damage(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("hwsweep.store.part.FORMAT_VERSION", 3)
        path = store_blocks(tmp_path, blocks([1]))
    with pytest.raises(HwsweepError, match=r"format version 3.*Upgrade"):
        holdings(path.parent)


def test_parquet_files_alone_give_the_pin(tmp_path):
    most, fewer = synthetic.pin(compiler="one"), synthetic.pin(compiler="other")
    store_blocks(tmp_path, blocks([1, 2]), with_pin=most)
    store_blocks(tmp_path, blocks([1]), with_pin=fewer)
    assert read_pin(tmp_path, *SHARD[:2]).identity == fewer.identity
    next(tmp_path.rglob("_pin.json")).unlink()
    assert read_pin(tmp_path, *SHARD[:2]) == most


def test_format_1_keeps_its_identities_and_stays_readable(tmp_path):
    """Changing either would make every stored study look unmeasured."""
    assert synthetic.pin().identity.name == "93679f612a5e2d7a"
    (path,) = (CHECKOUT / "tests/format-1").glob("*.parquet")
    footer = open_part(path).footer
    assert footer.pin == synthetic.pin()
    assert footer.coverage.measured == {SERIAL: {"time": 0b11}}
    assert read_rows(path)["status"].to_pylist() == ["ok", "ok", "timeout"]


def holder(folder, stale_s, elsewhere=False):
    """A process that holds the lease. From another node, its process id would mean nothing."""
    code = f"""
import sys, time
from pathlib import Path
from hwsweep.store import lease
if {elsewhere}:
    lease._process_space = lambda: "another node"
print(lease.Lease(Path(sys.argv[1]), {stale_s}).try_acquire(), flush=True)
time.sleep(60)"""
    process = subprocess.Popen([sys.executable, "-c", code, folder], stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"True\n"
    return process


def acquired_within(lease, seconds):
    deadline = time.monotonic() + seconds
    while not (acquired := lease.try_acquire()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return acquired


def test_a_dead_holder_on_this_node_is_replaced_at_once(tmp_path):
    with holder(tmp_path, 120) as process:
        assert not Lease(tmp_path).try_acquire()
        process.kill()
    assert Lease(tmp_path).try_acquire()


def test_a_holder_on_another_node_is_replaced_only_once_it_falls_silent(tmp_path):
    with holder(tmp_path, 1, elsewhere=True) as process:
        # That node's clock is a day behind.
        os.utime(next(tmp_path.iterdir()), (0, time.time() - 86400))
        waiter = Lease(tmp_path, stale_s=1)
        assert not acquired_within(waiter, 2.5)
        process.send_signal(signal.SIGSTOP)
        assert acquired_within(waiter, 20)
        process.kill()
    waiter.release()
    assert list(tmp_path.iterdir()) == []


def test_a_collector_that_was_taken_over_writes_nothing(tmp_path):
    stalled = Lease(tmp_path)
    assert stalled.try_acquire()
    writer = ShardWriter(
        tmp_path, SHARD, synthetic.pin(), StoredShard(), stalled, synthetic.sitting
    )
    writer.add(blocks([1])[0])
    successor = Lease(tmp_path, stale_s=0.1)
    assert acquired_within(successor, 5)
    with pytest.raises(Interrupted, match="took over"):
        writer.flush()
    stalled.release()
    assert (part_paths(tmp_path), successor.is_held()) == ([], True)
    successor.release()


def test_rows_reach_the_disk_within_a_minute(tmp_path, monkeypatch):
    lease, now = Lease(tmp_path), time.monotonic()
    assert lease.try_acquire()
    writer = ShardWriter(tmp_path, SHARD, synthetic.pin(), StoredShard(), lease, synthetic.sitting)
    writer.add(blocks([1])[0])
    assert not writer.flush_if_due()
    # A collector looks at least once in WAKE_EVERY_S, even during a long execution.
    monkeypatch.setattr("time.monotonic", lambda: now + 60 - WAKE_EVERY_S)
    assert writer.flush_if_due()
    assert len(read_executions(part_paths(tmp_path))) == 1
    lease.release()
