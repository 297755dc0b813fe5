"""Ratios, intervals and verdicts, on SYNTHETIC times."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import ttest_ind

from hwsweep.comparing.estimates import ONE_ROUND, estimates
from hwsweep.comparing.gate import PASSED, UNDECIDED, WORSE, gate
from hwsweep.comparing.matching import Side
from hwsweep.comparing.result import Comparison, Gap
from testbed.noise import SHAPES, any_verdict, compared, side, simulated


def noisy(levels, rounds=5, seed=0, deviation=0.01):
    noise = np.random.default_rng(seed).normal(0, deviation, (len(levels), rounds))
    return np.array(levels)[:, None] * np.exp(noise)


def gaps(a, b):
    return [each for each in estimates("synthetic", a, b) if isinstance(each, Gap)]


def status(a, b, limit=1.1):
    return gate(Comparison("a", "b", 0, compared(a, b), gaps(a, b)), limit).status


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_at_most_a_twentieth_of_like_pairs_get_any_verdict(shape):
    rng = np.random.default_rng(1)
    cases = [(2, 1, 1), (3, 4, 8), (5, 4, 8), (5, 1, 1)] * 50
    assert np.mean([any_verdict(simulated(shape, rng, *case)) for case in cases]) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["log-normal", "shared by a round"])
def test_a_change_of_a_tenth_is_found_in_five_rounds(shape):
    rng = np.random.default_rng(2)
    for factor, verdict in ((1.1, "slower"), (1 / 1.1, "faster")):
        found = [simulated(shape, rng, 5, 1, 8, factor)[0].verdict for _ in range(30)]
        assert found.count(verdict) >= 23 and set(found) <= {verdict, "same"}


def test_one_configuration_has_welchs_interval_widened_by_the_drift():
    a, b = noisy([1], 4, 0, 0.02), noisy([1.2], 7, 1, 0.05)
    expected = ttest_ind(np.log(b[0]), np.log(a[0]), equal_var=False).confidence_interval()
    (bare,), (wider,) = compared(side(a), side(b), 0), compared(side(a), side(b), 0.3)
    assert bare.interval == approx(np.exp(expected)) and bare.verdict == "slower"
    assert wider.interval[0] < bare.ratio / 1.3 and wider.verdict == "same"


def test_configurations_that_share_their_rounds_noise_do_not_narrow_the_interval():
    a, b = noisy([1], seed=0, deviation=0.1), noisy([1], seed=1, deviation=0.1)
    (one,) = compared(side(a), side(b))
    (many,) = compared(side(a.repeat(50, axis=0)), side(b.repeat(50, axis=0)))
    assert many.uncorrected_interval == approx(one.interval)


def test_more_comparisons_widen_each_interval_and_the_verdict_follows_it():
    a, b = noisy([1], seed=0, deviation=0.04), noisy([1.1], seed=1, deviation=0.04)
    (alone,) = compared(side(a), side(b))
    among = compared(*(side(each.repeat(500, axis=0), sizes=500) for each in (a, b)))[0]
    assert alone.verdict == "slower" and among.uncorrected_interval == approx(alone.interval)
    assert among.verdict == "same" and among.interval[0] < 1 < alone.interval[0]


def test_one_round_gives_a_ratio_and_no_verdict_and_keeps_the_gate_shut():
    a, b = side([[1.0]]), side(noisy([9]))
    (found,) = compared(a, b)
    assert (found.verdict, found.interval, found.notes) == ("same", None, [ONE_ROUND])
    assert found.ratio == approx(9, 0.02) and status(a, b) == UNDECIDED


def test_equal_times_and_two_rounds_give_finite_intervals():
    assert compared(side([[1, 1]]), side([[2, 2]]), 0)[0].interval == approx((2, 2))
    many = compared(side([[1, 3]] * 400, sizes=400), side([[2, 2]] * 400, sizes=400))
    assert np.isfinite(many[0].interval).all() and many[0].interval[0] > 0


def test_only_shared_configurations_count_so_a_larger_search_gains_nothing():
    a, b = side(noisy([1, 2])), side(noisy([1, 2, 0.1, 0.1], seed=1))
    (found,), (gap,) = compared(a, b), gaps(a, b)
    assert (found.ratio, found.configurations) == (approx(1, 0.02), 2)
    assert (gap.kind, gap.configurations) == ("only_in_b", 2) and status(a, b) == PASSED


def test_a_slowdown_of_some_configurations_shows_although_the_mean_hides_it():
    a = side(noisy([1] * 40))
    b = side(noisy([1] * 39 + [1.5], seed=1))
    (found,) = compared(a, b)
    assert found.verdict == "same" and found.parts[0].name == "threads=2, block=19"
    assert (status(a, b), status(a, b, 1.6)) == (WORSE, PASSED)

    (found,) = compared(a, side(noisy([0.8, 1.25] * 20, seed=1)))
    by_value = {part.name: part.verdict for part in found.parts if part.configurations == 20}
    assert found.verdict == "same" and by_value == {"threads=1": "faster", "threads=2": "slower"}


def test_one_slow_run_of_the_baseline_hides_no_slowdown():
    a, b = side([[0.41, 0.44, 1.03, 0.43, 0.43]]), side(noisy([0.61]))
    (found,) = compared(a, b)
    assert (found.ratio, found.verdict) == (approx(1.43, 0.02), "slower") and status(a, b) == WORSE
    assert found.notes == ["1 very slow round(s) of A and 0 of B are left out."]


def test_slow_runs_that_keep_coming_are_a_slowdown():
    every_fourth = np.resize([1, 1, 1, 2.5], 100)
    assert status(side(noisy([1], 100)), side(every_fourth * noisy([1], 100, seed=1))) == WORSE
    one_each = np.exp(np.eye(5))[np.arange(40) % 5]
    (found,) = compared(side(noisy([1] * 40)), side(one_each * noisy([1] * 40, seed=1)))
    assert (found.ratio, found.verdict) == (approx(np.exp(0.2), 0.02), "slower")


def test_noise_that_could_hide_a_large_slowdown_keeps_the_gate_shut():
    assert status(side([[1, 1.01, 4]]), side(noisy([1.5], 3))) == UNDECIDED


def test_a_slow_configuration_without_a_verdict_is_named_or_keeps_the_gate_shut():
    a = side([*noisy([1] * 99, 3).tolist(), [1.09, 0.9, 0.99]])
    for factor, expected in ((1, PASSED), (2, UNDECIDED)):
        b = side([*noisy([1] * 99, 3, seed=1).tolist(), factor * np.array([1.7, 1.5, 1.35])])
        found = gate(Comparison("a", "b", 0, compared(a, b), []), 1.1)
        assert found.status == expected and "block=49" in str(found.reasons + found.not_ruled_out)


def test_the_gate_passes_a_slowdown_within_its_limit_and_doubts_one_with_too_few_rounds():
    a = side(noisy([1] * 100))
    assert status(a, side(noisy([1.09] * 100, seed=1))) == PASSED
    assert status(a, side(noisy([1.12] * 100, seed=1))) == WORSE
    a, b = (side([[time, 1.1 * time]] * 200, sizes=200) for time in (1, 3))
    assert compared(a, b)[0].verdict == "same" and status(a, b) == UNDECIDED
    steady = side([[1, 1, 1]])
    assert status(steady, side([[1, 1.15, 1.25]])) == PASSED
    assert status(steady, side([[1, 3, 9]])) == UNDECIDED


@pytest.mark.parametrize(
    ("in_a", "in_b", "kinds", "expected"),
    [
        ("ok", "timeout", ["failed_in_b"], WORSE),
        ("run_failed", "ok", ["failed_in_a"], PASSED),
        ("compile_failed", "compile_failed", ["failed_in_both"], PASSED),
        ("timeout", "wrong_result", ["failed_in_b", "failed_in_a"], WORSE),
    ],
)
def test_failures(in_a, in_b, kinds, expected):
    a, b = (side(noisy([1, 1]), status=["ok", each]) for each in (in_a, in_b))
    assert [gap.kind for gap in gaps(a, b)] == kinds and status(a, b) == expected
    assert compared(a, b)[0].configurations == 1


def test_a_failure_on_both_sides_does_not_hide_that_b_timed_nothing():
    a = side(noisy([1, 1]), status=["timeout", "ok"])
    found = gaps(a, side(noisy([1]), status="timeout"))
    assert [(gap.kind, gap.configurations) for gap in found][1:] == [("only_in_a", None)]


def test_parameters_match_however_they_are_typed_and_one_sides_own_must_be_constant():
    a, table = side(noisy([1, 2])), side(noisy([2, 1], seed=1)).configurations
    table = table.assign(**{"param.threads": [2.0, 1.0], "param.block": "0", "param.cc": "gcc"})
    (found,) = compared(a, Side(table))
    assert found.configurations == 2 and not found.parts
    both = Side(pd.concat([table, table.assign(**{"param.cc": "clang"})]))
    assert "only B varies cc" in gaps(a, both)[0].reason and status(a, both) == UNDECIDED
    other = Side(table.assign(**{"param.block": 7}))
    assert "@block=0 to A's name and @block=7" in gaps(a, other)[0].reason


def test_counters_that_moved_beyond_their_noise_are_listed_and_never_simulated_against_real():
    def counted(misses, jittery, rare, balance):
        counters = {"misses": misses, "jittery": jittery, "rare": rare, "cycles": 1e9}
        named = {f"counter.{name}": value for name, value in counters.items()}
        return side(noisy([1]), **named, **{"cv.jittery": 0.5, "metric.balance": balance})

    a, b = counted(1e6, 1e6, 1, -2), counted(3e6, 2e6, 5, 2)
    moved = [(each.name, each.ratio) for each in compared(a, b)[0].moved]
    assert moved == [("metric.balance", None), ("counter.misses", 3)]
    (mixed,) = compared(a, Side(b.configurations, simulated=True))
    assert [each.name for each in mixed.moved] == ["metric.balance"]
    assert "simulated" in mixed.notes[0]
