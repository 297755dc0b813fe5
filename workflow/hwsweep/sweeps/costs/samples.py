"""What a pilot has timed. It is saved as it comes, so a pilot that is cut short loses nothing.

Snakemake deletes the rule's output when a job fails, so until the end it lies in another file.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from hwsweep.files import digest, read_json, write_json
from hwsweep.project.study import Study


def _unfinished(study: Study, platform: str) -> Path:
    path = study.layout.pilot(platform)
    return path.parent / "unfinished" / path.name


def pilot_content(study: Study, platform: str) -> dict[str, Any]:
    """Of the latest pilot, finished or not. Empty if there was none."""
    for path in (_unfinished(study, platform), study.layout.pilot(platform)):
        # A damaged one only costs the estimate, until the next pilot.
        with suppress(FileNotFoundError, ValueError):
            return dict(read_json(path))
    return {}


class PilotRecord:
    def __init__(self, study: Study, platform: str) -> None:
        self._unfinished, self._output = _unfinished(study, platform), study.layout.pilot(platform)
        keys = study.config.platforms[platform].model_dump(mode="json", exclude={"slurm"})
        self._keys = digest([keys, study.config.repetitions.max, study.config.rounds])
        self.content = pilot_content(study, platform)
        # Then the next pilot goes on from `content`. Under other keys it would mix two studies.
        self.is_unfinished = self._unfinished.exists() and self.content.get("keys") == self._keys

    def save(self, content: dict[str, Any]) -> None:
        write_json(self._unfinished, content | {"keys": self._keys})

    def finish(self, content: dict[str, Any]) -> None:
        write_json(self._output, content)
        self._unfinished.unlink(missing_ok=True)
