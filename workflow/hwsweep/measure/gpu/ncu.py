"""Nsight Compute: its command line, its output, and what its errors mean."""

import csv
import math
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hwsweep.measure.gpu.failures import CountersUnavailable
from hwsweep.measure.gpu.obstacles import MISSING_NCU
from hwsweep.measure.processes import output_of

_TIMEOUT_S = 120
# A kernel's name, and its counts.
Launch = tuple[str, dict[str, float]]


@dataclass(frozen=True)
class Ncu:
    path: str
    version: str

    @classmethod
    def find(cls) -> Self:
        homes = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH")] + ["/usr/local/cuda"]
        folders = [*os.get_exec_path(), *(f"{home}/bin" for home in homes if home)]
        for path in filter(None, (shutil.which("ncu", path=folder) for folder in folders)):
            # A well-known tool for npm has the same name.
            said = output_of(path, "--version", timeout_s=_TIMEOUT_S)
            if "Nsight Compute" in said and (version := re.search(r"Version ([\d.]+)", said)):
                return cls(path, version[1])
        raise CountersUnavailable(MISSING_NCU)

    def _command(self, *options: str) -> list[str]:
        # A config.ncu-cfg in the user's home could otherwise skip launches or lock the clocks.
        own_settings = ["--config-file", "off"] if self.version >= "2023.1" else []
        return [self.path, *own_settings, *options]

    def launcher(self, events: Sequence[str], log: Path) -> list[str]:
        return self._command(
            *("--csv", "--page", "raw", "--print-units", "base"),
            *("--log-file", str(log)),
            # The times are taken with free clocks too, and MIG allows nothing else.
            *("--clock-control", "none"),
            # Each replay must start from the same caches, or the passes would disagree.
            *("--cache-control", "all"),
            # The worker marks the launches that count.
            *("--profile-from-start", "off"),
            *("--target-processes", "all"),
            *("--metrics", ",".join(events)),
        )

    def metrics(self, device: int) -> tuple[str, ...]:
        """Without suffixes such as .sum, which take minutes to list. Empty if unknown."""
        query = self._command("--query-metrics", "--csv", "--devices", str(device))
        listed = output_of(*query, timeout_s=_TIMEOUT_S)
        return tuple(dict.fromkeys(re.findall(r'^"?(\w+__\w+)[" ]', listed, re.MULTILINE)))


def launches(log: str) -> list[Launch]:
    """Of the raw page, in the order in which they ran. A row that was cut short is left out."""
    header: list[str] = []
    found = []
    for cells in csv.reader(line for line in log.splitlines() if re.fullmatch('".*"', line)):
        if "Kernel Name" in cells:
            header = cells
        elif len(cells) == len(header):
            row = dict(zip(header, cells, strict=True))
            # The row of units has no kernel.
            if kernel := _function(row["Kernel Name"]):
                found.append((kernel, {name: _number(row[name]) for name in row if "__" in name}))
    return found


def _function(name: str) -> str:
    """Of a template it is written as `void reduce<float, (int)256>(T1 *, int)`."""
    return re.split(r"[<(]", name)[0].strip().rpartition(" ")[2]


def _number(text: str) -> float:
    """Older versions group thousands, and some values bear a warning or a list of instances."""
    number = re.fullmatch(r"(?:\(!\) *)?(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)(?: .*)?", text)
    return float(number[1].replace(",", "")) if number else math.nan


def errors(log: str) -> str:
    """On one line. A message may go on in lines that have no mark."""
    found = re.findall(r'^==ERROR==(.*(?:\n(?![="]).*)*)', log, re.MULTILINE)
    return " ".join(" ".join(dict.fromkeys(found)).split())


def refused_events(said: str, events: Sequence[str]) -> list[str]:
    """Those that its errors name: unknown ones, or under MIG those of a shared unit."""
    if not re.search(r"Failed to (find|access)[\w ]* metric", said):
        return []
    named = {name.rstrip(".") for name in re.findall(r"[\w.]+", said.replace("\\.", "."))}
    return [event for event in events if event in named] or [
        event
        for event in events
        if any(name.split(".")[0] == event.split(".")[0] for name in named)
    ]
