"""Ordering the first tries by a study: its model's advice, and then what won in its sweeps."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hwsweep.advice.launch import cpu_name
from hwsweep.advice.model import find_model
from hwsweep.advice.tuning.model_team import Count, LoadedModel, ModelTeam, load
from hwsweep.advice.tuning.swept_teams import counts_here, covering, pick_of, read_times
from hwsweep.analyses.analysis import CARD
from hwsweep.analyses.cards import read_result
from hwsweep.analyses.minimal import ADVISOR
from hwsweep.analyses.minimal.result import AdvisorCard
from hwsweep.dataset.description import read_dataset
from hwsweep.dataset.labels import THREADS
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.measure.preload.recording import Recorded
from hwsweep.project.study import open_study
from hwsweep.study.hardware import Device, Hardware
from hwsweep.study.layout import Layout

# On other people's sweeps, five covering picks came within 5% of the best.
MOST_TEAMS = 5


class Team(NamedTuple):
    threads: int
    # close, spread, or None for unbound.
    affinity: str | None


class Proposal(NamedTuple):
    # Empty only if there are no sweeps, and the model had no region to advise on.
    teams: list[Team]
    # A sentence for the user, on what ordered them.
    source: str


@dataclass
class History:
    """One platform of a study."""

    platform: str
    here: Hardware
    # An import may not say.
    hardware: Hardware | None
    # As `read_times` gives them. Empty without usable sweeps.
    times: pd.DataFrame
    has_model: bool
    model: LoadedModel | None = None
    # Why a model that exists is not used.
    model_fault: str | None = None

    @property
    def is_this_cpu(self) -> bool:
        return self.hardware is not None and cpu_name(self.hardware) == cpu_name(self.here)

    @property
    def cpus(self) -> int:
        swept = int(self.times[THREADS].max()) if len(self.times) else 1
        return max(self.hardware.cpus if self.hardware else 1, swept)

    def propose(self, recorded: Recorded, most_threads: int, count: Count | None) -> Proposal:
        """`recorded` is a timed run of the program as it is. `count` is called at most once."""
        swept = [*self.times.get(THREADS, ()), *(self.model.thread_counts if self.model else ())]
        counts = counts_here(swept, self.cpus, most_threads)
        advised = self.model.advise(recorded, max(counts), count) if self.model else None
        picks = []
        if advised:
            # The model never goes below its own least count, which may be too many here.
            picks.append(pick_of(counts.get(advised.threads, most_threads), advised.affinity))
        if len(self.times):
            picks = covering(self.times, counts, picks, MOST_TEAMS)
        is_scaled = any(there != now for there, now in counts.items())
        return Proposal([Team(*each) for each in picks], self._source(advised, is_scaled))

    def _source(self, advised: ModelTeam | None, is_scaled: bool) -> str:
        orderers, remarks = [], []
        if advised and self.model:
            is_simulated = self.model.model.card.counter_source == "simulated"
            learnt = "trained on SIMULATED counters, " if is_simulated else ""
            given = "counters" if advised.from_counters else "times alone"
            orderers.append(f"the study's model ({learnt}given the regions' {given})")
        elif self.model:
            remarks.append("its model had no parallel region to advise on")
        if len(self.times):
            sweeps = len(self.times.drop_duplicates(["region", "size"]))
            whose = "its" if orderers else "the study's"
            orderers.append(f"{whose} {sweeps} sweep{'s' if sweeps > 1 else ''}")
        if not orderers:
            return f"The study has no sweeps of platform '{self.platform}', and {remarks[0]}."
        sentence = f"The first tries are ordered by {' and then '.join(orderers)}"
        sentence += f", from platform '{self.platform}'"
        if not self.is_this_cpu:
            cpu = f"another CPU: {self.hardware.model}" if self.hardware else "an unknown CPU"
            sentence += f" ({cpu})"
        if is_scaled:
            sentence += ", with thread counts scaled to fit here"
        if self.model_fault:
            remarks.append(f"its model could not be loaded ({self.model_fault.rstrip('.')})")
        return "; ".join([sentence, *remarks]) + "."


def open_history(root: Path, platform: str | None, here: Hardware) -> History:
    """Of several platforms, the one with this CPU, or else the nearest in size."""
    layout = open_study(root).layout
    folders = [*layout.dataset("").glob("*/"), *layout.models.glob("*/")]
    names = sorted({each.name for each in folders})
    if platform and names and platform not in names:
        raise HwsweepError(
            f"The study has no results of platform '{platform}'. {suggestion(platform, names)}"
        )
    found = [_read(layout, name, here) for name in names if platform in (None, name)]
    found.sort(key=lambda h: (not h.is_this_cpu, max(h.cpus / here.cpus, here.cpus / h.cpus)))
    for history in found:
        if history.has_model:
            try:
                history.model = load(find_model(root, history.platform, here))
            except HwsweepError as error:
                history.model_fault = str(error)
        if history.model or len(history.times):
            return history
    cause = next(
        (each.model_fault for each in found if each.model_fault),
        "Sweep two or more thread counts or affinities, and let `hwsweep run dataset` finish.",
    )
    where = f" on platform '{platform}'" if platform else ""
    raise HwsweepError(
        f"The study in {root.absolute()} has neither a finished OpenMP sweep nor a usable "
        f"model{where}. {cause} Or tune without a study."
    )


def _read(layout: Layout, platform: str, here: Hardware) -> History:
    hardware: Hardware | Device | None = None
    times, fault, has_model = pd.DataFrame(), None, False
    try:
        dataset = read_dataset(layout, platform)
        hardware = dataset.hardware
        times = read_times(layout, platform) if dataset.openmp_regions else times
    except FileNotFoundError:
        pass
    except (OSError, ValueError):
        raise HwsweepError(
            f"{layout.dataset(platform)} is damaged, or is of another release. "
            "`hwsweep run dataset --forceall` mends it."
        ) from None
    if (path := layout.model(platform, "minimal") / ADVISOR / CARD).exists():
        try:
            card = read_result(path, AdvisorCard)
            hardware, has_model = hardware or card.hardware, bool(card.done)
        except HwsweepError as error:
            fault = str(error)
    cpu = hardware if isinstance(hardware, Hardware) else None
    return History(platform, here, cpu, times, has_model, model_fault=fault)
