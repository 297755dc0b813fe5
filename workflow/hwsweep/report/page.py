"""The report: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from hwsweep.dataset.fastest import NEAR_BEST
from hwsweep.dataset.labels import setting_name
from hwsweep.dataset.noise import AGREEMENT, PUBLISHED_COUNTER_CV
from hwsweep.dataset.quality import KEPT
from hwsweep.report.figures import offload, placement
from hwsweep.report.findings import findings, portability
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import FILTERS
from hwsweep.study.config import Config

# Of a figure on the page, and as it is stored there: sharp on dense screens too.
_SHOWN_PER_INCH, _STORED_PER_INCH = 140, 220


def _picture(path: Path) -> dict[str, Any]:
    """With a palette it is a quarter of the size, which keeps a large study's page quick."""
    with Image.open(path) as image:
        inches = [pixels / image.info["dpi"][0] for pixels in image.size]
        width, height = (round(each * _STORED_PER_INCH) for each in inches)
        small = image.convert("RGB").resize((width, height), Image.Resampling.HAMMING)
    png = io.BytesIO()
    small.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(png, "png")
    return {
        "uri": "data:image/png;base64," + base64.b64encode(png.getvalue()).decode(),
        "width": round(inches[0] * _SHOWN_PER_INCH),
        "height": round(inches[1] * _SHOWN_PER_INCH),
    }


def environment() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= FILTERS
    templates.globals |= {
        "setting_name": setting_name,
        "agreement": AGREEMENT,
        "published_cv": PUBLISHED_COUNTER_CV,
        "kept": KEPT,
        "near_best": NEAR_BEST,
        "break_even_text": offload.break_even_text,
        "offload_needs": offload.NEEDS,
        "placement_needs": placement.NEEDS,
    }
    return templates


def render_page(
    config: Config,
    platforms: Sequence[PlatformResults],
    index: Sequence[Mapping[str, Any]],
    figures: Path,
    versions: Mapping[str, str],
) -> str:
    across = figures / "portability.csv"
    return (
        environment()
        .get_template("page.html")
        .render(
            config=config,
            platforms=platforms,
            findings={each.name: findings(each) for each in platforms},
            shared_findings=list(portability(pd.read_csv(across))) if across.exists() else [],
            index=index,
            picture=lambda name: _picture(figures / f"{name}.png"),
            versions=versions,
        )
    )
