"""Where a study's files lie."""

from dataclasses import dataclass
from pathlib import Path

from hwsweep.study.grid import Shard


@dataclass(frozen=True)
class Layout:
    root: Path
    # Results of what is stored so far lie apart, so that they can be built beside a running sweep.
    partial: bool = False

    @property
    def own_regions(self) -> Path:
        return self.root / "regions"

    @property
    def specifications(self) -> Path:
        return self.root / "memory"

    @property
    def patterns(self) -> Path:
        return self.root / "patterns"

    @property
    def results(self) -> Path:
        return self.root / ("results/partial" if self.partial else "results")

    @property
    def store(self) -> Path:
        return self.root / "results/store"

    @property
    def work(self) -> Path:
        """Builds, caches and the state of the current run. Safe to delete between runs."""
        return self.results / "work"

    @property
    def generated(self) -> Path:
        """Lists what builds have left among the user's sources, which outlasts `work`."""
        return self.results / "generated.json"

    @property
    def run_config(self) -> Path:
        """The config as the run started, so that editing it does not reach queued jobs."""
        return self.work / "config.json"

    @property
    def launcher(self) -> Path:
        """`hwsweep run` holds a lease here from start to end, and Snakemake one on `work`."""
        return self.work / "launcher"

    @property
    def stop_request(self) -> Path:
        return self.work / "stop"

    @property
    def run_log(self) -> Path:
        """Of a detached run."""
        return self.results / "logs/run.log"

    @property
    def slurm_logs(self) -> Path:
        return self.results / "logs/slurm"

    @property
    def ledger(self) -> Path:
        return self.results / "node-seconds.json"

    @property
    def models(self) -> Path:
        return self.results / "models"

    @property
    def figures(self) -> Path:
        return self.results / "figures"

    @property
    def tables(self) -> Path:
        return self.results / "tables"

    @property
    def figure_index(self) -> Path:
        """Every figure and table that was drawn, and why each other one was not."""
        return self.figures / "index.json"

    @property
    def report(self) -> Path:
        return self.results / "report.html"

    def probe(self, platform: str) -> Path:
        return self.results / "probe" / f"{platform}.json"

    def pilot(self, platform: str) -> Path:
        return self.results / "pilot" / f"{platform}.json"

    def manifest(self, shard: Shard | str) -> Path:
        return self.results / "manifests" / f"{shard}.json"

    def again(self, shard: Shard) -> Path:
        """A request to measure it again, until that is done."""
        return self.work / "again" / f"{shard}.json"

    def settings(self, stage: str, platform: str | None) -> Path:
        return self.results / "settings" / (f"{stage}-{platform}" if platform else stage)

    def log(self, stage: str, name: Shard | str) -> Path:
        return self.results / "logs" / stage / f"{name}.log"

    def summary(self, platform: str, region: str) -> Path:
        return self.results / "summaries" / platform / region

    def imported(self, entry: str) -> Path:
        return self.results / "imports" / entry

    def imported_summaries(self, platform: str) -> Path:
        return self.summary(platform, "imported")

    def dataset(self, platform: str) -> Path:
        return self.results / "dataset" / platform

    def model(self, platform: str, job: str) -> Path:
        return self.models / platform / job
