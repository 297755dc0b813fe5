"""The figures job and the report job."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from hwsweep.files import read_json, write_bytes, writing_to
from hwsweep.report.page import render_page
from hwsweep.report.results import PlatformResults
from hwsweep.spreadsheets import as_written
from hwsweep.tasks.imports import all_platforms
from hwsweep.tasks.study import Study


def _read_table(path: Path) -> pd.DataFrame:
    texts = ("platform", "region", "size", "configuration", "affinity", "schedule", "tied_threads")
    frame = pd.read_csv(
        path,
        dtype=dict.fromkeys(texts, str),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    ).fillna(dict.fromkeys(texts, ""))
    return as_written(pa.Table.from_pandas(frame)).to_pandas()


def _results(study: Study, platform: str) -> PlatformResults:
    folder = study.layout.dataset(platform)
    return PlatformResults(
        name=platform,
        dataset=read_json(folder / "dataset.json"),
        labels=_read_table(folder / "labels.csv"),
        scaling=_read_table(folder / "scaling.csv"),
        card=read_json(study.layout.identifier(platform) / "card.json"),
    )


def write_figures(study: Study) -> None:
    # Imported late: the page alone does not need seaborn, which is slow to load.
    from hwsweep.report.figures import draw_figures

    for platform in all_platforms(study):
        folder = study.layout.figures / platform
        with writing_to(folder):
            for name, png in draw_figures(_results(study, platform)).items():
                write_bytes(folder / f"{name}.png", png)


def write_report(study: Study) -> None:
    platforms = [_results(study, name) for name in all_platforms(study)]
    figures = {
        name: {path.stem: path.read_bytes() for path in (study.layout.figures / name).glob("*.png")}
        for name in all_platforms(study)
    }
    write_bytes(study.layout.report, render_page(study.config, platforms, figures).encode())
