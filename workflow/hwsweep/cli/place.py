"""The options of `hwsweep place`, and its ranking as it is printed."""

import argparse
import json
import re
from collections.abc import Sequence
from typing import Any

from hwsweep.errors import HwsweepError


def _setting(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"\s*(\w+)\s*=\s*(-?\d{1,9})\s*", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a setting such as GROUP_X=32")
    return match[1], int(match[2])


def _top(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 1000):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to 1000")
    return int(text)


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a name such as my-a100")
    return text


def add_options(added: argparse.ArgumentParser) -> None:
    what = added.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "region", metavar="REGION", nargs="?", help="a kernel such as gpu/spmv, or a pattern"
    )
    what.add_argument(
        "--calibrate",
        metavar="NAME",
        type=_name,
        help="measure this node's latencies instead, and write memory/NAME.yaml",
    )
    added.add_argument(
        "--gpu", metavar="NAME", required=True, help="a memory specification, such as a100"
    )
    added.add_argument("--size", metavar="NAME", help="of the kernel (default: its last)")
    added.add_argument(
        "--set",
        metavar="NAME=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="a parameter of the launch shape; repeatable",
    )
    added.add_argument("--top", metavar="N", type=_top, default=5, help="how many to list (5)")
    added.add_argument("--json", action="store_true", help="print JSON")
    added.add_argument("--platform", metavar="NAME", help="calibrate with this platform's settings")


def place(arguments: argparse.Namespace) -> None:
    from hwsweep.commands import place as placing

    if arguments.calibrate:
        from hwsweep.commands.gpu_choice import platforms_to_check

        root = arguments.folder if arguments.platform else None
        ((platform, _),) = platforms_to_check(root, arguments.platform, {}).values()
        path = placing.calibrate(arguments.folder, arguments.gpu, arguments.calibrate, platform)
        print(f"Wrote {path}. Use it with --gpu {arguments.calibrate}.")
        return
    if arguments.platform:
        raise HwsweepError("--platform goes with --calibrate. A ranking needs only --gpu.")
    given = arguments.size, dict(arguments.set), arguments.top
    found = placing.place(arguments.folder, arguments.region, arguments.gpu, *given)
    print(json.dumps(found, indent=2) if arguments.json else _text(found))


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _ranking(found: dict[str, Any]) -> list[str]:
    from hwsweep.report.wording import duration

    best = found["ranking"][0]
    rows = [["", *best["placement"], "time", "over best", "warps", "limited by"]]
    for number, each in enumerate(found["ranking"], 1):
        (first, most), (second, next_most), *_ = each["bounds"].items()
        limits = f"{first}, then {second}" if next_most > most / 2 else first
        times = duration(each["seconds"]), f"{each['seconds'] / best['seconds']:.3f}×"
        places = each["placement"].values()
        rows.append([str(number), *places, *times, str(each["resident_warps"]), limits])
    return _table(rows)


def _why(found: dict[str, Any]) -> list[str]:
    rows = [
        [
            "array",
            "place",
            "over best",
            "memory",
            "accesses",
            "transactions",
            "passes",
            "hits so far",
        ]
    ]
    for each in (each for each in found["alternatives"] if "traffic" in each):
        ratio = each["seconds"] / found["ranking"][0]["seconds"]
        head = [each["array"], each["place"], f"{ratio:.3f}×"]
        hits = ", ".join(f"{name} {share:.0%}" for name, share in each["hits"].items())
        for memory, made in each["traffic"].items():
            per_access = (
                f"{made[key] / made['accesses']:.2f}" for key in ("transactions", "passes")
            )
            rows.append([*head, memory, f"{made['accesses']:,.0f}", *per_access, hits])
            head, hits = ["", "", ""], ""
    return _table(rows)


def _text(found: dict[str, Any]) -> str:
    from hwsweep.cli.printable import plain

    shape = " ".join(f"{name}={value}" for name, value in found["parameters"].items())
    size = f" at {found['size']}" if found["size"] else ""
    warps, (estimated, cited) = found["sampled_warps"], found["estimated_figures"]
    origin = "traced on its input" if found["pattern"] == "traced" else "as declared"
    clashes = [each for each in found["alternatives"] if "reason" in each]
    left_out = [[e["array"], e["place"], e["reason"]] for e in found["illegal"]]
    left_out += [[e["array"], e["place"], f"beside the others, {e['reason']}"] for e in clashes]
    lines = [
        f"{found['region']}{size} on the {found['gpu']}{f', with {shape}' * bool(shape)}",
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
        "The search was cut short, so a better placement may exist.": not found["proven"],
    }
    return plain([*lines, *(f"Note: {note}" for note, holds in notes.items() if holds)])
