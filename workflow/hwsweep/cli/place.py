"""The options of `hwsweep place`."""

import argparse
import re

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
    from hwsweep.cli.place_text import as_json, as_text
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
    print(as_json(found) if arguments.json else as_text(found))
