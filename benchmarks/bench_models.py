"""`hwsweep run models` on a SYNTHETIC import of 60 OpenMP regions in 1,872 rows."""

import resource
from pathlib import Path

from benchmarks.common import report
from testbed.openmp_imports import placement_sweeps
from testbed.studies import StudyFolder


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main(scratch: Path) -> None:
    rows = placement_sweeps()
    rows["affinity"] = rows.pop("mapping") + "-" + rows.pop("nodes").astype(str)
    rows.to_csv(scratch / "rows.csv", index=False)
    entry = {"files": "rows.csv", "platform": "synthetic"}
    study = StudyFolder(scratch).set(platforms={}, imports=[entry], objective="time")
    study.run("dataset")
    before = _cpu_seconds()
    study.run("models")
    report("CPU-seconds for all models", _cpu_seconds() - before)
    card = study.read_json("models/synthetic/tune/card.json")
    for name, regret in card["protocols"]["strict"]["regret"].items():
        report(f"strict regret: {name}", regret["mean"])
    published = card["published_classifiers"]["regret"]["classifiers"]
    report("published regret: classifiers", published["mean"])
