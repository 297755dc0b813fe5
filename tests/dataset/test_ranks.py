"""MPI ranks that serve as repetitions, in SYNTHETIC tables and in profilers' files."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hwsweep.dataset.imported import summarise_region
from hwsweep.study.config import Cleaning
from testbed.capabilities import REAL_DATA, needs
from testbed.imports import imported


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        table.to_csv(tmp_path / "solve.csv", index=False)
        return imported(tmp_path / "solve.csv", **options)

    return read


def summary(rows):
    (found,) = summarise_region(pa.Table.from_pandas(rows), Cleaning())
    return found


def loads(column):
    """The first of eight takes three times as long, and the second has many more misses."""
    return pd.DataFrame({column: range(8), "time_s": [3] + [1] * 7, "misses": [9, 900] + [9] * 6})


@pytest.mark.parametrize("column", ["rank", "MPI Rank", "rank_id"])
def test_a_rank_with_another_load_is_no_outlier(read, column):
    found = summary(read(loads(column)))
    assert found.quality.rows["kept"] == 8
    assert found.signatures["counter.misses"].to_pylist() == [3, 900] + [9] * 6


@pytest.mark.parametrize(("column", "columns"), [("run", {}), ("rank", {"ignore": "rank"})])
def test_a_repetition_that_differs_as_much_is_one(read, column, columns):
    found = summary(read(loads(column), columns=columns))
    assert found.quality.rows["time is an outlier"] == 1
    assert found.signatures["counter.misses"].to_pylist() == [9] * 6


@pytest.mark.parametrize("repetition", ["run", "rank"])
def test_a_disturbed_run_is_an_outlier_among_its_own_ranks(read, repetition):
    table = pd.concat([loads("rank").assign(run=run) for run in range(5)], ignore_index=True)
    table.loc[7, "time_s"] = 3
    rows = summary(read(table, columns={"repetition": repetition})).quality.rows
    assert (rows["kept"], rows["time is an outlier"]) == (39, 1)


def test_a_group_that_is_slow_to_count_keeps_its_counters(read):
    rank, group = np.indices((2, 6)).reshape(2, -1)
    counters = {f"event{each}": np.where(group == each, 8, np.nan) for each in range(6)}
    table = pd.DataFrame({"rank": rank, "time_s": np.where(group == 0, 2, 1), **counters})
    assert summary(read(table)).signatures["counter.event0"].to_pylist() == [4, 4]


def test_ranks_survive_being_imported_twice(read):
    assert summary(read(read(loads("rank")))).quality.rows["kept"] == 8


@needs("real data")
def test_papi_names_ranks_only_under_mpi():
    folder = REAL_DATA / "profilers/papi-hl"
    assert set(imported(folder / "mpi_omp")["rank"]) == {0, 1, 2, 3}
    assert "rank" not in imported(folder / "serial")
