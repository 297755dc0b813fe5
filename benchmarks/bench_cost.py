"""The rough cost that `plan` gives for the demo's grid, over what measuring it then takes."""

import sys
from pathlib import Path

import yaml

from benchmarks.common import report, timed
from hwsweep.commands.init import init_study
from hwsweep.project.study import open_study
from hwsweep.sweeps.plan import plan_platform
from hwsweep.sweeps.probe import probe_platform


def compare(root: Path, counters: str) -> None:
    path = init_study(root, "demo")
    config = yaml.safe_load(path.read_text())
    config["platforms"]["local"]["counters"] = counters
    path.write_text(yaml.safe_dump(config))
    study = open_study(root)
    plan = plan_platform(study, "local")
    assert plan.rough
    probe_platform(study, "local")
    command = [sys.executable, "-m", "hwsweep.cli.job", "collect"]
    measured = sum(timed([*command, str(shard)], cwd=root) for shard in study.shards("local"))
    rough = plan.node_hours * 3600
    note = f"({rough:.0f} s planned, {measured:.0f} s measured)"
    factor = max(rough / measured, measured / rough)
    report(f"error factor, counter source {plan.counter_source}", factor, at_most=5, note=note)


def main(scratch: Path) -> None:
    for counters in ("auto", "none"):
        compare(scratch / counters, counters)
