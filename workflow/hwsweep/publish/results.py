"""Reading what the dataset and model jobs wrote, for the figures and the report."""

from collections.abc import Collection

import pandas as pd

from hwsweep.analyses.cards import read_result
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.dataset.description import read_dataset
from hwsweep.project.imports import summary_folders
from hwsweep.project.study import Study
from hwsweep.report.results import PlatformResults
from hwsweep.store.arrow_files import arrow_file


def read_results(
    study: Study, platform: str, analyses: Collection[str] = ANALYSES
) -> PlatformResults:
    """Only the jobs of those analyses need to have run."""
    folder, platforms = study.layout.dataset(platform), Platforms(study)
    return PlatformResults(
        name=platform,
        dataset=read_dataset(study.layout, platform),
        labels=pd.read_parquet(arrow_file(folder / "openmp.parquet")),
        fastest=pd.read_parquet(arrow_file(folder / "fastest.parquet")),
        scaling=pd.read_parquet(arrow_file(folder / "scaling.parquet")),
        analysed={
            name: [
                read_result(each / analysis.result_file, analysis.result.load())
                for each in analysis.result_folders(platforms, platform)
            ]
            for name, analysis in ANALYSES.items()
            if name in analyses
        },
        unanalysed={
            name: analysis.regions_left_out(platforms, platform)
            for name, analysis in ANALYSES.items()
            if name in analyses
        },
        configurations_file=folder / "configurations.parquet",
        signature_files={
            region: path
            for region, each in summary_folders(study, platform).items()
            if (path := each / "signatures.parquet").exists()
        },
        regions=study.regions.get(platform, {}),
        seed=study.config.seed,
        significance=study.config.significance,
    )
