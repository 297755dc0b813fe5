"""The runs made so far, kept so that a tuning that was stopped does not make them again.

The search decides by its results alone. So it goes on by starting anew, and being given these.
"""

import pickle
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwsweep.advice.conditions import fingerprint
from hwsweep.files import digest, write_bytes


@dataclass(frozen=True)
class Entry:
    value: Any
    runs: int
    program_s: float
    wall_s: float
    # Fingerprints of the files that it rests on.
    inputs: dict[Path, str | None]
    # Files that then held what a faulty run wrote.
    tainted: set[Path]


class Journal:
    """Its folder is named by the command and by hwsweep's code, so no other version reads it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._asked = folder, Counter[str]()
        self._entries: dict[str, Entry] = {
            path.stem: pickle.loads(path.read_bytes()) for path in folder.glob("*.pickle")
        }
        inputs = {each for entry in self._entries.values() for each in entry.inputs.items()}
        if any(fingerprint(path) != was for path, was in inputs):
            self.remove()

    @property
    def runs(self) -> int:
        return sum(entry.runs for entry in self._entries.values())

    def key(self, request: object) -> str:
        """A request that is made again is for another run."""
        self._asked[name := repr(request)] += 1
        return digest([name, self._asked[name]])

    def get(self, key: str) -> Entry | None:
        return self._entries.get(key)

    def add(self, key: str, entry: Entry) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_bytes(self._folder / f"{key}.pickle", pickle.dumps(entry))

    def remove(self) -> None:
        self._entries = {}
        shutil.rmtree(self._folder, ignore_errors=True)
