"""The rows that the config chose for a figure or a table, and why there may be none."""

import pandas as pd

from hwsweep.dataset.records import T_co, Unavailable
from hwsweep.dataset.size_order import sizes_in_order
from hwsweep.study.figures import Choice

NO_COUNTERS = "It needs counters, which neither `counters: none` nor OpenCL gives."
# The column that says, for the figure's notice, that only a part of the data is shown.
SHOWN = "shown"
_COLUMNS = {"regions": "region", "sizes": "size", "threads": "threads"}


class NothingToShow(Exception):
    """There is nothing to show. The message says what it would need."""


def chosen_rows(table: pd.DataFrame, choice: Choice, needs: str) -> pd.DataFrame:
    """`needs` says what is lacking if the table is empty to begin with."""
    if table.empty:
        raise NothingToShow(needs)
    for selector, column in _COLUMNS.items():
        if column in table and getattr(choice, selector):
            kept = [name for name in table[column].unique() if choice.admits(selector, name)]
            table = table[table[column].isin(kept)]
            if table.empty:
                raise NothingToShow(f"It needs data for the {selector} that `figures:` selects.")
    return table


def at_most(limit: int, count: int, things: str, selector: str = "regions") -> None:
    if count > limit:
        raise NothingToShow(
            f"It needs at most {limit} {things} to be readable, and there are {count}. Select "
            f"some with `{selector}` under `figures:`."
        )


def available(found: T_co | Unavailable | None, needs: str) -> T_co:
    """What a job found. Otherwise the job says why there is nothing, or `needs` if it has none."""
    if found is None or isinstance(found, Unavailable):
        raise NothingToShow(found.reason if found else needs)
    return found


def with_size_ranks(table: pd.DataFrame) -> pd.DataFrame:
    """So that a figure's own numbers say how its sizes are ordered."""
    return table.assign(size_rank=table["size"].map(sizes_in_order(table).index))


def ranked_sizes(table: pd.DataFrame) -> list[str]:
    return list(table.sort_values("size_rank")["size"].unique())


def at_largest_size(table: pd.DataFrame, choice: Choice) -> pd.DataFrame:
    """Each region's, unless the config names sizes."""
    if choice.sizes:
        return table
    regions = table.groupby("region", sort=False)
    return pd.concat(rows[rows["size"] == sizes_in_order(rows)[-1]] for _, rows in regions)


def headed(table: pd.DataFrame, **headings: str) -> pd.DataFrame:
    return table[list(headings)].rename(columns=headings)
