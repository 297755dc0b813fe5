"""The keys that every kind of platform has in the config."""

from typing import Annotated, ClassVar

from pydantic import (
    BeforeValidator,
    Field,
)

from hwsweep.study.sections import (
    Items,
    Section,
    Words,
    matching,
)
from hwsweep.study.slurm import PlatformSlurm

Name = Annotated[
    str,
    matching(
        r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}",
        "A name becomes a folder: use up to 64 letters, digits, '.', '_' and '-'",
    ),
]
Module = Annotated[str, matching(r"[\w/.][\w/.+@:=~-]*", "Name a module, such as gcc/13.2")]
# By pattern of shards, a date or a node. One name alone serves all shards.
MeasurementChoice = Annotated[
    dict[str, Annotated[str, Field(min_length=1)]],
    BeforeValidator(lambda value: value if isinstance(value, dict) else {"*": value}),
]
Event = Annotated[str, matching(r"[!-+\--~]{1,200}", "An event's name has no spaces or commas")]


class Platform(Section):
    """Each kind adds its own keys, and may narrow these or give them other defaults."""

    # Whether its jobs ask SLURM for a GPU.
    takes_gpu: ClassVar[bool] = False

    kind: str
    regions: Items[str]
    counters: str = "none"
    flags: Words[str] = ()
    modules: Words[Module] = ()
    measurement: MeasurementChoice = Field({})
    frozen: bool = False
    slurm: PlatformSlurm = PlatformSlurm()

    @property
    def form(self) -> str:
        """Regions of one name share their code and parameters only on platforms of one form."""
        return self.kind

    @property
    def toolchain(self) -> str:
        """What builds its regions. When that changes, the platform is probed again."""
        return ""

    @property
    def declared_hardware(self) -> dict[str, int]:
        return {}

    @property
    def has_counters(self) -> bool:
        return self.counters != "none"
