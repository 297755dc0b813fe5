"""What a pilot has timed. It is saved as it comes, so a pilot that is cut short loses nothing.

Snakemake deletes the rule's output when a job fails, so until the end it lies in another file.
"""

from contextlib import suppress
from typing import Generic, TypeVar

from pydantic import BaseModel

from hwsweep.files import digest, read_json, write_json
from hwsweep.project.study import Study


class Pilot(BaseModel):
    """Each kind of platform adds what it times."""

    # While it is unfinished, a digest of the config's keys.
    keys: str = ""


P = TypeVar("P", bound=Pilot)


class PilotRecord(Generic[P]):
    """`content` is the latest pilot's, finished or not, and empty if there was none."""

    def __init__(self, study: Study, platform: str, kind: type[P]) -> None:
        self._output = study.layout.pilot(platform)
        self._unfinished = self._output.parent / "unfinished" / self._output.name
        keys = study.config.platforms[platform].model_dump(mode="json", exclude={"slurm"})
        self._keys = digest([keys, study.config.repetitions.max, study.config.rounds])
        self.content = self._read(kind)
        # Then the next pilot goes on from `content`. Under other keys it would mix two studies.
        self.is_unfinished = self._unfinished.exists() and self.content.keys == self._keys

    def _read(self, kind: type[P]) -> P:
        for path in (self._unfinished, self._output):
            # A damaged one only costs the estimate, until the next pilot.
            with suppress(FileNotFoundError, ValueError):
                return kind.model_validate(read_json(path))
        return kind()

    def save(self) -> None:
        write_json(self._unfinished, self.content.model_dump(mode="json") | {"keys": self._keys})

    def finish(self) -> None:
        write_json(self._output, self.content.model_dump(mode="json", exclude={"keys"}))
        self._unfinished.unlink(missing_ok=True)
