"""What the benchmarks share."""

import subprocess
import sys
import time
from itertools import combinations
from pathlib import Path

import yaml

from hwsweep.measure.topology import read_topology
from hwsweep.store.part import open_part
from hwsweep.sweeps.probe import probe_platform
from testbed.capabilities import REAL_DATA
from testbed.studies import CHECKOUT, StudyFolder

PAPER = yaml.safe_load((CHECKOUT / "workflow/hwsweep/study/presets/paper.yaml").read_text())
REFERENCE_SETTINGS = PAPER["platforms"]["e5-4620"]["openmp"]
_SOFTWARE = (
    "TASK-CLOCK",
    "CPU-CLOCK",
    "PAGE-FAULTS",
    "MINOR-FAULTS",
    "MAJOR-FAULTS",
    "CS",
    "MIGRATIONS",
)
# Twelve groups of five, as in the reference study, that count on any machine.
SOFTWARE_GROUPS = [[f"perf::{name}" for name in group] for group in combinations(_SOFTWARE, 5)][:12]


def cores() -> int:
    return read_topology().hardware.cores


def reference_study(root: Path, **keys: object) -> StudyFolder:
    """The reference study's settings, repetitions and rounds, on this machine's cores."""
    defaults = {"repetitions": 100, "rounds": 5, "threads": "few", "openmp": REFERENCE_SETTINGS}
    return StudyFolder(root).set(**defaults | keys)


def recorded_example(root: Path, name: str, **models: object) -> StudyFolder:
    """An example's study, on the recorded set of that name."""
    config = yaml.safe_load((CHECKOUT / f"examples/{name}/config/config.yaml").read_text())
    config["models"] = config.get("models", {}) | models
    study = StudyFolder(root).set(platforms={}, **config)
    (study.root / "data").symlink_to(REAL_DATA / name)
    return study


def collect_job(study: StudyFolder) -> tuple[float, float, float]:
    """For the study's one shard: the whole job's seconds, those once Python has loaded its
    libraries, and those inside the region."""
    opened = study.open()
    probe_platform(opened, "local")
    (shard,) = opened.shards("local")
    command = [sys.executable, "-m", "hwsweep.cli.job", "collect", str(shard)]
    wall = timed(command, cwd=study.root)
    (sitting,) = open_part(*study.parts()).footer.sittings
    return wall, sitting.seconds, sitting.seconds_in_region


def timed(command: list[object], **options: object) -> float:
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=False, **options)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr.decode()}")
    return time.perf_counter() - began


def report(
    name: str,
    value: float,
    at_most: float | None = None,
    at_least: float | None = None,
    note: str = "",
) -> None:
    verdict = ""
    if at_most is not None:
        verdict = f"target ≤ {at_most:.3g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"target ≥ {at_least:.3g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"  {name:<52} {value:>9.4g}  {verdict}{'  ' if verdict else ''}{note}", flush=True)
