"""Reading what the dataset and model jobs wrote, for the figures and the report."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from hwsweep.analyses.checkpoints import CARD
from hwsweep.analyses.planning import Analyses
from hwsweep.files import read_json
from hwsweep.jobs.stages import MODEL_STAGES
from hwsweep.project.imports import summary_folders
from hwsweep.project.study import Study
from hwsweep.report.results import PlatformResults
from hwsweep.report.subjects import NO_COUNTERS
from hwsweep.store.arrow_files import arrow_file


def read_results(
    study: Study, platform: str, stages: Collection[str | None] = MODEL_STAGES
) -> PlatformResults:
    """Of the model jobs, only `stages` need to have run."""
    folder, analyses = study.layout.dataset(platform), Analyses(study)

    def every(stage: str, name: str = CARD) -> list[Any]:
        folders = analyses.outputs(platform, stage) if stage in stages else []
        return [read_json(each / name) for each in folders]

    def only(stage: str, name: str = CARD) -> Any:
        return next(iter(every(stage, name)), None)

    return PlatformResults(
        name=platform,
        dataset=read_json(folder / "dataset.json"),
        labels=pd.read_parquet(arrow_file(folder / "openmp.parquet")),
        fastest=pd.read_parquet(arrow_file(folder / "fastest.parquet")),
        scaling=pd.read_parquet(arrow_file(folder / "scaling.parquet")),
        card=only("identify") or {"unavailable": NO_COUNTERS, "counters": [], "left_out": []},
        across=only("across"),
        minimal=only("minimal"),
        tuning=only("tune"),
        region_settings=every("settings"),
        searches=every("search", "search.json"),
        ladder=only("ladder", "ladder.json"),
        offload=(only("offload") or {}).get("pairs", []),
        placement=only("placement"),
        configurations_file=folder / "configurations.parquet",
        signature_files={
            region: path
            for region, each in summary_folders(study, platform).items()
            if (path := each / "signatures.parquet").exists()
        },
        seed=study.config.seed,
    )
