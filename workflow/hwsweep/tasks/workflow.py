"""The package as the Snakefile and its rules see it."""

import logging
import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwsweep.errors import HwsweepError
from hwsweep.study.grid import Shard
from hwsweep.study.layout import Layout
from hwsweep.tasks.freshness import stage_digest
from hwsweep.tasks.messages import shorten_snakemake_messages, show_messages
from hwsweep.tasks.plan import local_obstacles
from hwsweep.tasks.prepare import prepare_run
from hwsweep.tasks.study import Study, open_study

log = logging.getLogger(__name__)

# Set by `hwsweep run` once it has probed this machine itself.
PROBED_VARIABLE = "HWSWEEP_PROBED"
REMEASURE_VARIABLE = "HWSWEEP_REMEASURE"
TERSE_VARIABLE = "HWSWEEP_TERSE"


@dataclass(frozen=True)
class Pipeline:
    study: Study
    # None inside a job, where the Snakefile is read again and nothing is compared.
    pending: list[Shard] | None

    @property
    def layout(self) -> Layout:
        return self.study.layout

    @property
    def platforms(self) -> list[str]:
        return list(self.study.config.platforms)

    @property
    def job(self) -> str:
        """With exec, the job is Snakemake's own child and can tell when Snakemake is gone."""
        return f"exec {shlex.quote(sys.executable)} -P -m hwsweep.cli.job --parent $PPID"

    @property
    def probe_options(self) -> str:
        return "--remeasure" if os.environ.get(REMEASURE_VARIABLE) else ""

    @property
    def pending_pattern(self) -> str:
        """No rule makes a complete shard's manifest, so not even --forceall queues that shard."""
        if self.pending is None:
            return ".+"
        return "|".join(re.escape(str(shard)) for shard in self.pending) or "none"

    def probes(self) -> list[Path]:
        return [
            self.layout.probe(name) for name in sorted({s.platform for s in self.pending or ()})
        ]

    def probe_of(self, shard: str) -> list[Path]:
        if os.environ.get(PROBED_VARIABLE):
            return []
        return [self.layout.probe(Shard.parse(shard).platform)]

    def manifests(self, platform: str | None = None, region: str | None = None) -> list[Path]:
        names = [platform] if platform else self.platforms
        return [self.layout.manifest(s) for name in names for s in self.study.shards(name, region)]

    def summaries(self, platform: str) -> list[Path]:
        return [self.layout.summary(platform, region) for region in self.study.regions[platform]]

    def datasets(self) -> list[Path]:
        return [self.layout.dataset(name) for name in self.platforms]

    def models(self) -> list[Path]:
        return [self.layout.identifier(name) for name in self.platforms]

    def digest(self, stage: str, platform: str | None = None) -> str:
        return stage_digest(self.study, stage, platform)


def load_pipeline(workflow: Any, overrides: dict[str, Any]) -> Pipeline:
    """`overrides` holds what Snakemake's --config and --configfile gave."""
    root = Path()
    if not workflow.is_main_process:
        return Pipeline(open_study(root, config_path=Layout(root).run_config), None)
    show_messages()
    if os.environ.get(TERSE_VARIABLE):
        shorten_snakemake_messages()
    dry_run = workflow.output_settings.dryrun
    try:
        study = open_study(root, overrides)
        pending = prepare_run(study, dry_run)
    except HwsweepError as error:
        # Snakemake would wrap any other exception in a traceback.
        sys.exit(f"hwsweep: {error}")
    for name in sorted({shard.platform for shard in pending}):
        if not os.environ.get(PROBED_VARIABLE) and not dry_run:
            # The node may have changed since the last run.
            study.layout.probe(name).unlink(missing_ok=True)
        for obstacle in local_obstacles(study.config.platforms[name]) if dry_run else ():
            log.warning("Platform %s, if run on this machine: %s", name, obstacle)
    return Pipeline(study, pending)
