"""How a study's status looks in a terminal."""

import json
from collections import Counter
from dataclasses import asdict

from hwsweep.cli.printing import print_imports, print_row
from hwsweep.cluster.queue import QueuedJob
from hwsweep.commands.status import PlatformStatus, StudyStatus
from hwsweep.errors import and_more
from hwsweep.sweeps.estimate import node_hours_text, span_text

_MOST_FAILURES = 20
_MOST_NAMED = 3


def print_study_status(status: StudyStatus, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(status), indent=1))
        return
    for name, platform in status.platforms.items():
        _print_platform_status(name, platform)
    print_imports(status.imports)
    print("Study")
    print_row("run", "in progress" if status.running else "none in progress")
    if status.jobs:
        kinds = Counter(map(_activity, status.jobs))
        print_row(
            "SLURM jobs", ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
        )
        if not status.running:
            print_row(
                "", "No further jobs follow until `hwsweep run --profile slurm` is started again."
            )
    for failure in status.failures[:_MOST_FAILURES]:
        print_row("failed", f"{failure.job}: {failure.cause}\nlog: {failure.log}")
    if status.node_hours_used or status.max_node_hours:
        cap = f" of {status.max_node_hours:g}" if status.max_node_hours else ""
        print_row("used", f"{status.node_hours_used:,.2f}{cap} node-hours")
    for warning in status.warnings:
        print_row("warning", warning)


def _activity(job: QueuedJob) -> str:
    if not job.is_pending:
        return f"{job.rule} running"
    # That is SLURM's word for a job that the scheduler has not looked at yet.
    return f"{job.rule} waiting" + f" ({job.reason})" * (job.reason != "None")


def _print_platform_status(name: str, status: PlatformStatus) -> None:
    states = ("done", "running", "queued", "failed", "missing")
    width = max(map(len, ["sizes", *status.regions])) + 2
    print(f"Platform {name}")
    print(f"  {'sizes':<{width}}{''.join(f'{state:>9}' for state in states)}{'executions':>14}")
    for region, progress in status.regions.items():
        counts = "".join(f"{len(getattr(progress, state)):>9}" for state in states)
        print(f"  {region:<{width}}{counts}{progress.stored:>14,}")
    if status.unknown_programs:
        print_row(
            "programs", f"The regions of {', '.join(status.unknown_programs)} are not yet known."
        )
    if status.node_hours_left != 0 or status.regions_without_times:
        print_row("left", _time_left(status))
    if status.disturbed:
        shards = ", ".join(status.disturbed[:_MOST_NAMED]) + and_more(status.disturbed, _MOST_NAMED)
        print_row(
            "disturbed",
            f"Other load left no label for {shards}.\n"
            "When the machine is quiet, run `hwsweep run --again disturbed`.",
        )
    for each in status.measurements:
        print_row(
            "several", f"{each.region}, {each.size}: {'; '.join(map(str, each.measurements))}"
        )
    for problem in status.failures[:_MOST_FAILURES]:
        others = f" and {len(problem.other_regions)} more region(s)" * bool(problem.other_regions)
        where = ", ".join(
            filter(None, (problem.region + others, problem.size, problem.configuration))
        )
        print_row("failed", f"{where or 'the probe'}: {problem.cause}\nlog: {problem.log}")
    if (more := len(status.failures) - _MOST_FAILURES) > 0:
        print_row("", f"and {more} more, which --json lists")


def _time_left(status: PlatformStatus) -> str:
    if status.node_hours_left is None:
        return "unknown until the platform is probed; `hwsweep plan` gives a rough figure"
    text = node_hours_text(status.node_hours_left)
    if (hours := status.hours_left) is not None:
        text += f"; {span_text(hours)} on the nodes now at work"
    if unknown := len(status.regions_without_times):
        text += f"; rough for {unknown} region(s) with no times near those sizes yet"
    return text
