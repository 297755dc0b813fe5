"""`hwsweep selfcheck`: its options, and what it prints."""

import argparse
import signal
from contextlib import closing, suppress
from pathlib import Path

from hwsweep.errors import HwsweepError

_MINUTES = 9


def add_options(check: argparse.ArgumentParser) -> None:
    check.add_argument(
        "platform", metavar="PLATFORM", nargs="?", help="of the study, with its kernels"
    )
    check.add_argument("-C", dest="folder", metavar="DIR", type=Path, help="the study folder")
    check.add_argument(
        "--backend",
        choices=("cuda", "opencl", "openmp"),
        help="without a study; by default cuda where there is an NVIDIA GPU",
    )
    check.add_argument("--device", metavar="NAME", help="a part of its name, or its number")
    check.add_argument(
        "--save",
        metavar="DIR",
        type=Path,
        help="also run small sweeps of the GPU and the CPU, and keep all as a new study folder",
    )
    check.add_argument(
        "--minutes",
        metavar="N",
        type=_minutes,
        help=f"with --save: the most that all of it may take (default: {_MINUTES})",
    )


def _minutes(text: str) -> float:
    with suppress(ValueError):
        if 0.5 <= float(text) <= 24 * 60:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a number from 0.5 to {24 * 60}")


def selfcheck(arguments: argparse.Namespace) -> int:
    from hwsweep.cli.printing import print_findings
    from hwsweep.commands.gpu_choice import platforms_to_check
    from hwsweep.sweeps.kernels.selfcheck import check_gpu

    keys = {key: getattr(arguments, key) for key in ("backend", "device")}
    if arguments.save:
        return _check_and_save(arguments, keys)
    if arguments.minutes:
        raise HwsweepError("--minutes goes with --save DIR.")
    chosen = platforms_to_check(arguments.folder, arguments.platform, keys)
    return print_findings({name: check_gpu(*each) for name, each in chosen.items()})


def _check_and_save(arguments: argparse.Namespace, keys: dict[str, str | None]) -> int:
    from hwsweep.cli.printing import print_findings
    from hwsweep.commands.checks.saving import SavedChecks

    # As when SLURM's time limit ends the job: the running part must store what it has.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    seconds = 60 * (arguments.minutes or _MINUTES)
    checks = SavedChecks(arguments.save, seconds, arguments.folder, arguments.platform, keys)
    with closing(checks.findings()) as findings:
        return print_findings({"": findings})
