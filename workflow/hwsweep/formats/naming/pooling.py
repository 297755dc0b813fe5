"""Files whose executions fall into one configuration, and so count as repetitions."""

import shlex
from collections.abc import Sequence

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
)
from hwsweep.formats.source import InputFile
from hwsweep.store.schema import PARAM
from hwsweep.study.imports import LABELS


class Pooling:
    def __init__(self, sources: Sequence[InputFile]) -> None:
        self._sources = sources
        self._names = [source.template or source.name for source in sources]
        self._hashes: list[NDArray[np.int64]] = [np.zeros(0, np.int64) for _ in sources]
        self._parameters: set[str] = set()

    def add(self, file: int, rows: pa.Table) -> None:
        if len(self._sources) > 1:
            parameters = [name for name in rows.column_names if name.startswith(PARAM)]
            self._parameters.update(name.removeprefix(PARAM) for name in parameters)
            hashes = row_hashes(rows.select([*LABELS, *parameters]))
            self._hashes[file] = np.union1d(self._hashes[file], hashes)

    def check(self) -> str | None:
        """Refuses files whose names show different settings. Returns a note about any others."""
        pairs = self._pairs()
        differing = {pair: keys for pair in pairs if (keys := self._differing(*pair))}
        if differing:
            raise self._refusal(*next(iter(differing)), set().union(*differing.values()))
        # Where only {repetition} tells two files apart, the user has said so.
        pairs = [(a, b) for a, b in pairs if self._names[a] != self._names[b]]
        if not pairs:
            return None
        first, second = short_names([self._sources[at].name for at in pairs[0]])
        return (
            f"{len({at for pair in pairs for at in pair}):,} files, such as {first} and {second}, "
            "have configurations in common and count as their repetitions; if a setting differs, "
            "a pattern such as run_{NAME}.txt takes it from the files' names"
        )

    def _pairs(self) -> list[tuple[int, int]]:
        """Each file with the first and with the latest before it that share a configuration."""
        hashes = np.concatenate(self._hashes)
        files = np.repeat(np.arange(len(self._hashes)), list(map(len, self._hashes)))
        order = np.argsort(hashes, kind="stable")
        hashes, files, count = hashes[order], files[order], len(self._hashes)
        later = np.flatnonzero(hashes[1:] == hashes[:-1]) + 1
        earlier = files[np.stack([later - 1, np.searchsorted(hashes, hashes[later])])]
        return [divmod(int(each), count) for each in np.unique(earlier * count + files[later])]

    def _differing(self, a: int, b: int) -> set[tuple[str, int]]:
        one, other = settings_in(self._names[a]), settings_in(self._names[b])
        # Files that give the parameter themselves may overlap, as in a baseline on one thread.
        overlap = not np.array_equal(self._hashes[a], self._hashes[b])
        return {
            key
            for key in one.keys() & other.keys()
            if value_of(one[key]) != value_of(other[key])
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
        if len(fields) > 1 or "repetition" in source.captured or "*" in pattern:
            instead = "*, with the pattern in quotes,"
        return HwsweepError(
            f"{source.name} and {other.name} would count as repetitions of one configuration, but "
            f"their names suggest different settings. Name the files by the pattern "
            f"{shlex.quote(pattern)}. If they are repetitions, write {instead} in place of {said}."
        )
