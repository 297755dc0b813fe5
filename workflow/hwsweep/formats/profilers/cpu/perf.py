"""The output of perf stat, as text, -x or -j: an execution for each run, or interval with -I."""

from collections.abc import Iterator

import pyarrow as pa

from hwsweep.formats.profilers.captions import Printed, add_captions, distinct_commands
from hwsweep.formats.profilers.cpu import perf_csv, perf_json, perf_text
from hwsweep.formats.profilers.cpu.perf_runs import Count, Span, spans_of
from hwsweep.formats.profilers.cpu.perf_shares import Shares
from hwsweep.formats.profilers.cpu.sums import can_be_added
from hwsweep.formats.records import Execution, table_of
from hwsweep.formats.source import InputFile
from hwsweep.formats.units import in_base_units, in_seconds

NAME = "perf stat"

_FORMS = (perf_text, perf_json, perf_csv)


def recognises(source: InputFile) -> bool:
    return any(form.recognises(source) for form in _FORMS)


def read(source: InputFile) -> Iterator[pa.Table]:
    form, *others = (form for form in _FORMS if form.recognises(source))
    if others:
        raise source.error(
            f"it holds perf stat's {form.NAME} output and its {others[0].NAME} output. "
            "Put each in a file of its own."
        )
    spans = spans_of(source, form.printed(source))
    commands = distinct_commands(span.command for span in spans)
    is_named = any("command" in names for _, names in source.options.columns)
    by_command = len(set(commands.values())) > 1 or bool(commands and is_named)
    source.command = "" if by_command else next(iter(commands), "")
    shares, runs = Shares(), list[Printed]()
    for span in spans:
        lines = [count.line for count in span.counts.values()]
        if not span.began_s:
            runs.append(Printed(span.line or min(lines), 0, []))
        runs[-1].last = max(lines)
        for execution in _executions(source, span, shares):
            if by_command:
                execution.parameters = {"command": commands.get(span.command or "", "unknown")}
            runs[-1].executions.append(execution)
    add_captions(source, runs)
    executions = [each for run in runs for each in run.executions]
    shares.note(source)
    if len(set(commands.values())) > 1:
        source.note("its runs are of different commands, which param.command tells apart")
    if any(span.stamp for span in spans):
        source.note("each interval is one row, and its length is time_s")
    _note_what_the_counts_are(source, [count for span in spans for count in span.counts.values()])
    if all(execution.time_s is None for execution in executions):
        source.note("there is no time_s; add the event duration_time to measure it")
    yield table_of(executions)


def _executions(source: InputFile, span: Span, shares: Shares) -> Iterator[Execution]:
    """One for each cgroup."""
    time_s = span.length_s
    cgroups: dict[str, list[Count]] = {}
    for count in span.counts.values():
        # The footer comes last, and so it wins: with -r, only it is sure to be the mean.
        if count.event.partition(":")[0] == "duration_time":
            time_s = in_seconds(source, count.value, count.unit, count.line) or time_s
        elif not count.in_footer or "" in cgroups or not cgroups:
            cgroups.setdefault(count.cgroup, []).append(count)
        else:
            source.note("the user and sys seconds are the command's, not a cgroup's; left out")
    if time_s is None and all(count.value is None for count in span.counts.values()):
        events = ", ".join(dict.fromkeys(count.event for count in span.counts.values()))
        raise source.error(
            f"nothing was counted: perf reports {events[:200]} as not supported or not counted. "
            "Choose events that 'perf list' shows; a virtual machine often has no hardware events.",
            next(iter(span.counts.values())).line,
        )
    for cgroup, counts in (cgroups or {"": []}).items():
        counters = _counters(source, counts, shares)
        tool = "perf" if counters else None
        yield Execution(cgroup or None, time_s=time_s, counters=counters, counter_source=tool)


def _counters(source: InputFile, counts: list[Count], shares: Shares) -> dict[str, float | None]:
    events: dict[str, list[Count]] = {}
    for count in counts:
        name, count.value = in_base_units(source, count.event, count.value, count.unit)
        if count.in_footer or name not in events:
            events[name] = []
        # A thread or core that never ran is <not counted>, and adds nothing to the others.
        if count.value is not None:
            events[name].append(count)
    set_aside = shares.too_small(events)
    counters: dict[str, float | None] = {}
    for name, parts in events.items():
        values = [part.value or 0 for part in parts]
        is_sound = values and name not in set_aside and can_be_added(source, name, values)
        counters[name] = sum(values) if is_sound else None
    return counters


def _note_what_the_counts_are(source: InputFile, counts: list[Count]) -> None:
    counted = {count.event for count in counts if count.value is not None}
    if never := dict.fromkeys(count.event for count in counts if count.event not in counted):
        source.note(f"not supported or not counted, and so empty: {', '.join(never)}")
    if any(count.is_mean for count in counts):
        source.note("perf stat -r prints only averages, so its repeats give one row")
    if any(count.place for count in counts):
        source.note("the counts are summed over CPUs, cores, sockets or threads")
    if any(count.cgroup for count in counts):
        source.note("each cgroup is a region")
