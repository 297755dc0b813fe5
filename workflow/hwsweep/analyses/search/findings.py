"""How many tries each search needs, in plain sentences."""

from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd

from hwsweep.analyses.search import SMALL_SPACE
from hwsweep.analyses.search.result import RegionSearch, ReplayedSize
from hwsweep.report.findings import Finding, holding, time_doubts
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted


def findings(results: PlatformResults) -> Iterator[Finding]:
    searches = results.all_of(RegionSearch)
    if not (sweeps := [size for search in searches for size in search.sizes]):
        return
    seeds = next(each.done.seeds for each in searches if each.done)

    def finding(sentence: str, among: list[ReplayedSize]) -> Finding:
        basis = (
            f"Medians of {seeds} seeds, as a geometric mean over {counted(len(among), 'sweep')}."
        )
        small = max(each.configurations for each in among) < SMALL_SPACE
        doubts = holding((small, "These spaces are too small to tell the searches apart."))
        return Finding(sentence, basis, doubts + time_doubts(results))

    tries = _mean_tries(sweeps)
    rival = (
        f"OpenTuner needs {tries['opentuner']}, and random" if "opentuner" in tries else "Random"
    )
    yield finding(
        f"The Tuner comes within 5% of the best in {tries['tuner']} tries. "
        f"{rival} search{' needs' * ('opentuner' not in tries)} {tries['random']}.",
        sweeps,
    )
    if helped := [each for each in sweeps if each.history]:
        tries = _mean_tries(helped)
        plain = tries.get("sorted_by_history")
        yield finding(
            f"With history, the Tuner needs {tries['tuner_with_history']} in place of "
            f"{tries['tuner']} tries."
            + (f" A plain sort by that history needs {plain}." if plain else ""),
            helped,
        )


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
