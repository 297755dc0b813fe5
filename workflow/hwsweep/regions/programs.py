"""A user's program as a source of regions: what the probe found, and whether that still holds."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from hwsweep.files import digest
from hwsweep.regions.builds import contents_digest
from hwsweep.regions.catalog import Region
from hwsweep.regions.own_files import content_hash
from hwsweep.study.placeholders import Given
from hwsweep.study.programs import Program

# The region that is a program's whole run.
RUN = "run"
# After its program's name.
RUN_SUFFIX = f"/{RUN}"


def marked_name(marker: str) -> str:
    """As a region is named. Those of parallel regions have a dot, and so cannot be the same."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", marker).strip("-_")[:60]
    return plain if plain == marker != RUN else f"{plain or 'marked'}-{digest(marker)[:4]}"


class Site(BaseModel, defer_build=True):
    """Where a region's code lies."""

    # A key of `Inventory.modules`.
    module: str
    offset: int
    # FILE:LINE, if the binary says.
    source: str | None = None


class DiscoveryRun(BaseModel, defer_build=True):
    """The one run of a size that showed its regions."""

    arguments: tuple[str, ...]
    threads: int
    seconds: float
    seconds_in_regions: float
    # Of the regions that can be swept. One of 0.1.0 lacks the whole run, which stays unmeasured.
    calls: dict[str, int]
    # The others, each with the reason.
    left_out: dict[str, str]
    # The user's other files that it reads, each with its content's hash. None if not recorded.
    reads: dict[str, str] | None = None
    # None while no run has been watched, and `reads` may hold outputs too.
    writes: tuple[str, ...] | None = None
    # Those of them that it reads too.
    updates: tuple[str, ...] = ()
    # What `reads` adds to the size's identity.
    reads_digest: str = ""


class BuildFiles(BaseModel, defer_build=True):
    """The user's files that one build read, each with its content's hash."""

    # The values that it was made with: the parameters', and its size, threads and ranks.
    parameters: dict[str, Given]
    built_in: dict[str, str]
    reads: dict[str, str]


class Inventory(BaseModel, defer_build=True):
    """Files are named as from the study folder, and each has its content's hash."""

    invocation: str
    # Those that the config names.
    files: dict[str, str]
    # Those that hold a region.
    modules: dict[str, str]
    sites: dict[str, Site]
    sizes: dict[str, DiscoveryRun]
    # By `key`: the files that rows are taken to have read, which were stored with no record of any.
    adopted: dict[str, dict[str, str]] = {}
    # What only some builds or runs read. It grows as they are made, while its digest stays.
    used: dict[str, str] = {}
    used_digest: str = ""
    # Whether its builds have been seen to read other files by now.
    is_outdated: bool = False
    # Making it again shows that, also once results/work is gone.
    first_build: BuildFiles | None = None

    @property
    def lineage(self) -> object:
        """Equal for two whose rows have the same identity, as far as `used` goes."""
        return self.invocation, list(self.files.values()), self.used_digest

    def key(self, arguments: tuple[str, ...]) -> str:
        return digest([self.invocation, list(self.files.values()), arguments])

    def reads_digest(self, arguments: tuple[str, ...], reads: dict[str, str]) -> str:
        """Empty for the adopted files, so that their rows keep their identity."""
        adopted = self.adopted.get(self.key(arguments), {})
        return "" if reads.items() <= adopted.items() else contents_digest(reads)


@dataclass(frozen=True)
class SweptProgram:
    """A program of one platform. Without an inventory it has no regions yet."""

    name: str
    program: Program
    root: Path
    inventory: Inventory | None
    frozen: bool = False

    @cached_property
    def invocation(self) -> str:
        program = self.program
        more = [program.run_settings] if program.run_settings else []
        return digest([program.command, program.stdin, program.inputs, *more])

    @property
    def recorded_hashes(self) -> dict[str, str]:
        return self.inventory.files | self.inventory.modules if self.inventory else {}

    def changed_build_files(self) -> list[str]:
        """As of now, and with those that are gone."""
        return self._changed(self.recorded_hashes)

    def changed_files(self, size: str | None = None) -> list[str]:
        """Also those that it was seen to read at this size, or at any."""
        watched = [t for s, t in self.trials.items() if size in (s, None) and t.writes is not None]
        reads = (name for trial in watched for name in self._changed(trial.reads or {}))
        return [*self.changed_build_files(), *reads]

    def _changed(self, recorded: dict[str, str]) -> list[str]:
        return [name for name in recorded if content_hash(self.root / name) != recorded[name]]

    @cached_property
    def edited_reads(self) -> dict[str, dict[str, str]]:
        """By size: what it reads, as it is now. A file that this machine lacks is as recorded."""
        if self.frozen or not self.has_program:
            return {}
        edited = {}
        for size, trial in self.trials.items():
            recorded = trial.reads or {}
            now = {name: content_hash(self.root / name) or recorded[name] for name in recorded}
            if now != recorded:
                edited[size] = now
        return edited

    @cached_property
    def has_edited_used(self) -> bool:
        """A file that this machine lacks is as recorded."""
        if self.frozen or not self.inventory:
            return False
        used = self.inventory.used.items()
        is_edited = (content_hash(self.root / name) not in (None, was) for name, was in used)
        return self.inventory.is_outdated or any(is_edited)

    @cached_property
    def has_program(self) -> bool:
        names = self.inventory.files or self.inventory.modules if self.inventory else {}
        return all(content_hash(self.root / name) for name in names)

    @cached_property
    def _found_reads(self) -> list[tuple[str | None, str]]:
        """The hash of each file that it reads, as it is here and as it was recorded."""
        reads = [each for trial in self.trials.values() for each in (trial.reads or {}).items()]
        return [(content_hash(self.root / name), recorded) for name, recorded in reads]

    @property
    def is_here(self) -> bool:
        """Whether this machine has the program and all its inputs, in any version."""
        # Those of a value that the config has dropped may be gone.
        used = self.inventory.used if self.inventory else {}
        has_used = not used or any(content_hash(self.root / name) for name in used)
        return self.has_program and has_used and all(found for found, _ in self._found_reads)

    @property
    def fits_files_here(self) -> bool:
        reads = self._found_reads if self.has_program else []
        return self.is_known and all(found in (None, recorded) for found, recorded in reads)

    @cached_property
    def hashes(self) -> dict[str, str]:
        """A machine that lacks the program takes it to be as recorded, and so can analyse."""
        recorded = self.recorded_hashes
        if not self.has_program:
            return recorded
        return {name: content_hash(self.root / name) or recorded[name] for name in recorded}

    @property
    def is_same_build(self) -> bool:
        return (
            self.inventory is not None
            and self.inventory.invocation == self.invocation
            and self.hashes == self.recorded_hashes
            and not self.has_edited_used
        )

    @property
    def trials(self) -> dict[str, DiscoveryRun]:
        """Of the config's sizes."""
        known = self.inventory.sizes if self.inventory else {}
        return {size: known[size] for size in self.program.sizes if size in known}

    @property
    def is_known(self) -> bool:
        arguments = {size: trial.arguments for size, trial in self.trials.items()}
        return arguments == self.program.sizes and self.is_same_build and not self.edited_reads

    @property
    def lacks_regions(self) -> bool:
        """Whether a probe has yet to find them. A frozen platform takes any that it has."""
        return self.trials.keys() != self.program.sizes.keys() if self.frozen else not self.is_known

    def regions(self) -> list["ProgramRegion"]:
        """The whole run first."""
        return self._regions

    @cached_property
    def _regions(self) -> list["ProgramRegion"]:
        if not self.inventory:
            return []
        names = {name for trial in self.trials.values() for name in trial.calls}
        ordered = sorted(names, key=lambda name: (name != RUN, name))
        sites = {name: self.inventory.sites.get(name) for name in ordered}
        return [
            ProgramRegion(f"{self.name}/{name}", self.root / (at.module if at else ""), self, at)
            for name, at in sites.items()
        ]

    @property
    def has_markers(self) -> bool:
        return any(not (region.site or region.is_run) for region in self.regions())

    def omissions(self) -> list[str]:
        return [
            f"{self.name}/{name} is not measured at size {size}: {reason}."
            for size, trial in self.trials.items()
            for name, reason in trial.left_out.items()
        ]


@dataclass(frozen=True)
class ProgramRegion(Region):
    source: SweptProgram
    # Of a parallel region. The whole run and a marked region have none.
    site: Site | None

    @property
    def is_own(self) -> bool:
        return True

    @property
    def short_name(self) -> str:
        return self.name.partition("/")[2]

    @property
    def is_run(self) -> bool:
        return self.short_name == RUN

    @property
    def sizes(self) -> list[str]:
        """Those that reach it."""
        return [size for size, each in self.source.trials.items() if self.short_name in each.calls]

    @cached_property
    def code_digest(self) -> str:
        inventory = self.source.inventory
        assert inventory
        if self.site:
            files = [*inventory.files, self.site.module]
        else:
            # Several modules are among the files that a size reads.
            modules = inventory.modules if len(inventory.modules) == 1 else {}
            files = list(inventory.files | modules)
        contents = [self.source.hashes[name] for name in files]
        place = self.site.offset if self.site else self.short_name
        used = [inventory.used_digest] if inventory.used_digest else []
        # Until a probe has given the edit a digest of its own.
        used += ["edited"] * self.source.has_edited_used
        return digest([self.source.invocation, contents, place, *used])

    def source_digest_at(self, size: str, pinned: str) -> str:
        """Each size has its own, so that adding or changing one costs the others nothing."""
        assert self.source.inventory
        trial, edited = self.source.trials[size], self.source.edited_reads.get(size)
        reads = trial.reads_digest
        if edited:
            reads = self.source.inventory.reads_digest(trial.arguments, edited)
        return f"{pinned.partition('+')[0]}+{digest(trial.arguments)}.{reads}".rstrip(".")
