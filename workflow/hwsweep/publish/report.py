"""The report job."""

from dataclasses import replace

from hwsweep.files import read_json
from hwsweep.jobs.own_files import write_own
from hwsweep.jobs.versions import all_versions
from hwsweep.project.imports import all_platforms
from hwsweep.project.study import Study
from hwsweep.publish.privacy import Anonymiser
from hwsweep.publish.results import read_results
from hwsweep.report.page import render_page


def write_report(study: Study) -> None:
    """People pass it on, so it holds nothing private."""
    anonymiser = Anonymiser(study)
    platforms = [read_results(study, name) for name in all_platforms(study)]
    platforms = [replace(each, dataset=anonymiser.json(each.dataset)) for each in platforms]
    index = anonymiser.json(read_json(study.layout.figure_index))
    page = render_page(study.config, platforms, index, study.layout.figures, all_versions())
    write_own(study.layout.results, {study.layout.report.name: page.encode()})
