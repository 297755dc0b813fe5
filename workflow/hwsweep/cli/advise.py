"""The options of `hwsweep advise`, and which of its jobs they ask for."""

import argparse
import os
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hwsweep.cli.printable import plain
from hwsweep.errors import HwsweepError
from hwsweep.study.objectives import OBJECTIVES, TIME

if TYPE_CHECKING:
    from hwsweep.advice.document import Advice
    from hwsweep.measure.user_runs.running import Runner
    from hwsweep.study.imports import ReadOptions


def add_options(added: argparse.ArgumentParser) -> None:
    start = "hwsweep advise [-C DIR] [options]"
    added.usage = f"{start} -- PROGRAM [ARGUMENT ...]\n       {start} FILE ..."
    added.add_argument("words", metavar="PROGRAM | FILE", nargs="*", help="or files to import")
    added.add_argument("--platform", metavar="NAME", help="whose model to use, of several")
    added.add_argument(
        "--objective", choices=OBJECTIVES, default=TIME.name, type=str.lower, help="default: time"
    )
    added.add_argument(
        "--verify", action="store_true", help="compare results and times with and without advice"
    )
    added.add_argument(
        "--check",
        metavar="COMMAND",
        help="with --verify: exits with 0 if a run's results are right",
    )
    added.add_argument(
        "--runs", metavar="N", type=int, default=7, help="pairs to time (default: 7)"
    )
    added.add_argument("--detail", action="store_true", help="say more about each region")
    added.add_argument("--json", metavar="FILE", type=Path, help="also save the advice")
    added.add_argument("--apply", metavar="FILE", type=Path, help="run it with saved advice")
    added.add_argument(
        "--dry-run", action="store_true", help="with --apply: only say what would be applied"
    )
    added.add_argument("--rerun", action="store_true", help="run it again even if it wrote files")
    added.add_argument(
        "--once", action="store_true", help="never run it twice; simulated, no times"
    )
    added.add_argument("--any-cpu", action="store_true", help="go on with another CPU's model")
    added.add_argument(
        "--offload", metavar="PLATFORM", help="rank the regions for this GPU instead"
    )
    added.add_argument("--arrays", metavar="FILE", type=Path, help="their arrays, for --offload")


def _are_files(words: list[str]) -> bool:
    """By content, since a file from a Windows disk counts as executable."""
    if not (first := Path(words[0])).is_file():
        if not first.exists() and any(each in words[0] for each in "{*?"):
            # A pattern, unless it is a command in quotes with its arguments.
            return not shutil.which(words[0].split()[0])
        return first.is_dir() and all(Path(word).exists() for word in words)
    with first.open("rb") as file:
        return not file.read(4).startswith((b"\x7fELF", b"#!"))


def advise(arguments: argparse.Namespace) -> int:
    from hwsweep.advice.launch import own_rank
    from hwsweep.advice.saving import is_stream, require_free

    words, saved = arguments.words, arguments.json
    if not words:
        raise HwsweepError("Name a program or a file: hwsweep advise -- ./program ARGUMENTS")
    if not 2 <= arguments.runs <= 1000:
        raise HwsweepError("--runs should be 2 to 1000.")
    if arguments.once and arguments.verify:
        raise HwsweepError("--verify runs the program many times, so it does not go with --once.")
    if arguments.once and arguments.rerun:
        raise HwsweepError("--once and --rerun contradict each other.")
    if arguments.dry_run and (arguments.verify or not arguments.apply):
        raise HwsweepError("--dry-run goes with --apply, and not with --verify.")
    if arguments.check is not None and not arguments.verify:
        raise HwsweepError("--check goes with --verify.")
    if arguments.offload is None and arguments.arrays:
        raise HwsweepError("--arrays goes with --offload PLATFORM.")
    for name in ("verify", "apply", "once"):
        if arguments.offload is not None and getattr(arguments, name):
            raise HwsweepError(f"--{name} is for OpenMP settings, and does not go with --offload.")
    for name in ("region", "size", "param", "column", "time_unit", "decimal"):
        if getattr(arguments, name) and not _are_files(words):
            option = f"--{name.replace('_', '-')}"
            raise HwsweepError(f"{option} is for files, and {words[0]} is no file to import.")
    if rank := own_rank():
        if arguments.verify:
            raise HwsweepError(
                "A rank cannot start twice. Write hwsweep advise --verify -- mpirun ..."
            )
        if saved and not is_stream(saved):
            saved = saved.with_suffix(f".rank{rank.number}{saved.suffix}")
    if arguments.apply and arguments.verify and not (saved or is_stream(arguments.apply)):
        saved = arguments.apply
    if saved:
        require_free(saved, [*words, arguments.arrays, "/dev/stdin"])
    if arguments.offload is not None:
        return _on_offloading(arguments, saved)
    if _are_files(words):
        return _on_files(arguments, saved)
    return (
        _with_saved_advice(arguments, saved) if arguments.apply else _on_program(arguments, saved)
    )


def _consent(arguments: argparse.Namespace, effect: str) -> bool:
    """Whether a program that wrote files may run again."""
    if arguments.rerun or arguments.verify:
        return True
    if not (os.isatty(0) and os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()):
        return False
    question = (
        f"hwsweep: the program {effect}. Reading its counters takes another run, which would do "
        "that again. Run it again? [y/N] "
    )
    print(plain([question]), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _check(arguments: argparse.Namespace) -> list[str]:
    from hwsweep.advice.trials import check_command

    return [] if arguments.check is None else check_command(arguments.check)


def _files(arguments: argparse.Namespace) -> tuple[list[Path], "ReadOptions"]:
    from hwsweep.commands.import_files import read_options

    keys = ("region", "size", "time_unit", "decimal", "counter_source")
    options = read_options(
        {key: getattr(arguments, key) for key in keys}, arguments.column, arguments.param
    )
    return list(map(Path, arguments.words)), options


def _on_offloading(arguments: argparse.Namespace, saved: Path | None) -> int:
    from hwsweep.advice.offload import offload_files, offload_program
    from hwsweep.advice.saving import save
    from hwsweep.cli.offload_text import offload_text

    chosen = arguments.folder, arguments.offload, arguments.platform, arguments.arrays
    if _are_files(arguments.words):
        advice = offload_files(*chosen, *_files(arguments))
    else:
        advice = offload_program(
            *chosen, arguments.words, arguments.any_cpu, partial(_consent, arguments)
        )
    print(offload_text(advice), file=sys.stderr if advice.command else sys.stdout, flush=True)
    if advice.regions or not _holds_advice(saved):
        save(advice, saved)
    return advice.exit_status or 0


def _on_files(arguments: argparse.Namespace, saved: Path | None) -> int:
    from hwsweep.advice.advise import advise_on_files
    from hwsweep.advice.saving import save
    from hwsweep.cli.advice_text import advice_text

    if arguments.verify or arguments.apply:
        raise HwsweepError(
            f"--verify and --apply need a program, and {arguments.words[0]} is none."
        )
    advice = advise_on_files(
        arguments.folder, arguments.platform, *_files(arguments), arguments.objective
    )
    save(advice, saved)
    print(advice_text(advice, saved, detail=arguments.detail))
    return 0


def _holds_advice(saved: Path | None) -> bool:
    from hwsweep.advice.saving import is_stream

    return bool(saved and saved.exists() and not is_stream(saved) and saved.stat().st_size)


def _model_options(arguments: argparse.Namespace) -> list[str]:
    """Those that another run needs to give the same advice."""
    words = ["-C", str(arguments.folder)] if arguments.folder.resolve() != Path.cwd() else []
    words += ["--platform", arguments.platform] if arguments.platform else []
    words += ["--objective", arguments.objective] if arguments.objective != TIME.name else []
    return [*words, "--any-cpu"] if arguments.any_cpu else words


def _on_program(arguments: argparse.Namespace, saved: Path | None) -> int:
    """Standard output is the program's, so the advice goes to standard error."""
    from hwsweep.advice.advise import advise_on_program
    from hwsweep.advice.conditions import standard_input
    from hwsweep.advice.saving import is_stream, save
    from hwsweep.cli.advice_text import advice_text

    check, stdin = _check(arguments), standard_input() if arguments.verify else None
    advice, runner = advise_on_program(
        arguments.folder,
        arguments.platform,
        arguments.words,
        arguments.objective,
        arguments.counter_source,
        arguments.any_cpu,
        arguments.verify,
        arguments.once,
        partial(_consent, arguments),
    )
    # A run that showed nothing should not replace earlier advice.
    if _holds_advice(saved) and not any(region.advice for region in advice.regions):
        advice.notes.append(f"{saved} is left as it was.")
        saved = None
    verifies = arguments.verify and not (advice.exit_status or advice.interrupted)
    is_file = saved and not is_stream(saved)
    options = _model_options(arguments)
    text = advice_text(advice, saved if is_file else None, verifies, arguments.detail, options)
    print(text, file=sys.stderr)
    # A file is saved before verifying too, which may be stopped.
    if is_file or not verifies:
        save(advice, saved)
    if verifies:
        _verify(advice, arguments, runner, stdin, check, saved)
    elif arguments.verify:
        print("Not verified, since the program failed or was stopped.", file=sys.stderr)
    return advice.exit_status or 0


def _with_saved_advice(arguments: argparse.Namespace, saved: Path | None) -> int:
    from hwsweep.advice.applying import decide, environment_for, run_with
    from hwsweep.advice.conditions import standard_input
    from hwsweep.advice.document import read_advice
    from hwsweep.advice.launch import require_same_cpu
    from hwsweep.cli.applied_text import held_back_text, plan_text
    from hwsweep.measure.preload.binaries import require_watchable
    from hwsweep.measure.topology import read_topology

    advice, words = read_advice(arguments.apply), arguments.words
    # Tuning gives settings for the whole process to programs that cannot be watched, too.
    if advice.regions or not advice.tuning:
        require_watchable(words[0])
    require_same_cpu("The advice", advice.cpu, read_topology().hardware, arguments.any_cpu)
    if arguments.verify:
        from hwsweep.measure.user_runs.running import Runner

        check, stdin = _check(arguments), standard_input()
        _verify(advice, arguments, Runner(repeats=True), stdin, check, saved)
        return 0
    decision = decide(advice, words, standard_input() if advice.checked else None)
    env = environment_for(decision.plan)
    if held := held_back_text(decision, advice, arguments.apply, words, arguments.any_cpu):
        print(held, file=sys.stderr, flush=True)
    if not arguments.dry_run:
        run_with(env, words)
    print(plan_text(decision.plan, arguments.detail), flush=True)
    # --verify times this as the launch, which likewise ends without Python's cleaning up.
    os._exit(0)


def _verify(
    advice: "Advice",
    arguments: argparse.Namespace,
    runner: "Runner",
    stdin: str | None,
    check: list[str],
    saved: Path | None,
) -> None:
    from hwsweep.advice.applying import decide
    from hwsweep.advice.saving import is_stream, save
    from hwsweep.advice.verifying import verify
    from hwsweep.cli.applied_text import verification_text

    verify(advice, arguments.words, runner, stdin, arguments.runs, check)
    decision = decide(advice, arguments.words, stdin)
    print(verification_text(advice, decision, arguments.detail), file=sys.stderr)
    if advice.tuning and advice.verification and advice.verification.verdict == "loss":
        said = "So nothing is saved. Run this command without the launcher, or tune it."
        print(said, file=sys.stderr)
        return
    if advice.tuning and saved and not is_stream(saved):
        from hwsweep.advice.tuning.launcher import renew_launcher

        launcher = renew_launcher(advice, saved, saved == arguments.apply, arguments.words)
        print(plain([f"The launcher for this command is {launcher}."]), file=sys.stderr)
    save(advice, saved)
