"""What `plan` says a study costs before anything is timed. benchmarks/ sets it beside real runs."""

import json
from pathlib import Path

import pytest
import yaml

from hwsweep.commands.init import init_study
from hwsweep.errors import Interrupted
from hwsweep.measure.harness import Harness
from hwsweep.project.study import open_study
from hwsweep.regions.catalog import all_regions
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import thread_counts
from hwsweep.sweeps.openmp import pilot
from hwsweep.sweeps.openmp.work import work_of
from hwsweep.sweeps.plan import plan_platform
from hwsweep.sweeps.probe import run_pilot
from testbed.capabilities import needs
from testbed.studies import hwsweep

REFERENCE = {"cores": 32, "sockets": 4, "l1": "32KiB", "l2": "256KiB", "l3": "16MiB"}


def overnight(root, hardware, adaptation=None):
    path = init_study(root, "overnight")
    config = yaml.safe_load(path.read_text())
    config["platforms"]["cluster"]["hardware"] = hardware | {"counter_groups": 12}
    if adaptation:
        config["platforms"]["cluster"]["sizes"] = adaptation.sizes
        config["repetitions"]["budget_s"] = adaptation.budget_s
        config["timeout_s"] = adaptation.timeout_s
    path.write_text(yaml.safe_dump(config))
    return plan_platform(open_study(root), "cluster")


def test_every_built_in_regions_time_grows_with_its_size():
    growths = [work_of(each, "").growth for each in all_regions(Path()).values()]
    assert 1 <= min(growths) < max(growths) <= 1.5


@pytest.mark.slow
def test_the_paper_preset_says_what_it_costs_and_what_is_dearest(tmp_path):
    init_study(tmp_path, "paper")
    said = json.loads(hwsweep("plan", "--json", cwd=tmp_path).stdout)
    plan = said["platforms"]["e5-4620"]
    assert plan["rough"] and 5000 < plan["dearest_regions"]["polybench/gemm"] < plan["node_hours"]
    assert next(iter(plan["dearest_sizes"])) == "MEMx16"
    assert "slurm: {max_node_hours: " in said["cluster_refusal"]
    text = " ".join(hwsweep("plan", cwd=tmp_path).stdout.split())
    assert f"rough: about {plan['node_hours']:,.0f} node-hours" in text
    assert "regions, in node-hours: polybench/gemm" in text


def test_the_overnight_preset_fits_the_reference_node_as_it_is(tmp_path):
    plan = overnight(tmp_path, REFERENCE)
    assert (len(plan.regions), plan.S, plan.OP) == (25, 12, 11)
    assert 10 < plan.node_hours <= 100 and not plan.adaptation and not plan.size_faults
    assert not any("`timeout_s`" in each for each in plan.warnings)


@pytest.mark.slow
@pytest.mark.parametrize(
    "hardware",
    [
        {"cores": 112, "sockets": 2, "l1": "48KiB", "l2": "2MiB", "l3": "105MiB"},
        {
            "cores": 192,
            "sockets": 2,
            "l1": "32KiB",
            "l2": "1MiB",
            "l3": "32MiB",
            "l3_total": "768MiB",
        },
        {"cores": 72, "sockets": 1, "l1": "64KiB", "l2": "1MiB", "l3": "114MiB"},
    ],
    ids=["Sapphire Rapids", "Genoa", "Grace"],
)
def test_plan_adapts_the_overnight_preset_to_another_node(tmp_path, hardware):
    proposed = overnight(tmp_path / "first", hardware).adaptation
    assert (proposed.sizes[0], proposed.sizes[-1]) == ("L1x0.5", "MEMx2")
    adapted = overnight(tmp_path / "second", hardware, proposed)
    assert adapted.node_hours == pytest.approx(proposed.node_hours) and adapted.node_hours <= 100
    assert not adapted.adaptation and not any("duplicate" in each for each in adapted.size_faults)
    timeouts = [each for each in adapted.warnings if "`timeout_s`" in each]
    assert timeouts == ([proposed.warning] if proposed.timeout_s < 60 else [])


@pytest.mark.parametrize(
    ("cores", "counts"), [(1, (1,)), (4, (1, 2, 3, 4)), (20, (1, 2, 3, 4, 6, 8, 12, 16, 20))]
)
def test_spaced_thread_counts_end_with_all_cores(cores, counts):
    assert thread_counts(CpuPlatform(threads="spaced"), cores) == counts


@needs("compiler")
def test_a_pilot_that_is_cut_short_keeps_its_times_and_goes_on(study, monkeypatch):
    study.set(regions=["stream/copy", "stream/triad"])
    started, instance = [], pilot.instance

    def stopped_at_the_second(node, region, size):
        started.append(region.name)
        if len(started) == 2:
            raise Interrupted("Stopped.")
        return instance(node, region, size)

    monkeypatch.setattr(pilot, "instance", stopped_at_the_second)
    with pytest.raises(Interrupted):
        run_pilot(study.open(), "local")
    assert plan_platform(study.open(), "local").regions_without_times == ["stream/triad"]
    run_pilot(study.open(), "local")
    assert started == ["stream/copy", "stream/triad", "stream/triad"]
    assert not plan_platform(study.open(), "local").rough


@needs("compiler")
def test_a_pilot_without_hardware_counters_warns_that_a_cluster_run_would_stop(study):
    def warns(**keys):
        warnings = plan_platform(study.set(**keys).open(), "local").warnings
        return any("has no hardware counters" in each for each in warnings)

    run_pilot(study.set(counters="auto").open(), "local")
    has_none = study.read_json("pilot/local.json")["pin"]["identity"]["counter_source"] != "papi"
    assert not warns()
    study.platform["slurm"] = {"partition": "cpu"}
    assert warns() == has_none
    assert not warns(counters="none")


@needs("compiler")
def test_times_of_small_sizes_leave_a_large_one_rough(study, monkeypatch):
    def plan(**keys):
        return plan_platform(study.set(**keys).open(), "local")

    def briefly(*arguments):
        """SYNTHETIC times, since one delayed execution would make the stored mean not brief."""
        executions = run_all(*arguments)
        for each in executions:
            each.time_s[:] = 1e-6
        return executions

    before, run_all = plan(sizes=["L2x64"], repetitions=1000), Harness.run_all
    with monkeypatch.context() as patch:
        patch.setattr(Harness, "run_all", briefly)
        study.set(sizes=["L1x0.5"], repetitions=4).collect()
    run_pilot(study.open(), "local")
    assert not plan(sizes=["L1x0.5", "L1x2"]).rough
    after = plan(sizes=["L1x0.5", "L2x64"], repetitions=1000)
    assert after.rough and after.dearest_sizes["L2x64"] == before.dearest_sizes["L2x64"]
    # However slow its processes are to start, a pilot goes on from brief times.
    monkeypatch.setattr(pilot, "_LAST_SIZE_S", 0)
    run_pilot(study.open(), "local")
    assert not plan().rough


def test_a_program_that_has_not_run_leaves_the_cost_rough(study):
    study.set(regions=[], programs={"mine": "true"})
    assert plan_platform(study.open(), "local").rough
