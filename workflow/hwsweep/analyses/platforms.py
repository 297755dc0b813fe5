"""A study's platforms as the analyses see them, from the config and the imports' indexes alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hwsweep.project.imports import ImportedPlatform, imported_platforms, imported_region_folder
from hwsweep.project.study import Study
from hwsweep.regions.catalog import is_validation
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.gpu import GpuPlatform


@dataclass(frozen=True)
class Platforms:
    study: Study

    @cached_property
    def imported(self) -> dict[str, ImportedPlatform]:
        return imported_platforms(self.study)

    @property
    def names(self) -> list[str]:
        return [*self.study.config.platforms, *self.imported]

    def regions(self, platform: str) -> list[str]:
        measured = self.study.regions.get(platform)
        return list(self.imported[platform].regions if measured is None else measured)

    def may_have_counters(self, platform: str) -> bool:
        measured = self.study.config.platforms.get(platform)
        if isinstance(measured, GpuPlatform):
            return measured.has_counters
        return not measured or measured.counters != "none"

    def swept_regions(self, platform: str, configurations: int = 2) -> list[str]:
        """Those whose whole space is measured, unless it is known to be smaller than that."""
        measured = self.study.config.platforms.get(platform)
        if not measured:
            return sorted(self.imported[platform].tunable)
        if isinstance(measured, GpuPlatform):
            return self.regions(platform) if measured.search == "exhaustive" else []
        assert isinstance(measured, CpuPlatform)
        # `all` and `few` are known only on the node.
        threads = configurations if isinstance(measured.threads, str) else len(measured.threads)
        return self.regions(platform) if threads * len(measured.openmp) >= configurations else []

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
        forms = {name: each.form for name, each in self.study.config.platforms.items()}
        own = forms.get(platform)
        return [name for name in self.names if not own or forms.get(name, own) == own]


def region_folder(study: Study, platform: str, region: str) -> str:
    """Two levels deep, like a built-in region's name."""
    measured = platform in study.config.platforms
    return region if measured else f"imported/{imported_region_folder(region)}"
