"""Which disturbed executions are to be measured again. Their rows stay in the store.

A cell's first execution has the retake number 0. Both records only ever grow, so parts can be
merged in any order, and more than once.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

MOST_RETAKES = 2
# By configuration, group and retake number, one bit for each repetition.
Masks = dict[tuple[Any, str, int], int]
# As a footer holds them, by the record's name, with each mask in hexadecimal.
StoredMasks = dict[str, list[tuple[Any, ...]]]


@dataclass
class Retakes:
    rejected: Masks = field(default_factory=dict)
    succeeded: Masks = field(default_factory=dict)

    def reject(self, configuration: Any, group: str, retake: int, mask: int) -> None:
        """The last retake is never rejected, which bounds the cost of a busy node."""
        if retake < MOST_RETAKES:
            _include(self.rejected, {(configuration, group, retake): mask})

    def add(self, configuration: Any, group: str, retake: int, mask: int) -> None:
        if retake:
            _include(self.succeeded, {(configuration, group, retake): mask})

    def update(self, other: "Retakes") -> None:
        _include(self.rejected, other.rejected)
        _include(self.succeeded, other.succeeded)

    def is_rejected(self, configuration: Any, group: str, retake: int, mask: int) -> bool:
        return bool(self.rejected.get((configuration, group, retake), 0) & mask)

    @property
    def needed_the_last(self) -> bool:
        """Whether some cell had its last retake, which counts however disturbed it was."""
        return any(retake == MOST_RETAKES - 1 for *_, retake in self.rejected)

    def owed(self, configuration: Any, group: str) -> int:
        """The repetitions that were rejected, and have not succeeded since."""
        owed = 0
        for retake in range(MOST_RETAKES + 1) if self.rejected else ():
            key = (configuration, group, retake)
            owed = owed & ~self.succeeded.get(key, 0) | self.rejected.get(key, 0)
        return owed

    def to_json(self) -> StoredMasks:
        return {
            name: [(*key, f"{mask:x}") for key, mask in sorted(masks.items())]
            for name, masks in vars(self).items()
        }

    @classmethod
    def from_json(cls, stored: StoredMasks, make: Callable[[Iterable[Any]], Any]) -> "Retakes":
        return cls(
            **{
                name: {(make(values), group, n): int(mask, 16) for values, group, n, mask in rows}
                for name, rows in stored.items()
            }
        )


def _include(masks: Masks, more: Masks) -> None:
    for key, mask in more.items():
        masks[key] = masks.get(key, 0) | mask
