"""The report: one HTML file that needs nothing else."""

import base64
import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined
from PIL import Image

from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.dataset.noise import AGREEMENT, PUBLISHED_COUNTER_CV
from hwsweep.dataset.quality import KEPT
from hwsweep.dataset.records import Record, Unavailable
from hwsweep.publish.answers import PlacedFinding, answers
from hwsweep.publish.figure_files import IndexEntry
from hwsweep.publish.figure_kinds import ANALYSIS_SECTIONS, KINDS
from hwsweep.report.application_tables import best_tables
from hwsweep.report.comparison_findings import comparison, portability
from hwsweep.report.declarations import TEMPLATES, Section
from hwsweep.report.recommendations import Recommendation, on_page
from hwsweep.report.results import PlatformResults
from hwsweep.report.sections import APPLICATIONS, LEADING, PORTABILITY, QUALITY, SETTINGS
from hwsweep.report.selection import NO_COUNTERS, regions_on_page
from hwsweep.report.terms import TERMS, with_term_links
from hwsweep.report.trust import trust
from hwsweep.report.wording import FILTERS
from hwsweep.study.config import Config
from hwsweep.study.objectives import objective_named

# Of a figure on the page, and as it is stored there: sharp on dense screens too.
_SHOWN_PER_INCH, _STORED_PER_INCH = 140, 220
# A wider figure has a row of the page to itself.
_WIDE_INCHES = 4.5


class _Picture(NamedTuple):
    uri: str
    width: int
    height: int
    is_wide: bool


def _picture(path: Path) -> _Picture:
    """With a palette it is a quarter of the size, which keeps a large study's page quick."""
    with Image.open(path) as image:
        inches = [pixels / image.info["dpi"][0] for pixels in image.size]
        width, height = (round(each * _STORED_PER_INCH) for each in inches)
        small = image.convert("RGB").resize((width, height), Image.Resampling.HAMMING)
    png = io.BytesIO()
    small.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(png, "png")
    width, height = (round(each * _SHOWN_PER_INCH) for each in inches)
    uri = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return _Picture(uri, width, height, inches[0] > _WIDE_INCHES)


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
        "agreement": AGREEMENT,
        "published_cv": PUBLISHED_COUNTER_CV,
        "kept": KEPT,
        "objective_named": objective_named,
        "best_tables": best_tables,
        "regions_on_page": regions_on_page,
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
    shown = set()

    def picture(name: str) -> _Picture:
        shown.add(name)
        return _picture(figures / f"{name}.png")

    parts = {each.name: _platform_part(each, platforms, index) for each in platforms}
    across = (
        PlacedFinding(finding, (), PORTABILITY.anchor)
        for name, findings in (("platform_ratios", comparison), ("portability", portability))
        if any(entry.name == name and not entry.lacking for entry in index)
        for finding in findings(pd.read_csv(figures / f"{name}.csv"))
    )
    main, further = answers([*across, *(each for p in parts.values() for each in p.findings)])
    absent = (
        section.when_absent
        for name, section in ANALYSIS_SECTIONS.items()
        if all(name in each.analysed and not each.analysed[name] for each in platforms)
    )
    templates, script = environment(), (TEMPLATES / "table.js").read_text("utf-8")
    page = templates.get_template("page.html").render(
        config=config,
        platforms=platforms,
        parts=parts,
        criteria=_criteria(platforms, parts),
        main_answers=main,
        further_answers=further,
        quality=QUALITY,
        comparisons=[name for name, kind in KINDS.items() if kind.spec.compares_platforms],
        absent=list(filter(None, absent)),
        index=[entry for entry in index if not KINDS[entry.kind].spec.is_table],
        picture=picture,
        shown=shown,
        versions=versions,
        terms=TERMS,
        script=script,
        # The page's policy lets no other script run.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return with_term_links(page)


class _PlatformPart(NamedTuple):
    sections: list[Section]
    # Those that have nothing to show, and are folded away.
    idle: list[Section]
    findings: list[PlacedFinding]
    best: list[Recommendation]
    best_left_out: int


def _platform_part(
    platform: PlatformResults, platforms: Sequence[PlatformResults], index: Sequence[IndexEntry]
) -> _PlatformPart:
    drawn = {
        each.kind
        for each in index
        if each.platform == platform.name and not (each.lacking or KINDS[each.kind].spec.is_table)
    }
    sections, idle, findings = [], [], [(QUALITY.anchor, trust(platform, platforms))]
    for section in _sections(platform, drawn):
        found = list(section.findings(platform))
        has_figures = drawn & {spec.name for spec in section.figures}
        # The table of best settings is that section's evidence, and stands with the answers.
        if has_figures or (found and section is not SETTINGS):
            sections.append(section)
        elif section is not APPLICATIONS:
            idle.append(section)
        findings += [("" if section is SETTINGS else section.anchor, each) for each in found]
    placed = [
        PlacedFinding(each, (platform.title,), f"of-{platform.name}:{anchor}" if anchor else "best")
        for anchor, each in findings
    ]
    return _PlatformPart(sections, idle, placed, *on_page(platform))


def _criteria(
    platforms: Sequence[PlatformResults], parts: Mapping[str, _PlatformPart]
) -> dict[tuple[str, str], list[str]]:
    """The platforms by objective and baseline. Empty if one has several, which takes columns."""
    found: dict[tuple[str, str], list[str]] = {}
    for each in platforms:
        own = {(row.objective.best, row.gain_over) for row in parts[each.name].best}
        if len(own) > 1:
            return {}
        for criterion in own:
            found.setdefault(criterion, []).append(each.title)
    return found


def _sections(platform: PlatformResults, drawn: set[str]) -> Iterator[Section]:
    yield from LEADING
    for name, section in ANALYSIS_SECTIONS.items():
        if name not in platform.analysed:
            continue
        if section.when_absent is None or platform.analysed[name]:
            yield section
        elif figures := [spec for spec in section.figures if spec.name in drawn]:
            yield Section(section.anchor, section.link, section.title, figures=figures)
