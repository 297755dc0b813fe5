"""How plans and findings look in a terminal."""

import textwrap

from hwsweep.study.hardware import format_bytes
from hwsweep.tasks.doctor import Finding
from hwsweep.tasks.estimate import node_hours_text
from hwsweep.tasks.plan import PlatformPlan

_WIDTH = 100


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


def print_finding(finding: Finding) -> None:
    _row(f"{finding.verdict:<9}{finding.subject}", finding.text, width=21)


def print_plan(name: str, plan: PlatformPlan) -> None:
    print(f"Platform {name}{' (frozen: only read)' if plan.frozen else ''}")
    _row("hardware", plan.hardware)
    _row("counters", plan.counter_source)
    _row("regions", f"{len(plan.regions)}: {', '.join(plan.regions)}")
    _row("grid", "S groups × T thread counts × P sizes × OP settings × N repetitions = E")
    factors = " × ".join(map(str, (plan.S, plan.T, plan.P, plan.OP, plan.N)))
    bound = ", at most (adaptive)" if plan.adaptive else ""
    _row("", f"{factors} = {plan.executions_per_region:,} per region{bound}")
    beside = f"and beside E, {plan.default_executions_per_region:,} of the untuned default"
    if plan.simulated_executions_per_region:
        beside += f" and {plan.simulated_executions_per_region:,} simulated"
    _row("", beside)
    failed = f"; {plan.failed_configurations:,} configuration(s) failed"
    _row("stored", f"{plan.stored:,} executions{failed if plan.failed_configurations else ''}")
    _row("missing", f"{plan.missing:,} executions, in {plan.jobs:,} job(s)")
    if plan.jobs:
        _row("cost", _cost(plan))
    if plan.size_faults:
        _row("sizes", "On this hardware: " + "; ".join(plan.size_faults) + ".")
        _row("", f"A full ladder that fits: [{', '.join(plan.fitting_sizes)}]")
    for warning in plan.warnings:
        _row("warning", warning)


def _cost(plan: PlatformPlan) -> str:
    how = "`hwsweep plan --pilot` on the platform estimates"
    if plan.node_hours is None:
        return f"Node-hours and disk are unknown; {how} them."
    disk = "unknown" if plan.disk_bytes is None else f"about {format_bytes(plan.disk_bytes)}"
    text = node_hours_text(plan.node_hours)
    if plan.regions_without_times:
        text += f", and an unknown number for {len(plan.regions_without_times)} region(s) with "
        text += f"no times yet ({how} those)"
    return f"{text}; disk {disk}."
