"""What a comparison asks of one side's platform, whether it was measured or imported."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from hwsweep.comparing.matching import Side
from hwsweep.store.measurement import Measurement


@dataclass(frozen=True)
class Loaded:
    side: Side
    # By size, the ends of sentences that start with the side's name.
    doubts: Mapping[str, str]
    measurements: Mapping[str, Measurement] = field(default_factory=dict)


class Source(ABC):
    @property
    @abstractmethod
    def sizes(self) -> Mapping[str, Sequence[str]]:
        """Those that each region has rows of."""

    @abstractmethod
    def load(self, region: str, sizes: Sequence[str]) -> Loaded: ...

    def outdated(self) -> Iterable[tuple[str, str]]:
        """Regions whose rows should be those of the user's code as it is now, and are not."""
        return ()
