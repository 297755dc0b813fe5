"""The report job."""

from dataclasses import replace

from hwsweep.files import read_json
from hwsweep.report.page import render_page
from hwsweep.tasks.imports import all_platforms
from hwsweep.tasks.own_files import write_own
from hwsweep.tasks.privacy import Anonymiser
from hwsweep.tasks.results import read_results
from hwsweep.tasks.study import Study
from hwsweep.tasks.versions import all_versions


def write_report(study: Study) -> None:
    """People pass it on, so it holds nothing private."""
    anonymiser = Anonymiser(study)
    platforms = [read_results(study, name) for name in all_platforms(study)]
    platforms = [replace(each, dataset=anonymiser.json(each.dataset)) for each in platforms]
    index = anonymiser.json(read_json(study.layout.figure_index))
    page = render_page(study.config, platforms, index, study.layout.figures, all_versions())
    write_own(study.layout.results, {study.layout.report.name: page.encode()})
