"""How a comparison looks in a terminal: the answer, and then what it rests on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from hwsweep.cli.printable import plain
from hwsweep.comparing.gate import PASSED, WORSE, Gate, shard_name
from hwsweep.comparing.result import LEVEL, Compared, Comparison, Gap, Interval, Moved, Origin, Part
from hwsweep.regions.programs import RUN_SUFFIX
from hwsweep.report.wording import duration
from hwsweep.store.schema import COUNTER

_MOST_LISTED, _MOST_PARTS, _MOST_MOVED, _MOST_RUNS = 10, 2, 3, 3
# An interval that reaches this far leaves room for a change that anyone would care about.
_WIDE = 1.25
_GAP_TITLES = {
    "failed_in_b": "Failed in B",
    "failed_in_a": "Failed in A",
    "failed_in_both": "Failed in both",
    "doubtful": "Could not be judged",
    "only_in_a": "Only in A",
    "only_in_b": "Only in B",
}


def comparison_text(comparison: Comparison, gate: Gate | None) -> str:
    paragraphs = (
        _answer(comparison),
        _gate(gate) if gate else (),
        _table(comparison.regions),
        _gaps(comparison.gaps),
        _basis(comparison),
    )
    return "\n\n".join(filter(None, (plain(list(each)) for each in paragraphs)))


def _answer(comparison: Comparison) -> Iterator[str]:
    regions, a, b = comparison.regions, f"A ({comparison.a})", f"B ({comparison.b})"
    counts = Counter(each.verdict for each in regions)
    changes = [f"{word} in {counts[word]:,}" for word in ("slower", "faster") if counts[word]]
    total = f"{len(regions):,} comparison(s)"
    if not regions:
        yield f"Nothing of {b} could be compared with {a}."
    elif not any(each.interval for each in regions):
        yield f"Whether {b} differs from {a} cannot be told from one round."
    elif changes:
        yield f"Against {a}, {b} is {' and '.join(changes)} of {total}."
    else:
        yield f"No difference shows between {a} and {b} in {total}."
    for each in (leading := _leading(regions)):
        doubt = ", which may be noise" * (each.verdict == "same")
        yield f"  {shard_name(each)} takes {_ratio(each.ratio)}× as long{doubt}."
    if 0 < len(leading) < len(regions):
        yield f"  The table has the other {len(regions) - len(leading):,}."
    hidden = [
        (part.ratio, shard_name(each), part.name)
        for each in regions
        for verdict in {"slower", "faster"} - {each.verdict}
        for part in [part for part in each.parts if part.verdict == verdict][:1]
    ]
    for ratio, name, part_name in dict.fromkeys((max(hidden), min(hidden)) if hidden else ()):
        yield f"  But {name} takes {_ratio(ratio)}× as long at {part_name}."
    if failed := sum(g.configurations or 0 for g in comparison.gaps if g.kind == "failed_in_b"):
        yield f"  {failed:,} configuration(s) failed in B and not in A."
    if doubtful := {shard_name(gap) for gap in comparison.gaps if gap.kind == "doubtful"}:
        yield f"  {len(doubtful):,} region(s) or size(s) could not be judged, or not in full."
    if wide := sum(map(_is_inconclusive, regions)):
        yield f"  In {wide:,} the rounds are too few or too noisy to rule out a change of 25%."
    if 0 < (untested := sum(not each.interval for each in regions)) < len(regions):
        yield f"  In {untested:,} there is only one round, which gives no verdict."


def _leading(regions: Sequence[Compared]) -> list[Compared]:
    """Programs' whole runs, and the greatest change each way."""
    found = [each for each in regions if each.region.endswith(RUN_SUFFIX)][:_MOST_RUNS]
    for verdict, extreme in (("slower", max), ("faster", min)):
        some = [each for each in regions if each.verdict == verdict]
        if some and (most := extreme(some, key=lambda each: each.ratio)) not in found:
            found.append(most)
    return found


def _is_inconclusive(compared: Compared) -> bool:
    if compared.verdict != "same" or not compared.interval:
        return False
    return max(1 / compared.interval[0], compared.interval[1]) > _WIDE


def _gate(gate: Gate) -> Iterator[str]:
    outcome = {PASSED: "passed", WORSE: "FAILED"}.get(gate.status, "CANNOT BE JUDGED")
    yield f"The limit of {100 * (gate.limit - 1):.4g}%: {outcome}."
    yield from _some(gate.reasons)
    if gate.status == PASSED and gate.not_ruled_out:
        yield f"  In {len(gate.not_ruled_out):,} comparison(s) the interval reaches beyond it:"
        yield from _some(gate.not_ruled_out)


def _table(regions: Sequence[Compared]) -> Iterator[str]:
    if not regions:
        return
    head = ("region and size", "A", "B", "B/A", f"{1 - LEVEL:.0%} interval", "verdict")
    rows = [
        (shard_name(e), *map(duration, e.time_s), _ratio(e.ratio), _span(e.interval), e.verdict)
        for e in regions
    ]
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]

    def line(row: Sequence[str]) -> str:
        numbers = (cell.rjust(width) for cell, width in zip(row[1:-1], widths[1:], strict=False))
        return "  ".join([row[0].ljust(widths[0]), *numbers, row[-1]])

    yield line(head)
    common = _common_notes(regions)
    for each, row in zip(regions, rows, strict=True):
        yield line(row)
        notes = (note for note in each.notes if note not in common)
        yield from (f"    {text}" for text in (*_details(each), *notes))


def _details(compared: Compared) -> Iterator[str]:
    for verdict in ("slower", "faster"):
        parts = [part for part in compared.parts if part.verdict == verdict]
        yield from map(_part, parts[:_MOST_PARTS])
        if parts[_MOST_PARTS:]:
            yield f"{verdict} at {len(parts) - _MOST_PARTS:,} more, which --json lists"
    if compared.calls and compared.calls[0] != compared.calls[1]:
        before, after = compared.calls
        each = _ratio(compared.ratio * before / after)
        yield f"calls: {before:,.6g} in A and {after:,.6g} in B; one takes about {each}× as long"
    if compared.moved:
        yield "moved most: " + ", ".join(map(_moved, compared.moved[:_MOST_MOVED]))


def _part(part: Part) -> str:
    return f"{part.verdict} at {part.name}: {_ratio(part.ratio)} ({_span(part.interval)})"


def _moved(moved: Moved) -> str:
    change = f"{_ratio(moved.ratio)}×" if moved.ratio else f"from {moved.a:.4g} to {moved.b:.4g}"
    return f"{moved.name.removeprefix(COUNTER)} {change}{' (simulated)' * moved.simulated}"


def _gaps(gaps: Sequence[Gap]) -> Iterator[str]:
    for kind, title in _GAP_TITLES.items():
        if some := [each for each in gaps if each.kind == kind]:
            yield title
            yield from _some([_gap(each) for each in some])


def _gap(gap: Gap) -> str:
    is_plain = gap.kind.startswith("only_in") and gap.configurations is None
    return shard_name(gap) + f": {gap.reason}" * (not is_plain)


def _basis(comparison: Comparison) -> Iterator[str]:
    if not (regions := comparison.regions):
        return
    for at, side in enumerate("AB"):
        origins = [each.measured[at] for each in regions]
        yield f"{side}: {_origin(origins)}; {_range([e.rounds[at] for e in regions])} round(s)."
    yield from (*comparison.notes, *_common_notes(regions))
    count = _range([each.configurations for each in regions])
    yield f"Times are geometric means over the {count} configuration(s) that both sides have."
    if any(each.calls and each.calls != (1, 1) for each in regions):
        yield "The time and counts of a program's region are those of all its calls in a run."
    if regions[1:]:
        mean = geometric_mean(each.ratio for each in regions)
        yield f"The geometric mean of the ratios is {_ratio(mean)}."
    yield f"The intervals hold together, and allow for {100 * comparison.drift:.4g}% of --drift."


def _origin(origins: Sequence[Origin | None]) -> str:
    if not (known := [each for each in origins if each]):
        return "imported"
    starts, builds = sorted({e.started for e in known}), {e.build for e in known}
    nodes = list(dict.fromkeys(each.node for each in known))
    text = " to ".join(dict.fromkeys((starts[0], starts[-1])))
    text += f" on {nodes[0]}" + f" and {len(nodes) - 1:,} more" * (len(nodes) > 1)
    return text + f", build {known[0].build}" * (len(builds) == 1)


def _common_notes(regions: Sequence[Compared]) -> list[str]:
    return [note for note in regions[0].notes if all(note in each.notes for each in regions)]


def _some(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_MOST_LISTED])
    if lines[_MOST_LISTED:]:
        yield f"  and {len(lines) - _MOST_LISTED:,} more, which --json lists"


def _range(counts: Sequence[int]) -> str:
    return " to ".join(f"{each:,}" for each in sorted({min(counts), max(counts)}))


def _ratio(value: float) -> str:
    return f"{value:.3f}" if 0.1 <= value < 10 else f"{value:.3g}"


def _span(interval: Interval | None) -> str:
    return " to ".join(map(_ratio, interval)) if interval else "none"
