"""Which regions are so closely related that the strict protocol holds them out together."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import dropwhile

from hwsweep.analyses.platforms import Platforms
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.project.imports import find_platform
from hwsweep.project.study import Study
from hwsweep.regions.catalog import OWN_SUITE, built_in_suites, family
from hwsweep.study.suite import SUITE

_WORD = r"[^\W_]+"
# Leading words that name no application. A region may be named after its file.
_GENERIC = {
    *("void", "omp", "openmp", "kernel", "region", "loop", "app", "prog", "program"),
    *("data", "result", "results", "run", "sweep", "bench", "benchmark"),
}


def region_families(study: Study, platform: str) -> dict[str, str]:
    """Each region's family: the one that `models.families` gives it, or else that of its name."""
    given = study.config.models.families
    by_name = families_by_name(find_platform(study, platform).regions)
    return {region: _configured_family(given, region) or own for region, own in by_name.items()}


def families_by_name(regions: Iterable[str]) -> dict[str, str]:
    """In doubt it joins regions. That costs a fold, whereas parting relatives flatters."""
    found = {region: _family_by_name(region) for region in regions}
    # With lulesh/eos go LULESH/io, lulesh::hourglass and the whole run, lulesh, and all their kin.
    folders = {name[:-2].lower(): region for region, name in found.items() if name.endswith("/*")}
    for region, name in list(found.items()):
        starts = [name.rstrip("/*").lower()]
        if "/" not in region:
            starts += [region[: word.end()].lower() for word in re.finditer(_WORD, region)]
        for other in filter(None, map(folders.get, starts)):
            if (old := found[region]) != (new := found[other]):
                found = {each: new if kin == old else kin for each, kin in found.items()}
    return found


def _family_by_name(region: str) -> str:
    """A built-in region's kin, or the application that the name starts with."""
    folder, slash, _ = region.lstrip("./").partition("/")
    if slash:
        kernel = "/".join(region.split("/")[:2])
        return family(kernel) if is_of_our_suites(region) else f"{folder}/*"
    kernel = re.sub(r"[\W_]\d+$", "", region.lower())
    if (kin := family(kernel)) != kernel:
        return kin
    words = (word for word in re.findall(_WORD, region.lower()) if word not in _GENERIC)
    # SPEC's names start with a number.
    if not (named := list(dropwhile(str.isdigit, words))):
        return region
    # The digits of clomp1 number a region, and those of app1 or sw4_rhs belong to the application.
    numbered = re.fullmatch(r"(\D{3,})\d+", named[0]) if len(named) == 1 else None
    first = numbered[1] if numbered and numbered[1] not in _GENERIC else named[0]
    return family(first) if family(first) != first else f"{first}*"


def region_applications(study: Study, platform: str) -> dict[str, str]:
    """The families that are stated, as in lulesh/* or in the config. Other regions stand alone."""
    given = study.config.models.families
    return {
        region: name if name in given or name.endswith("/*") else region
        for region, name in region_families(study, platform).items()
    }


def is_of_our_suites(region: str) -> bool:
    """Whether its name is a built-in region's or a user's source file's, also once exported."""
    return region.startswith(tuple(f"{each}/" for each in (*built_in_suites(), OWN_SUITE, SUITE)))


def is_each_alone(families: Mapping[str, str]) -> bool:
    """Whether several regions of other people's naming all have a family to themselves, and
    not because every name states its application."""
    theirs = [name for region, name in families.items() if not is_of_our_suites(region)]
    return len(set(theirs)) == len(theirs) > 1 and not all("/" in each for each in families)


def _fits(region: str, pattern: str) -> bool:
    # A C++ name may hold brackets, which a pattern would read as a set.
    return region == pattern or fnmatchcase(region, pattern)


def _configured_family(given: Mapping[str, Sequence[str]], region: str) -> str | None:
    names = [name for name, patterns in given.items() if any(_fits(region, p) for p in patterns)]
    if len(names) > 1:
        raise HwsweepError(
            f"models.families: region '{region}' is in both '{names[0]}' and '{names[1]}'. "
            "Narrow one of their patterns."
        )
    return names[0] if names else None


def check_families(platforms: Platforms) -> None:
    """A misspelt pattern would quietly leave relatives in different folds."""
    study = platforms.study
    given = study.config.models.families
    regions = sorted({region for name in platforms.names for region in platforms.regions(name)})
    for region in regions:
        _configured_family(given, region)
    # A program's regions are known only once a probe has run it.
    unprobed = [p.name for programs in study.programs.values() for p in programs if not p.trials]
    for name, patterns in given.items():
        for pattern in patterns:
            awaited = any(_fits(program, pattern.partition("/")[0]) for program in unprobed)
            if not awaited and not any(_fits(region, pattern) for region in regions):
                raise HwsweepError(
                    f"models.families.{name}: '{pattern}' matches no region of this study. "
                    + suggestion(pattern, regions)
                )
