"""Where an array can live on a GPU, and why it sometimes cannot."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

# Of placements that cost the same, the earlier is taken. docs/reference/placement.md says why.
Place = Literal[
    "global", "readonly", "constant", "readonly+shared", "shared", "readonly+padded", "padded"
]
PLACES: tuple[str, ...] = get_args(Place)
MEMORIES = ("global", "readonly", "constant", "shared")
# Before an array's name, it names the parameter that places it.
PLACE = "PLACE_"
# By array.
Placement = Mapping[str, str]


def source_of(place: str) -> str:
    """The memory that is read, whether for each access or to fill a copy in shared memory."""
    first = place.partition("+")[0]
    return first if first in ("readonly", "constant") else "global"


def is_staged(place: str) -> bool:
    return place.endswith(("shared", "padded"))


def as_table(shape: tuple[int, ...]) -> tuple[int, int]:
    """Rows and columns. The last index is the column."""
    return math.prod(shape[:-1]), shape[-1]


class Footprint(NamedTuple):
    """An array under one launch shape."""

    rows: int
    columns: int
    element_bytes: int
    written: bool
    # The rows and columns of it that a group would keep in shared memory.
    tile: tuple[int, int]
    padding: int
    places: tuple[str, ...]

    @property
    def size_bytes(self) -> int:
        return self.rows * self.columns * self.element_bytes

    def pitch(self, place: str) -> int:
        return self.tile[1] + self.padding * place.endswith("padded")

    def shared_bytes(self, place: str) -> int:
        """Each copy starts at a multiple of 16."""
        needed = self.tile[0] * self.pitch(place) * self.element_bytes
        return -(-needed // 16) * 16 * is_staged(place)


class Limit(NamedTuple):
    capacity: float
    writable: bool


# What the accessors can count on in every CUDA GPU, so that a kernel's space is the same on all.
PORTABLE = {
    "global": Limit(math.inf, True),
    "readonly": Limit(math.inf, False),
    "constant": Limit(64 * 1024, False),
    "shared": Limit(48 * 1024, True),
}


class Footprints(NamedTuple):
    arrays: dict[str, Footprint]
    # Shared memory that the kernel declares by itself.
    local_bytes: int = 0

    def shared_bytes(self, placement: Placement) -> int:
        copies = (self.arrays[name].shared_bytes(place) for name, place in placement.items())
        return self.local_bytes + sum(copies)

    def why_illegal(self, placement: Placement, *limits: Mapping[str, Limit]) -> str | None:
        """What rules out a placement of some of the arrays rules it out with any of the others."""
        return next(filter(None, (self._fault(placement, each) for each in limits)), None)

    def _fault(self, placement: Placement, limits: Mapping[str, Limit]) -> str | None:
        needed = dict.fromkeys(MEMORIES, 0) | {"shared": self.shared_bytes(placement)}
        for name, place in placement.items():
            array, source = self.arrays[name], source_of(place)
            for memory in (source, *["shared"] * is_staged(place)):
                if memory not in limits:
                    return f"this GPU has no {memory} memory that the kernel can reach"
            if array.written and not limits[source].writable:
                return f"it is written, and {source} memory cannot be"
            if array.written and is_staged(place):
                return "it is written, and a group's copy would not be written back"
            if place.endswith("padded") and not array.padding:
                return "its padding is 0 under this launch shape"
            needed[source] += array.size_bytes
        for memory, limit in limits.items():
            if needed[memory] > limit.capacity:
                held = f"{memory} memory holds {limit.capacity:,.0f}"
                return f"that takes {needed[memory]:,} bytes, and {held}"
        return None
