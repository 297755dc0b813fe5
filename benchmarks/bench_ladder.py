"""The baseline ladder on the Rodinia GPUs, and its cost on SYNTHETIC data of a study's size."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import recorded_example, report
from hwsweep.dataset.description import write_dataset as write_description
from hwsweep.store.schema import COUNTER, CYCLES
from testbed.capabilities import REAL_DATA
from testbed.datasets import described_dataset
from testbed.studies import StudyFolder

COUNTERS = [f"SYNTHETIC_{number}" for number in range(49)]


def climbed(study: StudyFolder, platform: str) -> list[dict[str, float]]:
    return study.analyse("ladder", platform)["rungs"]


def rodinia(scratch: Path) -> None:
    study = recorded_example(scratch / "rodinia", "rodinia-gpus")
    for platform in study.build_imports():
        for row in climbed(study, platform):
            if row["median_error"]:
                name = f"{platform}, median error of rung {row['rung']}"
                report(name, row["median_error"], note=f"(p90 {row['p90_error']:.4g})")
    study.set(cleaning={"outlier_threshold": 1e9}).build_imports()
    rungs = climbed(study, "GTX-680")
    for rung, plain in ((0, 3.727), (3, 1.060)):
        name = f"GTX-680 with outliers kept, rung {rung}"
        report(name, rungs[rung]["median_error"], note=f"(a plain implementation: {plain:.3f})")


def write_dataset(study: StudyFolder, regions: list[str], sizes: int, settings: int) -> int:
    generator = np.random.default_rng(0)
    axes = {"region": regions, "size": [str(2**n) for n in range(sizes)], "n": range(settings)}
    rows = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    threads = 1 + rows["n"] % 32
    cycles = rows["size"].astype(float) * generator.lognormal(8, 1, len(rows))
    rates = generator.uniform(0, 1, (len(rows), len(COUNTERS)))
    columns = {"param.threads": threads, "param.chunk": rows["n"] // 32, COUNTER + CYCLES: cycles}
    columns |= {COUNTER + name: cycles * rate for name, rate in zip(COUNTERS, rates.T, strict=True)}
    time_s = cycles / threads / 2e9 * (1 + rates[:, 0]) * generator.lognormal(0, 0.02, len(rows))
    folder = study.open().layout.dataset("local")
    counters = {name: {"normalised_by": CYCLES, "dropped": None} for name in COUNTERS}
    dataset = described_dataset(counter_source="papi", counters=counters)
    write_description(study.open().layout, "local", dataset)
    rows = rows.assign(**columns, time_s=time_s, status="ok", working_set_bytes=0)
    rows.to_parquet(folder / "configurations.parquet")
    return len(rows)


def main(scratch: Path) -> None:
    if REAL_DATA.is_dir():
        rodinia(scratch)
    else:
        print("  Rodinia is skipped: HWSWEEP_TEST_DATA names no folder")
    paper = [f"{'nas' if number < 7 else 'synthetic'}/{number}" for number in range(25)]
    for regions, sizes, settings in ((paper, 29, 352), ([f"r{n}" for n in range(500)], 10, 4)):
        study = StudyFolder(scratch / str(len(regions)))
        count = write_dataset(study, regions, sizes, settings)
        began = time.process_time()
        climbed(study, "local")
        name = f"{len(regions)} regions, {count:,} configurations, CPU s"
        report(name, time.process_time() - began)
