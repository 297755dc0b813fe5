"""The report job."""

from collections.abc import Collection
from dataclasses import replace

from hwsweep.analyses.registry import ANALYSES
from hwsweep.files import read_json
from hwsweep.freshness import all_versions
from hwsweep.jobs.own_files import write_own
from hwsweep.project.imports import all_platforms
from hwsweep.project.study import Study
from hwsweep.publish.figure_files import INDEX
from hwsweep.publish.page import render_page
from hwsweep.publish.privacy import Anonymiser
from hwsweep.publish.results import read_results


def write_report(study: Study, analyses: Collection[str] = ANALYSES) -> None:
    """People pass it on, so it holds nothing private."""
    anonymiser = Anonymiser(study)
    platforms = [read_results(study, name, analyses) for name in all_platforms(study)]
    platforms = [replace(each, dataset=anonymiser.record(each.dataset)) for each in platforms]
    index = INDEX.validate_python(anonymiser.json(read_json(study.layout.figure_index)))
    page = render_page(study.config, platforms, index, study.layout.figures, all_versions())
    write_own(study.layout.results, {study.layout.report.name: page.encode()})
