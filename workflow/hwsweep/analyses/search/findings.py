"""How many tries each search needs, in plain sentences."""

from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd

from hwsweep.analyses.search import SMALL_SPACE
from hwsweep.analyses.search.result import RegionSearch
from hwsweep.report.findings import Finding, holding, time_doubts
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted


def findings(results: PlatformResults) -> Iterator[Finding]:
    searches = results.all_of(RegionSearch)
    if not (sweeps := [size for search in searches for size in search.sizes]):
        return
    runs = pd.DataFrame(
        {"method": name, "tries": found.tries, "reached": found.reached}
        for each in sweeps
        for name, found in each.methods.items()
    )
    # Means compare only over the same sweeps.
    tries = {
        name: f"{'' if each['reached'].all() else 'over '}{geometric_mean(each['tries']):.3g}"
        for name, each in runs.groupby("method")
        if len(each) == len(sweeps)
    }
    helped, plain = tries.get("tuner_with_history"), tries.get("sorted_by_history")
    rival = (
        f"OpenTuner needs {tries['opentuner']}, and random" if "opentuner" in tries else "Random"
    )
    sentence = (
        f"The Tuner comes within 5% of the best in {tries['tuner']} tries"
        + (f", or {helped} with history" if helped else "")
        + (f", where a plain sort by that history needs {plain}" if plain else "")
        + f". {rival} search{' needs' * ('opentuner' not in tries)} {tries['random']}."
    )
    seeds = next(each.done.seeds for each in searches if each.done)
    basis = f"Medians of {seeds} seeds, as a geometric mean over {counted(len(sweeps), 'sweep')}."
    small = max(each.configurations for each in sweeps) < SMALL_SPACE
    doubts = holding((small, "These spaces are too small to tell the searches apart."))
    yield Finding(sentence, basis, doubts + time_doubts(results))
