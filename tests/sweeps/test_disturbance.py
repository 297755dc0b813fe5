"""Disturbed executions are measured again, and what stays disturbed gives no result.

One test makes real load. The others script what the meter reads, since tests load the machine.
"""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from hwsweep.commands.again import measuring_again
from hwsweep.commands.reproduce import keep_earlier_cleaning
from hwsweep.commands.status import _disturbed, study_status
from hwsweep.measure.conditions import LoadMeter
from hwsweep.project.survey import survey
from hwsweep.store.part import open_part, read_rows, write_part
from hwsweep.store.provenance import OTHER_LOAD
from testbed import synthetic
from testbed.capabilities import needs
from testbed.own_programs import OWN_CLOCK
from testbed.studies import DYNAMIC, STATIC, Page, all_kept, other_load

pytestmark = needs("compiler")
DEFAULTS = {"max_other_load": 0.25, "max_round_ratio": 10}


@pytest.fixture
def loads(monkeypatch):
    """Each round is a window, which takes the next of these loads. The last one stays."""
    scripted = []

    def update(meter):
        meter.other_cpus = scripted.pop(0) if scripted[1:] else scripted[0]

    monkeypatch.setattr("hwsweep.measure.conditions.LOAD_WINDOW_S", 0)
    monkeypatch.setattr("hwsweep.measure.disturbance.PATIENCE_S", 0)
    monkeypatch.setattr(LoadMeter, "update", update)
    return scripted


def labels(study):
    return pd.read_csv(study.results / "dataset/local/labels.csv")


def disturbed(study):
    return study_status(study.open()).platforms["local"].disturbed


def takes(rows):
    return rows.groupby(["round", "retake"]).size().to_dict()


def test_only_the_disturbed_round_is_measured_again(study, loads):
    loads += [0, 1, 0]
    rows = study.set(cleaning={"max_other_load": 0.25}).collect()
    assert takes(rows) == {(0, 0): 4, (1, 0): 4, (1, 1): 4}
    dataset = study.build_dataset()
    assert (dataset["quality"]["rows"], dataset["disturbed"]) == (
        {"kept": 8, "measured again": 4},
        [],
    )
    quiet = rows[(rows["other_load"] == 0) & (rows["chosen_by"] != "default")]
    assert labels(study)["time_s"].item() == pytest.approx(quiet["time_s"].median())


@pytest.mark.slow
def test_a_round_that_stays_disturbed_is_left_out(study, loads):
    loads += [0, 1]
    rows = study.set(cleaning={"max_other_load": 0.25}).collect()
    assert takes(rows) == {(0, 0): 4, (1, 0): 4, (1, 1): 4, (1, 2): 4}
    counted = study.build_dataset()["quality"]["rows"]
    assert counted == {"kept": 4, "measured again": 8, "disturbed by other load": 4}
    assert labels(study)[["rounds", "disturbed"]].to_numpy().tolist() == [[1, False]]
    assert disturbed(study) == []


@pytest.mark.slow
def test_a_shard_that_stays_disturbed_is_counted_and_can_be_measured_again(study, loads):
    loads += [0, 0, 1]
    before = study.set(sizes=["L1x0.5", "L1x1"], cleaning={"max_other_load": 0.25}).collect()
    assert len(study.collect()) == len(before) == 8 + 3 * 8
    assert disturbed(study) == ["stream/triad/L1x1"]
    assert "no label for stream/triad/L1x1." in study.command("status").stdout
    assert study.build_dataset()["disturbed"] == [{"region": "stream/triad", "size": "L1x1"}]
    assert labels(study)["size"].tolist() == ["L1x0.5"]
    configurations = pd.read_parquet(study.results / "dataset/local/configurations.parquet")
    assert set(configurations["size"]) == {"L1x0.5"}

    study.set(cleaning={"max_other_load": 2}).build_dataset()
    # The other's real rounds may lie far apart on a busy machine, which marks it too.
    assert labels(study).set_index("size")["disturbed"]["L1x1"]
    assert disturbed(study) == []

    loads[:] = [0]
    with measuring_again(study.set(cleaning={"max_other_load": 0.25}).open(), ["disturbed"]):
        after = study.collect()
    assert all_kept(before, after) and len(after) == len(before) + 8
    assert (study.build_dataset()["disturbed"], len(labels(study))) == ([], 2)
    assert disturbed(study) == []


def test_status_names_a_shard_that_a_lower_limit_leaves_out(study, loads):
    loads += [1]
    study.set(cleaning={"max_other_load": 2}).collect()
    study.set(cleaning={"max_other_load": 0.25}).build_dataset()
    assert len(disturbed(study)) == 1
    study.set(cleaning={"max_other_load": 2})
    assert disturbed(study) == []


@needs("papi")
def test_a_shard_that_stays_disturbed_gives_no_signature(study, loads):
    loads += [0, 0, 1]
    study.set(counters="papi", events=["perf::TASK-CLOCK"], sizes=["L1x0.5", "L1x1"])
    study.set(cleaning={"max_other_load": 0.25}).collect()
    study.build_dataset()
    signatures = pd.read_parquet(study.results / "summaries/local/stream/triad/signatures.parquet")
    assert set(signatures["size"]) == {"L1x0.5"}


def test_a_timeout_under_load_does_not_cost_the_configuration(study, loads, tmp_path):
    once = tmp_path / "once"
    run = f'if (access("{once}", F_OK)) {{ fclose(fopen("{once}", "w")); sleep(5); }}'
    loads += [1, 0]
    study.set(regions=[study.add_region("late", run=run)], timeout_s=0.5)
    rows = study.set(cleaning={"max_other_load": 0.25}).collect()
    assert (rows["status"] == "timeout").sum() == 1
    dataset = study.build_dataset()
    assert (dataset["failures"], dataset["quality"]["rows"]["kept"]) == ([], 8)


@pytest.mark.slow
@pytest.mark.parametrize(("slow_processes", "rounds"), [({1}, 2), ({1, 3, 4}, 1)])
def test_a_grossly_slow_round_is_measured_again(study, tmp_path, slow_processes, rounds):
    is_slow = " || ".join(f"ftell(log) == {number}" for number in slow_processes)
    setup = f"""if (omp_get_proc_bind()) {{ FILE *log = fopen("{tmp_path}/log", "a");
        fputc('x', log); slow = {is_slow}; fclose(log); }}"""
    state = OWN_CLOCK + "static bool slow;"
    region = study.add_region("hit", state, setup, run="tick(slow ? 30000 : 100);")
    rows = study.set(regions=[region], cleaning={"max_round_ratio": 10}).collect()
    assert (rows["time_s"] > 0.03).sum() == 2 * len(slow_processes)
    study.build_dataset()
    assert labels(study)["time_s"].item() < 0.001
    assert labels(study)["rounds"].item() == rounds


@pytest.mark.slow
def test_a_shard_that_format_1_marked_is_left_out_and_not_measured_again(study):
    path = synthetic.store_blocks(study.results / "store", synthetic.blocks([1, 2, 3, 4]))
    table, footer = read_rows(path), open_part(path).footer
    footer.sittings = [footer.sittings[0].model_copy(update={"warnings": (OTHER_LOAD,)})]
    path.unlink()
    write_part(path.parent, table.drop_columns(["retake", "other_load"]), footer)
    study.set(frozen=True, cleaning=DEFAULTS).run("dataset")
    dataset = study.read_json("dataset/local/dataset.json")
    assert (len(dataset["disturbed"]), dataset["quality"]["rows"]) == (
        1,
        {"its shard is disturbed": 4},
    )
    assert labels(study).empty
    (state,) = survey(study.open(), "local")
    assert len(_disturbed(study.open(), "local", state.shards)) == 1

    # As an export of that time has it.
    config = study.root / "config/config.json"
    config.write_text(json.dumps(study.config | {"cleaning": {"max_ipc": 10}}))
    (study.root / "config/config.yaml").unlink()
    keep_earlier_cleaning(config)
    study.build_dataset()
    assert labels(study)[["time_s", "disturbed"]].to_numpy().tolist() == [[2.5, True]]


@pytest.mark.slow
def test_a_busy_machine_still_gives_a_report_with_no_disturbed_result(study):
    region = study.add_region("sleeper", run="usleep(40000);")
    study.set(
        regions=[region], openmp=[STATIC, DYNAMIC], repetitions=2, warmup=0, cleaning=DEFAULTS
    )
    with other_load():
        study.collect()
    done = study.run()
    assert sorted(set(study.rows()["retake"])) == [0, 1, 2]
    assert labels(study).empty and "--again disturbed" in done.stderr
    assert "Other load disturbed 1 shard," in Page(study.results / "report.html").text


def test_our_own_running_child_is_no_other_load(monkeypatch):
    """With the machine's ticks held still, so that the other tests' load plays no part."""
    monkeypatch.setattr("hwsweep.measure.conditions.read_value", lambda _: "")
    meter = LoadMeter(sorted(os.sched_getaffinity(0)))
    code = "import time\nwhile time.process_time() < 0.3: pass\nprint(flush=True); time.sleep(9)"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        meter.update()
        child.kill()
    assert meter.other_cpu_s < -0.25
