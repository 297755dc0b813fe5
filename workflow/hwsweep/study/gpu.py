"""The config's keys for a platform of `kind: gpu`."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from hwsweep.study.platform import Event, Platform
from hwsweep.study.sections import (
    Count,
    Items,
    Section,
    Word,
    lower,
)
from hwsweep.study.suite import SUITE


class Ktt(Section):
    # pyktt builds only for an older Python than hwsweep's.
    python: str | None = None
    # The folder with pyktt, unless that Python finds it by itself.
    path: str | None = None
    api: Word[Literal["cuda", "opencl"]] = "cuda"


class GpuPlatform(Platform):
    takes_gpu = True

    kind: Word[Literal["gpu"]] = "gpu"
    backend: Word[Literal["cuda", "ktt", "opencl", "openmp"]] = "cuda"
    # For `backend: openmp`.
    compiler: Annotated[str, Field(min_length=1)] = "gcc"
    # A part of its name, or its number.
    device: Annotated[str, Field(min_length=1)] | None = None
    regions: Items[str] = ("gpu/*",)
    # As the kernels' declarations name them. None takes all.
    sizes: Items[Word[str]] | None = None
    search: Word[Literal["exhaustive", "random", "guided", "placement"]] = "exhaustive"
    budget: Count | None = None
    # Its memory specification, unless the device's name tells.
    memory: Annotated[str, Field(min_length=1)] | None = None
    counters: Word[Literal["auto", "cupti", "none"]] = "auto"
    # Metrics, and the lists named broad and short.
    events: Items[Event] = ("broad",)
    counter_repetitions: Annotated[Count, Field(le=1000)] = 1
    ktt: Ktt = Ktt()

    @property
    def api(self) -> str:
        return self.ktt.api if self.backend == "ktt" else self.backend

    @property
    def api_name(self) -> str:
        return {"cuda": "CUDA", "opencl": "OpenCL", "openmp": "OpenMP"}[self.api]

    @property
    def form(self) -> str:
        return "target" if self.backend == "openmp" else "kernel"

    @property
    def toolchain(self) -> str:
        detail = {"ktt": self.ktt.api, "openmp": self.compiler}.get(self.backend, "")
        return f"{self.backend} {detail}".strip()

    @model_validator(mode="before")
    @classmethod
    def _default_regions(cls, value: Any) -> Any:
        if isinstance(value, dict) and lower(value.get("backend")) == "openmp":
            return value | {"regions": value.get("regions") or f"{SUITE}/*"}
        return value

    @property
    def has_counters(self) -> bool:
        return self.api == "cuda" and self.counters != "none"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.search == "exhaustive") != (self.budget is None):
            raise ValueError(
                "`budget` goes with `search: random`, `guided` or `placement`: give both"
            )
        if self.search == "placement" and not self.memory:
            raise ValueError("`search: placement` needs a specification, as in `memory: a100`")
        if self.counters == "cupti" and not self.has_counters:
            raise ValueError(f"{self.api_name} gives times only. Remove `counters`, or use CUDA")
        if self.compiler != "gcc" and self.backend != "openmp":
            raise ValueError("`compiler` is for `backend: openmp`. The others bring their own")
        if self.backend == "ktt" and not self.ktt.python:
            raise ValueError("`backend: ktt` needs `ktt: {python: PATH}`, which can import pyktt")
        return self
