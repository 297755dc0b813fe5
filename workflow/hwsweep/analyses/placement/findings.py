"""What the cost model's placements cost, in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from hwsweep.analyses.placement.result import Placements
from hwsweep.report.findings import Finding, time_doubts
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted


def findings(results: PlatformResults) -> Iterator[Finding]:
    if not (compared := results.done(Placements)):
        return
    # A partial sweep may hold only what the model itself chose.
    whole = (each.done for each in compared.spaces if each.done and not each.partial)
    if not (ratios := [(row.model, row.best_fixed) for each in whole for row in each.regrets]):
        return
    model, fixed = pd.DataFrame(ratios).mean()
    verdict = "beats" if model < fixed else "does no better than"
    sentence = (
        f"In placing arrays, the cost model {verdict} one fixed placement: its choice takes "
        f"{model:.3f}× the best one's time, and the fixed one {fixed:.3f}×."
    )
    basis = f"The mean of {counted(len(ratios), 'launch shape')}. The model reads no time."
    yield Finding(sentence, basis, time_doubts(results))
