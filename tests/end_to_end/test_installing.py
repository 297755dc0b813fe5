"""The wheel, as someone without the checkout gets it."""

import ast
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

from testbed.capabilities import needs
from testbed.links import dead_links
from testbed.studies import CHECKOUT, Page, hwsweep

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
# Modules whose distribution has another name.
DISTRIBUTIONS = {
    "caliperreader": "caliper-reader",
    "PIL": "pillow",
    "cupy": "cupy-cuda12x",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def output_of(*command, **options):
    # PYTHONPATH could lead back to the checkout.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, capture_output=True, text=True, env=environment, timeout=400, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def printed_path(what, output):
    return Path(re.search(rf"^The {what}: +(.+)$", output, re.MULTILINE)[1])


def names(requirements):
    return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}


def declared(*extras):
    optional = [each for extra in extras for each in PROJECT["optional-dependencies"][extra]]
    return names([*PROJECT["dependencies"], *optional])


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (path,) = WheelBuilder(str(CHECKOUT)).build(directory=str(folder), versions=["standard"])
    return path


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    """A new environment with the wheel in it, which borrows this one's libraries."""
    prefix = tmp_path_factory.mktemp("venv")
    venv.create(prefix, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    output_of(*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel)
    # Python reads no .pth file in a folder that is added so, and so misses the editable install.
    (packages,) = prefix.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    code = "import hwsweep, sys; print(hwsweep.__file__, *sys.path, sep='\\n')"
    package, *paths = output_of(prefix / "bin/python", "-c", code, cwd=prefix).splitlines()
    assert Path(package).is_relative_to(prefix) and str(CHECKOUT / "workflow") not in paths
    return prefix


@pytest.mark.slow
@needs("compiler")
def test_the_wheel_takes_a_new_study_to_its_report(prefix, study):
    command, config = prefix / "bin/hwsweep", study.root / "config/config.yaml"
    config.unlink()
    docs = printed_path("manual", output_of(command, "init", study.root)).parent
    pages = re.findall(r"docs/(\S+\.md)", config.read_text())
    assert docs.is_relative_to(prefix) and pages and all((docs / each).is_file() for each in pages)

    output_of(command, "run", cwd=study.set().root)
    assert "stream/triad" in Page(study.results / "report.html").text


@pytest.mark.slow
def test_help_leads_to_the_installed_manual_and_examples(prefix, tmp_path):
    text = output_of(prefix / "bin/hwsweep", "--help")
    manual, examples = printed_path("manual", text), printed_path("examples", text)
    assert manual.is_relative_to(prefix) and manual.is_file() and examples.is_relative_to(prefix)

    pattern = examples / "runs/{region}_t{threads}.txt"
    text = output_of(prefix / "bin/hwsweep", "import", pattern, "-o", tmp_path / "runs.csv")
    assert "Wrote 6 execution(s)" in text


@pytest.mark.slow
def test_every_link_resolves_in_the_installed_copy(prefix):
    manual = printed_path("manual", output_of(prefix / "bin/hwsweep", "--help"))
    assert dead_links(manual.parents[1]) == []


@pytest.mark.slow
def test_the_wheel_finds_its_slurm_profile(prefix, study):
    text = output_of(prefix / "bin/hwsweep", "run", "--profile", "slurm", "-n", cwd=study.root)
    assert re.search(rf"{re.escape(str(prefix))}/\S+/profiles/slurm", text)
    assert "rule measure:" in text


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_pipeline(wheel):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("needs a git checkout")
    listing = ["git", "ls-files", "Snakefile", "workflow", "profiles", "docs", "examples"]
    listing += ["README.md", "CHANGELOG.md"]
    wanted = {
        path.removeprefix("workflow/")
        if "workflow/hwsweep/" in path
        else f"hwsweep/pipeline/{path}"
        for path in output_of(*listing, cwd=CHECKOUT).splitlines()
        if (CHECKOUT / path).exists()
    }
    assert "hwsweep/report/templates/page.html" in wanted
    with ZipFile(wheel) as archive:
        held = set(archive.namelist())
    assert wanted - held == set()
    # An example that has been run holds results, and may hold other people's data.
    assert {name for name in held - wanted if "/examples/" in name} == set()


def test_every_imported_library_is_declared():
    modules = set()
    for path in (CHECKOUT / "workflow/hwsweep").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    # The GPU workers run as scripts, and import each other by their bare names.
    workers = {path.stem for path in CHECKOUT.glob("workflow/hwsweep/measure/gpu/workers/*.py")}
    modules -= {"hwsweep", *workers, *sys.stdlib_module_names}
    assert "numpy" in modules
    imported = names(DISTRIBUTIONS.get(each, each) for each in modules)
    assert imported - declared(*PROJECT["optional-dependencies"].keys() - {"dev"}) == set()


def test_all_that_make_installs_is_pinned():
    lines = (CHECKOUT / "envs/constraints.txt").read_text().splitlines()
    pinned = names(line for line in lines if "==" in line)
    # Plain xgboost is for macOS, where no version has been tested.
    assert declared("dev", "opencl", "opentuner") - pinned == {"xgboost"}


def test_only_the_tested_minor_versions_of_snakemake_and_its_plugins_are_admitted():
    constraints = (CHECKOUT / "envs/constraints.txt").read_text()
    pins = re.findall(r"^(snakemake\S*)==(\d+)\.(\d+)", constraints, re.MULTILINE)
    tested = {f"{name}>={major}.{minor},<{major}.{int(minor) + 1}" for name, major, minor in pins}
    admitted = {each for each in PROJECT["dependencies"] if each.startswith("snakemake")}
    assert admitted and admitted <= tested


@pytest.mark.slow
def test_snakemake_lints_only_what_the_docs_give_a_reason_for(study):
    done = study.command("run", "--lint")
    found = re.findall(r"^    \* (.+):$", done.stdout + done.stderr, re.MULTILINE)
    section = (
        (CHECKOUT / "docs/reference/installing.md").read_text().partition("## Snakemake's lints")[2]
    )
    assert found and set(found) == set(re.findall(r'^\| "(.+?)" \|', section, re.MULTILINE))


def test_help_imports_no_library():
    done = hwsweep("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    modules = set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))
    assert done.returncode == 0 and "hwsweep" in modules
    imported = names(DISTRIBUTIONS.get(each, each) for each in modules if each[0] != "_")
    assert imported & declared(*PROJECT["optional-dependencies"]) == set()


@pytest.mark.slow
@pytest.mark.parametrize("module", ["commands.run", "commands.status", "sweeps.plan"])
def test_a_command_starts_without_snakemake(module):
    code = f"import sys, hwsweep.{module}; sys.exit('snakemake' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
