"""A ranking of placements as it is printed."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from hwsweep.cli.printable import plain
from hwsweep.commands.place import IllegalMove, Move, Placements
from hwsweep.report.wording import duration


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _ranking(found: Placements) -> list[str]:
    best = found.ranking[0]
    rows = [["", *best.placement, "time", "over best", "warps", "limited by"]]
    for number, each in enumerate(found.ranking, 1):
        (first, most), (second, next_most), *_ = each.bounds.items()
        limits = f"{first}, then {second}" if next_most > most / 2 else first
        times = duration(each.seconds), f"{each.seconds / best.seconds:.3f}×"
        places = each.placement.values()
        rows.append([str(number), *places, *times, str(each.resident_warps), limits])
    return _table(rows)


def _why(found: Placements) -> list[str]:
    of_memory = ["memory", "accesses", "transactions", "passes", "hits so far"]
    rows = [["array", "place", "over best", *of_memory]]
    for each in (each for each in found.alternatives if isinstance(each, Move)):
        ratio = each.seconds / found.ranking[0].seconds
        head = [each.array, each.place, f"{ratio:.3f}×"]
        hits = ", ".join(f"{name} {share:.0%}" for name, share in each.hits.items())
        for memory, made in each.traffic.items():
            per_access = (
                f"{made[key] / made['accesses']:.2f}" for key in ("transactions", "passes")
            )
            rows.append([*head, memory, f"{made['accesses']:,.0f}", *per_access, hits])
            head, hits = ["", "", ""], ""
    return _table(rows)


def as_json(found: Placements) -> str:
    return json.dumps(asdict(found), indent=2)


def as_text(found: Placements) -> str:
    shape = " ".join(f"{name}={value}" for name, value in found.parameters.items())
    size = f" at {found.size}" if found.size else ""
    warps, (estimated, cited) = found.sampled_warps, found.estimated_figures
    origin = "traced on its input" if found.pattern == "traced" else "as declared"
    clashes = [each for each in found.alternatives if isinstance(each, IllegalMove)]
    left_out = [[e.array, e.place, e.reason] for e in found.illegal]
    left_out += [[e.array, e.place, f"beside the others, {e.reason}"] for e in clashes]
    lines = [
        f"{found.region}{size} on the {found.gpu}{f', with {shape}' * bool(shape)}",
        f"PREDICTED from {warps} warps, {origin}. Nothing was timed.",
        "",
        *_ranking(found),
        "",
        "Why: each array moved alone. A group's accesses, and what each access takes.",
        *_why(found),
        *(["", "Left out:", *_table(left_out)] if left_out else []),
    ]
    notes = {
        f"{estimated} of the specification's {cited} cited figures are estimates.": estimated,
        "The search was cut short, so a better placement may exist.": not found.proven,
    }
    return plain([*lines, *(f"Note: {note}" for note, holds in notes.items() if holds)])
