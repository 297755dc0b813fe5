"""`hwsweep run`: check what can be checked, then hand over to Snakemake."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path

from hwsweep.commands.again import measuring_again
from hwsweep.engine.launch import (
    BEFORE_PROBES_VARIABLE,
    PARTIAL_VARIABLE,
    PROBED_VARIABLE,
    REMEASURE_VARIABLE,
    TERSE_VARIABLE,
    Intent,
    location,
    run_snakemake,
    with_our_profile,
)
from hwsweep.engine.prepare import refuse_beside_cluster, require_writable, set_damage_aside
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.project.here import require_wish_to_measure_here
from hwsweep.project.manifest import read_manifest
from hwsweep.project.running import heed_stop_requests, take_leases
from hwsweep.project.study import Study, open_study
from hwsweep.project.survey import survey
from hwsweep.publish.figure_files import as_targets, drawn, require_no_faults
from hwsweep.study.figures import TARGETS
from hwsweep.study.layout import Layout
from hwsweep.summarising.notices import dataset_notices
from hwsweep.sweeps.pinning import reopen_failures
from hwsweep.sweeps.probe import probe_platform, run_pilot

log = logging.getLogger(__name__)
_BEFORE_PROBES = {BEFORE_PROBES_VARIABLE: "1"}


def run(
    root: Path,
    arguments: list[str],
    remeasure: bool = False,
    partial: bool = False,
    retry_failed: bool = False,
    again: Sequence[str] = (),
) -> None:
    arguments = with_our_profile(arguments)
    study, intent = open_study(root, partial=partial), _read_intent(arguments)
    arguments, intent = _with_figures_as_files(study, arguments, intent)
    if again and (partial or not intent.runs_jobs or intent.overrides_config):
        raise HwsweepError("--again measures, so it does not go with --partial, -n or --config.")
    options = ["--rerun-incomplete"]
    if intent.local and not intent.sets_cores:
        options.append("--cores=all")
    # Last, so that no option before it takes a target for one of its values.
    options += location(study.layout)

    variables = {TERSE_VARIABLE: "1"} if intent.runs_jobs and not intent.sets_verbosity else {}
    if partial:
        # Its outputs lie apart, so Snakemake's lock has nothing to guard.
        options, variables = ["--nolock", *options], variables | {PARTIAL_VARIABLE: "1"}
    probes_here = intent.local and not (intent.overrides_config or partial)
    if probes_here and (intent.runs_jobs or intent.dry):
        variables[PROBED_VARIABLE] = "1"
    if not intent.runs_jobs:
        # In this process, which has Snakemake loaded already and no job to outlive it.
        from hwsweep.engine.snakemake_adapter import main

        os.environ.update(variables | _BEFORE_PROBES)
        main([*options, *arguments], dry=intent.dry)
        return

    with _in_charge(study.layout), measuring_again(study, again):
        if retry_failed:
            log.info("%d failed configuration(s) are tried again.", reopen_failures(study))
        if probes_here:
            # Jobs run in the study folder, so paths in the config start there.
            with chdir(root):
                _probe_here(open_study(Path.cwd()), remeasure)
        elif remeasure or _may_lack_regions(study, intent):
            # New pins and new regions add to what is missing, so they come before the comparison.
            probes = [*options, "probes", *(a for a in arguments if a not in intent.targets)]
            consent = {REMEASURE_VARIABLE: "1"} if remeasure else {}
            run_snakemake(study.layout, probes, variables | consent | _BEFORE_PROBES)
        run_snakemake(study.layout, [*options, *arguments], variables)
    # The config as the run used it, with whatever --config changed.
    _conclude(open_study(root, as_run=True, partial=partial), intent)


def _read_intent(arguments: list[str]) -> Intent:
    if "SNAKEMAKE_PROFILE" not in os.environ and not any(a.startswith("-") for a in arguments):
        return Intent(arguments)
    # Only Snakemake's own parser knows its abbreviations and profiles, but it is slow to import.
    from hwsweep.engine.snakemake_adapter import parse_intent

    return parse_intent(arguments)


def _may_lack_regions(study: Study, intent: Intent) -> bool:
    """Only the Snakefile sees what --config makes of a program."""
    overridden = intent.overrides_config and (
        any(study.programs.values()) or "probes" in intent.targets
    )
    return not study.layout.partial and (overridden or bool(study.programs_to_find()))


def _with_figures_as_files(
    study: Study, arguments: list[str], intent: Intent
) -> tuple[list[str], Intent]:
    files = {}
    for target in intent.targets:
        if target not in (*TARGETS, "probes", "pilots") and "/" not in target:
            files[target] = as_targets(study, target)
            if not files[target]:
                names = [*TARGETS, *(entry.name for entry in drawn(study.layout))]
                raise HwsweepError(f"Unknown target '{target}'. {suggestion(target, names)}")

    def replaced(words: Sequence[str]) -> list[str]:
        return [each for word in words for each in files.get(word, [word])]

    # To name a figure is to ask for it anew.
    force = ["--force"] if files and len(files) == len(intent.targets) else []
    return force + replaced(arguments), replace(intent, targets=replaced(intent.targets))


@contextmanager
def _in_charge(layout: Layout) -> Iterator[None]:
    require_writable(layout)
    layout = replace(layout, root=layout.root.absolute())
    # The second only shows that no plain `snakemake` is at work. Ours takes it when it starts.
    own, snakemakes = take_leases(layout.launcher, layout.work)
    snakemakes.release()
    # Snakemake heeds the request too, and should go first.
    heed_stop_requests(layout, own, grace_s=2)
    try:
        yield
    finally:
        own.release()


def run_pilots(study: Study, profile: str | None) -> None:
    if profile:
        arguments = with_our_profile(["pilots", "--forcerun=pilot", "--profile", profile])
        with _in_charge(study.layout):
            run_snakemake(
                study.layout,
                [*arguments, *location(study.layout)],
                {TERSE_VARIABLE: "1"} | _BEFORE_PROBES,
            )
        for platform in study.platforms.values():
            platform.read_store()
        return
    names = [name for name, platform in study.config.platforms.items() if not platform.frozen]
    require_wish_to_measure_here(study, names)
    for name in names:
        run_pilot(study, name)


def _probe_here(study: Study, remeasure: bool) -> None:
    refuse_beside_cluster(study.layout)
    set_damage_aside(study)
    of_clusters = (name for name, each in study.config.platforms.items() if each.slurm.names_nodes)
    unfinished = [
        name
        for name in of_clusters
        if name in study.programs_to_find() or any(e.needs_node for e in survey(study, name))
    ]
    require_wish_to_measure_here(study, unfinished)
    for name in study.config.platforms:
        probe_platform(study, name, remeasure)


def _conclude(study: Study, intent: Intent) -> None:
    manifests = {
        job: read_manifest(study.layout, job)
        for name in study.config.platforms
        for job in study.measure_jobs(study.shards(name))
        if study.layout.manifest(job).exists()
    }
    if failed := sum(manifest.failed_configurations for manifest in manifests.values()):
        log.warning(
            "%d configuration(s) failed. `hwsweep status` lists them and their causes.", failed
        )
    for notice in dataset_notices(study) if list(intent.targets) != ["collect"] else ():
        log.warning("%s", notice)
    if study.layout.report.exists() and (not intent.targets or "report" in intent.targets):
        log.info("Report: %s", study.layout.report)
    elif files := [str(study.layout.root / each) for each in intent.targets if "/" in each]:
        log.info("Up to date: %s", ", ".join(files))
    elif "figures" in intent.targets:
        log.info("Figures: %s", study.layout.figures)
    else:
        log.info("The jobs have ended.")
    if errors := {shard: each.error for shard, each in manifests.items() if each.error}:
        shard, error = next(iter(errors.items()))
        raise HwsweepError(
            f"{len(errors)} shard(s) could not be measured, so the results are partial. "
            f"The next run tries them again. {shard}: {error}"
        )
    if not intent.targets or {"figures", "report"} & {*intent.targets}:
        require_no_faults(study.layout)
