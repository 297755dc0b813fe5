"""`hwsweep selfcheck --save`. CUDA and the PMU are faked, and PoCL runs the fake's kernels."""

import os
import shutil

import pandas as pd
import pytest

from hwsweep.commands.checks import saved_study, saving
from hwsweep.commands.checks.outcome import sweep_findings
from hwsweep.commands.checks.process import Order, PartProcess
from testbed import gpus
from testbed.capabilities import needs
from testbed.pretend_pmu import pretend
from testbed.studies import ANY_LOAD, Page, hwsweep, stamps

fake_gpu = gpus.fake_gpu
HEAVY = ("snakemake", "sklearn", "torch", "xgboost", "matplotlib", "scipy", "opentuner")


@pytest.fixture
def light_node(tmp_path, monkeypatch):
    """In the processes that start from here, importing any of HEAVY fails."""
    folder = tmp_path / "light"
    folder.mkdir()
    for name in HEAVY:
        (folder / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{gpus.FAKES}", prepend=os.pathsep)


def stored(root):
    parts = (root / "results/store").rglob("*.parquet")
    return pd.concat(map(pd.read_parquet, parts), ignore_index=True)


def shrink(monkeypatch):
    """The same platforms with fewer regions, and without the plain self-check."""
    suite = {"regions": ["polybench-gpu/2dconv", "polybench-gpu/syrk"]}
    fewer = {
        saved_study.KERNELS: {"regions": ["gpu/transpose"], "budget": 2},
        saved_study.COMPUTATIONS: suite | {"budget": 1},
        saved_study.PLACEMENTS: {"regions": ["user/nbody"], "sizes": ["small"], "memory": "a100"},
    }
    gpu, cpu = saved_study.gpu_platforms, saved_study.cpu_platform
    monkeypatch.setattr(
        saved_study, "gpu_platforms", lambda *a: {n: k | fewer[n] for n, k in gpu(*a).items()}
    )
    cpu_keys = suite | {"threads": [1], "events": ["PAPI_TOT_INS"]}
    monkeypatch.setattr(saved_study, "cpu_platform", lambda cores: cpu(cores) | cpu_keys)
    monkeypatch.setitem(saved_study._STUDY, "polybench_gpu", {"sizes": 8, "precision": "float"})
    monkeypatch.setitem(saved_study._STUDY, "cleaning", ANY_LOAD)
    monkeypatch.delitem(saving.SHARES, saving.CHECK)


@pytest.mark.slow
@needs("opencl", "pretend pmu")
def test_a_node_s_checks_become_a_report_elsewhere(fake_gpu, light_node, tmp_path, monkeypatch):
    fake_gpu(opencl=True)
    shrink(monkeypatch)
    for name, value in pretend("sapphire-rapids").items():
        monkeypatch.setenv(name, value)
    root = tmp_path / "on node"
    findings = list(saving.SavedChecks(root, 3000, None, None, {}).findings())
    assert {each.verdict for each in findings} == {"ok"}, findings
    assert all(each.text in (root / "selfcheck.txt").read_text() for each in findings)
    rows = stored(root).groupby("platform")
    assert rows.get_group("gpu")["counter.dram__bytes.sum"].count() == 2
    assert rows.get_group("gpu-polybench")["to_device_s"].count() == 2
    assert rows.get_group("gpu-placements")["param.PLACE_sources"].nunique() == 4
    assert rows.get_group("cpu")["counter.PAPI_TOT_INS"].count() == 10

    # No GPU, no PMU, and all libraries.
    monkeypatch.undo()
    elsewhere = shutil.move(root, tmp_path / "elsewhere")
    before = stamps(elsewhere / "results/store")
    done = hwsweep("run", "-C", elsewhere)
    assert done.returncode == 0, done.stderr
    assert stamps(elsewhere / "results/store") == before
    figures = {path.stem for path in (elsewhere / "results/figures").glob("*.csv")}
    assert {"offload-gpu-polybench", "placement-gpu-placements"} <= figures
    assert "Fake A100" in Page(elsewhere / "results/report.html").text


@pytest.mark.slow
def test_the_command_goes_on_after_a_failure_and_exits_1(fake_gpu, light_node, tmp_path):
    # The CPU's sweep reports that it has no compiler, which keeps this short.
    env = {"CUDA_VISIBLE_DEVICES": "", "PATH": str(tmp_path / "bin")}
    done = hwsweep("selfcheck", "--save", tmp_path / "checks", env=env)
    assert done.returncode == 1 and "imported" not in done.stderr, done.stderr
    said = (tmp_path / "checks/selfcheck.txt").read_text()
    assert "error    device: CUDA cannot open a GPU" in said
    assert "error    cpu: " in said and "gcc" in said and "Nothing was measured" in said
    assert "Only the CPU is swept" in " ".join(done.stdout.split())


@pytest.mark.slow
def test_a_part_that_hangs_is_cut_and_keeps_its_rows(fake_gpu, light_node, tmp_path):
    study = gpus.gpu_study(tmp_path / "study", backend="cuda", flags=[], frozen=True)
    # The fake hangs on FLAW 5, which the second region has.
    for name, flaw in (("first", 0), ("second", 5)):
        source = f"#define FLAW {flaw}\n{gpus.SOURCE} void add();"
        declaration = (study.root / "regions/scale.yaml").read_text()
        if flaw:
            declaration = declaration.replace("function: scale", "function: add")
        (study.root / f"regions/{name}.cu").write_text(source)
        (study.root / f"regions/{name}.yaml").write_text(declaration)
    study.set(regions=["user/first"], counters="none", timeout_s=10_000, frozen=False).collect()
    study.set(regions=["user/first", "user/second"], frozen=True)
    order = Order(
        part="local", root=str(study.root), seconds=3, source=None, platform=None, keys={}
    )
    process = PartProcess(order)
    assert list(process.findings()) == [] and process.was_cut
    (finding,) = sweep_findings(study.open(), "local", was_cut=True)
    assert finding.verdict == "warning"
    assert "8 executions" in finding.text and "lack of time: user/second at 1000." in finding.text


@pytest.mark.slow
@needs("opencl")
def test_a_wrong_result_is_an_error_and_a_device_s_limit_is_not(tmp_path):
    study = gpus.gpu_study(tmp_path, steps=(5,), blocks=(16, 1 << 20))
    study.collect()
    verdicts = [each.verdict for each in sweep_findings(study.open(), "local", was_cut=False)]
    assert verdicts[:2] == ["error", "warning"]


@pytest.mark.slow
def test_it_writes_into_no_folder_that_has_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "notes.txt"):
        done = hwsweep("selfcheck", "--save", target)
        assert done.returncode == 1 and "new or empty folder" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert "goes with --save" in hwsweep("selfcheck", "--minutes", "3").stderr
