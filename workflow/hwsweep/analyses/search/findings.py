"""How many tries each search needs, in plain sentences."""

from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd

from hwsweep.analyses.search import SMALL_SPACE
from hwsweep.analyses.search.result import RegionSearch, ReplayedSize
from hwsweep.report.findings import Finding, holding
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted

_QUESTION = "How many tries does a search need?"


def findings(results: PlatformResults) -> Iterator[Finding]:
    searches = results.all_of(RegionSearch)
    if not (sweeps := [size for search in searches for size in search.sizes]):
        return
    seeds = next(each.done.seeds for each in searches if each.done)

    def finding(sentence: str, among: list[ReplayedSize]) -> Finding:
        basis = f"Each figure is the median of {seeds} seeds, as a geometric mean over the sweeps."
        small = max(each.configurations for each in among) < SMALL_SPACE
        doubts = holding((small, "These sweeps are too small to tell the searches apart."))
        return Finding(_QUESTION, sentence, basis, doubts)

    tries = _mean_tries(sweeps)
    yield finding(
        f"To come within 5% of the best, the Tuner needs {_tries(tries['tuner'])} "
        f"({counted(len(sweeps), 'sweep')}). Random search needs {tries['random']}"
        + (f", and OpenTuner {tries['opentuner']}." if "opentuner" in tries else "."),
        sweeps,
    )
    if helped := [each for each in sweeps if each.history]:
        tries = _mean_tries(helped)
        plain = tries.get("sorted_by_history")
        yield finding(
            f"With other sweeps as history, the Tuner needs {_tries(tries['tuner_with_history'])} "
            f"in place of {tries['tuner']} ({counted(len(helped), 'sweep')})."
            + (f" A plain sort by that history needs {plain}." if plain else ""),
            helped,
        )


def _tries(count: str) -> str:
    return "1 try" if count == "1" else f"{count} tries"


def _mean_tries(sweeps: list[ReplayedSize]) -> dict[str, str]:
    """Of the searches that all of them have: means compare only over the same sweeps."""
    runs = pd.DataFrame(
        {"method": name, "tries": found.tries, "reached": found.reached}
        for each in sweeps
        for name, found in each.methods.items()
    )
    return {
        name: f"{'' if each['reached'].all() else 'over '}{geometric_mean(each['tries']):.3g}"
        for name, each in runs.groupby("method")
        if len(each) == len(sweeps)
    }
