"""What an export and a report give away. The imported table is SYNTHETIC."""

import json
import zipfile

import pandas as pd
import pyarrow.parquet as pq
import pytest

from hwsweep.dataset.description import SeveralMeasurements, StoredMeasurement, write_dataset
from hwsweep.engine.prepare import RealChanges, sync_manifests
from hwsweep.project.study import open_study
from hwsweep.publish.privacy import Anonymiser
from hwsweep.summarising.dataset import build_dataset
from hwsweep.summarising.summarise import summarise
from testbed.capabilities import needs
from testbed.datasets import described_dataset
from testbed.gpus import gpu_study
from testbed.imports import imported
from testbed.own_programs import built
from testbed.reports import report_of, write_export
from testbed.studies import DYNAMIC, STATIC

TOKEN, NODE, ACCOUNT, USER = "tok3n-9f2c", "cn0417.hpc.example", "grant-77123", "jdoe42"


def decoded(path):
    if path.suffix != ".parquet":
        return path.read_bytes().decode(errors="replace")
    return f"{pq.read_metadata(path).metadata} {pq.read_table(path).to_pydict()}"


@pytest.mark.slow
@needs("compiler", "two cores")
def test_an_export_and_a_report_hold_nothing_private_and_lose_no_row(study, tmp_path, monkeypatch):
    home = tmp_path / f"home/{USER}/my code"
    home.mkdir(parents=True)
    program = built(
        home,
        f"""int main(void) {{
            _Pragma("omp parallel") usleep(100);
            return omp_get_max_threads() == 1 ? fputs("{TOKEN}", stderr), 3 : 0;
        }}""",
    )
    # In two pieces, since the source itself is exported.
    crash = f'if (kind == 2) {{ fputs("{TOKEN[:3]}" "{TOKEN[3:]}", stderr); abort(); }}'
    region = study.add_region("crashes", state=f"// See {study.root}/notes.", run=crash)
    (study.root / "regions/.git").mkdir()
    (study.root / "regions/.git/config").write_text(USER)
    runs = {"platform": "g", "region": "k", "param.tile": [1, 2, 3], "time_s": [2, 1, None]}
    runs |= {"status": ["ok", "ok", "run_failed"], "error": [None, None, TOKEN]}
    pd.DataFrame(runs).to_csv(home / "runs.csv", index=False)
    study.set(regions=[region], openmp=[STATIC, DYNAMIC], threads=[1, 2], rounds=1)
    study.set(flags=["-O2", f"-I{home}", f"-DBY={USER}"], imports=str(home / "runs.csv"))
    sizes = {"a": [f"{home}/a.dat"], "b": [f"{home}/b.dat"]}
    command = ["env", f"LICENCE={TOKEN}", str(program)]
    study.set(programs={"app": {"command": command, "sizes": sizes}})
    study.on_slurm(account=ACCOUNT, options=[f"--mail-user={USER}@example.org"])
    monkeypatch.setenv("SLURMD_NODENAME", NODE)
    study.collect()
    study.build_dataset()
    study.build_imports()
    report_of(study, "labels", "time_by_threads")
    write_export(study, tmp_path / "paper.zip")

    with zipfile.ZipFile(tmp_path / "paper.zip") as archive:
        archive.extractall(tmp_path)
    report, export = study.results / "report.html", tmp_path / "paper"
    private = (TOKEN, "cn0417", ACCOUNT, USER, str(tmp_path), "my code")
    for path in filter(lambda each: each.is_file(), [report, *export.rglob("*")]):
        text = f"{path.name} {decoded(path)}"
        assert [each for each in private if each in text] == [], path
    assert all(each in decoded(report) for each in ("on node-1", "exit status 3", "Aborted"))

    stored, rows = study.rows(), imported(export)
    assert set(stored["node"]) == {NODE} and TOKEN in study.command("status").stdout
    assert stored["error"].str.contains(TOKEN).any()
    assert set(rows["error"].dropna()) == {"exit status 3", "Aborted", "it failed as it ran"}
    rows = rows[rows["platform"] == "local"]
    assert set(rows["node"]) == {"node-1"}
    assert sorted(rows["time_s"].dropna()) == sorted(stored["time_s"].dropna())
    assert set(rows["identity"]) == {path.parent.name for path in export.rglob("part-*")}

    pinned = open_study(export / "_study")
    sync_manifests(pinned, "local", RealChanges())
    for name in pinned.regions["local"]:
        summarise(pinned, "local", name)
    build_dataset(pinned, "local")
    labels = "results/dataset/local/labels.csv"
    assert (export / "_study" / labels).read_text() == (study.root / labels).read_text()


@pytest.mark.parametrize(
    ("key", "given", "kept"),
    [
        ("flags", ["-O2", "-DN=4/2", "-I.", "-Iinclude/x"], None),
        (
            "flags",
            ["-isystem", "/opt/a b", "-Wl,-rpath,/x"],
            ["-isystem", "path-1", "-Wl,-rpath,path-2"],
        ),
        ("flags", ["-I~/inc", "-L../../ann/lib"], ["-Ipath-1", "-Lpath-2"]),
        ("compilers", ["gcc 12 -I/a b/c -O2"], ["gcc 12 -Ipath-1 -O2"]),
        ("command", ["env", "OMP_STACKSIZE=1G", "N=100", "./a", "--size=big"], None),
        ("command", ["sh", "-c", "cd x; KEY='a b' ./a"], ["sh", "-c", "cd x; KEY=value-1"]),
        (
            "command",
            ["./a", "--token", "x", "--account=y"],
            ["./a", "--token", "value-1", "--account=value-2"],
        ),
        ("warnings", {"Fix: write 1 to /sys/devices/system/cpu/x.": 1}, None),
        ("source_reason", "It does not compile.\n  /x/y.c: error", "It does not compile."),
        ("failures", [{"region": "/a/b", "size": "/c", "error": None}], None),
        ("platforms", {"node": {"flags": ["/x"]}}, {"node": {"flags": ["path-1"]}}),
    ],
)
def test_what_is_private_gets_a_label_and_the_method_stays(study, key, given, kept):
    assert Anonymiser(study.open()).json(given, key) == (kept or given)


def test_an_account_gets_a_label_wherever_it_is_named(study):
    study.on_slurm(account=ACCOUNT)
    study.config["slurm"] = {"analysis": {"account": "grant-5"}}
    flags = Anonymiser(study.set().open()).json([f"-DA={ACCOUNT}", "-DB=grant-5"], "flags")
    assert flags == ["-DA=account-1", "-DB=account-2"]


def test_nodes_are_numbered_in_the_order_of_their_names(study):
    unused = SeveralMeasurements("a/b", "L2", [StoredMeasurement("2026", ["n11"], 1, "0", False)])
    dataset = described_dataset(nodes=["n10", "n9"], measurements=[unused])
    write_dataset(study.open().layout, "local", dataset)
    labelled = Anonymiser(study.open()).json({"node": "n11", "nodes": ["n9", "n10"]})
    assert labelled == {"node": "node-3", "nodes": ["node-1", "node-2"]}
    chosen = Anonymiser(study.open()).json({"a/*": "n1*", "b/*": "2026-03"}, "measurement")
    assert chosen == {"a/*": "node-2", "b/*": "2026-03"}


@pytest.mark.slow
@needs("opencl")
def test_a_kernels_sweep_is_exported_without_the_compilers_words(tmp_path):
    study = gpu_study(tmp_path, steps=(1, 3))
    assert study.collect()["error"].str.contains("this").any()
    study.build_dataset()
    (sweep,) = write_export(study).glob("local/t4/*.json")
    errors = [each.get("error") for each in json.loads(sweep.read_text())["results"]]
    assert sorted(filter(None, errors)) == ["it did not compile"]
