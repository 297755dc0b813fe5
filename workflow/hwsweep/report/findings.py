"""An answer to one of the reader's questions in plain sentences, and the words that they share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from hwsweep.errors import and_more
from hwsweep.learn.results import Evaluation

# The page opens with these, and any other question follows them.
WHICH_SETTINGS = "Which settings should I use?"
WHAT_GAIN = "What do they gain?"
WHICH_COUNTERS = "Which counters do I need?"
CAN_I_TRUST = "Can I trust this?"
MAIN_QUESTIONS = (WHICH_SETTINGS, WHAT_GAIN, WHICH_COUNTERS, CAN_I_TRUST)

ONE_ROUND = "It takes two rounds to test for ties. With only one, a small lead may be noise."
TIMED_OUT = "A configuration that timed out might have won."

# Of an accuracy's 95% interval.
_WIDE = 0.1


@dataclass(frozen=True)
class Finding:
    question: str
    # The conclusion first.
    sentence: str
    basis: str = ""
    # What speaks against this finding alone. A whole platform's caveats are in trust.py.
    doubts: list[str] = field(default_factory=list)
    # A list that the sentence introduces.
    lines: list[str] = field(default_factory=list)


def holding(*doubts: tuple[object, str]) -> list[str]:
    return [text for holds, text in doubts if holds]


def span(values: Collection[float], pattern: str = "{:.2f}") -> str:
    low, high = (pattern.format(each) for each in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b, c, d and 5 more"."""
    if len(names) < 2 or len(names) > most:
        return ", ".join(names[:most]) + and_more(names, most)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def accuracy_interval(result: Evaluation) -> str:
    low, high = result.accuracy_interval
    wide = " wide," * (high - low > _WIDE)
    return f"The 95% interval is{wide} {percentage(low)} to {percentage(high)}."


def percentage(value: float) -> str:
    """Never 100% for less than all."""
    return f"{value:.0%}" if value < 0.99 or value == 1 else f"{min(value, 0.999):.1%}"
