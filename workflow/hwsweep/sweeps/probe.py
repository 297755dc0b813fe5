"""The jobs on a platform's node before its sweep: the probe, and a pilot if one is asked for."""

from hwsweep.files import check_writable, write_json
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.probe_clock import SCREENING_S
from hwsweep.project.study import Study
from hwsweep.project.survey import survey
from hwsweep.sweeps.adoption import adopt_dependencies
from hwsweep.sweeps.sweeper import ProbeOptions, sweeper


def probe_platform(
    study: Study, name: str, remeasure: bool = False, most_s: float = SCREENING_S
) -> None:
    """Pins the identity under which each region is measured."""
    adopt_dependencies(study, name)
    states = survey(study, name)
    if not any(state.needs_node for state in states) and name not in study.programs_to_find():
        if not study.layout.probe(name).exists():
            write_json(study.layout.probe(name), {})
        return
    check_writable(study.layout.store)
    with modules_loaded(study.config.platforms[name].modules):
        sweeper(study, name).probe(study, name, states, ProbeOptions(remeasure, most_s))


def run_pilot(study: Study, name: str) -> None:
    """Its times are too few to publish, so they stay out of the store."""
    with modules_loaded(study.config.platforms[name].modules):
        sweeper(study, name).pilot(study, name)
