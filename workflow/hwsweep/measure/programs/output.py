"""What a run printed: its metrics, and whether it passed its check."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from glob import glob
from pathlib import Path

from hwsweep.measure.harness import RegionFailure
from hwsweep.measure.processes import last_words
from hwsweep.study.placeholders import Placeholders

# Of each stream, from its start and from its end.
MOST_BYTES = 32 << 20
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def printed(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MOST_BYTES)
        if (size := file.seek(0, os.SEEK_END)) > 2 * MOST_BYTES:
            # Whole lines, so that no number is cut in two.
            file.seek(size - MOST_BYTES)
            content = content[: content.rfind(b"\n") + 1] + file.read().partition(b"\n")[2]
        else:
            file.seek(len(content))
            content += file.read()
    return _COLOUR.sub("", re.sub(r"\r\n?", "\n", content.decode(errors="replace")))


def end_of(path: Path) -> str:
    with path.open("rb") as file:
        return last_words(file)[-300:]


def versions(folder: Path, patterns: Iterable[str]) -> dict[Path, tuple[int, int]]:
    """Of the files that match. Only one whose version a run changes is that run's output."""
    paths = (folder / name for each in patterns for name in glob(each, root_dir=folder))  # noqa: PTH207
    return {p: (p.stat().st_mtime_ns, p.stat().st_size) for p in sorted(paths) if p.is_file()}


def _matches(pattern: str, streams: Sequence[str], names: Placeholders) -> list[str]:
    """In the first stream that has any."""
    compiled = re.compile(names.text(pattern, re.escape), re.MULTILINE)
    return next(filter(None, map(compiled.findall, streams)), [])


def require_pattern(pattern: str, streams: Sequence[str], names: Placeholders) -> None:
    if not _matches(pattern, streams, names):
        raise RegionFailure("wrong_result", f"the output lacks '{pattern}'. {_end(streams)}")


def read_metrics(
    patterns: Mapping[str, str], streams: Sequence[str], names: Placeholders
) -> dict[str, float]:
    """The last of several counts, since a program prints its result after its progress."""
    metrics = {}
    for name, pattern in patterns.items():
        if not (found := _matches(pattern, streams, names)):
            cause = f"the metric {name} was not found: the output lacks '{pattern}'"
            raise RegionFailure("run_failed", f"{cause}. {_end(streams)}")
        if not math.isfinite(number := _number(found[-1].strip())):
            cause = f"the metric {name} is '{found[-1][:40]}', which is no finite number"
            raise RegionFailure("run_failed", cause)
        metrics[name] = number
    return metrics


def _number(text: str) -> float:
    text = text.rstrip(",;.")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text):
        text = text.replace(",", "")
    # Fortran writes 1.5D+03, and 1.5+100.
    parts = re.fullmatch(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eEdD]([+-]?\d+)|([+-]\d{3}))?", text)
    return float(f"{parts[1]}e{parts[2] or parts[3] or 0}") if parts else math.nan


def _end(streams: Sequence[str]) -> str:
    words = " ".join(next(filter(str.strip, streams), "")[-1000:].split())
    return f"It ends: {words[-120:]}" if words else "It is empty"
