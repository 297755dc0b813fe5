"""A study's platforms as the analyses see them, from the config and the imports' indexes alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hwsweep.dataset.description import Dataset
from hwsweep.project.imports import all_platforms, find_platform, imported_region_folder
from hwsweep.project.platforms import StudyPlatform
from hwsweep.project.study import Study
from hwsweep.regions.catalog import is_validation

# The folder of an imported platform's regions, and of their one job.
_IMPORTED = "imported"


@dataclass(frozen=True)
class Platforms:
    study: Study

    @cached_property
    def by_name(self) -> dict[str, StudyPlatform]:
        return all_platforms(self.study)

    def __getitem__(self, name: str) -> StudyPlatform:
        return self.study.platforms.get(name) or self.by_name[name]

    @property
    def names(self) -> list[str]:
        return list(self.by_name)

    def regions(self, platform: str) -> list[str]:
        return list(self[platform].regions)

    def has_counter_models(self, platform: str) -> bool:
        """Whether it may have anything for the models that learn across regions."""
        left_out = self[platform].application_regions()
        has_nothing_else = left_out and left_out.issuperset(self[platform].regions)
        return self[platform].may_have_counters and not has_nothing_else

    def peers(self, platform: str, regions: int = 2) -> list[str]:
        """The other platforms that have so many of its regions."""
        # Those that are never trained on count only as a search's history.
        own = {each for each in self.regions(platform) if regions == 1 or not is_validation(each)}
        others = [name for name in self._alike(platform) if name != platform]
        return [name for name in others if len(own.intersection(self.regions(name))) >= regions]

    def peer_datasets(self, platform: str) -> list[Path]:
        """Of the platforms that share any region with it."""
        return [self.study.layout.dataset(name) for name in self.peers(platform, regions=1)]

    def platforms_with(self, region: str, like: str) -> list[str]:
        return [name for name in self._alike(like) if region in self.regions(name)]

    def _alike(self, platform: str) -> list[str]:
        """A computation has one name in all its forms, though they share no code or parameter."""
        own = self[platform].form
        return [name for name, each in self.by_name.items() if not own or each.form in (own, None)]


def modelled_regions(study: Study, platform: str, dataset: Dataset) -> set[str]:
    """Those that get models of their own. Of a program, only those that take the most time."""
    found = find_platform(study, platform)
    subjects = found.by_subject(found.regions).values()
    most = study.config.models.max_regions
    return {
        region
        for regions in subjects
        for region in (dataset.longest_first(regions)[:most] if regions[1:] else regions)
    }


def region_folder(study: Study, platform: str, region: str) -> str:
    """Two levels deep, like a built-in region's name. No region stands for all of an import's."""
    if platform in study.platforms:
        return region
    return f"{_IMPORTED}/{imported_region_folder(region)}" if region else _IMPORTED
