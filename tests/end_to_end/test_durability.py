"""Nothing is lost or measured twice, whatever happens to a sweep."""

import os
import random
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from hwsweep.commands.status import study_status
from hwsweep.store.lease import is_running
from hwsweep.sweeps.probe import probe_platform
from testbed.capabilities import IN_OWN_MOUNTS, needs
from testbed.studies import BIN, DYNAMIC, GUIDED, KEY, STATIC, all_kept

pytestmark = [pytest.mark.slow, needs("compiler")]
COLLECT = [sys.executable, "-m", "hwsweep.cli.job", "collect"]


@pytest.fixture
def hurried(tmp_path):
    """Collectors that store every 0.1 s, so that a short test meets many writes."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        "import sys\n"
        "if 'hwsweep.cli.job' in sys.orig_argv:\n"
        "    import hwsweep.store.writer as writer\n"
        "    writer.FLUSH_AFTER_S, writer._MOST_PARTS = 0.1, 3\n"
    )
    return os.environ | {"PYTHONPATH": str(tmp_path / "site")}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def start_run(study, env=None, target="collect"):
    command = [BIN / "hwsweep", "run", "-C", study.root, target]
    return subprocess.Popen(command, env=env, start_new_session=True, stderr=subprocess.DEVNULL)


def end(process, how, whole_group):
    """Returns once nothing that the run started is left."""
    family = [process.pid, *(each.pid for each in psutil.Process(process.pid).children(True))]
    (os.killpg if whole_group else os.kill)(process.pid, how)
    process.wait(60)
    wait_for(lambda: not any(map(is_running, family)))


def test_twenty_kills_end_in_exactly_the_planned_rows(study, hurried):
    sizes = ["L1x0.5", "L1x1", "L1x2", "L1x4"]
    study.set(regions=[study.add_region("nap", run="usleep(4000);")], sizes=sizes, warmup=1)
    study.set(openmp=[STATIC, DYNAMIC, GUIDED], repetitions=200, rounds=20)
    probe_platform(study.open(), "local", False)
    chance, rows = random.Random(0), study.rows()
    for moment in range(20):
        # Snakemake takes seconds to start, so most kills hit a collector that was started directly.
        parts, through_workflow = study.parts(), moment % 5 < 2
        if through_workflow:
            run = start_run(study, hurried, "dataset")
        else:
            command = [*COLLECT, f"local/user/nap/{sizes[moment % 4]}"]
            run = subprocess.Popen(command, env=hurried, cwd=study.root, start_new_session=True)
        # Any moment of the start, or soon after the first write: the sweep must outlast the kills.
        early = chance.uniform(0.2, 4) if through_workflow else chance.uniform(0, 0.4)
        deadline = time.monotonic() + (60 if moment % 3 else early)
        wait_for(lambda old=parts, end=deadline: study.parts() != old or time.monotonic() > end)
        time.sleep(chance.uniform(0, 0.3))
        assert run.poll() is None, "the run ended before it could be killed"
        end(run, chance.choice([signal.SIGKILL, signal.SIGTERM]), chance.random() < 0.6)
        before, rows = rows, study.rows()
        if len(before):
            assert all_kept(before, rows)
    assert 0 < len(rows.drop_duplicates(KEY)) < 4 * 4 * 200

    run = start_run(study, target="dataset")
    wait_for((study.results / "logs/summarise/local/user/nap.log").exists, seconds=200)
    end(run, signal.SIGKILL, whole_group=True)

    study.run("dataset")
    counted = study.read_json("dataset/local/dataset.json")["quality"]["rows"]
    assert sum(counted.values()) == 4 * 4 * 200
    final = study.rows()
    assert all_kept(rows, final)
    assert set(final["status"]) == {"ok"}
    repetitions = final.groupby(KEY[:-1])["repetition"].apply(sorted)
    assert repetitions.tolist() == [list(range(200))] * 4 * 4
    left = [path.name for path in (study.results / "store").rglob("*") if path.is_file()]
    # A part for each size, and the records of the pin, the build and the observations.
    assert len(left) == len(sizes) + 3, left


def test_sigterm_stores_what_was_in_hand_and_does_not_wait_for_the_shard(study, tmp_path):
    stuck = tmp_path / "stuck"
    run = f"""static int calls;
        if (++calls > 20) {{ fclose(fopen("{stuck}", "w")); for (;;) pause(); }}"""
    openmp = [DYNAMIC | {"chunk": chunk} for chunk in range(1, 9)]
    study.set(regions=[study.add_region("sticks", run=run)], openmp=openmp, timeout_s=600)
    process = start_run(study)
    wait_for(stuck.exists)
    second = study.command("run")
    assert (second.returncode, "is being run already" in second.stderr) == (1, True)
    assert study.parts() == []
    assert study_status(study.open()).platforms["local"].regions["user/sticks"].running == [
        "L1x0.5"
    ]
    end(process, signal.SIGTERM, whole_group=False)
    after = study_status(study.open()).platforms["local"]
    assert (after.regions["user/sticks"].missing, after.node_hours_left > 0) == (["L1x0.5"], True)
    assert process.returncode == 130
    assert study.rows()["status"].tolist() in (["ok"] * 8, ["ok"] * 10)


def test_two_collectors_on_one_shard_store_each_row_once(study, hurried, tmp_path):
    calls = tmp_path / "calls"
    run = f'usleep(10000); FILE *f = fopen("{calls}", "a"); fputc(46, f); fclose(f);'
    study.set(regions=[study.add_region("nap", run=run)], repetitions=100, rounds=10, warmup=1)
    command = [*COLLECT, "local/user/nap/L1x0.5"]
    both = [
        subprocess.Popen(command, cwd=study.root, env=hurried, stderr=subprocess.PIPE, text=True)
        for _ in range(2)
    ]
    said = "".join(each.communicate()[1] for each in both)
    assert [each.returncode for each in both] == [0, 0], said
    assert "waiting for the collector" in said
    assert len(study.rows().drop_duplicates(KEY)) == len(study.rows()) == 200
    assert len(calls.read_text()) == 200 + 2 * 10


@needs("tmpfs")
def test_a_full_disk_gives_a_clear_error_and_a_sound_store(study, tmp_path):
    """The store lies on a real file system of 48 KiB, which two shards more than fill."""
    store, saved = study.results / "store", tmp_path / "saved"
    store.mkdir(parents=True)
    study.set(sizes=["L1x0.5", "L1x1", "L1x2", "L1x4"], repetitions=1000)
    script = """mount -t tmpfs -o size=48k full "$1" || exit 99
        "$3" run -C "$4" collect; code=$?; cp -a "$1" "$2"; exit $code"""
    arguments = [store, saved, BIN / "hwsweep", study.root]
    done = subprocess.run(
        [*IN_OWN_MOUNTS, "sh", "-c", script, "sh", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr.count("No space left on device. Free some space") == 1, done.stderr
    assert "Traceback" not in done.stderr

    saved.replace(store)
    before = study.rows()
    assert 0 < len(before) < 8000
    assert list(store.rglob(".*")) == []
    study.run("collect")
    assert all_kept(before, study.rows())
    assert len(study.rows()) == 8000


@pytest.mark.parametrize("damage", ["cut short", "one bit"])
def test_a_damaged_part_is_set_aside_and_only_its_rows_are_measured(study, damage):
    study.set(sizes=["L1x0.5", "L1x1"]).run("collect")
    damaged, sound = study.parts()
    content, kept = bytearray(damaged.read_bytes()), pd.read_parquet(sound)
    content[100] ^= 1
    damaged.write_bytes(content[:-20] if damage == "cut short" else content)

    done = study.run("collect")
    assert f"{damaged.name} is damaged" in done.stderr
    assert [path.name for path in damaged.parent.glob("_*")] == [f"_damaged-{damaged.stem}"]
    assert sound.exists()
    assert all_kept(kept, study.rows())
    assert len(study.rows()) == 16


def test_a_suspended_sweep_does_not_take_the_pause_for_a_timeout(study, tmp_path):
    began = tmp_path / "began"
    run = f'fclose(fopen("{began}", "w")); usleep(100000);'
    study.set(regions=[study.add_region("nap", run=run)], timeout_s=1.5, warmup=1)
    command = [*COLLECT, "local/user/nap/L1x0.5"]
    with subprocess.Popen(command, cwd=study.root, start_new_session=True) as process:
        wait_for(began.exists)
        os.killpg(process.pid, signal.SIGSTOP)
        time.sleep(2)
        os.killpg(process.pid, signal.SIGCONT)
    assert study.rows()["status"].tolist() == ["ok"] * 8
