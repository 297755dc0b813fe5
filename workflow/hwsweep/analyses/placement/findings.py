"""What the cost model's placements cost, in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from hwsweep.report.findings import (
    Finding,
    time_doubts,
)
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted


def findings(results: PlatformResults) -> Iterator[Finding]:
    # A partial sweep may hold only what the model itself chose.
    compared = (results.of("placement") or {}).get("spaces", ())
    spaces = [each for each in compared if each.get("scores") and not each["partial"]]
    if not spaces:
        return
    ratios = pd.DataFrame(row for each in spaces for row in each["regrets"])
    model, fixed = ratios["model"].mean(), ratios["best fixed"].mean()
    verdict = "beats" if model < fixed else "does no better than"
    sentence = (
        f"In placing arrays, the cost model {verdict} one fixed placement: its choice takes "
        f"{model:.3f}× the best one's time, and the fixed one {fixed:.3f}×."
    )
    basis = f"The mean of {counted(len(ratios), 'launch shape')}. The model reads no time."
    yield Finding(sentence, basis, time_doubts(results))
