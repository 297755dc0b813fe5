"""Files whose executions fall into one configuration, and so count as repetitions."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hwsweep.errors import HwsweepError
from hwsweep.formats.completion import row_hashes
from hwsweep.formats.naming.file_names import (
    is_wildcard_for,
    pattern_for,
    settings_in,
    short_names,
    value_of,
    without_runs,
)
from hwsweep.formats.naming.variants import are_round, patterns_for, variants_of
from hwsweep.formats.source import InputFile
from hwsweep.store.schema import COUNTER, PARAM
from hwsweep.study.imports import LABELS

# Noise seldom makes the shortest time of one file so many times that of another.
FAR = 1.75


class Pooling:
    def __init__(self, sources: Sequence[InputFile]) -> None:
        self._sources = sources
        self._names = [source.template or source.name for source in sources]
        # For each file: its configurations' hashes, in order, and their shortest times.
        self._hashes: list[NDArray[np.int64]] = []
        self._times: list[NDArray[np.float64]] = []
        # A file that is passed over has no rows.
        empty = pa.schema({"hash": pa.int64(), "time": pa.float64()}).empty_table()
        self._pieces: list[list[pa.Table]] = [[empty] for _ in sources]
        self._counters: list[set[str]] = [set() for _ in sources]
        self._parameters: set[str] = set()
        # Ranks are numbered from 0, as in perf_p0, and nothing runs on none.
        found = (each for name in self._names for each in settings_in(name).items())
        self._numbered = {k for k, each in found if k[0] == "ranks" and not value_of(each)}

    def add(self, file: int, rows: pa.Table) -> None:
        if len(self._sources) > 1:
            parameters = [name for name in rows.column_names if name.startswith(PARAM)]
            self._parameters.update(name.removeprefix(PARAM) for name in parameters)
            self._counters[file].update(n for n in rows.column_names if n.startswith(COUNTER))
            hashes = row_hashes(rows.select([*LABELS, *parameters]))
            times = rows["time_s"].cast(pa.float64())
            self._pieces[file].append(_shortest(pa.table({"hash": hashes, "time": times})))

    def check(self) -> str | None:
        """Refuses files that seem to be of different settings. Returns a note about any others."""
        if len(self._sources) < 2:
            return None
        for pieces in self._pieces:
            table = _shortest(pa.concat_tables(pieces)).sort_by("hash")
            self._hashes.append(table["hash"].to_numpy())
            self._times.append(table["time"].to_numpy())
            pieces.clear()
        with_first, with_latest = self._pairs()
        pairs = sorted({*with_first, *with_latest})
        differing = {pair: keys for pair in pairs if (keys := self._differing(*pair))}
        if differing:
            raise self._refusal(*next(iter(differing)), set().union(*differing.values()))
        sharing: dict[int, list[int]] = {}
        for first, other in with_first:
            sharing.setdefault(first, [first]).append(other)
        # Where only {repetition} tells files apart, the user has said so.
        groups = [each for each in sharing.values() if len({self._names[at] for at in each}) > 1]
        for group in groups:
            # Files of different counters are groups, whose commands and times may well differ.
            alike = defaultdict(list)
            for at in (at for at in group if not self._sources[at].is_own):
                alike[frozenset(self._counters[at])].append(at)
            for some in alike.values():
                self._check_evidence(some)
        return self._note(groups) if groups else None

    def _pairs(self) -> list[list[tuple[int, int]]]:
        """Each file with the first, and with the latest before it, that share a configuration."""
        hashes = np.concatenate(self._hashes)
        files = np.repeat(np.arange(len(self._hashes)), list(map(len, self._hashes)))
        order = np.argsort(hashes, kind="stable")
        hashes, files, count = hashes[order], files[order], len(self._hashes)
        later = np.flatnonzero(hashes[1:] == hashes[:-1]) + 1
        return [
            [divmod(int(each), count) for each in np.unique(files[at] * count + files[later])]
            for at in (np.searchsorted(hashes, hashes[later]), later - 1)
        ]

    def _check_evidence(self, group: list[int]) -> None:
        if len({self._names[at] for at in group}) < 2:
            return
        if not (found := self._other_commands(group) or self._other_variants(group)):
            return
        a, b, evidence = found
        advice = "Move them into one folder, and name them by a pattern such as '{variant}.txt'"
        instead = "'{repetition}.txt'"
        if patterns := self._patterns(group, self._names):
            advice, instead = f"Name the files by the pattern {patterns[0]}", patterns[1]
        raise HwsweepError(
            f"{self._sources[a].name} and {self._sources[b].name} would count as repetitions of "
            f"one configuration, but {evidence}. {advice}. "
            f"If they are repetitions, write {instead}."
        )

    def _other_commands(self, group: list[int]) -> tuple[int, int, str] | None:
        named = [at for at in group if self._sources[at].command]
        for first, at in product(named[:1], named):
            one, other = (self._sources[each].command for each in (first, at))
            if without_runs(one) != without_runs(other):
                return first, at, f"they are of different commands, '{one}' and '{other}'"
        return None

    def _other_variants(self, group: list[int]) -> tuple[int, int, str] | None:
        # Names that differ in a known setting were judged by that.
        known = {
            (key, value_of(setting))
            for at in group
            for key, setting in settings_in(self._names[at]).items()
        }
        if len(dict(known)) < len(known):
            return None
        files = defaultdict(list)
        for at, variant in zip(group, variants_of([self._names[at] for at in group]), strict=True):
            files[variant].append(at)
        if len(files) < 2:
            return None
        a, b, *_ = (some[0] for some in files.values())
        alike = np.array_equal(self._hashes[a], self._hashes[b])
        if alike and any(map(are_round, zip(*files, strict=True))):
            return a, b, "the round numbers in their names suggest different settings"
        return self._other_times(files, group[0])

    def _other_times(
        self, files: dict[tuple[str, ...], list[int]], first: int
    ) -> tuple[int, int, str] | None:
        words = [word for variant in files for word in variant]
        is_series = all(map(str.isdecimal, words))
        # Like consecutive numbers, a and b only count the files.
        if not is_series and len(max(words, key=len)) < 2:
            return None
        times = sorted(
            min(timed)
            for some in files.values()
            if (timed := [(ratio, at) for at in some if (ratio := self._ratio(at, first))])
        )
        # The first of a series may be slow, and among many files a few are.
        if is_series and times and times[-1][1] in files[min(files, key=_in_series)]:
            times.pop()
        times = times[len(times) // 5 : len(times) - len(times) // 5]
        if not times or (ratio := times[-1][0] / times[0][0]) < FAR:
            return None
        return times[-1][1], times[0][1], f"the first takes {ratio:,.1f} times as long"

    def _ratio(self, a: int, b: int) -> float:
        """Of the sums over the configurations that both have timed, or 0."""
        at = np.searchsorted(self._hashes[b], self._hashes[a]) % len(self._hashes[b])
        one, other = self._times[a], self._times[b][at]
        both = (self._hashes[a] == self._hashes[b][at]) & (one > 0) & (other > 0)
        return float(one[both].sum() / other[both].sum()) if both.any() else 0

    def _patterns(self, group: list[int], names: list[str]) -> list[str]:
        taken = {name.lower() for name in self._parameters}
        return list(map(shlex.quote, patterns_for([names[at] for at in group], names, taken) or ()))

    def _note(self, groups: list[list[int]]) -> str:
        first, second = short_names([self._sources[at].name for at in groups[0][:2]])
        patterns = self._patterns(groups[0], short_names(self._names))
        return (
            f"{len(set().union(*groups)):,} files, such as {first} and {second}, have "
            "configurations in common and count as their repetitions; if a setting differs, "
            f"{f'the pattern {patterns[0]}' if patterns else 'a pattern'} takes it from their names"
        )

    def _differing(self, a: int, b: int) -> set[tuple[str, int]]:
        one, other = settings_in(self._names[a]), settings_in(self._names[b])
        # Files that give the parameter themselves may overlap, as in a baseline on one thread.
        overlap = not np.array_equal(self._hashes[a], self._hashes[b])
        return {
            key
            for key in one.keys() & other.keys()
            if value_of(one[key]) != value_of(other[key])
            and key not in self._numbered
            and not is_wildcard_for(one[key], self._sources[a].pattern)
            and not (overlap and key[0] in self._parameters)
        }

    def _refusal(self, a: int, b: int, keys: set[tuple[str, int]]) -> HwsweepError:
        source, other = self._sources[a], self._sources[b]
        keys &= settings_in(self._names[a]).keys()
        taken = {
            *source.captured,
            *source.options.parameters,
            *["size"] * bool(source.options.size),
        }
        fields = {}
        for key in sorted(keys):
            fields[key] = key[0] + "2" * (key[0] in taken)
            taken.add(key[0])
        pattern = pattern_for(self._names[a], self._names, fields)
        said = " and ".join(f"{{{field}}}" for field in fields.values())
        instead = "{repetition}"
        if "*" in pattern:
            instead = "*, with the pattern in quotes,"
        return HwsweepError(
            f"{source.name} and {other.name} would count as repetitions of one configuration, but "
            f"their names suggest different settings. Name the files by the pattern "
            f"{shlex.quote(pattern)}. If they are repetitions, write {instead} in place of {said}."
        )


def _shortest(table: pa.Table) -> pa.Table:
    shortest = table.group_by("hash", use_threads=False).aggregate([("time", "min")])
    return shortest.rename_columns({"time_min": "time"})


def _in_series(variant: tuple[str, ...]) -> list[str]:
    return [word.zfill(20) for word in variant]
