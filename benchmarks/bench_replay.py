"""The search job on SYNTHETIC regions with the paper preset's threads, sizes and settings.

It runs twice: as it is, and under OpenTuner's own driver, which keeps a database.
"""

import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.common import PAPER, REFERENCE_SETTINGS, report
from hwsweep.analyses.search import opentuner_search
from hwsweep.study.sizes import size_bytes
from testbed.opentuner_driver import own_driver
from testbed.studies import StudyFolder
from testbed.synthetic import HARDWARE

_REGIONS, _REPLAYED = 25, 3


def write_study(root: Path) -> StudyFolder:
    settings = pd.DataFrame(REFERENCE_SETTINGS).fillna({"chunk": 0}).convert_dtypes()
    grid = settings.merge(pd.Series(range(1, 33), name="threads"), "cross").add_prefix("param.")
    grid = grid.merge(pd.Series(PAPER["platforms"]["e5-4620"]["sizes"], name="size"), "cross")
    grid["working_set_bytes"] = grid["size"].map(lambda each: size_bytes(each, HARDWARE))
    generator, threads, tables = np.random.default_rng(0), grid["param.threads"], []
    setting = grid.groupby(list(settings.add_prefix("param.")), dropna=False).ngroup()
    for number in range(_REGIONS):
        serial = 10 ** generator.uniform(-2.5, -1)
        work = 1e-9 * grid["working_set_bytes"] * generator.lognormal(0, 0.15, 11)[setting]
        time_s = work * (serial + 1 / threads) + 1e-6 * threads
        noise = generator.lognormal(0, 0.02, len(grid))
        tables.append(grid.assign(region=f"app{number}/loop", time_s=time_s * noise))
    study = StudyFolder(root).set(platforms={}, imports="rows.parquet")
    pd.concat(tables).assign(platform="synthetic").to_parquet(root / "rows.parquet")
    study.build_imports()
    return study


def replayed(study: StudyFolder) -> tuple[float, list[list]]:
    began = time.process_time()
    found = [study.analyse("search", "synthetic", f"app{n}/loop") for n in range(_REPLAYED)]
    return time.process_time() - began, [each["sizes"] for each in found]


def main(scratch: Path) -> None:
    study = write_study(scratch)
    seconds, results = replayed(study)
    with patch.object(opentuner_search, "_Driver", own_driver), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with_database, same = replayed(study)
    tries = "the same" if same == results else "OTHER"
    note = f"({seconds / _REPLAYED:.1f} s a region, {tries} tries)"
    report("CPU time over that with the database", seconds / with_database, 1 / 3, note=note)
