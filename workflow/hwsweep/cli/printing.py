"""How plans and findings look in a terminal."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from hwsweep.commands.status import PlatformStatus, StudyStatus
from hwsweep.project.imports import ImportState
from hwsweep.regions.catalog import OWN_SUITE
from hwsweep.study.hardware import format_bytes
from hwsweep.sweeps.estimate import hours_text, node_hours_text
from hwsweep.sweeps.platform_plan import Adaptation, PlatformPlan
from hwsweep.sweeps.sweeper import Finding

_WIDTH = 100
_MOST_FAILURES = 20


def _row(head: str, text: str, width: int = 12) -> None:
    for line in text.splitlines():
        indent = f"  {head:<{width}}"
        print(
            textwrap.fill(
                line,
                _WIDTH,
                initial_indent=indent,
                subsequent_indent=" " * len(indent),
                break_on_hyphens=False,
                break_long_words=False,
            ),
            flush=True,
        )
        head = ""


def print_findings(by_platform: Mapping[str, Iterable[Finding]]) -> int:
    """Each as it comes. Returns the exit status."""
    verdicts = set()
    for name, findings in by_platform.items():
        print(f"Platform {name} on this node" if name else "This node")
        for finding in findings:
            _row(f"{finding.verdict:<9}{finding.subject} ", finding.text, width=26)
            verdicts.add(finding.verdict)
    return int("error" in verdicts)


def print_plans(
    plans: dict[str, PlatformPlan], imports: list[ImportState], refusal: str | None, as_json: bool
) -> None:
    """`refusal` is why a cluster run would not start."""
    if as_json:
        platforms = {name: asdict(plans[name]) for name in plans}
        rest = {"imports": list(map(asdict, imports)), "cluster_refusal": refusal}
        print(json.dumps({"platforms": platforms, **rest}, indent=1))
        return
    for name, plan in plans.items():
        _print_plan(name, plan)
    _print_imports(imports)
    _print_next_run(plans)
    if refusal:
        print("On a cluster")
        _row("warning", refusal)


def _print_imports(imports: list[ImportState]) -> None:
    for each in imports:
        print(f"Import {', '.join(each.files)}")
        if each.error:
            _row("failed", each.error)
        elif each.executions is None:
            _row("missing", "`hwsweep run` reads it")
        else:
            _row("last read", f"{each.executions:,} executions on {', '.join(each.platforms)}")


def print_study_status(status: StudyStatus, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(status), indent=1))
        return
    for name, platform in status.platforms.items():
        _print_platform_status(name, platform)
    _print_imports(status.imports)
    print("Study")
    _row("run", "in progress" if status.running else "none in progress")
    if status.jobs:
        kinds = Counter(
            f"{job.rule} waiting ({job.reason})" if job.is_pending else f"{job.rule} running"
            for job in status.jobs
        )
        _row("SLURM jobs", ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items())))
        if not status.running:
            _row("", "No further jobs follow until `hwsweep run --profile slurm` is started again.")
    for failure in status.failures[:_MOST_FAILURES]:
        _row("failed", f"{failure.job}: {failure.cause}\nlog: {failure.log}")
    if status.node_hours_used or status.max_node_hours:
        cap = f" of {status.max_node_hours:g}" if status.max_node_hours else ""
        _row("used", f"{status.node_hours_used:,.2f}{cap} node-hours")
    for warning in status.warnings:
        _row("warning", warning)


def _print_platform_status(name: str, status: PlatformStatus) -> None:
    states = ("done", "running", "queued", "failed", "missing")
    width = max(map(len, ["sizes", *status.regions])) + 2
    print(f"Platform {name}")
    print(f"  {'sizes':<{width}}{''.join(f'{state:>9}' for state in states)}{'executions':>14}")
    for region, progress in status.regions.items():
        counts = "".join(f"{len(getattr(progress, state)):>9}" for state in states)
        print(f"  {region:<{width}}{counts}{progress.stored:>14,}")
    if status.unknown_programs:
        _row("programs", f"The regions of {', '.join(status.unknown_programs)} are not yet known.")
    if status.node_hours_left != 0 or status.regions_without_times:
        _row("left", _time_left(status))
    for each in status.measurements:
        _row("several", f"{each.region}, {each.size}: {'; '.join(map(str, each.measurements))}")
    for problem in status.failures[:_MOST_FAILURES]:
        where = ", ".join(filter(None, (problem.region, problem.size, problem.configuration)))
        _row("failed", f"{where or 'the probe'}: {problem.cause}\nlog: {problem.log}")
    if (more := len(status.failures) - _MOST_FAILURES) > 0:
        _row("", f"and {more} more, which --json lists")


def _time_left(status: PlatformStatus) -> str:
    if status.node_hours_left is None:
        return "unknown until the platform is probed; `hwsweep plan` gives a rough figure"
    text = node_hours_text(status.node_hours_left)
    if (hours := status.hours_left) is not None:
        wall = f"{hours:,.1f} h" if hours >= 1 else f"{hours * 60:.0f} min"
        text += f"; {wall} on the nodes now at work"
    if unknown := len(status.regions_without_times):
        text += f"; rough for {unknown} region(s) with no times near those sizes yet"
    return text


def _print_plan(name: str, plan: PlatformPlan) -> None:
    print(f"Platform {name}{' (frozen: only read)' if plan.frozen else ''}")
    _row("hardware", plan.hardware)
    _row("counters", plan.counter_source)
    for head, text in plan.grid_lines():
        _row(head, text)
    failed = f"; {plan.failed_configurations:,} configuration(s) failed"
    _row("stored", f"{plan.stored:,} executions{failed if plan.failed_configurations else ''}")
    _row("missing", f"{plan.missing:,} executions, in {plan.jobs:,} job(s)")
    if plan.jobs:
        _print_cost(plan)
    if plan.size_faults:
        _row("sizes", "On this hardware: " + "; ".join(plan.size_faults) + ".")
    if plan.adaptation:
        _print_adaptation(plan.adaptation)
    elif plan.fitting_sizes:
        _row("", f"A full ladder that fits: [{', '.join(plan.fitting_sizes)}]")
    for warning in plan.warnings:
        _row("warning", warning)


def _print_next_run(plans: dict[str, PlatformPlan]) -> None:
    busy = [f"{plan.jobs:,} shard(s) of {name}" for name, plan in plans.items() if plan.jobs]
    if busy and (idle := [name for name, plan in plans.items() if not plan.jobs]):
        print("Next run")
        _row("measures", ", ".join(busy))
        _row("builds", "their datasets and models, the analyses across platforms, and the report")
        _row(
            "leaves",
            f"{', '.join(idle)} as measured, with their own datasets and models if up to date",
        )


def _print_cost(plan: PlatformPlan) -> None:
    text = node_hours_text(plan.node_hours) + " at most" * plan.adaptive
    _row("cost", f"{'rough: ' * plan.rough}{text}; disk about {format_bytes(plan.disk_bytes)}.")
    if plan.regions_without_times:
        own = [name for name in plan.regions_without_times if name.startswith(f"{OWN_SUITE}/")]
        _row(
            "",
            f"{len(plan.regions_without_times)} region(s) have no times near these sizes yet, so "
            "their cost assumes a machine, and may be off by several times"
            + f", or by any factor for {', '.join(own)}" * bool(own)
            + ". `hwsweep plan --pilot` times them on the platform.",
        )
    for kind, hours in (("regions", plan.dearest_regions), ("sizes", plan.dearest_sizes)):
        if len(hours) > 1:
            shares = ", ".join(f"{name} {hours_text(each)}" for name, each in hours.items())
            _row("dearest", f"{kind}, in node-hours: {shares}")


def _print_adaptation(adapted: Adaptation) -> None:
    _row("adapt", f"These keys fit this hardware, and take {node_hours_text(adapted.node_hours)}:")
    # Not wrapped, so that they can be pasted.
    for line in (
        f"sizes: [{', '.join(adapted.sizes)}]",
        f"budget_s: {adapted.budget_s:g}  # under `repetitions:`",
        f"timeout_s: {adapted.timeout_s:g}",
    ):
        print(f"{'':14}{line}")
    if adapted.warning:
        _row("", adapted.warning)
