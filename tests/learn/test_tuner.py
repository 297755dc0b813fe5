"""The Tuner, its replay and the search job. Spaces that are made here are SYNTHETIC."""

import itertools
import json
import logging
import pickle
import random
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, spearmanr
from sklearn import metrics

from hwsweep import Tuner
from hwsweep.analyses.job import Job
from hwsweep.analyses.search import opentuner_search, replay
from hwsweep.analyses.search.history import Histories
from hwsweep.analyses.search.ranking import rank_held_out
from hwsweep.analyses.search.replay import Needed, Recording
from hwsweep.analyses.search.result import RegionSearch
from hwsweep.analyses.search.section import SECTION
from hwsweep.analyses.search_sweeps import recorded_sweeps
from hwsweep.learn import surrogate
from hwsweep.publish import page
from testbed.opentuner_driver import own_driver
from testbed.reports import numbers, report_of


def grid(**values):
    return pd.DataFrame(itertools.product(*values.values()), columns=list(values))


SMALL = grid(block=[16, 32, 64], layout=["row", "col"], cache=[True, False])
LARGE = grid(x=2 ** np.arange(9), y=2 ** np.arange(7), tile=range(1, 9), mode=list("abcd"))


def valley(best_x=5, mode="c"):
    """LARGE's times: least at one point, with a long tail, and failures beside the best."""
    x, y = np.log2(LARGE["x"]), np.log2(LARGE["y"])
    slowness = 0.3 * abs(x + y - best_x - 2) + 0.2 * abs(y - 2) + 0.1 * abs(LARGE["tile"] - 3)
    return np.exp(slowness + 0.4 * (LARGE["mode"] != mode)).where(x + y < 10).to_numpy()


def tries(history=None, seeds=3):
    search, space = partial(replay.tuner_search, history=history), Recording(LARGE, valley())
    runs = [replay.needed(replay.replay(search, space, seed, 150)) for seed in range(seeds)]
    return replay.median_needed(runs).tries


def asked(tuner, count, time_of=lambda each: 1 + each["x"] / each["y"] + each["tile"]):
    sequence = []
    for _ in range(count):
        sequence.append(tuner.ask())
        tuner.tell(sequence[-1], time_of(sequence[-1]))
    return sequence


class TestSearching:
    @pytest.mark.slow
    def test_history_helps_and_useless_history_is_set_aside(self):
        alone = tries()
        assert alone < len(LARGE) / 20  # A tenth of what random search needs.
        similar, opposite = valley(best_x=6), 1 / valley()
        shuffled = np.random.default_rng(0).permutation(valley())
        platforms = {"a": 1000 * similar, "b": opposite, "c": shuffled}
        sweeps = [LARGE.assign(platform=name, time_s=each) for name, each in platforms.items()]
        assert tries(sweeps[0]) < alone / 2
        assert tries(pd.concat(sweeps)) < alone
        assert tries(sweeps[1]) <= 1.5 * alone and tries(sweeps[2]) <= 1.5 * alone

    @pytest.mark.parametrize("followed", range(4))
    def test_the_first_picks_find_whichever_history_is_followed(self, followed):
        times = [valley(*each) for each in ((1, "a"), (3, "b"), (5, "c"), (7, "d"))]
        history = pd.concat(LARGE.assign(platform=n, time_s=each) for n, each in enumerate(times))
        space = Recording(LARGE, 40 * times[followed])
        search = partial(replay.tuner_search, history=history)
        found, plain = (
            replay.needed(replay.replay(each, space, 0, 3))
            for each in (search, replay.sorted_search(space, history))
        )
        assert found.reached and not plain.reached

    def test_picks_asked_for_together_cover_the_histories(self):
        times = [valley(*each) for each in ((1, "a"), (3, "b"), (5, "c"), (7, "d"))]
        history = pd.concat(LARGE.assign(platform=n, time_s=each) for n, each in enumerate(times))
        tuner = Tuner(LARGE, history)
        batch = [tuner.ask() for _ in range(5)]
        for each in times:
            assert LARGE.loc[np.nanargmin(each)].to_dict() in batch

    def test_later_picks_asked_for_together_are_spread_out(self, monkeypatch):
        def distance():
            total, time_of = 0, Recording(LARGE, valley()).by_values
            for seed in range(4):
                tuner = Tuner(LARGE, random_state=seed)
                asked(tuner, 12, lambda each: time_of[tuple(each.values())])
                batch = pd.DataFrame(tuner.ask() for _ in range(8)).to_numpy()
                total += (batch[:, None] != batch).sum()
            return total

        aware = distance()
        monkeypatch.setattr(Tuner, "_pending", lambda _: np.empty(0, int))
        assert aware > 1.15 * distance()

    def test_a_tenth_of_a_sweep_helps_though_it_lacks_the_best(self):
        sweep = LARGE.assign(platform="a", time_s=valley())
        sweep = sweep.drop(sweep["time_s"].idxmin())
        helped = [tries(sweep.sample(200, random_state=n), seeds=1) for n in range(7)]
        assert np.median(helped) < 0.4 * tries(seeds=7)

    def test_a_seed_fixes_the_sequence_also_across_a_pickle(self):
        state = random.getstate(), np.random.get_state()[1].copy()
        whole = asked(Tuner(LARGE, random_state=3), 16)
        tuner = Tuner(LARGE, random_state=3)
        assert asked(tuner, 8) + asked(pickle.loads(pickle.dumps(tuner)), 8) == whole
        assert asked(Tuner(LARGE, random_state=4), 3) != whole[:3]
        assert random.getstate() == state[0] and (np.random.get_state()[1] == state[1]).all()

    def test_a_warm_start_with_more_results_than_are_modelled_finds_the_best_at_once(self):
        tuner, sweep = Tuner(LARGE), LARGE.assign(time_s=valley())
        best = sweep["time_s"].idxmin()
        for row in sweep.drop(best).sample(900, random_state=0).to_dict("records"):
            tuner.tell(row, row["time_s"])
        assert LARGE.loc[best].to_dict() in [tuner.ask() for _ in range(10)]

    def test_the_models_gradient_is_that_of_its_posterior(self):
        generator = np.random.default_rng(0)
        features, targets = generator.normal(size=(9, 3)), generator.normal(size=9) / 4
        model = surrogate.Surrogate([surrogate.Block(2, 0.5, 0.1), surrogate.Block(1, 1, 0.2)])
        model.fit(features, targets, steps=3)

        def log_posterior(logs):
            relevance, variance = np.exp(logs[:4]).reshape(2, 2)[:, [0, 0, 1]]
            distance = np.sqrt((features[:, None] - features) ** 2 @ relevance)
            kernel = np.exp(logs[4] - distance) * (1 + distance) + features * variance @ features.T
            kernel += 1 + (np.exp(logs[5]) + 1e-6) * np.eye(9)
            prior = ((logs - model._prior) ** 2).sum() / 2 / surrogate._LOG_DEVIATION**2
            return multivariate_normal(cov=kernel).logpdf(targets) - prior

        expected = approx_fprime(model._logs, log_posterior, 1e-6)
        assert model._condition(targets) == pytest.approx(expected, abs=1e-3)


class TestWhatUsersGiveIt:
    @pytest.mark.parametrize("time_of", [lambda each: each["block"], lambda _: 1, lambda _: None])
    @pytest.mark.parametrize("with_history", [False, True])
    def test_every_candidate_comes_once_as_plain_values(self, time_of, with_history):
        distinct = SMALL.assign(rate=SMALL["block"] / 10, fixed=7, chunk=[None, "x", 3] * 4)
        candidates = pd.concat([distinct, distinct[:5]]).set_axis(["same"] * 17)
        history = candidates.assign(platform="a", time_s=range(1, 18)) if with_history else None
        before = candidates.copy(), with_history and history.copy()
        tuner = Tuner(candidates, history)
        sequence = [tuner.ask(), tuner.ask(), *asked(tuner, 10, time_of)]
        assert sorted(map(json.dumps, sequence)) == sorted(
            map(json.dumps, distinct.to_dict("records"))
        )
        assert candidates.equals(before[0]) and (history is None or history.equals(before[1]))
        assert tuner.remaining == 0
        with pytest.raises(ValueError, match="exhausted: all 12"):
            tuner.ask()

    def test_a_single_candidate(self):
        tuner = Tuner(SMALL[:1], SMALL.assign(platform="a", time_s=range(1, 13)))
        assert asked(tuner, 1, lambda _: 2) == [tuner.best[0]] == SMALL[:1].to_dict("records")

    def test_parameters_with_very_many_values(self):
        candidates = pd.DataFrame(
            {"rate": np.linspace(-1, 1, 400), "name": list(map(str, range(400)))}
        )
        tuner = Tuner(candidates)
        asked(tuner, 25, lambda each: 1 + abs(each["rate"] - 0.3))
        assert tuner.best[1] < 1.02

    def test_untidy_history_still_names_the_best(self):
        sweep = SMALL.assign(platform="a", time_s=[5, None, np.inf, 4, 2, 6, 7, np.nan, 8, 9, 3, 3])
        lucky = [sweep[:1].assign(time_s=0.1), sweep[:1]]
        foreign = sweep[:1].assign(block=128, time_s=0.01)
        history = pd.concat([sweep[:-1], *lucky, foreign]).assign(note="x", n=99, rate=0.1)
        candidates = SMALL.assign(n=1, rate=np.float32(0.1), unknown_there=1)
        for kind in (float, str):
            first = Tuner(candidates, history.astype({"block": kind})).ask()
            assert SMALL.loc[4].to_dict().items() <= first.items()

    def test_history_that_says_nothing(self):
        unaided = Tuner(SMALL).ask()
        assert Tuner(SMALL, pd.DataFrame()).ask() == unaided
        for sweep in (SMALL.assign(time_s=None), SMALL.assign(block=1, time_s=range(1, 13))):
            with pytest.warns(UserWarning, match="history is ignored"):
                assert Tuner(SMALL, sweep.assign(platform="a")).ask() == unaided

    def test_results_told_unasked_or_twice(self):
        tuner, first = Tuner(SMALL[:2]), {"block": 16.0, "layout": "row", "cache": np.True_}
        assert tuner.best is None
        for time_s in (9, None, 2.0, np.float32(3)):
            tuner.tell(first, time_s)
        assert tuner.best == (first, 3)
        assert tuner.ask() == first | {"cache": False}

    @pytest.mark.parametrize(
        ("call", "message"),
        [
            (lambda: Tuner(SMALL[:0]), "empty"),
            (lambda: Tuner({"a": [1]}), "must be a DataFrame"),
            (lambda: Tuner(pd.DataFrame({"a": [[1], [2]]})), "'a' needs numbers or text"),
            (lambda: Tuner(SMALL.assign(time_s=1)), "parameters alone"),
            (lambda: Tuner(SMALL, SMALL[["block", "cache"]]), "layout, platform, time_s"),
            (lambda: Tuner(SMALL, SMALL.assign(platform="a", time_s=0)), "time_s of 0"),
            (lambda: Tuner(SMALL, SMALL.assign(platform="a", time_s="oops")), "no number"),
            (lambda: Tuner(SMALL).tell({"block": 16}, 1), "lacks the parameter 'layout'"),
            (lambda: Tuner(SMALL).tell({"block": 17}, 1), "No candidate has block = 17"),
            (lambda: Tuner(SMALL[1:]).tell(SMALL.loc[0], 1), "not among the candidates"),
            (lambda: Tuner(SMALL).tell(SMALL.loc[0], -1), "above 0"),
            (lambda: Tuner(SMALL).tell(SMALL.loc[0], "1"), "above 0"),
        ],
    )
    def test_mistakes_are_named(self, call, message):
        with pytest.raises((ValueError, TypeError), match=message):
            call()

    def test_it_loads_no_heavy_library(self):
        code = "import hwsweep, sys; hwsweep.Tuner; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        assert "scipy" in loaded and not {"torch", "xgboost", "sklearn"} & set(loaded)


class TestReplay:
    def test_failures_count_and_a_run_ends_near_the_best_or_at_the_cap(self):
        space = Recording(SMALL[:5], np.array([np.nan, 4, 8, 2.08, 2]))

        def in_order(recording, _):
            yield from recording.times

        whole, cut = (replay.replay(in_order, space, 0, cap) for cap in (9, 3))
        assert whole.tolist() == [np.inf, 2, 2, 1.04]
        assert [str(replay.needed(run)) for run in (whole, cut)] == ["4", "over 3"]
        curves = replay.quartile_curves([whole, whole, np.array([1.0])])
        assert (curves.tries, curves.median) == ([1, 2, 4], [None, 2, 1.04])

    @pytest.mark.parametrize(
        ("runs", "median"),
        [
            ([(3, True), (9, True), (9, False)], "9"),
            ([(3, True), (9, False), (9, False)], "over 9"),
            ([(2, False), (5, True), (9, True)], "over 4"),
        ],
    )
    def test_a_median_that_a_cut_run_could_move_is_a_bound(self, runs, median):
        assert str(replay.median_needed([Needed(*run) for run in runs])) == median

    def test_opentuner_is_seeded_counts_each_candidate_once_and_leaves_no_trace(
        self, tmp_path, monkeypatch
    ):
        monkeypatch.chdir(tmp_path)
        before = random.getstate(), logging.Formatter, list(logging.root.handlers)
        space = Recording(SMALL[3:], np.array([np.nan, *range(1, 9)]))
        runs = [
            list(itertools.islice(opentuner_search.opentuner_search(space, s), 7))
            for s in (1, 2, 1)
        ]
        assert str(runs[0]) == str(runs[2]) != str(runs[1])
        assert len(set(map(str, runs[0]))) == 7
        assert (random.getstate(), logging.Formatter, logging.root.handlers) == before
        assert not list(tmp_path.iterdir())

    @pytest.mark.slow
    @pytest.mark.filterwarnings("ignore")
    def test_opentuner_proposes_the_same_under_its_own_driver(self, monkeypatch):
        candidates = grid(x=range(8), y="abcd", z=range(4)).query("x != z")
        times = 1 + np.random.default_rng(0).random(len(candidates))
        space = Recording(candidates, np.where(times > 1.9, np.nan, times))

        def proposals():
            return list(itertools.islice(opentuner_search.opentuner_search(space, 0), 70))

        ours = proposals()
        monkeypatch.setattr(opentuner_search, "_Driver", own_driver)
        assert len(ours) == 70 and np.array_equal(ours, proposals(), equal_nan=True)

    def test_opentuner_is_given_up_when_it_finds_nothing_new(self, monkeypatch):
        monkeypatch.setattr(opentuner_search, "_MOST_FRUITLESS_ROUNDS", 3)
        diagonal = pd.DataFrame(dict.fromkeys("abcde", range(30)))
        space = Recording(diagonal, np.arange(1.0, 31))
        run = replay.replay(opentuner_search.opentuner_search, space, 0, 600)
        assert str(replay.needed(run)) == "over 0"


class TestRanking:
    def test_the_scores_are_the_usual_ones(self):
        generator = np.random.default_rng(0)
        here, there = (np.exp(generator.normal(np.arange(200) / 100, 0.3)) for _ in range(2))
        candidates = grid(x=range(200))
        history = candidates.assign(platform="a", time_s=there)
        found = rank_held_out(Recording(candidates, here), history, 0).methods.ranking.as_json()
        truth, picked = (times <= np.sort(times)[9] for times in (here, there))
        expected = {
            name: getattr(metrics, f"{name}_score")(truth, picked)
            for name in ("accuracy", "precision", "recall", "f1")
        }
        expected["roc_auc"] = metrics.roc_auc_score(truth, -there)
        expected["spearman"] = spearmanr(here, there).statistic
        for top in (1, 5, 10):
            expected[f"regret_top_{top}"] = here[np.argsort(there)[:top]].min() / here.min()
        assert found == pytest.approx(expected)

    def test_the_plain_sort_puts_last_what_failed_somewhere(self):
        space = Recording(SMALL[:4], np.arange(4.0))
        times = {"a": [None, 1, 8, 2], "b": [10, 90, 20, 20]}
        history = pd.concat(SMALL[:4].assign(platform=k, time_s=v) for k, v in times.items())
        assert list(replay.sorted_search(space, history)(space, 0)) == [3, 1, 2, 0]

    def test_the_plain_sort_does_not_take_unmeasured_for_failed(self):
        space = Recording(SMALL[:4], np.arange(4.0))
        full, partial = SMALL[:3].assign(time_s=[4, 3, 1]), SMALL[:2].assign(time_s=[40, 30])
        history = pd.concat([full.assign(platform="a"), partial.assign(platform="b")])
        assert list(replay.sorted_search(space, history)(space, 0)) == [2, 1, 0, 3]

    def test_a_pick_that_fails_has_no_regret_and_the_next_ones_count(self):
        here = np.array([np.nan, 6, 4, *[9] * 8, 2])
        history = SMALL.assign(platform="a", time_s=range(1, 13))
        methods = rank_held_out(Recording(SMALL, here), history, 0).methods.as_json()
        assert methods["fixed"] == {"regret_top_1": None}
        assert [methods["ranking"][f"regret_top_{n}"] for n in (1, 5, 10)] == [None, 2, 2]


class TestTheJob:
    def build(self, study, *tables):
        pd.concat(tables).to_csv(study.root / "sweeps.csv", index=False)
        study.config["platforms"] = {}
        study.set(imports=[{"files": "sweeps.csv", "time_unit": "s"}]).build_imports()
        return study.open()

    def run(self, opened, platform, region):
        Job(opened, "search", platform, region).run()
        (path,) = opened.layout.results.glob(f"models/{platform}/**/search.json")
        return json.loads(path.read_text()), path.parent

    def section(self, *searches):
        module = page.environment().get_template(str(SECTION.template)).make_module({"index": []})
        analysed = {"search": list(map(RegionSearch.model_validate, searches))}
        platform = SimpleNamespace(name="a", analysed=analysed, unanalysed={})
        return " ".join(module.section(platform).split())

    @pytest.mark.slow
    def test_history_is_the_other_platforms_at_the_nearest_size(self, study, monkeypatch):
        monkeypatch.setattr(opentuner_search, "is_installed", lambda: False)
        rows = grid(tile=range(1, 33)).add_prefix("param.").assign(region="=<b>")
        rising = rows["param.tile"]
        opened = self.build(
            study,
            *(rows.assign(platform="a", size=n, time=rising) for n in (1000, 8, 90, 200, 20)),
            rows.assign(platform="b", size=8, time=rising),
            rows.assign(platform="b", size=500, time=np.roll(rising, 1)),
        )
        result, folder = self.run(opened, "a", "=<b>")
        sizes = {each["size"]: each for each in result["sizes"]}
        assert {k: v["history"][0]["size"] for k, v in sizes.items()} == {
            "8": "8",
            "90": "500",
            "1000": "500",
        }
        assert sizes["8"]["methods"]["tuner_with_history"]["tries"] == 1
        assert sizes["1000"]["methods"]["sorted_by_history"]["tries"] == 32
        assert sizes["1000"]["held_out"]["methods"]["ranking"]["regret_top_1"] == 2
        table = pd.read_csv(folder / "tries.csv")
        assert len(table) == 3 * 4 * 11 and set(table["region"]) == {"'=<b>"}
        text = self.section(result)
        assert "OpenTuner is left out" in text and "b at 500" in text
        assert "&lt;b&gt;" in text and "<b>" not in text
        assert "A plain sort by that history needs" in report_of(study, "search", "tries").text
        curves = numbers(study, "search-a")
        assert curves["method"].nunique() == 4 and set(curves["size"]) == {1000}

    @pytest.mark.slow
    def test_openmp_is_searched_by_the_objective_without_the_default(self, study):
        rows = grid(threads=[1, 2, 4, 8], schedule=["static", "guided"], affinity=["close"])
        rows.loc[8] = [8, "static", "unbound"]
        times = 0.4 + 1 / rows["threads"] + 0.2 * (rows["schedule"] == "guided")
        table = rows.add_prefix("param.").assign(platform="a", region="loop", time=times)
        opened = self.build(study, table)
        (sweep,) = recorded_sweeps(opened, "a", "loop")
        assert sorted(sweep.costs) == pytest.approx(sorted((rows["threads"] * times**2)[:8]))
        (by_time,) = recorded_sweeps(study.set(objective="time").open(), "a", "loop")
        assert sorted(by_time.costs) == pytest.approx(sorted(times[:8]))

        result, _ = self.run(opened, "a", "loop")
        assert list(result["sizes"][0]["methods"]) == ["tuner", "random", "opentuner"]
        result["sizes"][0]["methods"]["random"] |= {"tries": 600, "reached": False}
        assert "over 600" in self.section(result) and "second platform" in self.section(result)

    def test_small_and_partial_sweeps_are_history_but_not_truth(self, study):
        rows = grid(tile=range(1, 11)).add_prefix("param.").assign(region="k", time=range(1, 11))
        opened = self.build(study, rows[:7].assign(platform="a"), rows.assign(platform="b"))
        small, _ = self.run(opened, "a", "k")
        assert "Not replayed: k. A replay needs 8 configurations" in self.section(small)
        path = opened.layout.dataset("b") / "configurations.parquet"
        pd.read_parquet(path).assign(partial=True).to_parquet(path)
        assert "Only part of its space" in self.run(opened, "b", "k")[0]["unavailable"]
        assert self.history(opened, "k") == [{"platform": "b", "size": "", "shared": 7}]

    def history(self, opened, region):
        sweeps = recorded_sweeps(opened, "a", region)
        known = Histories(Job(opened, "search", "a", region), sweeps).of(sweeps[-1])
        return [source.as_json() for source, _ in known]

    def test_a_lone_platform_learns_from_other_applications_or_else_other_sizes(self, study):
        rows = grid(tile=range(1, 33)).add_prefix("param.").assign(platform="a", time=range(1, 33))
        own = [rows.assign(region=r, size=n) for r in ("lulesh/a", "lulesh/b") for n in (1, 2, 4)]
        sources = self.history(self.build(study, *own), "lulesh/a")
        assert [(each.get("region"), each["size"]) for each in sources] == [
            (None, "2"),
            (None, "1"),
        ]

        others = [rows.assign(region=r, size=n) for r in ("amg/a", "cg/a") for n in (1, 3)]
        opened = self.build(study, *own, *others)
        assert [(each["region"], each["size"]) for each in self.history(opened, "lulesh/a")] == [
            (region, size) for size in "31" for region in ("amg/a", "cg/a")
        ]
        result, _ = self.run(opened, "a", "lulesh/a")
        assert "2 other regions" in self.section(result) and "second platform" in self.section(
            result
        )
