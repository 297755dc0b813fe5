"""The options of `hwsweep compare`."""

import argparse
import json
import math
from dataclasses import asdict

from hwsweep.comparing.gate import UNDECIDED, WORSE, gate
from hwsweep.comparing.result import DRIFT
from hwsweep.errors import HwsweepError


def _share(text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent <= 1e6:
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage such as 5 or 2.5%")
    return percent / 100


def add_options(added: argparse.ArgumentParser) -> None:
    added.epilog = (
        "A side is a study folder, or in the study of -C: a platform; latest, previous, latest~N "
        "or previous-build; a date such as 2026-11-03T14; a build's hash; or a parameter's value "
        "such as cc=clang. Join several with @, as in old@xeon@cc=gcc."
    )
    added.add_argument("a", metavar="A", help="the baseline")
    added.add_argument("b", metavar="B", help="what is judged against it")
    added.add_argument("--json", action="store_true", help="print JSON")
    added.add_argument(
        "--region",
        metavar="REGION",
        action="append",
        default=[],
        help="only this region; also REGION/SIZE or a pattern; repeatable",
    )
    added.add_argument(
        "--fail-above",
        metavar="PERCENT",
        type=_share,
        help=f"exit with {WORSE} if B is slower by more than this or fails, and with {UNDECIDED} "
        "if that cannot be judged",
    )
    added.add_argument(
        "--drift",
        metavar="PERCENT",
        type=_share,
        default=DRIFT,
        help="how far like sweeps on your machine may differ; it widens every interval "
        f"(default: {100 * DRIFT:g})",
    )
    added.add_argument(
        "--separate-runs",
        action="store_true",
        help="each imported repetition was a run of its own, and so counts as a round",
    )


def compare(arguments: argparse.Namespace) -> int:
    from hwsweep.cli.compare_text import comparison_text
    from hwsweep.commands.compare.run import compare_sides

    found = compare_sides(
        arguments.a,
        arguments.b,
        arguments.folder,
        arguments.region,
        arguments.drift,
        arguments.separate_runs,
    )
    judgement = None if arguments.fail_above is None else gate(found, 1 + arguments.fail_above)
    if arguments.json:
        print(json.dumps(asdict(found) | {"gate": judgement and asdict(judgement)}, indent=1))
    else:
        print(comparison_text(found, judgement))
    if not judgement and not found.regions:
        raise HwsweepError("No region has times of the same size and configuration on both sides.")
    return judgement.status if judgement else 0
