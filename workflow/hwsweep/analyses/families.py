"""Which regions are so closely related that the strict protocol holds them out together."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from hwsweep.analyses.platforms import Platforms
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.project.imports import find_platform
from hwsweep.project.study import Study
from hwsweep.regions.catalog import OWN_SUITE, built_in_suites, family
from hwsweep.study.suite import SUITE

# Leading words that name no application. A region may be named after its file.
_GENERIC = {
    *("void", "omp", "openmp", "kernel", "region", "loop", "app", "prog", "program"),
    *("data", "result", "results", "run", "sweep", "bench", "benchmark"),
}


def region_families(study: Study, platform: str) -> dict[str, str]:
    """Each region's family: the one that `models.families` gives it, or else that of its name."""
    given = study.config.models.families
    return {
        region: _configured_family(given, region) or family_by_name(region)
        for region in find_platform(study, platform).regions
    }


def family_by_name(region: str) -> str:
    """A built-in region's kin, or the application that the name starts with.

    In doubt it joins regions. That costs a fold, whereas parting relatives flatters the score."""
    folder, slash, _ = region.lstrip("./").partition("/")
    if slash:
        return family(region) if is_of_our_suites(region) else f"{folder}/*"
    if (kin := family(region.lower())) != region.lower():
        return kin
    words = re.findall(r"[^\W_]+", region.lower())
    named = [word for word in words if word not in _GENERIC]
    if not named or named[0].isdigit():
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
    """Whether several regions of other people's naming all have a family to themselves."""
    theirs = [name for region, name in families.items() if not is_of_our_suites(region)]
    return len(set(theirs)) == len(theirs) > 1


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
