"""The options of `hwsweep tune`, and the files that it saves."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hwsweep.errors import HwsweepError, StorageError

if TYPE_CHECKING:
    from hwsweep.advice.tuning.history import History


def add_options(added: argparse.ArgumentParser) -> None:
    added.usage = "hwsweep tune [options] -- PROGRAM [ARGUMENT ...]"
    added.add_argument("words", metavar="PROGRAM", nargs="*", help="as you run it now")
    added.add_argument(
        "--budget",
        metavar="N|TIME",
        help="at most N runs, or a time such as 10min (default: about 20 plain runs' worth)",
    )
    added.add_argument(
        "--check", metavar="COMMAND", help="exits with 0 if a run's results are right"
    )
    added.add_argument(
        "--json", metavar="FILE", type=Path, help="the advice (default: PROGRAM.tuned.json)"
    )
    added.add_argument(
        "--launcher", metavar="FILE", type=Path, help="the script (default: beside the advice)"
    )
    added.add_argument("--detail", action="store_true", help="also list every run")
    added.add_argument("--restart", action="store_true", help="drop the runs of a stopped tuning")
    added.add_argument(
        "-C", dest="folder", metavar="DIR", type=Path, help="a study to order the first tries"
    )
    added.add_argument("--platform", metavar="NAME", help="which of that study's platforms")


def _history(arguments: argparse.Namespace) -> "History | None":
    """A study in this folder is used if it can be. One that was named has to be."""
    from hwsweep.measure.topology import read_topology
    from hwsweep.study.loading import find_config

    def opened(folder: Path) -> "History":
        find_config(folder)
        from hwsweep.advice.tuning.history import open_history

        return open_history(folder, arguments.platform, read_topology().hardware)

    if arguments.folder or arguments.platform:
        return opened(arguments.folder or Path())
    with suppress(HwsweepError):
        return opened(Path())
    return None


def tune(arguments: argparse.Namespace) -> None:
    from hwsweep.advice.conditions import standard_input
    from hwsweep.advice.launch import own_rank
    from hwsweep.advice.saving import is_stream, require_free, save
    from hwsweep.advice.trials import check_command
    from hwsweep.advice.tuning import tune as tuning
    from hwsweep.advice.tuning.budget import read_budget
    from hwsweep.advice.tuning.launcher import (
        launcher_beside,
        require_replaceable,
        write_launcher,
    )
    from hwsweep.advice.tuning.wrappers import own_word
    from hwsweep.cli.tune_text import tuning_text
    from hwsweep.measure.preload.binaries import find_program

    if not (words := arguments.words):
        raise HwsweepError("Name a program: hwsweep tune -- ./program ARGUMENTS")
    if own_rank():
        raise HwsweepError("A rank cannot start twice. Write hwsweep tune -- mpirun ...")
    budget = read_budget(arguments.budget)
    find_program(words[0])
    check = [] if arguments.check is None else check_command(arguments.check)
    saved = arguments.json or Path(f"{Path(own_word(words)).name}.tuned.json")
    launcher = arguments.launcher or launcher_beside(saved, words)
    try:
        require_free(saved, [*words, launcher, "/dev/stdin"])
        require_replaceable(launcher, words)
    except StorageError as error:
        raise HwsweepError(
            f"Cannot save the advice and the launcher ({error.__cause__}). Name a place where you "
            "may write, with --json FILE."
        ) from None
    history, stdin = _history(arguments), standard_input()
    journal = tuning.journal_for(words, stdin, check)
    if arguments.restart:
        journal.remove()
    advice = tuning.tune(words, stdin, check, budget, journal, history)
    assert advice.tuning and advice.checked
    advice.tuning.launcher = str(launcher.absolute())
    write_launcher(launcher, advice, words, advice.checked.conditions.standard_input, saved)
    save(advice, saved)
    journal.remove()
    text = tuning_text(advice, None if is_stream(saved) else saved, launcher, arguments.detail)
    print(text, file=sys.stderr if is_stream(saved) else sys.stdout)
