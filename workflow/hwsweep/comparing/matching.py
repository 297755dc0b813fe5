"""Pairing two sides' configurations of one region, and saying what has no partner."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hwsweep.comparing.result import Gap, GapKind
from hwsweep.dataset.statistics import Indices
from hwsweep.store.schema import PARAM

ROUND_TIMES = "round_times_s"


@dataclass(frozen=True)
class Side:
    """One region's rows of configurations.parquet, at any number of sizes."""

    configurations: pd.DataFrame
    simulated: bool = False


@dataclass(frozen=True)
class Pairs:
    """One size's configurations that both sides timed, as rows of their tables."""

    size: str
    a: Indices
    b: Indices
    # Each parameter's value in each pair, as text.
    parameters: dict[str, list[str]]


@dataclass
class _Listed:
    """One side's configurations at one size, by their values."""

    timed: dict[tuple[str, ...], int] = field(default_factory=dict)
    failed: dict[tuple[str, ...], str] = field(default_factory=dict)
    repeats: bool = False


def parameter_texts(configurations: pd.DataFrame) -> dict[str, list[str]]:
    """One tool writes 2, another 2.0 and a third "2". Those of other regions are left out."""
    return {
        name.removeprefix(PARAM): [value_text(each) for each in configurations[name].tolist()]
        for name in configurations
        if name.startswith(PARAM) and configurations[name].notna().any()
    }


def value_text(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def configuration_name(names: list[str], values: tuple[str, ...]) -> str:
    return ", ".join(f"{name}={value}" for name, value in zip(names, values, strict=True))


def paired(region: str, a: Side, b: Side) -> Iterator[Pairs | Gap]:
    """A parameter that only one side has may be ignored as long as it has one value."""
    texts_a, texts_b = (parameter_texts(side.configurations) for side in (a, b))
    names = [name for name in texts_a if name in texts_b]
    in_a, in_b = _by_size(a, texts_a, names), _by_size(b, texts_b, names)
    for size in in_a | in_b:
        if size not in in_a or size not in in_b:
            yield lone(region, size, in_a=size in in_a)
            continue
        ours, theirs = in_a[size], in_b[size]
        if ours.repeats or theirs.repeats:
            side, own = ("A", texts_a) if ours.repeats else ("B", texts_b)
            yield Gap(region, size, "doubtful", _unshared(side, own, names))
            continue
        yield from _failures(region, size, names, ours, theirs)
        if shared := [values for values in ours.timed if values in theirs.timed]:
            yield from _unpartnered(region, size, names, ours, theirs)
            rows = (np.array([side.timed[each] for each in shared]) for side in (ours, theirs))
            columns = map(list, zip(*shared, strict=True))
            yield Pairs(size, next(rows), next(rows), dict(zip(names, columns, strict=True)))
        elif ours.timed and theirs.timed:
            yield Gap(region, size, "doubtful", _nothing_shared(names, ours, theirs))
        elif ours.timed.keys() - theirs.failed.keys() or theirs.timed.keys() - ours.failed.keys():
            yield lone(region, size, in_a=bool(ours.timed))


def lone(region: str, size: str, in_a: bool) -> Gap:
    kind: GapKind = "only_in_a" if in_a else "only_in_b"
    return Gap(region, size, kind, f"{'B' if in_a else 'A'} has no times of it")


def _by_size(side: Side, texts: dict[str, list[str]], names: list[str]) -> dict[str, _Listed]:
    found: dict[str, _Listed] = {}
    if side.configurations.empty:
        return found
    columns = (side.configurations[name].tolist() for name in ("size", "status", ROUND_TIMES))
    rows = zip(*columns, *(texts[name] for name in names), strict=True)
    for row, (size, status, times, *listed_values) in enumerate(rows):
        listed, values = found.setdefault(size, _Listed()), tuple(listed_values)
        listed.repeats |= values in listed.timed or values in listed.failed
        if status != "ok":
            listed.failed[values] = status
        elif len(times):
            listed.timed[values] = row
    return found


def _failures(region: str, size: str, names: list[str], a: _Listed, b: _Listed) -> Iterator[Gap]:
    alike = {values: how for values, how in b.failed.items() if a.failed.get(values) == how}
    kinds: dict[GapKind, dict[tuple[str, ...], str]] = {
        "failed_in_b": {values: how for values, how in b.failed.items() if values not in alike},
        "failed_in_a": {values: how for values, how in a.failed.items() if values not in alike},
        "failed_in_both": alike,
    }
    for kind, failed in kinds.items():
        if failed:
            statuses = " or ".join(sorted(set(failed.values())))
            yield Gap(region, size, kind, statuses + _example(names, [*failed]), len(failed))


def _unpartnered(region: str, size: str, names: list[str], a: _Listed, b: _Listed) -> Iterator[Gap]:
    kinds: dict[GapKind, tuple[_Listed, _Listed]] = {"only_in_a": (a, b), "only_in_b": (b, a)}
    for kind, (own, other) in kinds.items():
        alone = [each for each in own.timed if each not in other.timed and each not in other.failed]
        if alone:
            reason = f"{'B' if own is a else 'A'} has no time{_example(names, alone)}"
            yield Gap(region, size, kind, reason, len(alone))


def _example(names: list[str], some: list[tuple[str, ...]]) -> str:
    more = f", and {len(some) - 1:,} more" * (len(some) > 1)
    return f" at {configuration_name(names, some[0])}{more}" if names else ""


def _unshared(side: str, texts: dict[str, list[str]], shared: list[str]) -> str:
    for name, values in texts.items():
        if name not in shared and len(set(values)) > 1:
            return f"only {side} varies {name}. Add a value to its name, as in @{name}={values[0]}"
    return f"{side} has the same configuration twice"


def _nothing_shared(names: list[str], a: _Listed, b: _Listed) -> str:
    for name, ours, theirs in zip(
        names, zip(*a.timed, strict=True), zip(*b.timed, strict=True), strict=True
    ):
        if not set(ours) & set(theirs):
            return (
                f"the sides share no value of {name}. To compare two, add @{name}={ours[0]} to A's "
                f"name and @{name}={theirs[0]} to B's"
            )
    return "no configuration has a time on both sides"
