"""Counts mean what they say, under Callgrind and under PAPI."""

import re
import subprocess

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.callgrind import cache_geometry
from hwsweep.measure.probe import probe_counters, this_node
from hwsweep.measure.toolchain import find_papi
from hwsweep.study.cpu import CpuPlatform
from testbed.capabilities import needs, why_missing
from testbed.studies import on_grid

FAULTS, CLOCK = "perf::PAGE-FAULTS", "perf::TASK-CLOCK"
# One load or store for each element, with any version of GCC.
SCALAR = "-O2 -fno-tree-vectorize"


def simulated(rows):
    return rows[rows["counter_source"] == "simulated"]


@pytest.mark.slow
@needs("valgrind", "two cores")
def test_simulated_triad_matches_the_arithmetic(study):
    study.set(counters="simulated", sizes=["L2x1"], threads=[1, 2], flags=SCALAR)
    rows = study.set(simulated_repetitions=2).collect()
    counted = simulated(rows)
    assert sorted(counted["param.threads"]) == [1, 1, 2, 2]
    elements = counted["working_set_bytes"] / 24
    # Set-up stores to every array, so counting it would at least double the stores.
    assert (counted["counter.Dr"] / (2 * elements)).between(0.95, 1.05).all()
    assert (counted["counter.Dw"] / elements).between(0.95, 1.05).all()
    assert counted["time_s"].isna().all()
    timed = rows.drop(counted.index)
    assert (timed["time_s"] > 0).tolist() == [True] * 3 * 4
    assert timed["counter.Dr"].isna().all()


@pytest.mark.slow
@needs("valgrind")
def test_last_level_misses_jump_past_the_simulated_cache(study, tmp_path):
    hardware = this_node(CpuPlatform(), tmp_path).hardware
    level = "L3" if hardware.l3 else "L2"
    # One access a cache line keeps this quick where the last level is hundreds of megabytes.
    region = study.add_region(
        "lines",
        state="static volatile char *data; static size_t size;",
        setup="data = hw_alloc(size = bytes, 1);",
        run="for (size_t i = 0; i < size; i += 64) (void)data[i];",
    )
    study.set(counters="simulated", regions=[region], repetitions=1, warmup=1)
    rows = simulated(study.set(sizes=[f"{level}x0.5", f"{level}x1.5"]).collect()).set_index("size")
    miss_rate = rows["counter.DLmr"] / rows["counter.Dr"]
    assert miss_rate[f"{level}x0.5"] < 0.01
    assert miss_rate[f"{level}x1.5"] > 0.95


@pytest.mark.parametrize("kibibytes", [32, 48, 1280, 36608, 32768, 107520, 266240])
def test_the_simulated_cache_has_the_probed_size(kibibytes):
    size, ways, line = map(int, cache_geometry(kibibytes << 10).split(","))
    assert size == pytest.approx(kibibytes << 10, rel=0.032)
    assert (size // ways // line).bit_count() == 1


@pytest.mark.slow
@needs("valgrind")
def test_what_only_the_simulator_cannot_run_keeps_its_times(study):
    state, run = "#include <valgrind/valgrind.h>", "if (RUNNING_ON_VALGRIND) abort();"
    region = study.add_region("native", state=state, run=run)
    rows = study.set(counters="simulated", regions=[region]).collect()
    assert simulated(rows)["status"].tolist() == ["run_failed"]
    assert study.build_dataset()["quality"]["rows"] == {"kept": 8, "failed: run_failed": 1}


@pytest.mark.slow
@needs("papi", "two cores")
def test_papi_sums_every_thread_around_the_region_alone(study):
    """PAPI's software events stand in for hardware ones. Thread t faults in 100 (t + 1) pages."""
    state = """#include <sys/mman.h>
        static void fault(int pages) {
            size_t page = getpagesize(), bytes = pages * page;
            char *fresh = mmap(0, bytes, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise(fresh, bytes, MADV_NOHUGEPAGE);
            for (int i = 0; i < pages; i++) ((volatile char *)fresh)[i * page] = 1;
            munmap(fresh, bytes);
        }"""
    region = study.add_region(
        "faults",
        state=state,
        setup="fault(400); hw_reset_before_every_run();",
        reset="fault(400);",
        run="\n#pragma omp parallel\nfault(100 * (omp_get_thread_num() + 1));",
    )
    study.set(counters="papi", groups=[[FAULTS], [CLOCK]], regions=[region], threads=[1, 2])
    rows = on_grid(study.set(repetitions=10).collect())
    assert rows.groupby("group").size().to_dict() == {FAULTS: 20, CLOCK: 20}
    assert set(rows["counter_source"]) == {"papi"}
    faults = rows.groupby("param.threads")[f"counter.{FAULTS}"].median().tolist()
    assert faults == pytest.approx([100, 300], abs=2)
    assert (rows[f"counter.{FAULTS}"].isna() == (rows["group"] == CLOCK)).all()
    assert ((rows[f"counter.{CLOCK}"] > 0) == (rows["group"] == CLOCK)).all()
    assert study.build_dataset()["counters"][FAULTS]["normalised_by"] == "time"


@pytest.mark.slow
@needs("papi", "two cores")
def test_the_preset_path_with_presets_that_stand_for_software_events(study, tmp_path, monkeypatch):
    """Real PAPI, given a table that FAKES cycles and a derived preset for this CPU."""
    tool = find_papi(None).include.parent / "bin/papi_component_avail"
    listing = subprocess.check_output([tool], text=True)
    units = re.search(r"PMUs supported: (.*)", listing)[1].split(", ")
    presets = [
        f"PAPI_TOT_CYC,NOT_DERIVED,{CLOCK}",
        f"PAPI_L1_DCM,DERIVED_ADD,perf::CPU-CLOCK,{FAULTS}",
        "PAPI_TLB_IM,NOT_DERIVED,perf::CGROUP-SWITCHES",
    ]
    lines = [f"CPU,{unit}" for unit in units] + [f"PRESET,{each}" for each in presets]
    (tmp_path / "presets.csv").write_text("\n".join(lines) + "\n")
    monkeypatch.setenv("PAPI_CSV_EVENT_FILE", str(tmp_path / "presets.csv"))

    rows = on_grid(study.set(counters="auto", threads=[1, 2], sizes=["L2x1"]).collect())
    assert set(rows["group"]) == {"PAPI_L1_DCM+PAPI_TOT_CYC"}
    assert list(study.read_json("probe/local.json")["left_out"]) == ["PAPI_TLB_IM"]
    share = (rows["busiest_cycles"] / rows["counter.PAPI_TOT_CYC"]).groupby(rows["param.threads"])
    assert (share.min()[1], share.min()[2] >= 0.5, share.max()[2] < 1) == (1, True, True)
    counters = study.build_dataset()["counters"]
    assert counters["PAPI_L1_DCM"]["normalised_by"] == "PAPI_TOT_CYC"
    assert counters["PAPI_TOT_CYC"]["dropped"] == "the reference"


@needs("papi")
def test_papi_does_not_bring_its_own_openmp_runtime(study, tmp_path):
    platform, triad = CpuPlatform(), study.open().regions["local"]["stream/triad"]
    plain = this_node(platform, tmp_path)

    def runtime(node):
        listing = subprocess.check_output(["ldd", node.builder.harness(triad)], text=True)
        return next(line.split()[2] for line in listing.splitlines() if "libgomp" in line)

    assert runtime(plain.counting_with("papi", platform)) == runtime(plain)


@needs("papi")
def test_an_unknown_event_is_named(study):
    with pytest.raises(HwsweepError, match=r"cannot count .*PAPI_NO_SUCH"):
        study.set(counters="papi", events=[FAULTS, "PAPI_NO_SUCH"]).collect()


@needs("papi", "valgrind")
def test_auto_takes_the_best_source_that_works_and_says_why(tmp_path, monkeypatch):
    node = this_node(CpuPlatform(), tmp_path)
    probe = probe_counters(node, CpuPlatform())
    assert probe.node.source == ("simulated" if why_missing("counter hardware") else "papi")

    def absent(*_):
        raise HwsweepError("Not installed.")

    monkeypatch.setattr("hwsweep.measure.probe.find_papi", absent)
    monkeypatch.setattr("hwsweep.measure.probe.find_valgrind", absent)
    probe = probe_counters(node, CpuPlatform())
    assert (probe.node.source, probe.reason) == ("none", "Not installed. Not installed.")


@pytest.mark.slow
@needs("counter hardware", "two cores")
def test_hardware_counters_count_the_same_work_on_one_thread_and_two(study):
    study.set(counters="papi", sizes=["L2x8"], threads=[1, 2], flags=SCALAR, repetitions=10)
    rows = on_grid(study.collect())
    assert (rows["counter.PAPI_TOT_CYC"] >= rows["busiest_cycles"]).all()
    per_element = rows["counter.PAPI_TOT_INS"] / (rows["working_set_bytes"] / 24)
    # Two loads, two operations, a store and the loop; a waiting thread adds a little.
    assert per_element.groupby(rows["param.threads"]).min().between(5, 10).all()
