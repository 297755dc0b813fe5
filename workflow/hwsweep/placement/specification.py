"""A GPU's memory system, as a YAML file gives it. docs/reference/placement.md has the keys."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.files import yaml_files
from hwsweep.regions.placements import MEMORIES, Limit
from hwsweep.study.cpu import Bytes
from hwsweep.study.loading import load_section
from hwsweep.study.sections import Count, Section, Word, as_list

SHIPPED = Path(__file__).parent / "gpus"
ESTIMATE = "estimate"
# The cost model's own resources, beside a specification's paths and caches.
ARITHMETIC, WAITING, DEVICE_MEMORY = "arithmetic", "latency", "device memory"
_RELATIVES = "ti|super|laptop|mobile|m|max|mig|nvl"
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Size = Annotated[Bytes, Field(ge=1)]


class Cited(Section):
    """Any figure may be written as `{value: …, source: …}`."""

    source_of: dict[str, str] = Field({})

    @model_validator(mode="before")
    @classmethod
    def _apart(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        cited = {k: v for k, v in given.items() if isinstance(v, dict) and "value" in v}
        for key, figure in cited.items():
            if set(figure) != {"value", "source"}:
                raise ValueError(f"{key}: write a figure alone, or with `value` and `source`")
        sources = {key: figure["source"] for key, figure in cited.items()}
        values = {key: figure["value"] for key, figure in cited.items()}
        return given | values | ({"source_of": sources} if sources else {})

    def cited(self) -> dict[str, Any]:
        """As its file would hold it."""
        content = self.model_dump(mode="json", exclude={"source_of"}, exclude_none=True)
        for key, value in self:
            if key in self.source_of:
                content[key] = {"value": value, "source": self.source_of[key]}
            elif key in ("caches", "memories") and isinstance(value, dict):
                content[key] = {name: part.cited() for name, part in value.items()}
        return content


class Cache(Cited):
    capacity: Size
    # What one miss fetches.
    line: Size
    # In cycles, for a whole load that ends here.
    latency: Positive
    scope: Word[Literal["multiprocessor", "device"]] = "multiprocessor"
    # What it delivers to the level above, within its scope. None sets no limit.
    bytes_per_cycle: Positive | None = None
    # The shared memory in use comes out of its capacity.
    holds_shared: bool = False

    @model_validator(mode="after")
    def _has_lines(self) -> Self:
        if self.capacity < 8 * self.line:
            raise ValueError(f"capacity: {self.capacity} bytes are under 8 lines. Add a unit")
        return self


class Memory(Cited):
    capacity: Size
    # In cycles, for a load that misses every cache.
    latency: Positive
    transaction: Size
    caches: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    writable: bool
    # A warp's access takes a pass for each aligned segment of `pass_bytes` that it touches; for
    # each word in the fullest of pass_bytes / transaction banks; or for each distinct address.
    serialises: Word[Literal["segments", "banks", "addresses"]]
    pass_bytes: Size
    # Memories that name one path share its passes.
    path: str
    passes_per_cycle: Positive
    # How often its path takes a warp's access, however few passes that needs. None sets no limit.
    accesses_per_cycle: Positive | None = None
    # Reached only through a texture object, which the accessors do not bind.
    needs_binding: bool = False

    @model_validator(mode="after")
    def _whole_transactions(self) -> Self:
        if self.pass_bytes % self.transaction:
            raise ValueError("`pass_bytes` should be a multiple of `transaction`")
        return self


class Specification(Cited):
    # A part of the device's name.
    model: Annotated[str, Field(pattern=r"[A-Za-z0-9]")]
    sources: dict[str, str] = Field({})
    multiprocessors: Count
    clock_mhz: Positive
    memory_gb_per_s: Positive
    warp: Annotated[Count, Field(le=128)] = 32
    # These four are of one multiprocessor.
    float_lanes: Count
    most_warps: Count
    most_groups: Count
    shared_bytes: Size
    caches: dict[str, Cache] = Field({})
    memories: dict[Word[str], Memory]

    @property
    def limits(self) -> dict[str, Limit]:
        reached = {name: each for name, each in self.memories.items() if not each.needs_binding}
        return {name: Limit(each.capacity, each.writable) for name, each in reached.items()}

    def parts(self) -> Iterator[tuple[str, Cited]]:
        yield "", self
        yield from ((f"caches.{name}.", each) for name, each in self.caches.items())
        yield from ((f"memories.{name}.", each) for name, each in self.memories.items())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not ("global" in self.memories and self.memories["global"].writable):
            raise ValueError("memories: it needs `global`, which is writable")
        for name, memory in self.memories.items():
            if name not in MEMORIES:
                raise ValueError(f"memories: there is no '{name}'. {suggestion(name, MEMORIES)}")
            for cache in (each for each in memory.caches if each not in self.caches):
                hint = suggestion(cache, self.caches)
                raise ValueError(f"memories.{name}.caches: there is no cache '{cache}'. {hint}")
            if name == "shared" and memory.caches:
                raise ValueError("memories.shared: it has no caches")
            if name == "shared" and memory.capacity > self.shared_bytes:
                raise ValueError("shared_bytes: it is less than one group's capacity. Add a unit")
            scopes = [self.caches[each].scope for each in memory.caches]
            if scopes != sorted(scopes, reverse=True) or scopes[-1:] == ["multiprocessor"]:
                raise ValueError(f"memories.{name}.caches: they end with those of `scope: device`")
        paths = {memory.path for memory in self.memories.values()}
        resources = [*paths, *self.caches, ARITHMETIC, WAITING, DEVICE_MEMORY]
        for name in (each for each in resources if resources.count(each) > 1):
            raise ValueError(f"'{name}' is taken. Give that path or cache another name")
        for place, part in self.parts():
            for key, source in part.source_of.items():
                if source not in (ESTIMATE, *self.sources):
                    raise ValueError(f"{place}{key}: list '{source}' under `sources`")
        return self


def specification_paths(own_folder: Path) -> dict[str, Path]:
    """A study's own file takes the place of a shipped one with its name."""
    found = (*yaml_files(SHIPPED).items(), *yaml_files(own_folder).items())
    return {name.lower(): path for name, path in found}


def load_specification(name: str, own_folder: Path) -> Specification:
    """By its name, however that is spaced."""
    paths = specification_paths(own_folder)
    for known, path in paths.items():
        if _words(known) == _words(name):
            return load_section(path, Specification)
    raise HwsweepError(
        f"There is no memory specification '{name}'. Choose from {', '.join(paths)}, or add "
        f"{own_folder.name}/NAME.yaml to the study."
    )


def specification_for(
    device: str, own_folder: Path, multiprocessors: int | None = None
) -> str | None:
    """The name of the one whose `model` stands in the device's name; the study's own first."""
    for name, path in reversed(specification_paths(own_folder).items()):
        gpu = load_section(path, Specification)
        # An RTX 2080 Ti is another GPU than the RTX 2080, and so is a slice of an A100.
        model = rf"\b{re.escape(' '.join(_words(gpu.model)))}\b(?!.* ({_RELATIVES})\b)"
        is_whole = multiprocessors in (None, gpu.multiprocessors)
        if is_whole and re.search(model, " ".join(_words(device))):
            return name
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|[0-9]+", name.lower())
