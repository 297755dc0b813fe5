"""The package as the Snakefile and its rules see it."""

import logging
import os
import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hwsweep.analyses.analysis import Analysis
from hwsweep.analyses.planning import planned_jobs, remove_unplanned
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.cluster.queue import NODE_RULES
from hwsweep.engine.detach import STARTED
from hwsweep.engine.launch import (
    BEFORE_PROBES_VARIABLE,
    PARTIAL_VARIABLE,
    PROBED_VARIABLE,
    REMEASURE_VARIABLE,
    TERSE_VARIABLE,
)
from hwsweep.engine.prepare import (
    Changes,
    RealChanges,
    forget_probes,
    note_intact_results,
    prepare_run,
    refuse_beside_cluster,
)
from hwsweep.engine.snakemake_adapter import Workflow, replace_slurm_executor, shorten_messages
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.freshness import stage_digest
from hwsweep.jobs.folders import stamp
from hwsweep.jobs.messages import show_messages
from hwsweep.project.here import require_wish_to_measure_here
from hwsweep.project.imports import ImportedPlatform, entries, imported_platforms
from hwsweep.project.study import Study, not_yet_known, open_study
from hwsweep.publish.figure_files import (
    files_of,
    is_edited,
    named,
    refuse_users_files,
    require_no_faults,
)
from hwsweep.publish.figure_kinds import KINDS
from hwsweep.study.grid import Shard
from hwsweep.study.layout import Layout
from hwsweep.sweeps.sweeper import sweeper

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pipeline:
    study: Study
    workflow: Workflow
    changes: Changes
    # None inside a job, where the Snakefile is read again and nothing is compared.
    pending: list[Shard] | None

    @property
    def layout(self) -> Layout:
        return self.study.layout

    @property
    def job(self) -> str:
        """With exec, the job itself gets SLURM's signals, or can tell when Snakemake is gone."""
        command = f"exec {shlex.quote(sys.executable)} -P -m hwsweep.cli.job"
        command += " --parent $PPID" if self.workflow.is_local else " --batch"
        return command + " --partial" * self.layout.partial

    def start(self) -> None:
        if self.workflow.is_local:
            subjects = self.workflow.subjects_to_run(NODE_RULES)
            with _plain_errors():
                if self.pending:
                    refuse_beside_cluster(self.layout)
                names = {subject.partition("/")[0] for subject in subjects}
                require_wish_to_measure_here(self.study, sorted(names))
        log.info(STARTED)

    def finish(self) -> None:
        # Unless the run stopped short of reading the imports, which name some of the platforms.
        with suppress(FileNotFoundError, ValueError, HwsweepError):
            remove_unplanned(Platforms(self.study))
        with suppress(OSError, HwsweepError):
            note_intact_results(self.layout)
        # `hwsweep run` does this itself, after its other notices.
        if self.workflow.has_job("draw") and not os.environ.get(TERSE_VARIABLE):
            with _plain_errors():
                require_no_faults(self.layout)

    def fail(self) -> None:
        log.error("The run did not finish. `hwsweep status` lists the jobs that failed.")

    @property
    def probe_options(self) -> str:
        return "--remeasure" if os.environ.get(REMEASURE_VARIABLE) else ""

    @property
    def pending_pattern(self) -> str:
        """No rule makes a complete shard's manifest, so not even --forceall queues that shard."""
        if self.pending is None:
            return ".+"
        # Factored, because Snakemake is slow with thousands of alternatives.
        sizes, regions = defaultdict(list), defaultdict(list)
        for platform, region, size in self.study.measure_jobs(self.pending):
            sizes[platform, region].append(size)
        for (platform, region), some in sizes.items():
            regions[platform, tuple(some)].append(region)
        patterns = [
            f"{re.escape(platform)}/{_any_of(names)}/{_any_of(some_sizes)}"
            for (platform, some_sizes), names in regions.items()
        ]
        return "|".join(patterns) or "none"

    def probes(self) -> list[Path]:
        if self.pending is None:
            return []
        return [self.layout.probe(name) for name in _to_probe(self.study, self.pending)]

    def pilots(self) -> list[Path]:
        platforms = self.study.config.platforms
        return [self.layout.pilot(name) for name in platforms if not platforms[name].frozen]

    def probe_of(self, shard: str) -> list[Path]:
        if os.environ.get(PROBED_VARIABLE):
            return []
        return [self.layout.probe(Shard.parse(shard).platform)]

    def guides_of(self, name: str) -> list[Path]:
        study, job, pending = self.study, Shard.parse(name), self._pending_set
        targets = (study.target(e.platform, e.region) for e in study.measured_together(job))
        guides = (each for target in targets for each in target.waits_for(job.size, pending))
        return [self.layout.manifest(each) for each in study.measure_jobs(guides) if each != job]

    @cached_property
    def _pending_set(self) -> set[Shard]:
        return set(self.pending or ())

    def manifests(self, platform: str | None = None, subject: str | None = None) -> list[Path]:
        """The subject is a program or a region."""
        study, shards = self.study, []
        for name in [platform] if platform else study.config.platforms:
            regions = study.platforms[name].regions_of(subject) if subject else study.regions[name]
            shards += [shard for region in regions for shard in study.shards(name, region)]
        return [self.layout.manifest(job) for job in study.measure_jobs(shards)]

    @property
    def measured_pattern(self) -> str:
        return _any_of(list(self.study.config.platforms))

    def imports(self) -> list[Path]:
        return [stamp(self.layout.imported(key)) for key in entries(self.study)]

    def _await_imports(self) -> None:
        """Until every entry is read, Snakemake puts off the rule that asks."""
        for key in entries(self.study):
            self.workflow.await_checkpoint("read_import", entry=key)

    def _imported_platforms(self) -> dict[str, ImportedPlatform]:
        self._await_imports()
        with _plain_errors():
            return imported_platforms(self.study)

    def imports_of(self, platform: str) -> list[Path]:
        return self._listed("imports", platform, self._imported_platforms()[platform].folders)

    def _listed(self, kind: str, platform: str, folders: list[Path]) -> list[Path]:
        """With a list of them, which changes when one is taken away."""
        listing = self.layout.settings(kind, platform)
        self.changes.write_json(
            listing, [str(folder.relative_to(self.layout.results)) for folder in folders]
        )
        return [*map(stamp, folders), listing]

    def summaries(self, platform: str) -> list[Path]:
        # A measured platform does not wait for the imports.
        found = self.study.platforms.get(platform) or self._imported_platforms()[platform]
        return [stamp(folder) for folder in found.summary_jobs()]

    def _dataset(self, platforms: Platforms, name: str) -> list[Path]:
        """With its summaries. Snakemake misses a lost one only if it is asked for."""
        return [*map(stamp, platforms[name].summary_jobs()), stamp(self.layout.dataset(name))]

    @property
    def _platforms(self) -> Platforms:
        self._await_imports()
        return Platforms(self.study)

    def datasets(self, _: object = None) -> list[Path]:
        platforms = self._platforms
        with _plain_errors():
            return [path for name in platforms.names for path in self._dataset(platforms, name)]

    def models(self, _: object = None) -> list[Path]:
        platforms = self._platforms
        with _plain_errors():
            for analysis in ANALYSES.values():
                analysis.check(platforms)
            return [stamp(folder) for _, folder in planned_jobs(platforms)]

    def analysis_input(self, analysis: Analysis, platform: str) -> list[Path]:
        """A dataset is rebuilt whenever one of its summaries is, so it stands for them."""
        paths = [stamp(self.layout.dataset(platform)), self.settings(analysis.name, platform)]
        if analysis.inputs:
            folders = list(analysis.inputs(self._platforms, platform))
            paths += self._listed(f"{analysis.name}-inputs", platform, folders)
        return paths

    def _spare_users_files(self, paths: list[Path]) -> None:
        """Of a figure that is asked for by name, whose files Snakemake would delete or trust."""
        with _plain_errors():
            if not self.changes.dry:
                refuse_users_files(paths)
            for path in filter(is_edited, paths):
                self.changes.make_way(path, None)

    def figure_input(self, name: str, is_table: bool) -> list[Path]:
        """Only what it shows, so that a figure of times does not wait for the models."""
        found = named(self.study, name)
        if found and self.pending is not None:
            self._spare_users_files(files_of(self.layout, name, str(found[0].kind)))
        platforms = self._platforms
        with _plain_errors():
            if not found or found[1].spec.is_table != is_table:
                kinds = [n for n, kind in KINDS.items() if kind.spec.is_table == is_table]
                raise HwsweepError(f"There is no {name}. {suggestion(name, kinds)}")
            _, kind, platform = found
            known = [""] if kind.spec.compares_platforms else platforms.names
            if platform not in known:
                names = [f"{name.partition('-')[0]}-{each}".rstrip("-") for each in known]
                raise HwsweepError(f"There is no {name}. {suggestion(name, names)}")
        paths = [*self.imports(), self.layout.settings("report", None)]
        for each in [platform] if platform else platforms.names:
            paths += [] if platforms[each].is_imported else self.manifests(each)
            for analysis in kind.analyses:
                paths += map(stamp, ANALYSES[analysis].jobs(platforms, each))
            paths += self._dataset(platforms, each)
        return paths

    def _subject(self, stage: str, name: str | None) -> str | None:
        return name if stage == "import" or name in self.study.config.platforms else None

    def settings(self, stage: str, name: str) -> Path:
        return self.layout.settings(stage, self._subject(stage, name))

    def digest(self, stage: str, name: str | None = None) -> str:
        return stage_digest(self.study, stage, self._subject(stage, name))


def _any_of(names: Sequence[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, names))})"


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Snakemake would wrap any other exception in a traceback."""
    try:
        yield
    except HwsweepError as error:
        sys.exit(f"hwsweep: {error}")


def load_pipeline(snakemakes: object, overrides: dict[str, Any]) -> Pipeline:
    """Takes the Snakefile's `workflow`, and its `config`: what --config and --configfile gave."""
    workflow, partial = Workflow(snakemakes), bool(os.environ.get(PARTIAL_VARIABLE))
    if not workflow.is_main_process:
        study = open_study(Path(), as_run=True, partial=partial)
        return Pipeline(study, workflow, RealChanges(), None)
    show_messages()
    if os.environ.get(TERSE_VARIABLE):
        shorten_messages()
    changes: Changes = workflow.pretend() if workflow.is_dry else RealChanges()
    with _plain_errors():
        study = open_study(Path(), overrides, partial=partial)
        _require_regions(study, changes.dry or bool(os.environ.get(BEFORE_PROBES_VARIABLE)))
        pending = prepare_run(study, changes)
    names, is_probed = _to_probe(study, pending), os.environ.get(PROBED_VARIABLE)
    if not is_probed:
        forget_probes(study, names, changes)
    if changes.dry:
        for name in names:
            for obstacle in sweeper(study, name).obstacles(study.config.platforms[name]):
                log.warning("Platform %s, if run on this machine: %s", name, obstacle)
    elif not is_probed:
        # Imported late, since no dry run needs it, nor `hwsweep run` on this machine.
        from hwsweep.engine.batch.executor import SlurmRunner

        replace_slurm_executor(lambda planned: SlurmRunner(study, workflow, planned))
    if not (changes.dry or partial):
        # The lease shows that any lock of Snakemake's own is a dead run's.
        workflow.remove_locks()
    return Pipeline(study, workflow, changes, pending)


def _to_probe(study: Study, pending: list[Shard]) -> list[str]:
    return sorted({*(shard.platform for shard in pending), *study.programs_to_find()})


def _require_regions(study: Study, may_lack: bool) -> None:
    """Snakemake plans before any job runs, and would leave out regions that are not yet known."""
    for name, platform in study.config.platforms.items():
        if not (unknown := study.unknown_programs(name)):
            continue
        if not (may_lack or platform.frozen):
            raise HwsweepError(
                f"{not_yet_known(name, unknown)} `hwsweep run` finds them first, and "
                "`hwsweep run probes` does only that, after which Snakemake alone will do."
            )
        later = "They are left out." if platform.frozen else "The probe finds them."
        log.warning("%s %s", not_yet_known(name, unknown), later)
