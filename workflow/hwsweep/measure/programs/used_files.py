"""The user's files that only some of a program's builds or runs read, which no one trial shows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hwsweep.errors import HwsweepError
from hwsweep.measure.programs.inputs import named_files, stamp_of
from hwsweep.regions.own_files import content_hash
from hwsweep.regions.programs import SweptProgram
from hwsweep.study.placeholders import Placeholders, names_in


@dataclass
class UsedFiles:
    source: SweptProgram
    size: str
    # Each with its content's hash.
    hashes: dict[str, str]
    on_more: Callable[[dict[str, str]], None] = lambda _: None
    # Records that the stored rows are of other files. None where there are none to go on from.
    on_outdated: Callable[[], None] | None = None

    def note(self, found: dict[str, str]) -> None:
        for name in (name for name in found if self.hashes.get(name, found[name]) != found[name]):
            raise HwsweepError(
                f"{name} has changed since program {self.source.name} was probed. Run again, and "
                "leave it as it is meanwhile."
            )
        if found.keys() - self.hashes.keys():
            self.hashes |= found
            self.on_more(self.hashes)

    @contextmanager
    def noting(self, names: Placeholders) -> Iterator[None]:
        """Round a run. It notes the files that the run's values name, and those of its check."""
        program, root = self.source.program, self.source.root
        templates = [*program.command, *program.sizes[self.size], program.stdin or ""]
        templates = [each for each in templates if names_in([each])]
        templates += [*program.env.values(), *(program.check.command or ())]
        trial = self.source.trials.get(self.size)
        outputs = trial.writes or () if trial else ()
        found = [n for n in named_files(root, names.words(templates)) if n not in outputs]
        before = {name: stamp_of(root / name) for name in found}
        self._note_named(name for name in found if name in self.hashes)
        yield
        # One that the run changed is an output.
        self._note_named(n for n in found if n in self.hashes or before[n] == stamp_of(root / n))

    def _note_named(self, names: Iterable[str]) -> None:
        self.note({name: each for name in names if (each := content_hash(self.source.root / name))})
