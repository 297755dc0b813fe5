"""Definitions of the report's terms, and links to them. The manual's glossary has the same."""

import re
from html import escape
from typing import NamedTuple


class Term(NamedTuple):
    title: str
    # Of the words that link to it. None if they are too common, or too often mean something else.
    words: str | None
    definition: str

    @property
    def anchor(self) -> str:
        return "term-" + self.title.lower().replace(" ", "-")


TERMS = [
    Term(
        "Configuration",
        None,
        "One choice of a value for every parameter, such as 8 threads with the static schedule.",
    ),
    Term(
        "Default",
        r"[Tt]he default|default settings",
        "A run as a user would start it untuned: on all cores, unbound, with the static schedule.",
    ),
    Term(
        "Ensemble",
        r"ensemble",
        "Four models that vote: logistic regression, a random forest, XGBoost and TabNet.",
    ),
    Term(
        "F1",
        r"F1",
        "A score for a classifier, from 0 to 1, that counts both misses and false alarms. "
        "1 is perfect, and every class weighs the same.",
    ),
    Term(
        "Family",
        r"famil(?:y|ies)",
        "Regions so alike that a fair test holds them out together, such as gemm, 2mm and 3mm.",
    ),
    Term(
        "Fold",
        r"[Ff]olds?",
        "One turn of a test, in which a model is trained without some of the data and then scored "
        "on that data.",
    ),
    Term(
        "Label",
        r"labels?(?!\.csv)",
        "The configuration that hwsweep picks in a sweep, and that the models learn to predict. "
        "For OpenMP it picks the best thread count under the static schedule, and then the best "
        "setting at that count.",
    ),
    Term(
        "Pi",
        r"Pi",
        "An objective that weighs speed against the cores used: Pi(X) = X · T(X)² / T(1), where "
        "T(X) is the time on X threads. Lower is better. Doubling the threads lowers Pi only if "
        "the code then runs over 1.41 times as fast.",
    ),
    Term(
        "Platform", None, "One kind of machine or GPU in a study, under the name that you give it."
    ),
    Term(
        "Published protocol",
        r"published protocol",
        "The literature's way of scoring a model, on 30% of the shuffled rows. Repetitions of one "
        "configuration land on both sides, so it flatters the model.",
    ),
    Term(
        "Region",
        None,
        "A piece of code that is measured as one: an OpenMP parallel region, a GPU kernel, a "
        "marked part of a program, or a program's whole run.",
    ),
    Term(
        "Regret",
        r"[Rr]egret(?! model)",
        "How much worse a chosen configuration is than the best one, as a ratio of the objective. "
        "1 is perfect, and 1.2 is 20% worse.",
    ),
    Term(
        "Round",
        r"rounds?",
        "A share of a configuration's repetitions that runs in a fresh process. Rounds run at "
        "different times, so their differences show the noise.",
    ),
    Term(
        "Shard",
        r"shards?",
        "The measurements of one region at one size on one platform. It is the unit in which "
        "hwsweep measures, stores and resumes.",
    ),
    Term(
        "Signature",
        r"signatures?",
        "One row of all a configuration's counters, each divided by the cycles (or else the "
        "instructions or the time) of its own execution. It is what a model sees of a run.",
    ),
    Term(
        "Size",
        None,
        "A problem size. For a built-in region it names a working set by cache level: L1x0.5 is "
        "half of one core's L1 cache, and MEMx4 is four times all the node's L3.",
    ),
    Term(
        "Strict protocol",
        r"strict protocol",
        "Scoring a model on whole cache levels, sizes, families or platforms that it was not "
        "trained on. It shows what to expect on something new.",
    ),
    Term(
        "Sweep",
        r"sweeps?",
        "The timing of many configurations to compare them. Where sweeps are counted, each is one "
        "region at one size.",
    ),
    Term(
        "Tie",
        r"[Tt]ie[sd]?",
        "A configuration that is not significantly worse than the best, by Welch's test on the "
        "rounds with Holm's correction. The data cannot tell the two apart.",
    ),
    Term(
        "Tuner",
        r"Tuner",
        "hwsweep's search for a good configuration in few tries. It can start from history: "
        "sweeps of other platforms, regions or sizes.",
    ),
]

_ANY = "|".join(f"(?P<t{n}>{each.words})" for n, each in enumerate(TERMS) if each.words)
# Not within a name such as solver/sweep or fold=2.
_WORDS = re.compile(rf"(?<![\w/=.-])(?:{_ANY})(?![\w/=-])")
_TAG = re.compile(r"(<(/?)([!\w]+)[^>]*>)")
_PROSE, _HEADINGS, _LEFT_ALONE = {"p", "li", "figcaption"}, {"h2", "h3"}, {"a", "code"}


def with_term_links(html: str) -> str:
    """Links each term's first use under a heading. All text in `html` must be escaped already."""
    parts, linked, in_prose, left_alone = _TAG.split(html), set[Term](), 0, 0

    def link(found: re.Match[str]) -> str:
        if (term := TERMS[int(str(found.lastgroup)[1:])]) in linked:
            return found[0]
        linked.add(term)
        definition = escape(term.definition)
        return f'<a class="term" href="#{term.anchor}" title="{definition}">{found[0]}</a>'

    pieces = [parts[0]]
    for tag, closes, name, text in zip(*(parts[n::4] for n in range(1, 5)), strict=True):
        step = -1 if closes else 1
        in_prose += step * (name in _PROSE)
        left_alone += step * (name in _LEFT_ALONE)
        if name in _HEADINGS:
            linked.clear()
        pieces += [tag, _WORDS.sub(link, text) if in_prose and not left_alone else text]
    return "".join(pieces)
