"""The config's keys for a platform of `kind: cpu`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from hwsweep.study.hardware import UNITS
from hwsweep.study.platform import Event, Name, Platform
from hwsweep.study.programs import Program
from hwsweep.study.sections import (
    Count,
    Items,
    Section,
    Whole,
    Word,
    Words,
    as_list,
    lower,
)
from hwsweep.study.sizes import canonical_size
from hwsweep.study.suite import SUITE, in_suite

MAX_THREADS = 4096
MAX_CONFIGURATIONS = 100_000
# The first parts of other regions' names.
_SUITES = ("stream", "polybench", "custom", "nas", "user", "gpu", "imported", SUITE)


def _as_bytes(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([KMG])i?)?B?", str(value), re.IGNORECASE)
    if not match:
        raise ValueError(f"'{value}' is not a cache size. Write one such as 32KiB or 16MiB")
    return round(float(match[1]) * (UNITS[f"{match[2].upper()}iB"] if match[2] else 1))


Bytes = Annotated[int, BeforeValidator(_as_bytes)]


class OpenMP(Section):
    affinity: Word[Literal["close", "spread"]] = "close"
    schedule: Word[Literal["static", "dynamic", "guided"]] = "static"
    chunk: Annotated[Whole, Field(ge=0, lt=2**31)] = 0


class DeclaredHardware(Section):
    """Lets `plan` work away from the platform. A node that differs refuses to measure."""

    cores: Annotated[Count, Field(le=MAX_THREADS)] | None = None
    sockets: Count | None = None
    l1: Bytes | None = None
    l2: Bytes | None = None
    l3: Bytes | None = None
    l3_total: Bytes | None = None
    counter_groups: Count | None = None


class CpuPlatform(Platform):
    kind: Word[Literal["cpu"]] = "cpu"
    regions: Annotated[tuple[str, ...], BeforeValidator(as_list)] = (
        "stream/*",
        "polybench/*",
        "custom/*",
    )
    programs: dict[Name, Program] = Field({})
    threads: Literal["all", "spaced", "few"] | tuple[int, ...] = "all"
    sizes: Items[Annotated[str, AfterValidator(canonical_size)]] = ("L1x0.5", "L2x1", "L3x1")
    openmp: Items[OpenMP] = (OpenMP(),)
    counters: Word[Literal["auto", "papi", "simulated", "none"]] = "auto"
    events: Items[Event] | None = None
    groups: Items[Items[Event]] | None = None
    compiler: Annotated[str, Field(min_length=1)] = "gcc"
    flags: Words[str] = ("-O2",)
    papi_prefix: str | None = None
    hardware: DeclaredHardware = DeclaredHardware()

    @property
    def toolchain(self) -> str:
        return self.compiler

    @property
    def declared_hardware(self) -> dict[str, int]:
        return self.hardware.model_dump(exclude_none=True, exclude={"counter_groups"})

    @property
    def cache_sizes(self) -> tuple[str, ...]:
        """None if all its regions have sizes of their own, as programs and computations do."""
        return () if all(map(in_suite, self.regions)) else self.sizes

    @model_validator(mode="before")
    @classmethod
    def _sizes_apply(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("sizes") and value.get("regions"):
            is_default = tuple(as_list(value["sizes"])) == cls.model_fields["sizes"].default
            if not is_default and all(in_suite(str(each)) for each in as_list(value["regions"])):
                raise ValueError(
                    f"`sizes` does not reach {SUITE}/*, whose sizes all platforms share. Write "
                    "`polybench_gpu: {sizes: [mini, small]}` at the top level instead"
                )
        return value

    @field_validator("threads", mode="before")
    @classmethod
    def _threads(cls, value: Any) -> Any:
        if lower(value) in ("all", "spaced", "few"):
            return lower(value)
        counts = [str(count).strip() for count in as_list(value)]
        valid = [int(count) for count in counts if re.fullmatch(r"\d{1,4}", count)]
        if not valid or len(valid) < len(counts) or min(valid) < 1 or max(valid) > MAX_THREADS:
            raise ValueError(
                f"should be all, few, spaced or a list of counts from 1 to {MAX_THREADS} such as "
                f"[1, 2, 4], not '{', '.join(counts)[:60]}'"
            )
        return tuple(sorted(set(valid)))

    @property
    def known_thread_counts(self) -> int:
        """At least, before the node is probed."""
        if isinstance(self.threads, tuple):
            return len(self.threads)
        return (self.hardware.cores or 1) if self.threads == "all" else 1

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if excess := self.excess_with(self.known_thread_counts):
            raise ValueError(excess)
        return self

    def excess_with(self, thread_counts: int) -> str | None:
        if (count := thread_counts * len(self.openmp)) <= MAX_CONFIGURATIONS:
            return None
        return (
            f"`threads` and `openmp` make {count:,} configurations; the limit is "
            f"{MAX_CONFIGURATIONS:,}. List fewer"
        )

    @model_validator(mode="after")
    def _has_regions(self) -> Self:
        if not (self.regions or self.programs):
            raise ValueError(
                "`regions` should have at least one entry, unless there are `programs`"
            )
        for name in self.programs:
            if name.lower() in _SUITES:
                raise ValueError(f"{name}/ names other regions. Call the program something else")
        return self

    @model_validator(mode="after")
    def _events_need_papi(self) -> Self:
        if self.events and self.groups:
            raise ValueError("give `events` (to be packed) or `groups` (as they are), not both")
        if (self.events or self.groups) and self.counters in ("simulated", "none"):
            raise ValueError("`events` and `groups` name PAPI events. Set `counters: papi`")
        return self
