"""All platforms' findings, arranged by the question that they answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hwsweep.report.findings import (
    CAN_I_TRUST,
    MAIN_QUESTIONS,
    WHAT_GAIN,
    WHICH_COUNTERS,
    WHICH_SETTINGS,
    Finding,
    listed,
)

_UNANSWERED = {
    WHICH_SETTINGS: "There is nothing to choose yet. That needs usable times of two or more "
    "configurations of a region at one size.",
    WHAT_GAIN: "There is no gain to report, since there was nothing to choose from.",
    WHICH_COUNTERS: "None, for the best settings: those are measured directly. To choose counters "
    "for the models, hwsweep needs counters of two or more regions.",
    CAN_I_TRUST: "Nothing is measured or imported yet.",
}


@dataclass(frozen=True)
class PlacedFinding:
    finding: Finding
    # The titles of those that it holds for. One that compares platforms has none.
    platforms: tuple[str, ...]
    # Of its evidence on the page.
    anchor: str


class SharedNote(NamedTuple):
    text: str
    is_doubt: bool
    # Empty if it holds for all the answer's platforms.
    platforms: str


class Answer(NamedTuple):
    question: str
    findings: list[PlacedFinding]
    # What several of the findings rest on, or what speaks against them.
    shared: list[SharedNote]


def answers(findings: Sequence[PlacedFinding]) -> tuple[list[Answer], list[Answer]]:
    """To the main questions, and to any others."""
    by_question: dict[str, list[PlacedFinding]] = {question: [] for question in MAIN_QUESTIONS}
    for each in findings:
        by_question.setdefault(each.finding.question, []).append(each)
    found = [
        _answer(question, some or [PlacedFinding(Finding(question, _UNANSWERED[question]), (), "")])
        for question, some in by_question.items()
    ]
    return found[: len(MAIN_QUESTIONS)], found[len(MAIN_QUESTIONS) :]


def _answer(question: str, findings: Sequence[PlacedFinding]) -> Answer:
    """Nothing is said twice: a repeated note follows the findings, and equal findings merge."""
    findings = _merged(findings)
    counts = Counter(note for each in findings for note in _notes(each.finding))
    # Whole platforms' caveats are one list, however few platforms have each.
    repeated = [note for note, count in counts.items() if count > 1 or question == CAN_I_TRUST]
    shared = []
    for note in repeated:
        holders = _platforms([each for each in findings if note in _notes(each.finding)])
        is_doubt = any(note in each.finding.doubts for each in findings)
        scope = "" if holders == _platforms(findings) else listed(holders, len(holders))
        shared.append(SharedNote(note, is_doubt, scope))
    own = [replace(each, finding=_without(each.finding, repeated)) for each in findings]
    return Answer(question, _merged(own), shared)


def _merged(findings: Sequence[PlacedFinding]) -> list[PlacedFinding]:
    found: dict[str, list[PlacedFinding]] = {}
    for each in findings:
        found.setdefault(repr(each.finding), []).append(each)
    return [replace(same[0], platforms=_platforms(same)) for same in found.values()]


def _platforms(findings: Sequence[PlacedFinding]) -> tuple[str, ...]:
    return tuple(sorted({name for each in findings for name in each.platforms}))


def _notes(finding: Finding) -> list[str]:
    return list(dict.fromkeys(filter(None, (finding.basis, *finding.doubts))))


def _without(finding: Finding, notes: Sequence[str]) -> Finding:
    basis = "" if finding.basis in notes else finding.basis
    return replace(finding, basis=basis, doubts=[n for n in finding.doubts if n not in notes])
