"""What the ladder's two forests may see of each configuration."""

import math
import re
from collections import defaultdict

import pandas as pd

from hwsweep.dataset.clocks import derived_from_time
from hwsweep.dataset.counters import cycles_among, is_rate
from hwsweep.store.schema import COUNTER, PARAM
from hwsweep.study.sizes import LEVELS, is_cache_size, size_level

_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[+-]?\d+)?)(?: ?([kmg])i?b?\b)?", re.IGNORECASE)
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_MOST_NUMBERS = 8


def metadata(rows: pd.DataFrame) -> pd.DataFrame:
    """Rung 1: what is known before a run, apart from the region's name."""
    sizes = rows["size"].unique()
    described = pd.DataFrame([_size(each) for each in sizes], index=sizes)
    columns = dict(described.reindex(rows["size"]).set_axis(rows.index).items())
    columns["working set"] = rows["working_set_bytes"].where(rows["working_set_bytes"] > 0)
    columns |= {name: rows[name] for name in rows if name.startswith(PARAM)}
    return _varying(pd.DataFrame({name: _numbered(each) for name, each in columns.items()}))


def _size(name: str) -> dict[str, object]:
    """An imported size is any text, such as 1024x768, 64K, -DN=100 or large."""
    if is_cache_size(name):
        level = LEVELS.index(size_level(name))
        return {"cache level": level, "multiple": name.partition("x")[2]}
    numbers = [float(text) * _PREFIXES[prefix.lower()] for text, prefix in _NUMBER.findall(name)]
    if not numbers:
        return {"size name": name or None}
    parts = {f"size.{place}": each for place, each in enumerate(numbers[:_MOST_NUMBERS], 1)}
    return {"size": math.prod(filter(None, numbers)), **(parts if len(parts) > 1 else {})}


def _numbered(values: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(values, sort=True)
    numbers = pd.to_numeric(pd.Series(distinct), errors="coerce").astype(float)
    if numbers.isna().any():
        numbers[:] = range(len(numbers))
    return numbers.reindex(codes).set_axis(values.index)


def _varying(table: pd.DataFrame) -> pd.DataFrame:
    """Each fold would drop the rest too. Without them, a rung with nothing to see shows."""
    return table.loc[:, table.max() > table.min()]


def counter_features(
    rows: pd.DataFrame, references: dict[str, str | None]
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Rung 4: counts per cycle, and the cycles. Also the counters left out, by the reason."""
    features, left_out = {}, defaultdict(list)
    training = rows.loc[rows["trainable"], ["cycles", "time_s"]]
    for name, reference in references.items():
        if COUNTER + name not in rows or cycles_among([name]):
            continue
        counts = rows[COUNTER + name]
        if reason := derived_from_time(
            name, reference, counts[training.index], training["cycles"], training["time_s"]
        ):
            left_out[reason].append(name)
        else:
            features[COUNTER + name] = counts if is_rate(name) else counts / rows["counted"]
    table = _varying(pd.DataFrame(features, rows.index))
    # Dividing erases a run's length, and fixed costs weigh more on a short one.
    return (table if table.empty else table.assign(cycles=rows["cycles"])), dict(left_out)
