"""Real PAPI, with its presets and formulas, over FAKE counter hardware. The values are made up."""

import os
import subprocess
from pathlib import Path
from tempfile import mkdtemp

import pytest

from hwsweep.errors import HwsweepError
from hwsweep.measure.harness import Harness
from hwsweep.measure.papi import native_events
from hwsweep.measure.preload.recording import Recording
from hwsweep.measure.probe import probe_counters, this_node
from hwsweep.project.manifest import read_manifest
from hwsweep.regions.catalog import BUILT_IN, Region
from hwsweep.store.uncounted import COUNTER_HELD, NO_CYCLES, NO_DESCRIPTORS, NOT_PINNED
from hwsweep.study.cpu import CpuPlatform
from hwsweep.sweeps.collect import collect
from hwsweep.sweeps.cpu.doctor import examine
from hwsweep.sweeps.probe import probe_platform
from testbed.capabilities import needs
from testbed.own_programs import built
from testbed.pretend_pmu import pretend
from testbed.reports import report_of
from testbed.studies import all_kept, on_grid

pytestmark = needs("pretend pmu")
CYCLES, NATIVE_CYCLES = "PAPI_TOT_CYC", "CPU_CLK_UNHALTED:THREAD_P"
LOADS, STORES = "MEM_INST_RETIRED:ALL_LOADS", "MEM_INST_RETIRED:ALL_STORES"
LD, SP, DP = "PAPI_LD_INS", "PAPI_SP_OPS", "PAPI_DP_OPS"
# Eleven native events on Sapphire Rapids, since PAPI_FP_OPS is made of eight.
WIDEST = (CYCLES, "PAPI_FP_OPS", "PAPI_REF_CYC", "PAPI_TOT_INS")


@pytest.fixture
def on_cpu(monkeypatch):
    # These tests are not about the last group saved, and the full search takes seconds.
    monkeypatch.setattr("hwsweep.measure.papi.packing._PATIENCE", 2)

    def switch(*model, **options):
        monkeypatch.delenv("PRETEND_WATCHDOG", raising=False)
        for name, value in pretend(*model, **options).items():
            monkeypatch.setenv(name, value)

    return switch


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    return this_node(CpuPlatform(), tmp_path_factory.mktemp("builds")).counting_with(
        "papi", CpuPlatform()
    )


def events_of(groups):
    return {event for group in groups for event in group}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "cycles", "whole", "parts"),
    [
        ("skylake", CYCLES, "PAPI_LST_INS", ["PAPI_LD_INS", "PAPI_SR_INS"]),
        ("sapphire-rapids", CYCLES, "PAPI_FP_OPS", ["PAPI_SP_OPS", "PAPI_DP_OPS"]),
        ("zen4", CYCLES, "PAPI_L2_TCM", ["PAPI_L2_DCM", "PAPI_L2_ICM"]),
        ("emerald-rapids", NATIVE_CYCLES, None, []),
    ],
)
def test_auto_counts_and_cleaning_keeps_it(study, on_cpu, model, cycles, whole, parts):
    on_cpu(model)
    # On a busy machine, all the few executions of a group may be outliers in time.
    study.set(counters="auto", sizes=["L2x1"], cleaning={"outlier_threshold": 1e6})
    rows = on_grid(study.collect())
    probe = study.read_json("probe/local.json")
    assert probe["left_out"] == {} and len(events_of(probe["groups"])) > 20
    assert {group[0] for group in probe["groups"]} == {cycles}
    assert (rows["busiest_cycles"] == rows[f"counter.{cycles}"]).all()
    dataset = study.build_dataset()
    assert {each["normalised_by"] for each in dataset["counters"].values()} == {cycles}
    assert {reason for each in dataset["quality"]["values"].values() for reason in each} == {"kept"}
    if whole:
        # Each is from an execution of its own, so they add up only per cycle.
        per_cycle = rows.filter(like="counter.").div(rows[f"counter.{cycles}"], axis=0).mean()
        added = sum(per_cycle[f"counter.{part}"] for part in parts)
        assert per_cycle[f"counter.{whole}"] == pytest.approx(added, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "lost"),
    [
        ("skylake", {"PAPI_SP_OPS", "PAPI_DP_OPS", "PAPI_VEC_SP", "PAPI_VEC_DP"}),
        ("sapphire-rapids", {"PAPI_FP_OPS", "PAPI_FP_INS"}),
        ("emerald-rapids", set()),
        ("zen4", set()),
    ],
)
def test_the_watchdog_costs_only_what_no_longer_fits(node, on_cpu, tmp_path, model, lost):
    on_cpu(model, watchdog=True, log=tmp_path / "opens")
    probe = probe_counters(node, CpuPlatform())
    assert probe.left_out == dict.fromkeys(lost, COUNTER_HELD)
    opens, cold = map(int, (tmp_path / "opens").read_text().split())
    assert opens > 1000 and cold < 10
    triad = node.builder.harness(Region("stream/triad", BUILT_IN / "stream/triad.c"))
    with Harness([str(triad)], 1 << 16, 1, 60, dict(os.environ)) as harness:
        harness.await_setup()
        assert min(harness.run(0, 1, group).busiest.min() for group in probe.groups) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "absent"), [("granite-rapids", 0), ("alder-lake", 2), ("zen4", 11)]
)
def test_other_cpus_without_presets_have_the_default_events(
    node, on_cpu, tmp_path, monkeypatch, model, absent
):
    on_cpu(model)
    (tmp_path / "presets.csv").write_text("CPU,none\n")
    monkeypatch.setenv("PAPI_CSV_EVENT_FILE", str(tmp_path / "presets.csv"))
    probe = probe_counters(node, CpuPlatform())
    assert {group[0] for group in probe.groups} < set(native_events.CYCLES) and not probe.left_out
    assert len(events_of(probe.groups)) == 1 + len(native_events.QUANTITIES) - absent


@pytest.mark.parametrize(
    ("keys", "groups"),
    [
        ({"events": [STORES, LOADS]}, [(NATIVE_CYCLES, LOADS, STORES)]),
        (
            {"events": [LOADS, "emr::UNHALTED_CORE_CYCLES:u=1"]},
            [("emr::UNHALTED_CORE_CYCLES:u=1", LOADS)],
        ),
        (
            {"groups": [[LOADS, "UNHALTED_CORE_CYCLES"], [STORES]]},
            [("UNHALTED_CORE_CYCLES", LOADS), ("UNHALTED_CORE_CYCLES", STORES)],
        ),
    ],
)
def test_named_native_events_have_cycles_once(node, on_cpu, keys, groups):
    on_cpu("emerald-rapids")
    assert list(probe_counters(node, CpuPlatform(**keys)).groups) == groups


def test_a_named_event_that_the_watchdog_crowds_out_stops_the_probe(node, on_cpu):
    on_cpu("sapphire-rapids", watchdog=True)
    with pytest.raises(HwsweepError, match=r"PAPI_FP_OPS.*kernel\.nmi_watchdog=0"):
        probe_counters(node, CpuPlatform(events=["PAPI_FP_OPS"]))


@pytest.mark.slow
def test_counters_left_out_are_named_wherever_the_store_goes(study, on_cpu):
    on_cpu("sapphire-rapids", watchdog=True)
    said = " ".join(finding.text for finding in examine(CpuPlatform()))
    before = study.set(counters="auto").collect()
    logged = study.read_json("probe/local.json")["warnings"]
    (study.results / "probe/local.json").unlink()
    study.build_dataset()
    for text in (said, " ".join(logged), report_of(study, "noise").text):
        assert "PAPI_FP_INS, PAPI_FP_OPS is left out" in text and "kernel.nmi_watchdog=0" in text

    on_cpu("sapphire-rapids")
    after = study.set(repetitions=6).collect()
    assert all_kept(before, after) and set(after["group"]) == set(before["group"])
    assert study.read_json("probe/local.json")["left_out"]["PAPI_FP_OPS"] == NOT_PINNED


@pytest.mark.slow
@pytest.mark.parametrize(
    "more", [{"repetitions": 6}, {"regions": ["stream/*"]}, {"counters": "papi"}]
)
def test_stored_groups_that_no_longer_fit_are_not_given_up_without_consent(study, on_cpu, more):
    on_cpu("sapphire-rapids")
    before = study.set(counters="auto").collect()
    on_cpu("sapphire-rapids", watchdog=True)
    with pytest.raises(HwsweepError, match=r"(?s)no longer fit.*nmi_watchdog=0.*--remeasure"):
        study.set(**more).collect()
    on_cpu("sapphire-rapids")
    after = study.collect()
    assert all_kept(before, after) and set(after["group"]) == set(before["group"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "events"),
    [
        ([[SP, DP]], [SP, DP, LD]),
        ([[SP, DP]], None),
        ([[SP, DP], [LD]], [SP, DP]),
        ([None, [LD]], None),
    ],
)
def test_a_group_that_no_longer_fits_needs_consent_after_an_edit_too(study, on_cpu, before, events):
    on_cpu("sapphire-rapids")
    for each in before:
        study.set(counters="auto", events=each).collect()
    on_cpu("sapphire-rapids", watchdog=True)
    with pytest.raises(HwsweepError, match="no longer fit"):
        study.set(events=events).collect()
    rows = study.collect(remeasure=True)
    assert all_kept(rows, study.set(repetitions=5).collect())


@pytest.mark.slow
def test_groups_that_were_only_probed_need_no_consent(study, on_cpu):
    on_cpu("sapphire-rapids")
    both = {"regions": ["stream/copy", "stream/triad"], "events": [LD, SP, DP]}
    probe_platform(study.set(counters="auto", **both).open(), "local")
    before = study.set(regions=["stream/triad"], events=[LD]).collect()
    probe_platform(study.set(**both).open(), "local")
    on_cpu("sapphire-rapids", watchdog=True)
    assert all_kept(before, study.collect())
    assert [CYCLES, LD] in study.read_json("probe/local.json")["groups"]


@pytest.mark.slow
def test_a_papi_that_brings_presets_keeps_the_native_groups(study, on_cpu, tmp_path, monkeypatch):
    on_cpu("emerald-rapids")
    before = study.set(counters="auto").collect()
    presets = {CYCLES: NATIVE_CYCLES, "PAPI_LD_INS": LOADS}
    lines = [f"PRESET,{preset},NOT_DERIVED,{event}\n" for preset, event in presets.items()]
    (tmp_path / "presets.csv").write_text("CPU,emr\n" + "".join(lines))
    monkeypatch.setenv("PAPI_CSV_EVENT_FILE", str(tmp_path / "presets.csv"))
    assert len(study.set(counters="papi").collect()) == len(before)
    assert study.read_json("probe/local.json")["left_out"] == {"PAPI_LD_INS": NOT_PINNED}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "edits"),
    [
        ({"events": ["PAPI_LD_INS", "PAPI_SR_INS"]}, [{"events": ["PAPI_LD_INS"]}]),
        ({"events": None}, [{"events": ["PAPI_LD_INS", "PAPI_FP_OPS"]}]),
        (
            {"events": [LD, SP], "groups": None, "repetitions": 8},
            [{"events": None, "groups": [[LD], [SP]], "repetitions": 4}],
        ),
        ({"events": None}, [{"groups": [["PAPI_LD_INS"]]}, {"groups": None, "counters": "none"}]),
    ],
)
def test_undoing_an_edit_of_the_events_measures_nothing(study, on_cpu, monkeypatch, first, edits):
    on_cpu("sapphire-rapids")
    study.set(counters="auto", **first).collect()
    groups = study.read_json("probe/local.json")["groups"]
    for edit in edits:
        before = study.set(**edit).collect(remeasure=True)
    # A probe with less time packs otherwise.
    monkeypatch.setattr("hwsweep.measure.papi.packing.FIRST_PACKING_S", -1)
    assert len(study.set(counters="auto", **first).collect()) == len(before)
    assert sorted(study.read_json("probe/local.json")["groups"]) == sorted(groups)


@pytest.mark.slow
def test_a_region_that_left_the_config_still_gives_the_groups(study, on_cpu, monkeypatch):
    on_cpu("sapphire-rapids")
    before = study.set(counters="auto").collect()
    monkeypatch.setattr("hwsweep.measure.papi.packing.FIRST_PACKING_S", -1)
    study.set(regions=["stream/copy"]).collect()
    after = study.set(regions=["stream/copy", "stream/triad"], repetitions=6).collect()
    assert all_kept(before, after) and set(after["group"]) == set(before["group"])


@pytest.mark.slow
def test_regions_in_different_groups_are_not_regrouped_without_consent(study, on_cpu):
    on_cpu("sapphire-rapids")
    before = study.set(counters="auto").collect()
    on_cpu("sapphire-rapids", watchdog=True)
    study.set(regions=["stream/copy"]).collect(remeasure=True)
    on_cpu("sapphire-rapids")
    with pytest.raises(HwsweepError, match="stream/triad was measured in other counter groups"):
        study.set(regions=["stream/copy", "stream/triad"], repetitions=6).collect()
    after = study.set(regions=["stream/triad"]).collect().query("region == 'stream/triad'")
    assert all_kept(before, after) and set(after["group"]) == set(before["group"])
    both = study.set(regions=["stream/copy", "stream/triad"]).collect()
    assert len(both.query("region == 'stream/triad'")) == len(after)


@pytest.mark.slow
def test_a_region_added_since_an_edit_costs_one_group_when_that_is_undone(study, on_cpu):
    on_cpu("sapphire-rapids")
    study.set(counters="auto", events=[LD, SP]).collect()
    before = study.set(events=[LD], regions=["stream/triad", "stream/copy"]).collect()
    assert len(study.set(events=[LD, SP]).collect()) == len(before) + 4


@pytest.mark.slow
def test_adding_an_event_does_not_regroup_a_region_without_consent(study, on_cpu):
    on_cpu("sapphire-rapids")
    study.set(counters="auto", events=[LD, SP]).collect()
    study.set(regions=["stream/copy"], events=None, groups=[[LD], [SP]]).collect()
    study.set(regions=["stream/triad", "stream/copy"], groups=None, events=[LD, SP, DP])
    with pytest.raises(HwsweepError, match="stream/copy was measured in other counter groups"):
        study.collect()
    before = study.rows()
    assert len(study.set(regions=["stream/copy"]).collect()) == len(before) + 4


@pytest.mark.slow
@needs("two cores")
@pytest.mark.parametrize("program", [False, True])
def test_a_thread_that_reads_no_cycles_makes_the_counts_null(study, on_cpu, node, program):
    on_cpu("emerald-rapids", blind_cpu=node.topology.places(2)[1])
    study.set(counters="papi", events=[LOADS], threads=[1, 2])
    if program:
        command = built(study.root, 'int main(void) { _Pragma("omp parallel") usleep(100); }')
        study.set(regions=[], programs={"mine": {"command": str(command.relative_to(study.root))}})
    rows = on_grid(study.collect())
    assert (rows["time_s"] > 0).all() and set(rows["param.threads"]) == {1, 2}
    is_whole_run = rows["region"] == "mine/run"
    assert is_whole_run.any() == program
    for column in (f"counter.{LOADS}", f"counter.{NATIVE_CYCLES}", "busiest_cycles"):
        assert (rows[column].isna() == (is_whole_run | (rows["param.threads"] == 2))).all()
    assert "hybrid CPU" in study.read_json("probe/local.json")["warnings"][0]
    assert any(NO_CYCLES in warning for warning in study.build_dataset()["warnings"])


# It prints its limit, how many files it could open in a region, and the highest number among them.
OPENS_FILES = r"""#include <sys/resource.h>
int main(void) {
    int opened = 0, highest = 0;
    struct rlimit limit;
    for (int call = 0; call < 2; call++) {
        _Pragma("omp parallel for reduction(+ : opened) reduction(max : highest)")
        for (int i = 0; i < 450; i++) {
            FILE *file = fopen("/dev/null", "r");
            opened += !!file;
            highest = file && fileno(file) > highest ? fileno(file) : highest;
        }
    }
    getrlimit(RLIMIT_NOFILE, &limit);
    printf("%d %d %d\n", (int)limit.rlim_cur, opened, highest);
}"""


def on_128_threads(node, tmp_path, option, group):
    recording = Recording(node, Path(mkdtemp(dir=tmp_path)), group)
    threads = {"OMP_NUM_THREADS": "128", "OMP_WAIT_POLICY": "passive"}
    env = recording.environment(os.environ | pretend("sapphire-rapids") | threads)
    command = ["sh", "-c", f'ulimit {option} 1024 && exec "$0"', built(tmp_path, OPENS_FILES)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    return done, recording.read()


@pytest.mark.slow
def test_counts_are_not_kept_if_the_counters_left_the_program_without_files(node, tmp_path):
    done, found = on_128_threads(node, tmp_path, "-n", (CYCLES, "PAPI_SP_OPS"))
    assert int(done.stdout.split()[1]) < 900 and found.uncounted == {NO_DESCRIPTORS}


@pytest.mark.parametrize(("option", "whole"), [("-Sn", True), ("-n", False)])
def test_128_threads_of_a_program_under_a_limit_of_1024_files(node, tmp_path, option, whole):
    done, found = on_128_threads(node, tmp_path, option, WIDEST)
    assert (done.stdout, done.stderr) == ("1024 900 902\n", "")
    (seen,) = found.regions.values()
    assert (seen.calls, seen.threads, found.errors) == (2, 128, set())
    if whole:
        assert not found.uncounted and min(seen.counts[event] for event in WIDEST) > 0
        assert seen.counts[CYCLES] > seen.busiest
    else:
        assert (found.uncounted, seen.counts) == ({NO_DESCRIPTORS}, {})


@pytest.mark.slow
@needs("two cores")
def test_a_sweep_that_lacks_descriptors_stops_and_later_gets_every_count(study, on_cpu):
    on_cpu("sapphire-rapids")
    command = built(study.root, 'int main(void) { _Pragma("omp parallel") usleep(100); }')
    study.set(counters="papi", events=["PAPI_FP_OPS"], threads=[1, 2], regions=[])
    study.set(programs={"mine": {"command": ["sh", "limited.sh"]}})
    (study.root / "limited.sh").write_text(f'ulimit -n "$(cat limit)"; exec "{command}"')
    (study.root / "limit").write_text("37")
    probe_platform(study.open(), "local")
    opened = study.open()
    shard = opened.shards("local")[0]
    collect(opened, shard)
    error = read_manifest(opened.layout, shard).error
    assert error.startswith("mine with 2 thread(s)") and error.endswith(NO_DESCRIPTORS)
    (study.root / "limit").write_text("1024")
    rows = on_grid(study.collect())
    assert set(rows["param.threads"]) == {1, 2} and (rows["counter.PAPI_FP_OPS"] > 0).all()


def test_the_harness_closes_idle_groups_when_descriptors_run_out(node):
    triad = node.builder.harness(Region("stream/triad", BUILT_IN / "stream/triad.c"))
    command = ["sh", "-c", 'ulimit -n 1024 && exec "$0" "$@"', str(triad)]
    env = os.environ | pretend("sapphire-rapids") | {"OMP_WAIT_POLICY": "passive"}
    with Harness(command, 1 << 20, 128, 60, env) as harness:
        harness.await_setup()
        # Each of these fits alone, and no two do.
        for event in ("PAPI_SP_OPS", "PAPI_DP_OPS", "PAPI_SP_OPS"):
            done = harness.run(0, 2, (CYCLES, event))
            assert (done.counts > 0).all() and (done.busiest > 0).all()
        with pytest.raises(HwsweepError, match=r"128 threads.*open files is 1024.*ulimit -Hn"):
            harness.run(0, 1, WIDEST)
