"""The rows that the config chose for a figure or a table, and why there may be none."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from hwsweep.dataset.description import Dataset
from hwsweep.dataset.records import T_co, Unavailable
from hwsweep.dataset.size_order import sizes_in_order
from hwsweep.study.figures import Choice

NO_COUNTERS = "It needs counters, and this platform has none."
# The column that says, for the figure's notice, that only a part of the data is shown.
SHOWN = "shown"
# Regions that the config names may fill so many times a figure's usual limit. An image has one too.
_ROOM_FOR_CHOSEN = 5
_MOST_ON_PAGE = 60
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


def at_most(limit: int, count: int, things: str, selector: str) -> None:
    if count > limit:
        raise NothingToShow(
            f"It needs at most {limit} {things} to be readable, and there are {count}. Select "
            f"some with `{selector}` under `figures:`."
        )


class Longest(NamedTuple):
    rows: pd.DataFrame
    # The column to add to the figure's numbers, if any region is left out.
    note: dict[str, str]


def longest_regions(
    rows: pd.DataFrame,
    dataset: Dataset,
    choice: Choice,
    *,
    limit: int,
    shown: int,
    each: Sequence[str] = (),
) -> Longest:
    """All the rows if they fill at most `limit` places, and else those of the longest regions.

    Those fill at most `shown`. A region takes one place, or one for each value of `each`.
    """
    if choice.regions:
        limit = shown = _ROOM_FOR_CHOSEN * limit
    places = rows[["region", *each]].drop_duplicates()["region"].value_counts(sort=False)
    if places.sum() <= limit:
        return Longest(rows, {})
    filled = places[dataset.longest_first(places.index)].cumsum()
    at_most(limit, filled.iloc[0], "entries for one region", "sizes")
    kept = filled.index[filled <= max(shown, filled.iloc[0])]
    longest_first = pd.concat(rows[rows["region"] == region] for region in kept)
    return Longest(longest_first, _left_out(len(kept), len(places)))


def regions_on_page(regions: Iterable[str], dataset: Dataset) -> list[str]:
    """Those of them that a table on the page has room for."""
    ranked = dataset.longest_first(dict.fromkeys(regions))
    return ranked if len(ranked) <= _MOST_ON_PAGE else ranked[: _MOST_ON_PAGE // 2]


def _left_out(kept: int, regions: int) -> dict[str, str]:
    longest = f"{kept:,} regions that take" if kept > 1 else "region that takes"
    return {SHOWN: f"the {longest} the most time, with {regions - kept:,} more left out"}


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
