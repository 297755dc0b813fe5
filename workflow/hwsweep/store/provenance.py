"""Where measurements came from, and which of them may be mixed."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from hwsweep.files import digest
from hwsweep.store.counter_names import cycles_first
from hwsweep.study.grid import CUPTI, Group
from hwsweep.study.hardware import Device, Hardware
from hwsweep.study.platform import Platform

FORMAT_VERSION = 2
# Stands for the compiler in the identity of a program's region.
PREBUILT = "prebuilt"
# Format 1 has it among a sitting's warnings, where it is recognised by its text.
OTHER_LOAD = (
    "Other programs loaded the CPUs, and they take time and cache from the regions. "
    "Fix: stop them, or use a node of your own."
)
# Recognised by their text too. This one follows a program's name.
IGNORES_THREADS = (
    " used more cores than its runs had threads. If it ignores OMP_NUM_THREADS, its results by "
    "thread count are wrong: pass {threads} to it in `command`. Other processes of a pipeline can "
    "cause this too."
)
VIRTUAL_MACHINE = (
    "This is a virtual machine: the host's load, clock and SMT are hidden and can change times. "
    "Use a bare node for numbers that you publish."
)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Identity(Record):
    """What could change a measurement. A dataset uses one for each region."""

    hardware: Hardware | Device
    region_source: str
    harness_protocol: int
    compiler: str
    flags: tuple[str, ...]
    # Always none on a GPU: its times are taken apart from its counters, which may come later.
    counter_source: str

    @property
    def cpu(self) -> Hardware:
        assert isinstance(self.hardware, Hardware)
        return self.hardware

    @property
    def name(self) -> str:
        return digest(self.model_dump(mode="json"))

    def shares_dataset_with(self, other: "Identity") -> bool:
        """A platform's regions may differ in compiler, but not in these."""
        return (self.hardware, self.counter_source) == (other.hardware, other.counter_source)

    def differences(self, other: "Identity") -> list[str]:
        def show(value: object) -> str:
            return " ".join(value) if isinstance(value, tuple) else str(value)

        return [
            f"{key.replace('_', ' ')} was '{show(before)}', is now '{show(after)}'"
            for (key, before), (_, after) in zip(self, other, strict=True)
            if before != after
        ]


class ProbeSettings(Record):
    """The config's keys that only a probe can turn into an identity and groups."""

    compiler: str
    flags: tuple[str, ...]
    counters: str
    events: tuple[str, ...] | None
    groups: tuple[tuple[str, ...], ...] | None
    modules: tuple[str, ...] = ()
    device: str | None = None

    @classmethod
    def of(cls, platform: Platform) -> Self:
        given = {key: getattr(platform, key, None) for key in cls.model_fields}
        return cls.model_validate(given | {"compiler": platform.toolchain})


class ActiveIdentity(Record):
    """The identity and counter groups that a study uses for one region on one platform."""

    identity: Identity
    request: ProbeSettings
    event_groups: tuple[tuple[str, ...], ...]
    source_reason: str
    # The counting tool's version when it was probed.
    versions: dict[str, str]
    # `hwsweep run --retry-failed` raises it.
    attempt: int = 1
    # The counters that the probe left out, each with its cause, and what else it had to say.
    left_out: dict[str, str] = {}
    warnings: tuple[str, ...] = ()
    # PAPI groups that were measured and then left. Undoing that edit of the config takes them back.
    retired_groups: tuple[tuple[str, ...], ...] = ()
    # The names of the other pins that had rows in the store when this one was chosen.
    supersedes: tuple[str, ...] = ()

    @property
    def of_region(self) -> "ActiveIdentity":
        """Without what one size of a program adds to its identity."""
        source = self.identity.region_source.partition("+")[0]
        identity = self.identity.model_copy(update={"region_source": source})
        return self.model_copy(update={"identity": identity})

    @property
    def name(self) -> str:
        """Equal for two pins that ask for the same rows."""
        return digest([self.of_region.identity.name, sorted(map(sorted, self.event_groups))])

    @property
    def counter_source(self) -> str:
        profiled = isinstance(self.identity.hardware, Device) and self.event_groups
        return CUPTI if profiled else self.identity.counter_source

    @property
    def counters(self) -> list[str]:
        return sorted({event for group in self.event_groups for event in group})

    @property
    def groups(self) -> list[Group]:
        order = cycles_first if self.counter_source == "papi" else tuple
        return [Group.of(self.counter_source, order(events)) for events in self.event_groups]


class CollectorRecord(Record):
    """One collector's stay on one shard."""

    id: str
    node: str
    started: str
    seconds: float
    seconds_in_region: float
    seed: int
    warmup: int
    governor: str
    wait_policy: str
    warnings: tuple[str, ...]
    versions: dict[str, str]
    # None where the system does not give it.
    peak_ghz: float | None = None
    # Of a GPU: its driver, clocks, MIG mode and so on.
    device_facts: dict[str, str] = {}
    # Whether SLURM could put other jobs on the node. None outside SLURM, where nobody says.
    shared_node: bool | None = None
    # What it had to itself: the shard, or one round. Format 1 does not say.
    leased: Literal["shard"] | int | None = None
    # How many nodes its job held. `node` is the first.
    nodes: int = 1
