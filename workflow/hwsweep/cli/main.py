"""The `hwsweep` command. Each subcommand imports its own work, so that --help is quick."""

import argparse
import os
import re
import sys
from pathlib import Path

import hwsweep
from hwsweep.cli import advise, compare, place, selfcheck, tune
from hwsweep.cli.guard import guarded
from hwsweep.engine.installation import manual_and_examples
from hwsweep.jobs.lifetime import reduce_gc
from hwsweep.jobs.messages import show_messages


def _init(arguments: argparse.Namespace) -> None:
    import shlex

    from hwsweep.commands.init import init_study

    path, folder = (
        init_study(arguments.folder, arguments.preset),
        shlex.quote(str(arguments.folder)),
    )
    print(f"Wrote {path}. Next: hwsweep plan -C {folder}, then hwsweep run -C {folder}")
    print("On a SLURM cluster, name the partition in the config, and run with --profile slurm.")
    # Not in the config itself, which may be published or copied to another machine.
    print(manual_and_examples())


def _doctor(arguments: argparse.Namespace) -> int:
    from hwsweep.cli.printing import print_findings
    from hwsweep.project.study import open_study
    from hwsweep.study.cpu import CpuPlatform
    from hwsweep.sweeps.cpu.doctor import examine
    from hwsweep.sweeps.sweeper import sweeper

    if not (arguments.folder and (study := open_study(arguments.folder)).platforms):
        return print_findings({"": examine(CpuPlatform(sizes=("L1x1",)))})
    platforms = study.config.platforms.items()
    return print_findings({name: sweeper(study, name).examine(keys) for name, keys in platforms})


def _heed_here(arguments: argparse.Namespace) -> None:
    """Through the environment, so that it reaches Snakemake and its jobs."""
    if arguments.here:
        from hwsweep.project.here import HERE_VARIABLE

        os.environ[HERE_VARIABLE] = "1"


def _plan(arguments: argparse.Namespace) -> None:
    from hwsweep.cli.printing import print_plans
    from hwsweep.project.imports import import_states
    from hwsweep.project.study import open_study
    from hwsweep.sweeps.plan import missing_cap, plan_platform

    study = open_study(arguments.folder)
    if arguments.pilot:
        from hwsweep.commands.run import run_pilots

        _heed_here(arguments)
        run_pilots(study, arguments.profile)
    plans = {name: plan_platform(study, name) for name in study.config.platforms}
    print_plans(plans, import_states(study), missing_cap(study, plans), arguments.json)


def _status(arguments: argparse.Namespace) -> None:
    from hwsweep.cli.status_text import print_study_status
    from hwsweep.commands.status import study_status
    from hwsweep.project.study import open_study

    print_study_status(study_status(open_study(arguments.folder)), arguments.json)


def _run(arguments: argparse.Namespace) -> int | None:
    from hwsweep.commands.run import run
    from hwsweep.engine.detach import run_detached
    from hwsweep.project.study import open_study

    _heed_here(arguments)
    if arguments.detach:
        layout = open_study(arguments.folder, partial=arguments.partial).layout
        return run_detached(layout, [each for each in sys.argv[2:] if each != "--detach"])
    run(
        arguments.folder,
        arguments.rest,
        arguments.remeasure,
        arguments.partial,
        arguments.retry_failed,
        arguments.again,
    )
    return None


def _stop(arguments: argparse.Namespace) -> None:
    from hwsweep.project.running import stop_study
    from hwsweep.study.loading import find_config

    # Only found, not read: a typo in the config must not keep a sweep running.
    find_config(arguments.folder)
    print(stop_study(arguments.folder))


def _import(arguments: argparse.Namespace) -> None:
    from hwsweep.commands.import_files import import_to, read_options

    keys = ("platform", "region", "size", "time_unit", "decimal", "counter_source")
    options = read_options(
        {key: getattr(arguments, key) for key in keys}, arguments.column, arguments.param
    )
    rows = import_to(arguments.files, options, arguments.output)
    print(f"Wrote {rows:,} execution(s) to {arguments.output}.")


def _export(arguments: argparse.Namespace) -> None:
    from hwsweep.commands.export import export

    written = export(arguments.folder, arguments.output, arguments.part_size, arguments.partial)
    print(f"Wrote {written[0]}{f' to {written[-1].name}' if written[1:] else ''}.")


def _reproduce(arguments: argparse.Namespace) -> None:
    from hwsweep.commands.reproduce import reproduce

    print(reproduce(arguments.export, arguments.output, arguments.retrain))


def _markers(arguments: argparse.Namespace) -> None:
    from hwsweep.measure.preload.markers import MARKERS, copy_markers

    print(*(copy_markers(arguments.folder) if arguments.folder else [MARKERS]), sep="\n")


def _part_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmg])(i?)b?", text.strip().lower())
    size = float(match[1]) * (1024 if match[3] else 1000) ** " kmg".index(match[2]) if match else 0
    if size < 1000:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 500MB or 2GiB")
    return int(size)


def _add_reading_options(added: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        added.add_argument(f"--{name}", metavar="NAME", help=f"the {name} of every execution")
    added.add_argument(
        "--param",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a parameter of every execution, such as threads=4; repeatable",
    )
    added.add_argument("--time-unit", metavar="UNIT", help="s, ms, us or ns, where none is stated")
    added.add_argument("--decimal", metavar="MARK", help="point or comma, where that is unclear")
    added.add_argument("--counter-source", metavar="TOOL", help="the tool that counted a table")
    added.add_argument(
        "--column",
        metavar="ROLE=NAME",
        action="append",
        default=[],
        help="take a column, or a tool's counter, metric or parameter, as platform, region, size, "
        "param, threads, group, repetition, time, calls, unit, energy, metric, counter or ignore; "
        "repeatable",
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hwsweep",
        description="Sweep OpenMP regions and GPU kernels, and learn from their counters.",
        epilog=manual_and_examples(),
        # Wrapping would break those paths.
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hwsweep {hwsweep.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(name: str, action: object, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(action=action)
        return added

    def in_study(added: argparse.ArgumentParser) -> argparse.ArgumentParser:
        described = "the study folder (default: the current one)"
        added.add_argument(
            "-C", dest="folder", metavar="DIR", type=Path, default=Path(), help=described
        )
        return added

    init = command("init", _init, "write a commented study folder")
    init.add_argument("folder", metavar="DIR", type=Path)
    init.add_argument(
        "--preset",
        choices=("demo", "overnight", "paper"),
        default="demo",
        help="demo (the default) takes minutes; overnight takes up to 100 node-hours; paper is "
        "the reference study, and takes tens of thousands",
    )

    doctor = command("doctor", _doctor, "show what this node can measure, and how to fix the rest")
    doctor.add_argument(
        "-C", dest="folder", metavar="DIR", type=Path, help="check with this study's settings"
    )

    summary = "run every GPU kernel here, and check the counters"
    selfcheck.add_options(command("selfcheck", selfcheck.selfcheck, summary))

    plan = in_study(command("plan", _plan, "show the grid, what is stored and what the rest costs"))
    plan.add_argument("--json", action="store_true", help="print JSON")
    plan.add_argument("--pilot", action="store_true", help="first time a short sample, to estimate")
    plan.add_argument("--profile", metavar="NAME", help="slurm runs the pilot on the cluster")

    status = in_study(command("status", _status, "show what is done, running, failed and missing"))
    status.add_argument("--json", action="store_true", help="print JSON")

    run = in_study(command("run", _run, "measure what is missing and build the results"))
    run.usage = "hwsweep run [-C DIR] [TARGET ...] [options] [Snakemake's options]"
    run.epilog = (
        "Targets: probes, pilots, collect, dataset, models, figures, report (the default), or a "
        "figure's name. "
        "Other options go to Snakemake, such as -n for a dry run, or --profile slurm."
    )
    run.add_argument(
        "--remeasure",
        action="store_true",
        help="agree to measure again where the compiler, flags or hardware have changed",
    )
    run.add_argument(
        "--again",
        metavar="REGION",
        action="append",
        default=[],
        help="measure a region again and keep its old rows; also REGION/SIZE, a pattern, a "
        "platform, or `disturbed`; repeatable",
    )
    run.add_argument("--retry-failed", action="store_true", help="try failed configurations again")
    run.add_argument("--detach", action="store_true", help="go on in the background, after logout")
    run.add_argument(
        "--partial",
        action="store_true",
        help="measure nothing, and build results/partial/ from what is stored, also during a sweep",
    )

    for measuring in (plan, run):
        described = "measure on this machine, although the platform names a cluster's nodes"
        measuring.add_argument("--here", action="store_true", help=described)

    in_study(command("stop", _stop, "end the study's run and cancel its SLURM jobs"))
    read = command("import", _import, "turn other tools' files into executions")
    read.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        type=Path,
        help="or archive, or folder, or a pattern such as 'runs/{region}_t{threads}.txt'",
    )
    read.add_argument(
        "-o", "--output", metavar="OUT", type=Path, required=True, help="a .parquet or .csv file"
    )
    _add_reading_options(read, "platform", "region", "size")

    tune.add_options(
        command("tune", tune.tune, "find your OpenMP program's settings by running it")
    )

    summary = "predict your OpenMP program's settings from one run, with a study's model"
    advice = in_study(command("advise", advise.advise, summary))
    advise.add_options(advice)
    _add_reading_options(advice, "region", "size")

    summary = "say whether B is faster than A: two studies, platforms, builds or dates"
    compare.add_options(in_study(command("compare", compare.compare, summary)))

    placing = command("place", place.place, "rank the GPU memories for a kernel's arrays")
    place.add_options(in_study(placing))

    markers = command("markers", _markers, "print the folder of the markers' header and module")
    markers.add_argument("folder", metavar="DIR", type=Path, nargs="?", help="copy them to DIR")

    export = in_study(command("export", _export, "write the dataset in a form fit to publish"))
    export.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        help="a new folder, .zip or .7z (default: results/export, which is replaced)",
    )
    export.add_argument(
        "--part-size", metavar="SIZE", type=_part_size, help="split the archive, as in 2GB"
    )
    export.add_argument("--partial", action="store_true", help="although shards are missing")

    again = command("reproduce", _reproduce, "draw an export's figures again, and compare them")
    again.add_argument("export", metavar="EXPORT", type=Path, help="a folder or an archive")
    again.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="a new study folder"
    )
    again.add_argument("--retrain", action="store_true", help="train the models again too")
    return parser


def main() -> int:
    parser = _parser()
    words, program = sys.argv[1:], []
    if words[:1] in (["advise"], ["tune"]) and "--" in words:
        # argparse would drop a further -- from the program's own arguments.
        words, program = words[: words.index("--")], words[words.index("--") + 1 :]
    arguments, rest = parser.parse_known_args(words)
    if program:
        arguments.words += program
    if rest and arguments.action is not _run:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    arguments.rest = rest
    # Users' names may hold characters that the locale lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    reduce_gc()
    show_messages()
    return guarded(lambda: arguments.action(arguments))


if __name__ == "__main__":
    sys.exit(main())
