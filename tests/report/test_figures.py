"""Figures, tables and the report, on SYNTHETIC sweeps whose numbers can be worked by hand."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx

from hwsweep.dataset.size_order import sizes_in_order
from hwsweep.deferred import Deferred
from hwsweep.errors import HwsweepError
from hwsweep.project.manifest import write_manifest
from hwsweep.publish.figure_files import FigureFault
from hwsweep.publish.figure_kinds import ANALYSIS_SECTIONS, KINDS, Kind, kinds_in
from hwsweep.publish.figures import write_figure
from hwsweep.report.latex import as_latex
from hwsweep.report.sections import SETTINGS
from hwsweep.study.grid import Configuration, Shard
from testbed import synthetic
from testbed.capabilities import needs
from testbed.reports import in_browser, numbers, report_of
from testbed.studies import DYNAMIC, STATIC, StudyFolder, stamps

NAME = "=<img src=x onerror=alert(1)>$\\k_1&"
# By tile, with `unroll` 1. Unrolling doubles a time. On c, the tile of 16 fails.
TIMES = {"a": [1, 2, 4], "b": [30, 10, 20], "<b>c</b>": [5, None, 3]}


def gpu_rows():
    generator = np.random.default_rng(0)
    for (gpu, times), place, unroll, region, _ in product(
        TIMES.items(), range(3), (1, 2), (NAME, "other"), range(3)
    ):
        time_s, misses = times[place] and times[place] * unroll, generator.uniform(1, 9)
        counters = {"cycles": 100, "misses": misses, "hits": 10 - misses, "own": region == NAME}
        yield {"platform": gpu, "region": region, "status": "ok" if time_s else "run_failed"} | {
            "param.tile": 8 * 2**place,
            "param.unroll": unroll,
            "time_s": time_s,
            **{f"counter.{name}": float(value) for name, value in counters.items() if time_s},
        }


@pytest.fixture(scope="module")
def gpus(tmp_path_factory):
    study = StudyFolder(tmp_path_factory.mktemp("gpus"))
    pd.DataFrame(gpu_rows()).to_csv(study.root / "gpus.csv", index=False)
    study.set(platforms={}, imports="gpus.csv").build_imports()
    # Only the comparison needs the others.
    study.set(figures={"all": {"platforms": "a"}, "portability": {"platforms": "*"}})
    study.page = report_of(study)
    return study


@pytest.fixture
def cpu(study):
    """Two threads halve the time of the larger size only. Rounds lie 10% to either side."""
    study.set(threads=[1, 2], sizes=["L1x0.5", "L2x2"], openmp=[STATIC, DYNAMIC], rounds=3)
    pin = synthetic.pin(platform=study.set(repetitions=3).open().config.platforms["local"])
    for size, parallel in (("L1x0.5", 4), ("L2x2", 1)):
        blocks = synthetic.blocks([3] * 3, Configuration(32, "unbound", "static", 0), rounds=3)
        for threads, schedule in product((1, 2), ("static", "dynamic")):
            time_s = (parallel if threads == 2 else 2) * (1 if schedule == "static" else 1.01)
            setting = Configuration(threads, "close", schedule, 0)
            blocks += synthetic.blocks(np.multiply([0.9, 1, 1.1], time_s), setting, rounds=3)
        shard = Shard("local", "stream/triad", size)
        synthetic.store_blocks(study.results / "store", blocks, shard, pin)
        write_manifest(study.open().layout, shard, None, None)
    study.build_dataset()
    return study


def test_every_declaration_names_code_that_exists():
    sections = {kind.section.anchor: kind.section for kind in KINDS.values()}
    named = [each for k in KINDS.values() for each in (k.spec.numbers, k.spec.draw)]
    named += [each for s in sections.values() for each in (s.findings, s.caveats)]
    deferred = [d for each in named if isinstance(d := getattr(each, "func", each), Deferred)]
    assert len(deferred) > len(KINDS) and all(callable(each.load()) for each in deferred)


@pytest.mark.parametrize(
    "sizes", [("MINI", "SMALL", "LARGE"), ("64K", "2M", "1G"), ("4096x16", "512x512")]
)
def test_sizes_are_ordered_whatever_they_are_called(sizes):
    rows = pd.DataFrame({"size": sizes, "time_s": range(len(sizes)), "working_set_bytes": 0})
    assert sizes_in_order(rows[::-1]) == list(sizes)


@pytest.mark.slow
def test_scaling_and_labels_by_hand(cpu):
    page = report_of(cpu, "speedup", "pi_by_threads", "best_schedule", "best_affinity", "labels")
    speedup = numbers(cpu, "speedup-local").set_index(["size", "threads"])
    assert speedup.loc[("L2x2", 2), ["speedup", "low", "high"]].tolist() == approx(
        [2, 1.8 / 1.1, 2.2 / 0.9], 1e-5
    )
    assert speedup.index[speedup["is_label"]].tolist() == [("L1x0.5", 1), ("L2x2", 2)]
    assert set(speedup["l2_bytes"]) == {synthetic.HARDWARE.l2}
    assert numbers(cpu, "pi_by_threads-local")["pi"].tolist() == [1, 8, 1, 0.5]
    best = numbers(cpu, "best_schedule-local")
    assert (set(best["schedule"]), set(best["tied_with"])) == ({"static"}, {"dynamic"})
    caption = (cpu.results / "figures/speedup-local.tex").read_text()
    assert f"Platform: local ({synthetic.HARDWARE.model})." in caption
    assert "Best thread count: least Pi." in caption and "A round repeats" in caption
    assert "Capped" not in (cpu.results / "tables/labels-local.captioned.tex").read_text()
    table = (cpu.results / "tables/labels-local.tex").read_text()
    assert r"stream/triad & L2x2 & 2 & close static & 1000 & 3.000 & 1 \\" in table
    assert "For stream/triad at size L2x2, use 2 threads with close static (1 s)." in page.text
    assert "The best settings run 2.12× as fast as a run with OpenMP's default" in page.text
    assert "In 2 of 2 sweeps, another choice ties with the best" in page.text
    assert "Not drawn: Best affinity. It needs a sweep of an OpenMP region over two" in page.text


def test_no_curve_by_size_joins_two_precisions():
    sizes = ["67-float", "90-float", "67-double", "90-double"]
    times = dict.fromkeys(("time_s", "low", "high"), (1.0, 4.0, 2.0, 5.0))
    table = pd.DataFrame({"size": sizes, "working_set_bytes": [18e3, 32e3, 36e3, 65e3]} | times)
    table = table.assign(region="atax", size_rank=range(4), threads=1, is_label=True, disturbed=0)
    panels = KINDS["time"].spec.draw(table.assign(range_of="rounds"), None).axes
    curves = {panel.get_title(): list(panel.lines[0].get_ydata()) for panel in panels}
    assert curves == {"atax, float": [1, 4], "atax, double": [2, 5]}


@pytest.mark.slow
def test_the_config_selects_rows_and_width_and_only_what_changed_is_drawn_again(cpu):
    own = {"kind": "time_by_threads", "sizes": "l2x2.0", "width": "127mm"}
    report_of(cpu.set(figures={"fig3": own}), "time_by_threads")
    assert set(numbers(cpu, "fig3-local")["size"]) == {"L2x2"}
    for name, points in (("fig3", "360"), ("time_by_threads", "244.8")):
        pdf = (cpu.results / f"figures/{name}-local.pdf").read_bytes()
        assert re.search(rb"/MediaBox \[ 0 0 (\S+) ", pdf)[1].decode() == points
        assert b"/Type3" not in pdf
    assert Image.open(cpu.results / "figures/fig3-local.png").width == 1500

    before = stamps(cpu.results / "figures")
    report_of(cpu.set(figures={"fig4": own}), "time_by_threads")
    after = stamps(cpu.results / "figures")
    assert after["time_by_threads-local.pdf"] == before["time_by_threads-local.pdf"]
    assert "fig4-local.pdf" in after and not any(name.startswith("fig3") for name in after)

    with pytest.raises(HwsweepError, match=r"no pca-local to draw. It needs ten signatures"):
        write_figure(cpu.open(), "pca-local")
    with pytest.raises(HwsweepError, match=r"'stream/trad' matches nothing.*'stream/triad'"):
        report_of(cpu.set(figures={"all": {"regions": "stream/trad"}}))


@pytest.mark.parametrize(
    ("figures", "cause"),
    [
        ({"speedp": None}, "Did you mean 'speedup'"),
        ({"fig": {"width": "page"}}, "needs a `kind`"),
        ({"../x": {"kind": "pca"}}, "cannot name a figure"),
        ({"pca": {"kind": "roc"}}, "takes no `kind`"),
        ({"roc": {"regions": "a"}}, "cannot be narrowed by `regions`"),
        ({"pca": {"width": 85}}, "'85' is no width"),
        ({"pca": {"region": "a"}}, "Did you mean 'regions'"),
    ],
)
def test_a_mistake_under_figures_is_named(study, figures, cause):
    with pytest.raises(HwsweepError, match=cause):
        study.set(figures=figures).open()


@pytest.mark.slow
def test_a_gpus_space_by_hand(gpus):
    spread = numbers(gpus, "spread-a").query("region == 'other'").set_index("percentile")
    assert spread["ratio"][[0, 20, 60, 100]].tolist() == [1, 2, 4, 8]
    effects = numbers(gpus, "effects-a").query("region == 'other'")
    assert dict(zip(effects["value"], effects["median_ratio"], strict=True)) == {
        **{8: 1.5, 16: 3, 32: 6},
        **{1: 2, 2: 4},
    }
    assert not (gpus.results / "figures/spread-b.pdf").exists()


@pytest.mark.slow
def test_one_gpus_best_on_the_others_by_hand(gpus):
    table = (
        numbers(gpus, "portability").query("region == 'other'").set_index(["tuned_on", "run_on"])
    )
    assert table["ratio"][[("a", "a"), ("a", "b"), ("b", "a")]].tolist() == [1, 3, 2]
    assert table.loc[("b", "<b>c</b>"), "outcome"] == "failed"
    assert table.loc[("b", "a"), "configuration"] == "tile=16, unroll=1"
    assert "and at worst 4.00×" in gpus.page.text


@pytest.mark.slow
def test_the_signatures_figures_agree_with_how_they_were_made(gpus):
    rho = numbers(gpus, "correlation-a").set_index(["counter", "other"])
    assert rho.loc[("hits", "misses"), ["spearman", "high"]].tolist() == [-1, -1]
    assert rho.loc[("own", "misses"), "low"] < 0 < rho.loc[("own", "misses"), "high"]
    pca = numbers(gpus, "pca-a")
    shares = pca["explained_variance"].dropna()
    assert shares.sum() == approx(1, abs=0.002) and shares[0] == approx(2 / 3, abs=0.05)
    assert pca["pc1"].var(ddof=0) == approx(3 * shares[0], abs=0.01)
    rows = pd.read_csv(gpus.root / "gpus.csv").query("platform == 'a'")
    misses = rows.groupby(["region", "param.tile", "param.unroll"])["counter.misses"]
    noise = numbers(gpus, "noise-a").set_index("counter")["cv_median"]
    assert noise["misses"] == approx((misses.std() / misses.mean()).median(), 1e-4)


@pytest.mark.slow
def test_names_stay_text_in_csv_and_latex(gpus):
    assert "'" + NAME in set(numbers(gpus, "spread-a")["region"])
    escaped = r"=$<$img src=x onerror=alert(1)$>$\$\textbackslash{}k\_1\&"
    assert escaped in (gpus.results / "tables/fastest-a.tex").read_text()
    lines = as_latex(pd.DataFrame({"a": ["[x]--\n%λ語"] * 50}), "two\nlines", "").splitlines()
    assert lines[0] == "% two lines" and lines[2] == r"\begin{longtable}{l}"
    assert lines[6] == r"{[}x{]}-{}- \%$\lambda$(U+8A9E) \\"


@pytest.mark.slow
@needs("chromium")
def test_the_report_in_a_browser(gpus, tmp_path):
    shown = in_browser(gpus.results / "report.html", tmp_path)
    assert shown["headings"] == [
        *(
            "Answers",
            "Best settings",
            "More findings",
            "Platform a",
            "Platform b",
            "Platform <b>c</b>",
        ),
        *("Across platforms", "Provenance", "Terms"),
    ]
    assert shown["pictures"] == len(list((gpus.results / "figures").glob("*.png"))) == 6
    assert NAME in shown["text"] and "It needs times of an OpenMP region" in shown["text"]


def test_a_figure_that_no_template_places_is_on_the_page(cpu, monkeypatch):
    spec = replace(KINDS["time"].spec, name="forgotten")
    section = replace(SETTINGS, figures=[*SETTINGS.figures, spec])
    monkeypatch.setitem(KINDS, spec.name, Kind(spec, section, None))
    monkeypatch.setattr("hwsweep.publish.page.LEADING", [section])
    assert "figures/forgotten-local.pdf" in report_of(cpu, "forgotten").text


def test_a_fault_in_a_figure_is_an_error_once_the_others_are_drawn(cpu, monkeypatch):
    spec = replace(KINDS["time"].spec, numbers=lambda *_: {}["renamed"])
    monkeypatch.setitem(KINDS, "time", KINDS["time"]._replace(spec=spec))
    with pytest.raises(FigureFault, match="time-local could not be drawn"):
        report_of(cpu, "time", "cleaning")
    assert (cpu.results / "tables/cleaning-local.csv").exists()


def test_a_figure_is_on_the_page_although_its_analysis_has_no_result(cpu, monkeypatch):
    spec = replace(KINDS["time"].spec, name="orphan")
    section = replace(ANALYSIS_SECTIONS["offload"], figures=[spec])
    monkeypatch.setitem(KINDS, spec.name, Kind(spec, section, "offload"))
    monkeypatch.setitem(ANALYSIS_SECTIONS, "offload", section)
    assert "figures/orphan-local.pdf" in report_of(cpu, "orphan").text


def test_two_figures_cannot_share_a_name():
    with pytest.raises(ValueError, match="Two figures are declared as 'best_threads'"):
        kinds_in([(None, SETTINGS), ("other", SETTINGS)])
