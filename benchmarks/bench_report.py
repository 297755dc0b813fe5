"""The report of a SYNTHETIC study of the paper preset's shape: its size, and the time to open it.

No model is trained, so the page lacks their small figures and tables.
"""

import time
from pathlib import Path

from benchmarks.common import report
from testbed.paper_study import write_paper_study
from testbed.reports import in_browser, report_of
from testbed.studies import StudyFolder


def main(scratch: Path) -> None:
    study, seconds = write_paper_study(StudyFolder(scratch / "study")), {}
    began = time.perf_counter()
    report_of(study)
    figures = len(list(study.results.glob("figures/*.pdf")))
    report(f"seconds to draw {figures} figures and the page", time.perf_counter() - began)
    (scratch / "empty.html").write_text("<!doctype html><p>Nothing.")
    for page in [scratch / "empty.html", study.results / "report.html"] * 2:
        began = time.perf_counter()
        in_browser(page, scratch)
        seconds[page.stem] = time.perf_counter() - began
    report("the page, MB", (study.results / "report.html").stat().st_size / 1e6)
    note = f"({seconds['report']:.1f} s)"
    report(
        "opening it at three widths in Chromium, over an empty page",
        seconds["report"] / seconds["empty"],
        note=note,
    )
