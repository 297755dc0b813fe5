"""Cleaning, signatures and labels, on SYNTHETIC executions whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hwsweep.dataset.labels import label, scaling
from hwsweep.dataset.noise import round_agreement
from hwsweep.dataset.significance import p_worse, tied_with
from hwsweep.dataset.statistics import Samples, medians, variation
from hwsweep.dataset.summary import summarise_shard
from hwsweep.study.config import Cleaning
from hwsweep.study.grid import Configuration, Group
from hwsweep.study.objectives import PI, TIME
from testbed.synthetic import SERIAL, SHARD, blocks, executions, failure

CYCLES = "PAPI_TOT_CYC"
DEFAULT = Configuration(32, "unbound", "static", 0)


def papi(*events):
    return Group.of("papi", events)


def summary(some):
    rows, counters = executions(some), sorted({e for block in some for e in block.group.events})
    return summarise_shard(rows, np.ones(len(rows), bool), counters, Cleaning())


def configurations(times, *others):
    """`times` gives each configuration one time, or one for each of five rounds."""
    some = [
        block
        for configuration, each in times.items()
        for block in blocks(np.resize(each, 20), configuration, rounds=5)
    ]
    return summary([*some, *others]).configurations.assign(**SHARD._asdict())


def static(threads):
    return SERIAL._replace(threads=threads)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 1000) | st.none()), min_size=1))
def test_statistics_agree_with_pandas(pairs):
    table = pd.DataFrame(pairs, columns=["sample", "value"]).astype({"value": float})
    matrix = Samples(table["sample"].to_numpy(), 4).matrix(table["value"].to_numpy())
    expected = table.groupby("sample")["value"].agg(["median", "std", "mean"]).reindex(range(4))
    np.testing.assert_allclose(medians(matrix), expected["median"])
    np.testing.assert_allclose(variation(matrix), expected["std"] / expected["mean"], atol=1e-12)


def test_every_row_and_value_is_accounted_for():
    group = papi(CYCLES, "PAPI_TOT_INS", "PAPI_L1_DCM", "PAPI_L1_DCA", "busy.pct")
    times, counts = np.ones(30), np.tile([1000.0, 2000, 100, 500, 50], (30, 1))
    times[[0, 1]] = 0, 9
    counts[2, 0] = 0
    counts[3, 1] = 1e6
    counts[4:8, 2] = -5, 900, 300, np.nan
    counts[8, 4] = 400
    broken = blocks([1, 1], static(2))
    result = summary(
        [*blocks(times, SERIAL, group, counts), *broken, failure("wrong_result", static(2), 2)]
    )

    quality = result.quality.totals().model_dump()
    assert quality["rows"] == {
        "kept": 26,
        "zero, negative or no time": 1,
        "time is an outlier": 1,
        "zero or negative cycles": 1,
        "impossible instructions per cycle": 1,
        "failed: wrong_result": 1,
        "its configuration failed in another execution": 2,
    }
    assert quality["values"]["PAPI_L1_DCM"] == {
        "kept": 22,
        "negative": 1,
        "more misses than accesses": 1,
        "outlier": 1,
        "not read": 1,
    }
    assert quality["values"]["busy.pct"] == {"kept": 25, "far above 100%": 1}
    assert {sum(reasons.values()) for reasons in quality["values"].values()} == {26}
    assert result.configurations["status"].tolist() == ["ok", "wrong_result"]


@pytest.mark.parametrize(
    ("misses", "accesses", "kept"),
    [
        ("PAPI_L2_DCM", "PAPI_L2_DCA", True),
        ("PAPI_L2_TCM", "PAPI_L2_TCA", True),
        ("PAPI_BR_MSP", "PAPI_BR_CN", True),
        ("PAPI_L1_DCM", "PAPI_L1_DCA", True),
        ("PAPI_L3_TCM", "PAPI_L3_TCA", True),
        ("PAPI_BR_MSP", "PAPI_BR_INS", False),
        ("PAPI_L2_ICM", "PAPI_L2_ICA", False),
        ("LONGEST_LAT_CACHE:MISS", "LONGEST_LAT_CACHE:REFERENCE", False),
    ],
)
def test_misses_may_pass_accesses_only_where_some_cpu_counts_so(misses, accesses, kept):
    some = blocks([1] * 6, SERIAL, papi(CYCLES, misses, accesses), [[9000, 1600, 1000]] * 6)
    reasons = summary(some).quality.totals().model_dump()["values"][misses]
    assert reasons == {"kept" if kept else "more misses than accesses": 6}


@pytest.mark.parametrize(
    ("cycles", "instructions"),
    [
        ("CPU_CLK_UNHALTED:THREAD_P", "INST_RETIRED:ANY_P"),
        ("adl_glc::UNHALTED_CORE_CYCLES:u=1:k=0", "adl_glc::INSTRUCTIONS_RETIRED:u=1"),
        ("CYCLES_NOT_IN_HALT", "RETIRED_INSTRUCTIONS"),
        ("arm_n3::CPU_CYCLES", "INST_RETIRED"),
        ("perf::CYCLES", "perf::INSTRUCTIONS"),
    ],
)
def test_native_cycles_and_instructions_are_recognised(cycles, instructions):
    group = papi(cycles, instructions, "cycles:k", "CPU_CLK_UNHALTED:THREAD_P:c=1:e=1")
    counts = [[100, 250, 0, 1], [0, 250, 0, 1], [1, 250, 0, 1]]
    result = summary(blocks([1] * 3, SERIAL, group, counts))
    assert +result.quality.rows == {
        "kept": 1,
        "zero or negative cycles": 1,
        "impossible instructions per cycle": 1,
    }
    merged = result.signatures.to_pydict()
    assert (merged[f"counter.{instructions}"], merged["instructions"]) == ([2.5], [250])


def test_a_mad_of_zero_does_not_condemn_small_differences():
    rows = summary(blocks([1.0] * 10 + [1.01, 0.99, 2.0])).quality.rows
    assert (rows["kept"], rows["time is an outlier"]) == (12, 1)


def test_a_signature_divides_each_count_by_its_own_executions_cycles():
    first = blocks([1, 1], SERIAL, papi(CYCLES, "A", "x.pct"), [[100, 50, 7], [200, 50, 8]])
    second = blocks([1, 1], SERIAL, papi(CYCLES, "PAPI_TOT_INS"), [[400, 800], [800, 800]])
    merged = summary([*first, *second]).signatures.to_pydict()
    assert merged["counter.A"] == [0.5, 0.25]
    assert merged["counter.PAPI_TOT_INS"] == [2, 1]
    assert merged["counter.x.pct"] == [7, 8]
    assert (merged["repetition"], merged["instructions"]) == ([0, 1], [800, 800])


@pytest.mark.parametrize(("other", "expected"), [("Ir", 10 / 40), ("B", 10 / 2)])
def test_without_cycles_counts_are_divided_by_instructions_or_else_time(other, expected):
    merged = summary(blocks([2], SERIAL, papi("A", other), [[10, 40]])).signatures
    assert merged["counter.A"].to_pylist() == [expected]


def test_a_gap_in_a_signature_is_filled_and_marked():
    counts = [[8, 2, np.nan], [8, -1, np.nan], [8, 6, np.nan]]
    merged = summary(blocks([1, 1, 1], SERIAL, papi(CYCLES, "A", "B"), counts)).signatures
    assert merged.select(["counter.A", "counter.B", "filled"]).to_pydict() == {
        "counter.A": [0.25, 0.5, 0.75],
        "counter.B": [None] * 3,
        "filled": [0, 1, 0],
    }


def test_a_whole_slow_round_shows_as_disagreement():
    table = configurations({SERIAL: [1, 1, 1, 1, 3]})
    assert table["time_s"].item() == 1
    assert dict(round_agreement(table)) == {"median": 3, "p90": 3, "share_disagreeing": 1}


@pytest.mark.parametrize("serial_share", [0.5, 0.2, 0.1, 0.05, 0.04])
def test_labels_on_an_amdahl_curve_land_where_theory_puts_them(serial_share):
    times = {static(n): serial_share + (1 - serial_share) / n for n in range(1, 33)}
    table = configurations(times)
    best = round((1 - serial_share) / serial_share)
    assert label(table, PI, 0.05).threads == best
    assert label(table, TIME, 0.05).threads == 32
    curve = pd.DataFrame(scaling(table)).set_index("threads")
    assert curve["pi"][best] == pytest.approx(best * times[static(best)] ** 2)
    assert curve["speedup"][32] == pytest.approx(1 / times[static(32)])
    # T(1) is a constant factor.
    if best > 1:
        assert label(table[table["param.threads"] > 1], PI, 0.05).threads == best


def test_the_setting_is_chosen_at_the_labelled_thread_count():
    noise = np.array([1, 1.01, 0.99, 1.02, 0.98])
    times = {
        static(1): 1.0,
        static(2): 0.6,
        static(4): 0.58,
        Configuration(2, "close", "guided", 16): 0.5,
        Configuration(2, "spread", "static", 0): 0.505,
        Configuration(4, "close", "dynamic", 1): 0.1,
        DEFAULT: 0.75,
    }
    found = label(configurations({key: each * noise for key, each in times.items()}), PI, 0.05)
    assert [getattr(found, key) for key in Configuration._fields] == [2, "close", "guided", 16]
    assert found.tied_settings == "close guided,16; spread static"
    assert (found.tied_threads, found.capped) == ("2", False)
    assert found.gain_over_default == pytest.approx(1.5)


@pytest.mark.parametrize(("time_on_8", "capped"), [(30, True), (10, False)])
def test_a_label_that_the_cap_may_have_changed_is_marked(time_on_8, capped):
    # One thread took 60 s or more, so its X·T² is at least 3,600.
    table = configurations({static(8): time_on_8}, failure("timeout", SERIAL, cap=60))
    found = label(table, PI, 0.05)
    assert (found.threads, found.capped, found.failed_configurations) == (8, capped, 1)


def test_many_repetitions_do_not_make_up_for_rounds_that_disagree():
    rounds = np.array([1.0, 1.3, 0.8, 1.2, 0.9])
    some = [
        *blocks(np.resize(rounds, 1000), SERIAL, rounds=5),
        *blocks(np.resize(1.1 * rounds, 1000), SERIAL._replace(schedule="guided"), rounds=5),
    ]
    found = label(summary(some).configurations.assign(**SHARD._asdict()), PI, 0.05)
    assert found.tied_settings == "close static; close guided"


def test_the_test_is_welchs():
    slow, fast = np.random.default_rng(0).normal([[1], [0]], [[1], [0.3]], (2, 6))
    expected = stats.ttest_ind(slow, fast, equal_var=False, alternative="greater").pvalue
    assert p_worse(slow, fast) == pytest.approx(expected)


def test_one_of_many_equal_settings_is_seldom_excluded():
    trials = np.random.default_rng(0).lognormal(0, 0.1, (400, 11, 5))
    tied = [tied_with(int(np.median(each, axis=1).argmin()), each, 0.05)[0] for each in trials]
    assert np.mean(tied) >= 0.95
