"""`hwsweep run`: check what can be checked, then hand over to Snakemake."""

import io
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import chdir, redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import hwsweep
from hwsweep.cluster.queue import cancel_and_wait, known_live_jobs
from hwsweep.errors import HwsweepError, Interrupted, suggestion
from hwsweep.store.lease import is_running
from hwsweep.study.layout import Layout
from hwsweep.tasks.lifetime import end_with_parent
from hwsweep.tasks.manifest import read_manifest
from hwsweep.tasks.pilot import run_pilot
from hwsweep.tasks.plan import is_elsewhere
from hwsweep.tasks.prepare import require_writable, set_damage_aside, take_run_lease
from hwsweep.tasks.probe import probe_platform
from hwsweep.tasks.study import Study, open_study
from hwsweep.tasks.survey import survey
from hwsweep.tasks.workflow import (
    PARTIAL_VARIABLE,
    PROBED_VARIABLE,
    REMEASURE_VARIABLE,
    TERSE_VARIABLE,
    refuse_beside_cluster,
)

log = logging.getLogger(__name__)

TARGETS = ("collect", "dataset", "models", "figures", "report")
# Snakemake's options with which it runs no job.
_INSPECTIONS = (
    *("dryrun", "dag", "rulegraph", "filegraph", "d3dag", "lint", "summary", "detailed_summary"),
    *("list_rules", "list_target_rules", "list_changes", "list_input_changes", "list_untracked"),
    *("list_params_changes", "unlock", "cleanup_metadata", "delete_all_output"),
    *("delete_temp_output", "touch", "report", "archive", "print_compilation"),
)
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Intent:
    """What a Snakemake command line asks for."""

    targets: Sequence[str]
    runs_jobs: bool = True
    local: bool = True
    overrides_config: bool = False
    sets_cores: bool = False
    sets_verbosity: bool = False


def pipeline_folder() -> Path:
    """In the checkout, or inside the package where it was installed from a wheel."""
    package = Path(hwsweep.__file__).parent
    return package / "pipeline" if (package / "pipeline").is_dir() else package.parents[1]


def _intent(arguments: list[str]) -> Intent:
    if (
        not any(each.startswith("-") for each in arguments)
        and "SNAKEMAKE_PROFILE" not in os.environ
    ):
        return Intent(arguments)
    # Only Snakemake's own parser knows its abbreviations and profiles, but it is slow to import.
    from snakemake.cli import parse_args

    complaint = io.StringIO()
    try:
        with redirect_stderr(complaint):
            _, parsed = parse_args(
                ["--snakefile", str(pipeline_folder() / "Snakefile"), *arguments]
            )
    except (SystemExit, Exception) as error:
        reason = complaint.getvalue().strip().rpartition("\n")[2].partition("error: ")[2]
        raise HwsweepError(
            f"Snakemake refuses these options: {reason or complaint.getvalue().strip() or error}. "
            "`snakemake --help` lists them."
        ) from None
    if parsed.directory:
        raise HwsweepError("Name the study folder with -C DIR, not with --directory.")
    return Intent(
        targets=parsed.targets or [],
        runs_jobs=not any(getattr(parsed, option, None) for option in _INSPECTIONS),
        local=parsed.executor in (None, "local"),
        overrides_config=bool(parsed.config or parsed.configfile),
        sets_cores=parsed.cores is not None or parsed.jobs is not None,
        sets_verbosity=bool(parsed.quiet is not None or parsed.verbose or parsed.printshellcmds),
    )


def _with_our_profile(arguments: list[str]) -> list[str]:
    """Snakemake would look for `slurm` only among the user's own profiles."""
    words: list[str] = []
    for each in arguments:
        words += each.split("=", 1) if each.startswith("--profile=") else [each]
    return [
        str(pipeline_folder() / "profiles/slurm")
        if before == "--profile" and word == "slurm"
        else word
        for before, word in zip(["", *words], words, strict=False)
    ]


def run(root: Path, arguments: list[str], remeasure: bool = False, partial: bool = False) -> None:
    arguments = _with_our_profile(arguments)
    study, intent = open_study(root, partial=partial), _intent(arguments)
    for target in intent.targets:
        if target not in (*TARGETS, "probes", "pilots") and "/" not in target:
            raise HwsweepError(f"Unknown target '{target}'. {suggestion(target, TARGETS)}")
    options = ["--rerun-incomplete"]
    if intent.local and not intent.sets_cores:
        options.append("--cores=all")
    # Last, so that no option before it takes a target for one of its values.
    options += _location(study.layout)

    variables = {TERSE_VARIABLE: "1"} if intent.runs_jobs and not intent.sets_verbosity else {}
    if partial:
        # Its outputs lie apart, so Snakemake's lock has nothing to guard.
        options, variables = ["--nolock", *options], variables | {PARTIAL_VARIABLE: "1"}
    elif intent.runs_jobs and intent.local and not intent.overrides_config:
        # Jobs run in the study folder, so paths in the config start there.
        with chdir(root):
            _probe_here(open_study(Path.cwd()), remeasure)
        variables[PROBED_VARIABLE] = "1"
    elif intent.runs_jobs and remeasure:
        # New pins make complete shards incomplete, so they must come before the comparison.
        others = [each for each in arguments if each not in intent.targets]
        _snakemake(
            study.layout, [*options, "probes", *others], variables | {REMEASURE_VARIABLE: "1"}
        )
    if not intent.runs_jobs:
        # In this process, which has Snakemake loaded already and no job to outlive it.
        from snakemake.cli import main

        os.environ.update(variables)
        main([*options, *arguments])
    else:
        _snakemake(study.layout, [*options, *arguments], variables)
        # The config as the run used it, with whatever --config changed.
        _conclude(open_study(root, as_run=True, partial=partial), intent)


def run_pilots(study: Study, profile: str | None) -> None:
    if profile:
        arguments = _with_our_profile(["pilots", "--forcerun=pilot", "--profile", profile])
        _snakemake(study.layout, [*arguments, *_location(study.layout)], {TERSE_VARIABLE: "1"})
        return
    for name, platform in study.config.platforms.items():
        if not platform.frozen:
            if is_elsewhere(platform):
                _warn_of_login_node(name)
            run_pilot(study, name)


def _location(layout: Layout) -> list[str]:
    return ["--snakefile", str(pipeline_folder() / "Snakefile"), "--directory", str(layout.root)]


def _probe_here(study: Study, remeasure: bool) -> None:
    require_writable(study.layout)
    lease = take_run_lease(study.layout)
    try:
        refuse_beside_cluster(study.layout)
        set_damage_aside(study)
        for name, platform in study.config.platforms.items():
            if is_elsewhere(platform) and any(each.needs_node for each in survey(study, name)):
                _warn_of_login_node(name)
            probe_platform(study, name, remeasure)
    finally:
        lease.release()


def _warn_of_login_node(name: str) -> None:
    log.warning(
        "Platform %s names nodes of a cluster, but without `--profile slurm` it is measured on "
        "this machine.",
        name,
    )


def _snakemake(layout: Layout, arguments: list[str], variables: dict[str, str]) -> None:
    parent, stopped, signals = os.getpid(), [], []
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "snakemake", *arguments],
        env=os.environ | variables,
        preexec_fn=lambda: end_with_parent(parent, signal.SIGKILL),
    )

    def stop(number: int, _: object) -> None:
        signals.append(number)
        # Asked to stop, Snakemake would wait for the shard in hand, which may take hours.
        # Killed, it leaves its jobs to notice, store what they have and end.
        with suppress(psutil.NoSuchProcess):
            stopped.extend([psutil.Process(process.pid), *psutil.Process(process.pid).children()])
            os.kill(process.pid, signal.SIGKILL)

    handlers = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        code = process.wait()
        _await_end(stopped)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if signals:
        # Ctrl-C is the user's wish. SIGTERM may only be a login node going down.
        if signal.SIGINT in signals and (count := cancel_and_wait(layout)):
            log.info("Cancelled %d SLURM job(s).", count)
        elif jobs := known_live_jobs(layout):
            log.info("%d SLURM job(s) go on; `hwsweep stop` cancels them.", len(jobs))
        raise Interrupted("Stopped. What was measured is stored; the same command goes on.")
    if code:
        sys.exit(code if code > 0 else 128 - code)


def _await_end(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline and any(is_running(each.pid) for each in processes):
        time.sleep(0.05)


def _conclude(study: Study, intent: Intent) -> None:
    manifests = {
        shard: read_manifest(study.layout, shard)
        for name in study.config.platforms
        for shard in study.shards(name)
        if study.layout.manifest(shard).exists()
    }
    if failed := sum(manifest.failed_configurations for manifest in manifests.values()):
        log.warning("%d configuration(s) failed. The report lists them with their causes.", failed)
    if study.layout.report.exists() and (not intent.targets or "report" in intent.targets):
        log.info("Report: %s", study.layout.report)
    if errors := {shard: each.error for shard, each in manifests.items() if each.error}:
        shard, error = next(iter(errors.items()))
        raise HwsweepError(
            f"{len(errors)} shard(s) could not be measured, so the results are partial. "
            f"The next run tries them again. {shard}: {error}"
        )
