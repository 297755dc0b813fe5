"""Other people's exhaustive sweeps, by the times that the files state."""

import gzip
import json
from pathlib import Path

import pandas as pd

from testbed.capabilities import REAL_DATA

# KTT's convolution is another kernel than Kernel Tuner's. Their pnpoly is the same.
KTT = {
    "ktt-convolution/RTX_2080_Ti": "KTConvolutionOutput_2080Ti",
    "ktt-convolution/RTX_3090": "KTConvolutionOutput_3090",
    "coulomb/RTX_2080_Ti": "coulomb_2080",
    "coulomb/GTX_1070": "legacy_counters_1070",
    "pnpoly/RTX_2080_Ti_by_KTT": "KTPnpolyOutput_2080Ti",
}


def recorded_spaces() -> dict[str, pd.DataFrame]:
    """By `kernel/GPU`. Each has the parameters that vary, and `time_s`: NaN for a failure."""
    paths = {
        f"{path.parent.name}/{path.name.removesuffix('.json.gz')}": path
        for path in sorted(REAL_DATA.glob("tuning-spaces/*/*.json.gz"))
    } | {name: REAL_DATA / f"ktt/{file}.json.gz" for name, file in KTT.items()}
    return {name: _stated_times(path) for name, path in paths.items()}


def history_of(target: str, spaces: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The same kernel's sweeps on other models of GPU."""
    kernel, own = target.partition("/")[0] + "/", target.removesuffix("_by_KTT")
    others = [n for n in spaces if n.startswith(kernel) and n.removesuffix("_by_KTT") != own]
    return pd.concat(spaces[name].assign(platform=name) for name in others)


def core_sweeps(machine: str) -> pd.DataFrame:
    """Each program's Pi at the core counts that all have. By time, all cores nearly always win."""
    times = {
        path.stem: pd.read_csv(path, sep=";", index_col=False).groupby("Cores")["Time[s]"].min()
        for path in sorted(REAL_DATA.glob(f"cores-energy/{machine}/*.csv"))
    }
    rows = pd.DataFrame(times).dropna().reset_index().melt("Cores", var_name="program")
    pi = rows["Cores"] * rows.pop("value") ** 2
    return rows.assign(platform=rows["program"], time_s=pi)


def _stated_times(path: Path) -> pd.DataFrame:
    content = json.loads(gzip.decompress(path.read_bytes()))
    if "results" in content:
        rows = [
            each["configuration"] | {"ms": each["measurements"][0]["value"]}
            for each in content["results"]
        ]
    elif "cache" in content:
        rows = [
            {key: each[key] for key in content["tune_params_keys"]} | {"ms": each["time"]}
            for each in content["cache"].values()
        ]
    else:
        rows = list(map(_ktt_row, content["Results"]))
    table = pd.DataFrame(rows)
    seconds = pd.to_numeric(table.pop("ms"), errors="coerce") / 1000
    varied = [name for name in table if table[name].nunique() > 1]
    return table.assign(time_s=seconds).groupby(varied, sort=False)["time_s"].median().reset_index()


def _ktt_row(result: dict) -> dict:
    row = {each["Name"].lower(): each["Value"] for each in result["Configuration"]}
    if result["Status"] == "Ok":
        row["ms"] = sum(each["Duration"] for each in result["ComputationResults"]) / 1000
    return row
