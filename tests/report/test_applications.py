"""The report on applications, from SYNTHETIC imports whose numbers can be worked by hand."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from hwsweep.publish.figure_kinds import KINDS
from hwsweep.report.application_findings import _chance_gains, findings
from hwsweep.report.applications import Sweep, readable
from hwsweep.report.contrasts import contrasts
from hwsweep.report.figures.strong_scaling import SPEEDUP, curve, scales
from hwsweep.report.figures.trade_offs import points
from hwsweep.report.sections import APPLICATIONS
from hwsweep.store.provenance import IGNORES_THREADS
from hwsweep.study.objectives import TIME, objective_named
from testbed.capabilities import needs
from testbed.reports import in_browser, numbers, report_of
from testbed.studies import StudyFolder

FLAGS = "-O3 -DX=$a_1$ <b>50%"
NOISE = (0.99, 1, 1.01)


def solver_rows():
    """Ranks halve the time, threads take off a fifth, and FLAGS halve it. Blocks of 16 and 32 tie.

    Blocks of 64 take 1.5 × as long, and a constraint allows them only on 4 ranks.
    """
    space = product((2, 4), (1, 2), (16, 32, 64), ("-O1", FLAGS, "-Obroken"), enumerate(NOISE))
    for ranks, threads, block, flags, (turn, noise) in space:
        if block == 64 and ranks < 4:
            continue
        time_s = 20 / ranks * 0.8 ** (threads - 1) * {16: 1, 32: 1.001, 64: 1.5}[block] * noise
        time_s /= 1 + (flags == FLAGS)
        row = {"round": turn, "repetition": turn, "status": "ok", "param.affinity": "close"}
        row |= {"param.ranks": ranks, "param.threads": threads}
        row |= {"param.block": block, "param.flags": flags, "region": "solver/run"}
        if flags == "-Obroken":
            yield row | {"status": "compile_failed"}
            yield row | {"status": "compile_failed", "region": "solver/step"}
            continue
        metrics = {"rate": 100 / time_s, "energy_j": time_s * (1 + ranks * threads)}
        metrics["peak_memory_bytes"] = ranks * 2**20
        yield row | {"time_s": time_s, "calls": 1} | {f"metric.{k}": v for k, v in metrics.items()}
        yield row | {"region": "solver/step", "time_s": time_s * 0.006, "calls": 100}
        yield row | {"region": "solver/halo", "time_s": time_s * ranks / 200, "calls": 10}


def search_rows():
    """One round of a search, whose best score is not its fastest."""
    for tile, score in ((1, -3.0), (2, 0.0), (4, 5.0)):
        row = {"region": "guess/run", "round": 0, "repetition": 0, "status": "ok", "calls": 1}
        yield (
            row
            | {"chosen_by": "guided", "param.tile": tile, "time_s": 8 / tile}
            | {"metric.score": score}
        )


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    study = StudyFolder(tmp_path_factory.mktemp("applications"))
    same = {"platform": "a", "size": "big", "group": "time", "counter_source": "none"}
    for name, rows in (("solver", solver_rows()), ("guess", search_rows())):
        pd.DataFrame(rows).assign(**same).to_parquet(study.root / f"{name}.parquet")
    imports = ["solver.parquet", {"files": "guess.parquet", "objective": {"min": "score"}}]
    study.set(platforms={}, objective={"max": "rate"}, imports=imports).build_imports()
    study.page = report_of(study)
    return study


def sweep_of(objective=TIME, region="app/run", size="", **columns):
    rows = pd.DataFrame({name.replace("__", "."): each for name, each in columns.items()})
    rows = rows.assign(status=rows.get("status", "ok"), disturbed=False)
    rows["round_times_s"] = [np.array([each]) for each in rows["time_s"]]
    if objective.metric:
        rows[f"rounds.{objective.metric}"] = [np.array([each]) for each in objective.value(rows)]
    return Sweep(region, size, objective, rows, 0.05)


def said_of(sweep, monkeypatch, warnings=()):
    for name in ("applications", "all_sweeps"):
        monkeypatch.setattr(f"hwsweep.report.application_findings.{name}", lambda _: [sweep])
    results = SimpleNamespace(dataset=SimpleNamespace(warnings=warnings))
    return " ".join(f"{each.sentence} {' '.join(each.doubts)}" for each in findings(results))


def effects_in(outcomes, **parameters):
    table = pd.DataFrame(parameters).assign(outcome=outcomes).sort_values("outcome", kind="stable")
    found = contrasts(table[list(parameters)], table["outcome"].to_numpy(float))
    return {
        tuple(f"{name}{table[name].iloc[each.row]}" for name in each.parameters): each
        for each in found
    }


@pytest.mark.slow
def test_the_findings_go_by_each_regions_objective(reported):
    text = reported.page.text
    assert (
        f'For solver/run at size big, use ranks=4, threads=2, block=16, flags="{FLAGS}". It has '
        "the highest rate among 30: 50. 1 other ties with it."
    ) in text
    assert "the rate improves 2.22× over the median configuration and 5.00× over the worst" in text
    assert "For guess/run at size big, use tile=1. It has the least score among the 3 tried" in text
    assert "best score is -3, while the median configuration has 0 and the worst has 5." in text
    assert "timed only a part of the configurations" in text and "two rounds to test for" in text
    assert (
        "the rate changes by up to 2.00× with " in text and "1.50× with block, 1.25× with" in text
    )
    assert "10 configurations failed" in text and "may grow with the cores" not in text
    assert "8 cores are 2.50× as fast as 2, an efficiency of 62%, at block=16" in text
    assert (
        "as fast as the median one" not in text
        and "affinity=close" not in text.split("Each row gives the")[0]
    )


@pytest.mark.slow
def test_the_tables_name_the_ties_and_count_the_failures(reported):
    assert (
        f'block=32, flags="{FLAGS}" (tied) 49.95 2 s 18.02 J 4 MiB' in reported.page.text
        and "1 30 10 compile_failed" in reported.page.text
    )
    tables = reported.results / "tables"
    assert pd.read_csv(tables / "ties-a.csv")["Value"].tolist() == [50, 49.95]
    assert r"-O3 -DX=\$a\_1\$ $<$b$>$50\%" in (tables / "best-a.tex").read_text()
    # The figures and tables of kernels know only time.
    assert not [*tables.glob("fastest-*"), *reported.results.glob("figures/effects-*")]


@pytest.mark.slow
def test_a_constraint_does_not_bias_an_effect(reported):
    table = numbers(reported, "parameter_effects-a").set_index("setting")
    # Over all the configurations that have it, a block of 64 would seem no worse than the others.
    assert table.loc["block=64", ["effect", "pairs"]].tolist() == approx([1 / 1.5, 4], 1e-5)
    assert table["effect"][["ranks=2", "threads=1", "flags=-O1"]].tolist() == [0.5, 0.8, 0.5]
    assert table.loc["tile=4", ["effect", "scale"]].tolist() == [8, "difference"]


@pytest.mark.slow
def test_scaling_energy_and_shares_by_hand(reported):
    scaling = numbers(reported, "strong_scaling-a")
    assert scaling[["cores", "speedup", "ideal"]].to_numpy().tolist() == [
        *([2, 1, 1], [4, 2, 2], [4, 1.25, 2], [8, 2.5, 4])
    ]
    assert set(scaling["held"]) == {f'block=16, flags="{FLAGS}"'}
    energy = numbers(reported, "time_energy-a")
    front = energy[energy["on_front"]][["time_s", "value", "is_fastest", "is_best"]]
    assert front.to_numpy().tolist() == [[2, 18, True, False], [2.5, 12.5, False, True]]
    shares = numbers(reported, "time_shares-a")
    assert dict(zip(shares["part"], shares["share"], strict=True)) == {"step": 0.6, "halo": 0.2}


@pytest.mark.slow
@needs("chromium")
def test_the_page_in_a_browser_has_no_empty_section_in_its_menu(reported, tmp_path):
    shown = in_browser(reported.results / "report.html", tmp_path)
    assert shown["pictures"] == sum(not spec.is_table for spec in APPLICATIONS.figures)
    assert shown["text"].split("Provenance")[0].split() == [
        *("Answers", "Best", "settings", "More", "findings", "a", "Configurations", "Quality")
    ]


def test_parameters_that_change_together_are_one_factor():
    found = effects_in([1, 3, 2, 4], ranks=[1, 2, 1, 2], threads=[2, 1, 2, 1], opt=[0, 0, 1, 1])
    assert {name: each.effect for name, each in found.items()} == {
        **{("ranks1", "threads2"): 0, ("ranks2", "threads1"): 2},
        **{("opt0",): 0, ("opt1",): 1},
    }


def test_a_value_without_a_pair_is_fitted_if_the_runs_allow_it():
    # In a Latin square, no two runs differ in one parameter alone.
    a, b = np.divmod(np.arange(16), 4)
    c, covered = (a + b) % 4, []
    for noise in np.random.default_rng(0).normal(0, 0.05, (25, 16)):
        found = effects_in(a + 10 * b + 100 * c + noise, a=a, b=b, c=c)
        for name, truth in (("a3", 3), ("b1", 10), ("c2", 200)):
            assert found[name,].method == "model" and found[name,].effect == approx(truth, abs=0.2)
            covered.append(found[name,].low < truth < found[name,].high)
    assert 0.85 < np.mean(covered) < 1
    # This run brings a new value of two parameters at once.
    found = effects_in([*(a + b + c + noise), 50], a=[*a, 4], b=[*b, 4], c=[*c, 0])
    assert [found[name,].method for name in ("a4", "b4", "a3")] == [*["confounded"] * 2, "model"]


def test_the_reference_is_a_value_that_has_a_pair():
    found = effects_in([1, 2, 4], threads=[32, 2, 1], bound=[0, 1, 1])
    assert [found[name,].method for name in ("threads32", "threads2", "threads1")] == [
        *("confounded", "reference", "one pair")
    ]


def test_scaling_passes_over_a_best_setting_that_ran_on_one_core_count():
    sweep = sweep_of(param__threads=[8, 1, 2, 4], param__tile=[1, 2, 2, 2], time_s=[1, 8, 4, 5])
    assert curve(sweep)[["cores", SPEEDUP, "held"]].to_numpy().tolist() == [
        *([1, 1, "tile=2"], [2, 2, "tile=2"], [4, 1.6, "tile=2"])
    ]
    assert not scales(sweep_of(param__threads=[1, 2], param__ranks=[2, 1], time_s=[1, 2]), SPEEDUP)


def test_a_problem_that_grows_with_the_ranks_is_doubted(monkeypatch):
    columns = {"param__ranks": [1, 8], "time_s": [10, 11], "metric__zones": [100, 730]}
    said = said_of(sweep_of(objective_named("max:zones"), **columns), monkeypatch)
    assert "8 cores are 0.91× as fast as 1" in said and "may grow with the cores" in said


def test_of_equal_readings_an_import_s_own_name_for_threads_decides_as_in_its_label():
    columns = {"param__nthreads": [4, 2], "time_s": [1, 2], "metric__energy_j": [10, 10]}
    sweep = replace(sweep_of(objective_named("min:energy_j"), **columns), is_openmp=True)
    assert sweep.best["param.nthreads"] == 2


def test_equal_readings_of_a_coarse_meter_are_equal(monkeypatch):
    energies = [9, 396, 396 - 1e-11, 432]
    sweep = sweep_of(
        objective_named("min:energy_j"),
        param__tile=[1, 2, 3, 4],
        time_s=[1, 8, 5, 4],
        metric__energy_j=energies,
        status=["timeout", "ok", "ok", "ok"],
    )
    table = points(sweep, of_energy=True).set_index("configuration")
    assert list(table.index[table["on_front"]]) == ["tile=4", "tile=3"]
    said = said_of(sweep, monkeypatch)
    assert (
        "use tile=3. It has the least energy among 4: 396 J" in said
        and "1 other has the same" in said
    )
    assert "8.3% less than the fastest, tile=4, for 25% more time" in said
    assert "A configuration that timed out might have won" in said


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        (
            {"partial": True, "space_size": 96},
            "use opt=2. It has the least time among the 2 tried of 96",
        ),
        ({"status": "wrong_result"}, "no configuration worked, of the 2 tried"),
        ({"status": ["ok", "run_failed"]}, "only opt=1 worked, of the 2 tried. Its time is 2 s"),
        ({"param__opt": ["-O2", ""]}, 'use opt="". It has the least time among 2: 1 s'),
        ({"param__opt": [1], "time_s": [3]}, "only one configuration was tried. Its time is 3 s"),
    ],
)
def test_a_finding_claims_no_more_than_was_tried(columns, said, monkeypatch):
    sweep = sweep_of(**{"param__opt": [1, 2], "time_s": [2, 1]} | columns)
    assert said in said_of(sweep, monkeypatch)


def test_a_gain_among_ties_is_doubted(monkeypatch):
    sweep = sweep_of(param__opt=[1, 2, 3], time_s=[1, 1.5, 2])
    for spread, is_doubted in ((1.001, False), (3, True)):
        rounds = [each * np.array([1 / spread, 1, spread]) for each in sweep.rows["time_s"]]
        said = said_of(replace(sweep, rows=sweep.rows.assign(round_times_s=rounds)), monkeypatch)
        assert ("over the median may be noise" in said) == is_doubted


def test_the_doubt_names_no_median_of_two_configurations():
    sweep = sweep_of(param__opt=[1, 2], time_s=[1, 1.1])
    rounds = [each * np.array([0.5, 1, 2]) for each in sweep.rows["time_s"]]
    (doubt,) = _chance_gains([replace(sweep, rows=sweep.rows.assign(round_times_s=rounds))])
    assert doubt.endswith("so the gain may be noise.")


@pytest.mark.parametrize(("program", "doubts"), [("app", 2), ("other", 0)])
def test_an_ignored_thread_count_is_a_doubt_of_the_winner_and_the_scaling(
    program, doubts, monkeypatch
):
    sweep = sweep_of(param__threads=[1, 2], time_s=[1, 1.1])
    said = said_of(sweep, monkeypatch, [program + IGNORES_THREADS])
    assert "fastest on 1 core" in said
    assert said.count("may have ignored the thread count") == doubts


def test_a_sweep_in_which_nothing_worked_has_no_ties_to_doubt():
    assert _chance_gains([sweep_of(param__opt=[1, 2], time_s=[1, 2], status="run_failed")]) == []


def test_of_many_sweeps_the_longest_regions_are_shown_at_their_largest_size():
    sweeps = [
        sweep_of(region=f"p{number}", size=size, time_s=[seconds * scale])
        for number, seconds in enumerate((3, 1, 2))
        for size, scale in (("small", 1), ("large", 10))
    ]
    assert readable(sweeps, 6) == sweeps
    assert [(s.region, s.size) for s in readable(sweeps, 2)] == [("p0", "large"), ("p2", "large")]


def test_of_many_values_the_figure_keeps_the_extremes():
    effects = [5.0, 1, 9, *np.linspace(2, 3, 45)]
    table = pd.DataFrame({"setting": [f"n={n}" for n in range(48)], "effect": effects})
    table = table.assign(region="r", size="", parameter="n", low=effects, high=effects)
    table = table.assign(method="pairs", objective="time", scale="ratio", partial=False)
    panel = KINDS["parameter_effects"].spec.draw(table, None).axes[0]
    labels = [each.get_text() for each in panel.get_yticklabels()]
    assert len(labels) <= 7 and {"n=0", "n=1", "n=2", "n=47"} <= set(labels)
