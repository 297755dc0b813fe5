"""From the names of two sides to the platforms that are set against each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hwsweep.commands.compare.history import CURRENT, listing, read_history
from hwsweep.commands.compare.imported import ImportedSource, read_imports
from hwsweep.commands.compare.measured import MeasuredSource
from hwsweep.commands.compare.names import SideName
from hwsweep.commands.compare.source import Source
from hwsweep.errors import HwsweepError
from hwsweep.project.imports import ImportedPlatform, folder_name
from hwsweep.project.study import Study, open_study


@dataclass
class StudyReader:
    root: Path
    # For its imports, which are read only if they are needed.
    scratch: Path
    separate_runs: bool

    @cached_property
    def study(self) -> Study:
        return open_study(self.root, partial=True)

    @cached_property
    def imports(self) -> dict[str, ImportedPlatform]:
        return read_imports(self.study, self.scratch)

    def sources(self, name: SideName) -> dict[str, Source]:
        """By platform. All that have rows under that name, unless it names one."""
        words = [word for word in name.words if word not in self.study.platforms]
        named = [word for word in name.words if word in self.study.platforms]
        if len(set(named)) > 1:
            raise HwsweepError(f"'{name.text}' names two platforms. Keep one.")
        found: dict[str, Source] = {
            platform: MeasuredSource(self.study, platform, words)
            for platform in named or self.study.platforms
        }
        found = {platform: source for platform, source in found.items() if source.sizes}
        picks = [word for word in words if word != CURRENT]
        if not named and not (picks and found):
            for platform, imported in self.imports.items():
                # Its name may hold an @, as a CPU's does.
                if not picks or folder_name("@".join(picks)) == platform:
                    cleaning = self.study.config.cleaning
                    found[platform] = ImportedSource(imported, cleaning, self.separate_runs)
        if not found:
            raise HwsweepError("\n".join(self._what_there_is(name)))
        return found

    def _what_there_is(self, name: SideName) -> Iterator[str]:
        study = self.study
        history = {s: m for each in study.platforms for s, m in read_history(study, each).items()}
        if not history and not self.imports:
            yield f"{self.root.absolute()} has no measurements yet. Run `hwsweep run collect`."
            return
        yield f"'{name.text}' names no study folder, and no measurement in {self.root.absolute()}."
        yield f"Its platforms are: {', '.join([*study.platforms, *self.imports])}."
        if history:
            yield "Name a measurement by its position, date, node or build:"
            yield from listing(history)


def platform_pairs(
    a: dict[str, Source], b: dict[str, Source]
) -> list[tuple[str | None, Source | None, Source | None]]:
    """By name, unless each side has just one. Then the name is None."""
    if len(a) == len(b) == 1:
        (ours,), (theirs,) = a.values(), b.values()
        return [(None, ours, theirs)]
    if not a.keys() & b.keys():
        raise HwsweepError(
            f"The sides share no platform's name: A has {', '.join(a)}, and B has {', '.join(b)}. "
            f"Add one to each side's name, as in @{next(iter(a))} and @{next(iter(b))}."
        )
    return [(name, a.get(name), b.get(name)) for name in a | b]
