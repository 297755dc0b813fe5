"""How plans and findings look in a terminal."""

import json
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from hwsweep.project.imports import ImportState
from hwsweep.regions.catalog import OWN_SUITE
from hwsweep.study.hardware import format_bytes
from hwsweep.sweeps.estimate import hours_text, node_hours_text
from hwsweep.sweeps.platform_plan import Adaptation, PlatformPlan
from hwsweep.sweeps.sweeper import Finding

_WIDTH = 100


def print_row(head: str, text: str, width: int = 12) -> None:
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
            print_row(f"{finding.verdict:<9}{finding.subject} ", finding.text, width=26)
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
    print_imports(imports)
    _print_next_run(plans)
    if refusal:
        print("On a cluster")
        print_row("warning", refusal)


def print_imports(imports: list[ImportState]) -> None:
    for each in imports:
        print(f"Import {', '.join(each.files)}")
        if each.error:
            print_row("failed", each.error)
        elif each.executions is None:
            print_row("missing", "`hwsweep run` reads it")
        else:
            print_row("last read", f"{each.executions:,} executions on {', '.join(each.platforms)}")


def _print_plan(name: str, plan: PlatformPlan) -> None:
    print(f"Platform {name}{' (frozen: only read)' if plan.frozen else ''}")
    print_row("hardware", plan.hardware)
    print_row("counters", plan.counter_source)
    for head, text in plan.grid_lines():
        print_row(head, text)
    failed = f"; {plan.failed_configurations:,} configuration(s) failed"
    print_row("stored", f"{plan.stored:,} executions{failed if plan.failed_configurations else ''}")
    print_row("missing", f"{plan.missing:,} executions, in {plan.jobs:,} job(s)")
    if plan.jobs:
        _print_cost(plan)
    if plan.size_faults:
        print_row("sizes", "On this hardware: " + "; ".join(plan.size_faults) + ".")
    if plan.adaptation:
        _print_adaptation(plan.adaptation)
    elif plan.fitting_sizes:
        print_row("", f"A full ladder that fits: [{', '.join(plan.fitting_sizes)}]")
    for warning in plan.warnings:
        print_row("warning", warning)


def _print_next_run(plans: dict[str, PlatformPlan]) -> None:
    busy = [f"{plan.jobs:,} shard(s) of {name}" for name, plan in plans.items() if plan.jobs]
    if busy and (idle := [name for name, plan in plans.items() if not plan.jobs]):
        print("Next run")
        print_row("measures", ", ".join(busy))
        print_row(
            "builds", "their datasets and models, the analyses across platforms, and the report"
        )
        print_row(
            "leaves",
            f"{', '.join(idle)} as measured, with their own datasets and models if up to date",
        )


def _print_cost(plan: PlatformPlan) -> None:
    if not plan.node_hours:
        print_row("cost", "unknown until something is timed, as by `hwsweep plan --pilot`.")
        return
    text = node_hours_text(plan.node_hours) + " at most" * plan.adaptive
    print_row(
        "cost", f"{'rough: ' * plan.rough}{text}; disk about {format_bytes(plan.disk_bytes)}."
    )
    if plan.regions_without_times:
        own = [name for name in plan.regions_without_times if name.startswith(f"{OWN_SUITE}/")]
        print_row(
            "",
            f"{len(plan.regions_without_times)} region(s) have no times near these sizes yet, so "
            "their cost assumes a machine, and may be off by several times"
            + f", or by any factor for {', '.join(own)}" * bool(own)
            + ". `hwsweep plan --pilot` times them on the platform.",
        )
    for kind, hours in (("regions", plan.dearest_regions), ("sizes", plan.dearest_sizes)):
        if len(hours) > 1:
            shares = ", ".join(f"{name} {hours_text(each)}" for name, each in hours.items())
            print_row("dearest", f"{kind}, in node-hours: {shares}")


def _print_adaptation(adapted: Adaptation) -> None:
    print_row(
        "adapt", f"These keys fit this hardware, and take {node_hours_text(adapted.node_hours)}:"
    )
    # Not wrapped, so that they can be pasted.
    for line in (
        f"sizes: [{', '.join(adapted.sizes)}]",
        f"budget_s: {adapted.budget_s:g}  # under `repetitions:`",
        f"timeout_s: {adapted.timeout_s:g}",
    ):
        print(f"{'':14}{line}")
    if adapted.warning:
        print_row("", adapted.warning)
