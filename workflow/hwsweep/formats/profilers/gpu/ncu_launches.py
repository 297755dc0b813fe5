"""What Nsight Compute says of a launch, in its text or its CSV, as an execution."""

import re
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from hwsweep.formats.numbers import Numbers, is_missing, is_number
from hwsweep.formats.profilers.gpu.kernels import Kernel
from hwsweep.formats.profilers.printout import device_name, launch_size, listed
from hwsweep.formats.source import InputFile
from hwsweep.formats.units import in_base_units, in_seconds

# What tells one launch from another. A summary has no ID.
COLUMNS = (
    *("id", "processid", "processname", "hostname", "kernelname"),
    *("gridsize", "blocksize", "device", "cc"),
)
_DURATIONS = {
    *("Duration", "Duration (gpu__time_duration.sum)"),
    *("gpu__time_duration.sum", "gpu__time_duration"),
}


class Metric(NamedTuple):
    line: int
    section: str
    name: str
    unit: str
    text: str


@dataclass
class Launch:
    columns: dict[str, str]
    metrics: list[Metric] = field(default_factory=list)
    added: dict[str, str] = field(default_factory=dict)


def bare(text: str) -> str:
    """Without the warning mark before a value and the list of its instances after it."""
    bare = re.split(r"(?:^|(?<=\d) )[({]", text.removeprefix("(!)").strip(), maxsplit=1)[0]
    return "" if bare == "no data" else bare


class Converter:
    def __init__(self, source: InputFile, numbers: Numbers) -> None:
        self._source, self._numbers = source, numbers
        self._sections: dict[str, str] = {}
        self._texts: dict[str, None] = {}
        self._capabilities: set[str] = set()

    def execution(self, launch: Launch) -> Kernel:
        device, time_s = launch.columns["device"], None
        counters: dict[str, float | None] = {}
        for metric in launch.metrics:
            line, _, name, unit, text = metric
            if name == "device__attribute_display_name":
                device = text
            elif name in _DURATIONS:
                value = self._numbers.parse(text, line, name)
                seconds = in_seconds(self._source, value, unit, line)
                if time_s and seconds and abs(seconds / time_s - 1) > 0.01:
                    raise self._source.error(
                        "this launch already has another duration. "
                        "Keep the ID column, and a header above each run.",
                        line,
                    )
                time_s = time_s or seconds
            elif not (unit or is_number(text) or is_missing(text)):
                self._texts[name] = None
            elif not name.startswith("device__attribute_"):
                self._add(metric, counters)
        self._capabilities.add(launch.columns["cc"])
        return Kernel(
            region=launch.columns["kernelname"] or None,
            platform=device_name(device),
            size=launch_size(_shape(launch, counters, "grid"), _shape(launch, counters, "block")),
            time_s=time_s,
            counters=counters,
            counter_source="cupti",
            lines=(launch.metrics[0].line, launch.metrics[-1].line),
            run=launch.columns["processid"],
            command=launch.columns["processname"],
            added=launch.added,
        )

    def _add(self, metric: Metric, counters: dict[str, float | None]) -> None:
        line, section, name, unit, text = metric
        value = self._numbers.parse(text, line, name)
        # Two sections use this label. Its columns must not depend on which of them a file has.
        if name == "Memory Throughput" and unit != "%":
            name += " [byte/s]"
        elif "__" not in name and self._sections.setdefault(name, section) != section:
            name += f" [{section}]"
        name, value = in_base_units(self._source, name, value, unit)
        if counters.setdefault(name, value) != value:
            numbered = next(each for n in count(2) if (each := f"{name} #{n}") not in counters)
            self._source.note(f"a launch gives '{name}' again, which is kept as '{numbered}'")
            counters[numbered] = value

    def note_what_is_left_out(self) -> None:
        if self._texts:
            self._source.note(f"left out, since they hold text: {listed(self._texts)}")
        if len(self._capabilities) > 1:
            kinds = ", ".join(sorted(self._capabilities))
            self._source.note(f"the launches ran on different GPUs (compute capability {kinds})")


def _shape(launch: Launch, counters: dict[str, float | None], kind: str) -> list[str]:
    """Older versions give it only among the metrics."""
    if text := launch.columns[f"{kind}size"]:
        return re.findall(r"\d+", text)
    by_axis = [f"launch__{kind}_dim_{axis}" for axis in "xyz"]
    for names in (by_axis, [f"launch__{kind}_size"], [f"{kind.title()} Size"]):
        if all(sizes := [counters.get(name) for name in names]):
            return [f"{size:.0f}" for size in sizes]
    return []
