"""Its part of the page."""

from pathlib import Path

from hwsweep.deferred import Deferred
from hwsweep.report.declarations import Section

SECTION = Section(
    "identification",
    template=Path(__file__).with_name("section.html"),
    findings=Deferred("hwsweep.analyses.across.findings:findings"),
    when_absent="",
)
