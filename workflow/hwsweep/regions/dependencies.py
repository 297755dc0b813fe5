"""Whether the files that a region was built from still hold the same, told without a compiler."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hwsweep.errors import HwsweepError
from hwsweep.regions.builds import Build, Dependencies, region_source
from hwsweep.regions.catalog import Region
from hwsweep.regions.own_files import code_hash, content_hash

FORCED_INCLUDES = ("-include", "--include=", "--pre-include", "-imacros")


def is_watched(region: Region, flags: Sequence[str]) -> bool:
    """A built-in region calls none of the user's code, unless a header is forced on it."""
    return region.is_own or any(flag.startswith(FORCED_INCLUDES) for flag in flags)


def hashed(region: Region, sources: Iterable[str], linked: Iterable[str] = ()) -> Dependencies:
    """Those of the files that can be read here."""
    root, is_cxx = region.root, region.is_cxx
    return Dependencies(
        sources={name: found for name in sources if (found := code_hash(root / name, is_cxx))},
        linked={name: found for name in linked if (found := content_hash(root / name))},
    )


def edited_meanwhile(what: str) -> HwsweepError:
    return HwsweepError(
        f"{what} was edited during the run. Nothing of the new code is stored with the old rows. "
        "Run again to measure it as it is now."
    )


def require_same_files(region: Region, recorded: Dependencies) -> None:
    """One that is gone has changed too."""
    now = hashed(region, recorded.sources, recorded.linked).hashes
    if changed := [name for name, before in recorded.hashes.items() if now.get(name) != before]:
        raise edited_meanwhile(f"{changed[0]}, which {region.name} is built from,")


def require_unedited(region: Region, dependencies: Dependencies) -> None:
    require_same_files(region, dependencies)
    # A copy reads the files anew.
    if region.is_own and replace(region).code_digest != region.code_digest:
        raise edited_meanwhile(region.name)


def current_build(region: Region, builds: Sequence[Build], pinned: str | None) -> Build | None:
    """The recorded build that the files here match, or else the one that their edit leads to.

    A file that this machine lacks is taken to be as recorded, so that it can analyse."""
    builds = [each for each in builds if each.code_digest == region.code_digest]
    builds.sort(key=lambda each: each.region_source != pinned)
    edited = None
    for source in dict.fromkeys(each.region_source for each in builds):
        # Sites may keep the same files in different places.
        alike = [(each, _found(region, each)) for each in builds if each.region_source == source]
        most = max(len(found.hashes) for _, found in alike)
        for build, found in (each for each in alike if len(each[1].hashes) == most):
            if found.hashes.items() <= build.dependencies.hashes.items():
                return build
            edited = edited or _after_edit(build, found)
    return edited


def _found(region: Region, build: Build) -> Dependencies:
    return hashed(region, build.dependencies.sources, build.dependencies.linked)


def _after_edit(build: Build, found: Dependencies) -> Build:
    before = build.dependencies
    now = Dependencies(sources=before.sources | found.sources, linked=before.linked | found.linked)
    update = {"dependencies": now, "region_source": region_source(build.code_digest, now)}
    return build.model_copy(update=update)
