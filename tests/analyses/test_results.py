"""A result's type is all that its readers go by, so nothing of it can go missing in silence."""

import json
import re
from typing import get_args

import pytest
from jinja2 import UndefinedError, nodes

from hwsweep.analyses.across.result import HeldOutPlatform
from hwsweep.analyses.cards import read_result
from hwsweep.analyses.placement.result import Placements
from hwsweep.analyses.registry import ANALYSES
from hwsweep.dataset.description import Dataset
from hwsweep.dataset.records import Record
from hwsweep.errors import HwsweepError
from hwsweep.learn.results import ProtocolScores, Scores
from hwsweep.publish.figure_kinds import ANALYSIS_SECTIONS
from hwsweep.publish.page import environment
from hwsweep.report.declarations import TEMPLATES
from hwsweep.report.results import PlatformResults

HEADING = {"format_version": 1, "job": "across", "platform": "a", "hardware": None}
HEADING |= {"counter_source": "papi", "seed": 0, "versions": {}}
NOTHING = {"unavailable": "Why not."}
TRANSFER = {"trained_on": ["b"], "counters": ["x"], "unknown_regions": [], "regions": ["r"]}
# What the templates use beside results: the platform, `loop`, builtin types and shared macros.
OTHER_NAMES = {
    *(*dir(PlatformResults), *PlatformResults.__annotations__, *Dataset.model_fields, *ANALYSES),
    *("first", "last", "length", "items", "values", "get", "count", "split", "any", "disturbed"),
    *("threads", "affinity", "schedule", "chunk", "ensemble", "usable_counters"),
    *re.findall(r"macro (\w+)", "".join(p.read_text() for p in TEMPLATES.glob("*.html"))),
}
# The analyses whose results a section's template shows beside its own.
ALSO_SHOWN = {"minimal": ["identify"], "tune": ["settings"]}


def names_in(kind, seen=()):
    """Of the fields and properties of every record that this type can hold."""
    if kind in seen:
        return set()
    names, inner = set(), get_args(kind)
    if isinstance(kind, type) and issubclass(kind, Record):
        kind.model_rebuild()
        names = {*kind.model_fields, *dir(kind)} - set(dir(Record))
        inner = [field.annotation for field in kind.model_fields.values()]
    return names.union(*(names_in(each, (*seen, kind)) for each in inner))


def names_used(template):
    tree = environment().parse(template.read_text())
    used = {each.attr for each in tree.find_all(nodes.Getattr)}
    for each in tree.find_all(nodes.Filter):
        paths = [given.value for given in each.kwargs if given.key == "attribute"]
        paths += each.args[:1] if each.name in ("selectattr", "rejectattr", "groupby") else []
        used |= {name for path in paths for name in path.value.split(".")}
    return used


@pytest.mark.parametrize("name", [n for n, each in ANALYSIS_SECTIONS.items() if each.template])
def test_a_template_names_only_fields_that_exist_even_in_a_branch_that_no_test_takes(name):
    shown = [ANALYSES[each].result.load() for each in (name, *ALSO_SHOWN.get(name, ()))]
    used = names_used(ANALYSIS_SECTIONS[name].template) - OTHER_NAMES
    assert used
    assert used - set().union(*map(names_in, shown)) == set()


@pytest.mark.parametrize(
    "probe",
    [
        "scores.f1 is defined",
        "scores.f1 is none",
        "scores.f1 | default(0)",
        "[scores] | selectattr('f1', 'none') | list",
    ],
)
def test_a_template_cannot_pass_over_a_renamed_field(probe):
    class Renamed(Record):
        f_one: float

    template = environment().from_string("{{ %s }}" % probe)  # noqa: UP031
    assert template.render(scores=Scores(accuracy=1, precision=1, recall=1, f1=1, roc_auc=1))
    with pytest.raises(UndefinedError, match="f1"):
        template.render(scores=Renamed(f_one=1))


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        (HeldOutPlatform, HEADING | NOTHING),
        (HeldOutPlatform, HEADING | TRANSFER | NOTHING),
        (ProtocolScores, NOTHING),
        (ProtocolScores, NOTHING | {"held_out": ["L1", "L2"]}),
        (ProtocolScores, NOTHING | {"cross_validation": NOTHING}),
    ],
)
def test_a_result_without_scores_keeps_its_keys(kind, stored):
    assert kind.model_validate(stored).as_json() == stored


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (None, "Cannot read"),
        ('{"job": "acr', "is damaged"),
        ("[1]", "is damaged"),
        (json.dumps(HEADING | NOTHING), r"is another job's \(job: "),
        (json.dumps(HEADING | {"job": "placement", "specification": "A100"}), "spaces: Field req"),
        (json.dumps(HEADING | {"format_version": 2}), "of a newer hwsweep"),
    ],
)
def test_a_damaged_or_foreign_result_is_refused_by_name(tmp_path, text, problem):
    path = tmp_path / "card.json"
    if text:
        path.write_text(text)
    with pytest.raises(HwsweepError, match=problem) as refusal:
        read_result(path, Placements)
    assert str(path) in str(refusal.value)
