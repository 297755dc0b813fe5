"""The report of a SYNTHETIC study of the paper preset's shape: its size, and the time to open it.

No model is trained, so the page lacks their small figures and tables.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.common import report
from hwsweep.project.study import open_study
from hwsweep.study.sizes import size_bytes
from testbed.reports import in_browser, report_of
from testbed.studies import CHECKOUT, StudyFolder
from testbed.synthetic import HARDWARE

_ROUNDS, _GPU_COUNTERS, _CPU_COUNTERS = 2, 167, 50
_generator = np.random.default_rng(0)


def _measured(grid: pd.DataFrame, counters: int) -> pd.DataFrame:
    rows = pd.concat([grid.assign(round=n, repetition=n) for n in range(_ROUNDS)])
    rows["time_s"] *= _generator.lognormal(0, 0.03, len(rows))
    region = pd.factorize(rows["region"])[0]
    logs = _generator.normal(8, 1, (region.max() + 1, counters))[region]
    values = np.exp(logs + _generator.normal(0, 0.1, logs.shape)) * rows[["time_s"]].to_numpy()
    names = ["counter.cycles", *(f"counter.SYNTHETIC_{n}" for n in range(1, counters))]
    table = pd.DataFrame(1e6 * values, rows.index, names)
    return pd.concat([rows, table], axis=1).assign(
        group="all", status="ok", counter_source="unknown"
    )


def _write_study(study: StudyFolder) -> None:
    preset = (CHECKOUT / "workflow/hwsweep/study/presets/paper.yaml").read_text()
    paper = open_study(study.set(**yaml.safe_load(preset)).root)
    for name, platform in paper.config.platforms.items():
        shards = pd.DataFrame(paper.shards(name))
        if name in paper.config.gpus:
            kernels = [(paper.kernel(name, r), size) for _, r, size in paper.shards(name)]
            spaces = [pd.DataFrame(k.space(size), columns=k.parameters) for k, size in kernels]
            grids = [
                space.add_prefix("param.").assign(
                    **shard, time_s=_generator.lognormal(-7, 1, len(space))
                )
                for space, shard in zip(spaces, shards.to_dict("records"), strict=True)
            ]
            for number, grid in enumerate(grids):
                _measured(grid, _GPU_COUNTERS).to_parquet(study.root / f"{name}-{number}.parquet")
            continue
        settings = pd.DataFrame(each.model_dump() for each in platform.openmp)
        settings = settings.merge(pd.Series(range(1, 33), name="threads"), "cross")
        grid = shards.merge(settings.add_prefix("param."), "cross")
        size = grid["size"].map(lambda each: size_bytes(each, HARDWARE))
        threads = grid["param.threads"]
        grid = grid.assign(working_set_bytes=size, time_s=1e-9 * size / threads + 1e-6 * threads)
        _measured(grid, _CPU_COUNTERS).to_parquet(study.root / f"{name}.parquet")
    study.config = {}
    study.set(imports="*.parquet").build_imports()


def main(scratch: Path) -> None:
    study, seconds = StudyFolder(scratch / "study"), {}
    _write_study(study)
    began = time.perf_counter()
    report_of(study)
    figures = len(list(study.results.glob("figures/*.pdf")))
    report(f"seconds to draw {figures} figures and the page", time.perf_counter() - began)
    (scratch / "empty.html").write_text("<!doctype html><p>Nothing.")
    for page in [scratch / "empty.html", study.results / "report.html"] * 2:
        began = time.perf_counter()
        in_browser(page, scratch)
        seconds[page.stem] = time.perf_counter() - began
    report("the page, MB", (study.results / "report.html").stat().st_size / 1e6)
    note = f"({seconds['report']:.1f} s)"
    report(
        "opening it twice in Chromium, over an empty page",
        seconds["report"] / seconds["empty"],
        note=note,
    )
