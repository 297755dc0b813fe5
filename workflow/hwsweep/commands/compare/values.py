"""Narrowing the sides to values of parameters, as in `cc=gcc` against `cc=clang`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from hwsweep.commands.compare.source import Loaded
from hwsweep.comparing.matching import parameter_texts, value_text
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.store.schema import PARAM

# Each parameter's values, in order.
Seen = dict[str, dict[str, None]]
_MOST_LISTED = 30


@dataclass
class ValueChoice:
    a: Mapping[str, str]
    b: Mapping[str, str]
    _seen: tuple[Seen, Seen] = field(default_factory=lambda: ({}, {}))

    def narrowed(self, a: Loaded, b: Loaded) -> tuple[Loaded, Loaded] | None:
        """None for a region that has nothing to do with those values."""
        ours, theirs = self._rows(a, self.a, self._seen[0]), self._rows(b, self.b, self._seen[1])
        return (ours, theirs) if ours and theirs else None

    def _rows(self, loaded: Loaded, values: Mapping[str, str], seen: Seen) -> Loaded | None:
        table = loaded.side.configurations
        if not values or table.empty:
            return loaded
        texts, kept = parameter_texts(table), np.ones(len(table), bool)
        for name, some in texts.items():
            seen.setdefault(name, {}).update(dict.fromkeys(some))
        if not values.keys() <= texts.keys():
            return None
        for name, value in values.items():
            kept &= np.array(texts[name]) == _spelt(value, seen[name])
        # Named on one side only, a parameter still has to match.
        across = [PARAM + name for name in self.a.keys() & self.b.keys()]
        table = table[kept].drop(columns=across)
        return replace(loaded, side=replace(loaded.side, configurations=table))

    def require_found(self) -> None:
        for side, values, seen in zip("AB", (self.a, self.b), self._seen, strict=True):
            for name, value in values.items() if seen else ():
                if name not in seen:
                    raise HwsweepError(
                        f"{side} has no parameter '{name}'. {suggestion(name, seen)}"
                    )
                if _spelt(value, seen[name]) not in seen[name]:
                    listed = ", ".join(list(seen[name])[:_MOST_LISTED])
                    raise HwsweepError(f"{side} has no {name}={value}. Its values are: {listed}.")


def _spelt(value: str, known: Mapping[str, None]) -> str:
    """As the rows have it, such as 0.001 for 1e-3."""
    if value not in known:
        with suppress(ValueError):
            return value_text(float(value))
    return value
