"""An edit to the code that a job runs rebuilds that job, with the version left as it is."""

import json
import os
import re
import shutil
import subprocess
import sys

import grimp
import pytest

import hwsweep
from hwsweep.analyses.registry import ANALYSES
from hwsweep.deferred import Deferred
from hwsweep.freshness import stage_modules
from hwsweep.jobs.code import imported_by, job_code
from testbed.capabilities import needs
from testbed.studies import BIN, CHECKOUT, jobs_run

PACKAGE = CHECKOUT / "workflow/hwsweep"
STAGES = {"import", "summarise", "dataset", *ANALYSES, "report"}
_DIGESTS = """import json, sys
from hwsweep.freshness import code_digest
print(json.dumps({stage: code_digest(stage) for stage in sys.argv[1:]}))"""


class EditedCopy:
    def __init__(self, root):
        self.package = root / "workflow/hwsweep"
        self.env = {"PYTHONPATH": str(root / "workflow")}
        shutil.copytree(CHECKOUT / "workflow", root / "workflow")
        shutil.copy(CHECKOUT / "Snakefile", root)

    def edit(self, name):
        path = self.package / name
        path.write_text(path.read_text() + "\n")

    def digests(self):
        command = [sys.executable, "-c", _DIGESTS, *STAGES]
        return json.loads(subprocess.check_output(command, env=os.environ | self.env))


@pytest.fixture
def copy(tmp_path):
    return EditedCopy(tmp_path / "copy")


def test_matching_import_lines_finds_all_that_a_parser_finds():
    graph = grimp.build_graph("hwsweep", exclude_type_checking_imports=True, cache_dir=None)
    assert len(graph.modules) > 300
    for module in graph.modules:
        parsed = graph.find_modules_directly_imported_by(module) - {"hwsweep"}
        assert parsed <= imported_by(module), module


def test_a_job_whose_module_has_moved_is_an_error_and_not_an_empty_digest():
    with pytest.raises(ModuleNotFoundError, match="moved_away"):
        job_code(["hwsweep.moved_away"])


def test_no_module_takes_a_public_name_from_the_package_which_would_hide_its_code():
    names = "|".join(set(hwsweep.__all__) - {"__version__"})
    hidden = re.compile(rf"^ *(import hwsweep\.|from hwsweep import .*({names}))", re.MULTILINE)
    assert [path for path in PACKAGE.rglob("*.py") if hidden.search(path.read_text())] == []


def test_every_deferred_name_exists():
    sources = (path.read_text() for path in PACKAGE.rglob("*.py"))
    names = {name for text in sources for name in re.findall(r'"(hwsweep\.[\w.]+:\w+)"', text)}
    assert len(names) > 5
    assert all(Deferred(name).load() for name in names)


def test_no_derived_job_rests_on_the_code_that_measures():
    names = ("measure/harness.py", "measure/build.py", "measure/gpu/bench.py", "store/writer.py")
    measuring = {PACKAGE / name for name in names}
    collectors = (f"hwsweep.sweeps.{kind}.collect" for kind in ("openmp", "kernels"))
    assert measuring <= job_code(collectors)
    for stage in STAGES:
        assert not measuring & job_code(stage_modules(stage)), stage


@pytest.mark.slow
def test_an_edit_changes_the_digests_of_the_jobs_that_run_it_and_no_others(copy):
    before = copy.digests()
    for name, stages in [
        ("project/study.py", STAGES),
        ("cli/job.py", STAGES),
        ("sweeps/programs/target.py", STAGES),
        ("sweeps/kernels/target.py", STAGES),
        ("sweeps/programs/collect.py", set()),
        ("store/lease.py", {"report"}),
        ("formats/profilers/cpu/perf.py", {"import"}),
        ("analyses/ladder/features.py", {"ladder", "report"}),
        ("placement/c/tracer.c", {"placement", "report"}),
        ("placement/gpus/a100.yaml", {"placement", "report"}),
        # All that a new figure takes.
        ("analyses/ladder/section.py", {"report"}),
        ("analyses/ladder/figures.py", {"report"}),
        ("analyses/ladder/section.html", {"report"}),
        ("report/sections.py", {"report"}),
        ("report/figures/noise.py", {"report"}),
        # And a new analysis.
        ("analyses/registry.py", {"report"}),
    ]:
        copy.edit(name)
        after = copy.digests()
        assert {stage for stage in STAGES if after[stage] != before[stage]} == stages, name
        before = after


@pytest.mark.slow
@needs("compiler")
def test_a_run_rebuilds_after_an_edit_and_measures_nothing(study, copy):
    study.run("dataset")
    assert jobs_run(study.run("dataset", env=copy.env)) == set()
    copy.edit("summarising/provenance.py")
    assert jobs_run(study.run("dataset", env=copy.env)) == {"dataset"}
    copy.edit("project/study.py")
    assert jobs_run(study.run("dataset", env=copy.env)) == {"summarise", "dataset"}


@pytest.mark.slow
@needs("compiler")
def test_a_fault_in_a_figure_fails_every_run_but_leaves_the_report(study, copy):
    with (copy.package / "report/tables.py").open("a") as file:
        print("def cleaning(*_): return {}['renamed']", file=file)
    plain = [BIN / "snakemake", "--cores", "2", "--directory", study.root]
    options = {"cwd": CHECKOUT, "env": os.environ | copy.env, "capture_output": True, "text": True}
    for done in (study.command("run", env=copy.env), subprocess.run(plain, **options)):
        assert done.returncode == 1
        assert "cleaning-local could not be drawn, by a fault of hwsweep's" in done.stderr
        assert (study.results / "report.html").exists()
