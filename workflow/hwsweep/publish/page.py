"""The report: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined
from PIL import Image

from hwsweep.dataset.labels import setting_name
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.dataset.noise import AGREEMENT, PUBLISHED_COUNTER_CV
from hwsweep.dataset.quality import KEPT
from hwsweep.dataset.records import Record, Unavailable
from hwsweep.publish.figure_files import IndexEntry
from hwsweep.publish.figure_kinds import ANALYSIS_SECTIONS, KINDS
from hwsweep.report.dataset_findings import portability
from hwsweep.report.declarations import TEMPLATES, Section
from hwsweep.report.results import PlatformResults
from hwsweep.report.sections import LEADING, PORTABILITY, QUALITY
from hwsweep.report.selection import NO_COUNTERS
from hwsweep.report.wording import FILTERS
from hwsweep.study.config import Config
from hwsweep.study.objectives import OBJECTIVES

# Of a figure on the page, and as it is stored there: sharp on dense screens too.
_SHOWN_PER_INCH, _STORED_PER_INCH = 140, 220


class _Picture(NamedTuple):
    uri: str
    width: int
    height: int


def _picture(path: Path) -> _Picture:
    """With a palette it is a quarter of the size, which keeps a large study's page quick."""
    with Image.open(path) as image:
        inches = [pixels / image.info["dpi"][0] for pixels in image.size]
        width, height = (round(each * _STORED_PER_INCH) for each in inches)
        small = image.convert("RGB").resize((width, height), Image.Resampling.HAMMING)
    png = io.BytesIO()
    small.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(png, "png")
    uri = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return _Picture(uri, *(round(each * _SHOWN_PER_INCH) for each in inches))


class _Undefined(StrictUndefined):
    """A field that a result lacks fails at once. Even `is none` or `default` would hide it."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        if isinstance(self._undefined_obj, Record):
            self._fail_with_undefined_error()


def environment() -> Environment:
    templates = Environment(
        # A section's template has a whole path.
        loader=FunctionLoader(lambda name: (TEMPLATES / name).read_text("utf-8")),
        autoescape=True,
        undefined=_Undefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= FILTERS
    templates.tests["unavailable"] = lambda found: isinstance(found, Unavailable)
    templates.globals |= {
        "setting_name": setting_name,
        "agreement": AGREEMENT,
        "published_cv": PUBLISHED_COUNTER_CV,
        "kept": KEPT,
        "objectives": OBJECTIVES,
        "near_best": NEAR_BEST,
        "no_counters": NO_COUNTERS,
    }
    return templates


def render_page(
    config: Config,
    platforms: Sequence[PlatformResults],
    index: Sequence[IndexEntry],
    figures: Path,
    versions: Mapping[str, str],
) -> str:
    across, shown = figures / "portability.csv", set()

    def picture(name: str) -> _Picture:
        shown.add(name)
        return _picture(figures / f"{name}.png")

    sections = {each.name: list(_sections(each, index)) for each in platforms}
    shared = portability(pd.read_csv(across)) if across.exists() else ()
    absent = (
        section.when_absent
        for name, section in ANALYSIS_SECTIONS.items()
        if all(name in each.analysed and not each.analysed[name] for each in platforms)
    )
    return (
        environment()
        .get_template("page.html")
        .render(
            config=config,
            platforms=platforms,
            sections=sections,
            quality=QUALITY,
            comparisons=[name for name, kind in KINDS.items() if kind.spec.compares_platforms],
            absent=list(filter(None, absent)),
            findings={
                each.name: [
                    (s.anchor, found) for s in sections[each.name] for found in s.findings(each)
                ]
                for each in platforms
            },
            shared_findings=[(PORTABILITY.anchor, each) for each in shared],
            index=[entry for entry in index if not KINDS[entry.kind].spec.is_table],
            picture=picture,
            shown=shown,
            versions=versions,
        )
    )


def _sections(platform: PlatformResults, index: Sequence[IndexEntry]) -> Iterator[Section]:
    yield from LEADING
    drawn = {each.kind for each in index if each.platform == platform.name and not each.lacking}
    for name, section in ANALYSIS_SECTIONS.items():
        if name not in platform.analysed:
            continue
        if section.when_absent is None or platform.analysed[name]:
            yield section
        elif figures := [spec for spec in section.figures if spec.name in drawn]:
            yield Section(section.anchor, section.link, section.title, figures=figures)
