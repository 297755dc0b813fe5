"""The dataset's tables that a paper would print."""

import pandas as pd

from hwsweep.dataset.labels import setting_name
from hwsweep.report.applications import by_time_alone
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import NothingToShow, chosen_rows, headed
from hwsweep.report.wording import amount
from hwsweep.study.figures import Choice
from hwsweep.study.objectives import objective_named

_NO_CHOICE = "It needs times of two or more configurations of {}."


def labels(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = chosen_rows(results.labels, choice, _NO_CHOICE.format("an OpenMP region"))
    doubts = rows[["capped", "partial", "disturbed"]].assign(**{"one round": rows["rounds"] < 2})
    rows = rows.assign(
        setting=list(map(setting_name, rows["affinity"], rows["schedule"], rows["chunk"])),
        ms=1000 * rows["time_s"],
        ties=(rows["tied_threads"].str.count(" ") + rows["tied_settings"].str.count(";")).astype(
            "Int64"
        ),
        doubts=[", ".join(doubts.columns[row]) for row in doubts.to_numpy(bool)],
    ).sort_values(["region", "working_set_bytes"], kind="stable")
    rows["ties"] = rows["ties"].where(rows["rounds"] > 1)
    headings = {"region": "Region", "size": "Size", "threads": "Threads", "setting": "Setting"}
    if rows["region"].isin(results.dataset.objectives).any():
        objectives = list(map(objective_named, rows["objective"]))
        rows["by"] = [each.best for each in objectives]
        rows["value"] = list(map(amount, rows["objective_value"], (o.unit for o in objectives)))
        headings |= {"by": "By", "value": "Value"}
    headings |= {"ms": "Time (ms)", "gain_over_default": "Gain", "ties": "Tied"}
    return headed(rows, **headings | ({"doubts": "Doubts"} if doubts.any(axis=None) else {}))


def has_doubt(table: pd.DataFrame, doubt: str) -> bool:
    return any(doubt in each for each in table.get("Doubts", ()))


def fastest(results: PlatformResults, choice: Choice) -> pd.DataFrame:
    rows = chosen_rows(
        by_time_alone(results.fastest, results), choice, _NO_CHOICE.format("a kernel")
    )
    marks = rows["partial"].map(lambda partial: " (partial sweep)" * bool(partial))
    return headed(
        rows.assign(ms=1000 * rows["time_s"], configuration=rows["configuration"] + marks),
        region="Region",
        size="Size",
        configuration="Fastest",
        ms="Time (ms)",
        gain_over_median="Gain",
        configurations="Tried",
    )


def cleaning(results: PlatformResults, _: Choice) -> pd.DataFrame:
    counts = pd.Series(results.dataset.quality.rows, dtype=int).sort_index()
    if not counts.any():
        raise NothingToShow("It needs measurements.")
    counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
    shares = 100 * counts / counts.sum()
    return pd.DataFrame(
        {"Kept, or set aside because": counts.index, "Rows": counts, "Share (%)": shares}
    )
