"""What the cost model's placements cost, in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from hwsweep.analyses.placement.result import Placements
from hwsweep.report.findings import Finding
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
        f"The cost model {verdict} one fixed placement. Its choice takes {model:.3f}× as long as "
        f"the best placement, and the fixed one {fixed:.3f}×, on average over "
        f"{counted(len(ratios), 'launch shape')}."
    )
    basis = "The cost model sees no measured time."
    yield Finding("Can the best memory for each array be predicted?", sentence, basis)
