"""From the model's predicted regrets to advice that a person can act on."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hwsweep.advice.directives import static_chunk
from hwsweep.advice.document import Advice, Applied, Region, Setting
from hwsweep.advice.profile import Profile
from hwsweep.advice.schedules import runtime_schedule
from hwsweep.learn.likeness import Resemblance
from hwsweep.learn.sweeps import LOG_INSTRUCTIONS, Floats, log_instructions
from hwsweep.store.schema import COUNTER
from hwsweep.study.objectives import PI

# A predicted gain below this is within the sweeps' noise, and not worth an edit.
_WORTH_AN_EDIT = np.log(1.05)
# Waiting shows uneven work only in a call that is long beside a team's start.
_UNEVEN, _LONG_CALL_S = 0.25, 100e-6
# Handing out an iteration takes about 0.1 µs, which is 5% of this.
_LONG_ITERATION_S = 2e-6
_LIKELY, _UNLIKELY = 0.75, 0.4
# Of the time in regions, the most that may have no prediction if the program is to have one.
_MOST_UNPREDICTED = 0.2
_KEEPS_ITS_TEAM = {
    "threadprivate": "only if it shares no threadprivate data with regions of another team size",
    "omp_set_num_threads": "the program calls omp_set_num_threads, and may rest on that",
}


@dataclass(frozen=True)
class Room:
    """What the program may use."""

    threads: int
    # Processes that were all bound alike would share the same cores.
    may_bind: bool = True
    # OMP_SCHEDULE as the program had it.
    runtime_schedule: str | None = field(default_factory=lambda: os.environ.get("OMP_SCHEDULE"))


def add_advice(advice: Advice, profile: Profile, model: Any, room: Room) -> None:
    regret_model, regions = model[advice.objective], profile.regions
    for region in regions:
        region.schedule = runtime_schedule(region, room.runtime_schedule)
    rows = profile.signatures.reindex(columns=sorted({*profile.signatures, *regret_model.features}))
    rows[LOG_INSTRUCTIONS] = log_instructions(rows)
    needed = [COUNTER + name for name in advice.counters]
    counted = rows.reindex(columns=needed).notna().all(axis=1).to_numpy()
    if profile.is_partial:
        # The model takes typical values for the counters that are missing.
        counted = np.array([bool(region.calls and not region.notes) for region in regions])
    for region in (each for each, has in zip(regions, counted, strict=True) if not has):
        if region.nested_calls and not region.calls:
            region.notes = ["It runs only inside other regions, whose time and counts include it."]
        region.notes = region.notes or ["Its counters could not be read."]
    if not counted.any():
        return
    rows, regions = rows[counted], [each for each, has in zip(regions, counted, strict=True) if has]
    settings = regret_model.settings.astype({"threads": int, "chunk": int})
    too_many = settings["threads"] > max(room.threads, settings["threads"].min())
    # A margin holds the advice back, and is no time that could be gained.
    expected = np.where(
        too_many, np.inf, regret_model.predict_log_regret(rows) - regret_model.margins
    )
    predicted, margins = expected.copy(), pd.Series(regret_model.margins)
    of_team = margins.groupby([settings["threads"], settings["affinity"]]).transform("min")
    for number, region in enumerate(regions):
        # What the run itself shows of the schedule is not in doubt, as the model's guess is.
        is_shown = _allow_for_uneven_work(region, settings, expected[number])
        predicted[number] = expected[number] + (of_team if is_shown else margins)
    chances, likeness = regret_model.chance_near_best(rows), model["likeness"].of(rows)
    for region, regrets, likely, chance, resemblance in zip(
        regions, predicted, expected, chances, likeness, strict=True
    ):
        chosen = _choose(region, settings, regrets, room)
        region.speedup = _speedup(region, settings, likely, chosen, advice.objective)
        _rate(region, resemblance, float(chance[chosen]), advice)
        if profile.is_partial:
            region.confidence = "low"
    advice.environment = _for_all(regions, settings, predicted, room)
    advice.preload_environment = _beside_preloading(regions)


def beat_fixed_setting(advice: Advice) -> bool:
    """Whether the model clearly did, on regions that it never saw."""
    strict = advice.strict_regret
    return bool(strict and np.log(strict["fixed"] / strict["advice"]) > _WORTH_AN_EDIT)


def program_speedup(advice: Advice) -> float | None:
    """By Amdahl's law, with all of the advice. None if too much of it would be a guess."""
    regions = [region for region in advice.regions if region.calls]
    # A file's shares leave out the time between regions.
    if not advice.command or any(region.share is None for region in regions):
        return None
    shares = [(region.share or 0, region.speedup) for region in regions]
    unknown = sum(share for share, speedup in shares if not speedup)
    if unknown >= _MOST_UNPREDICTED * sum(share for share, _ in shares):
        return None
    left = 1 - sum(share * (1 - 1 / speedup) for share, speedup in shares if speedup)
    return 1 / left if left > 0 else None


def _allow_for_uneven_work(region: Region, settings: pd.DataFrame, regrets: Floats) -> bool:
    """Counts are summed over the threads, so the model cannot see it. Says whether it may be."""
    thread_seconds = (region.seconds or 0) * (region.threads or 1)
    is_hidden = (
        _running_schedule(region) == "dynamic"
        and 0 < _LONG_ITERATION_S * region.iterations < thread_seconds
    )
    is_seen = region.idle > _UNEVEN and (region.seconds or 0) > _LONG_CALL_S * region.calls
    if is_hidden:
        # Dynamic costs it little, and may be hiding uneven work. Nothing else can promise more.
        teams = [settings["threads"], settings["affinity"]]
        dynamic = (settings["schedule"] == "dynamic").to_numpy()
        regrets[dynamic] = pd.Series(regrets).groupby(teams).transform("min")[dynamic]
    if is_seen:
        region.notes.append(f"Its work is uneven: threads wait for {region.idle:.0%} of a call.")
        # Guided starts with the same large chunks as static.
        regrets[(settings["threads"] > 1) & (settings["schedule"] != "dynamic")] -= np.log1p(
            -region.idle
        )
    return is_hidden or is_seen


def _running_schedule(region: Region) -> str | None:
    """Its kind, without the chunk."""
    return region.schedule and region.schedule.partition(",")[0]


def _own_schedules(region: Region) -> set[str]:
    """Those of its loops. GCC compiles a static one without a trace, so that is the default."""
    return {"runtime", "dynamic", "guided"}.intersection(region.has or ()) or {"static"}


def _without_edit(region: Region, settings: pd.DataFrame) -> Any:
    own = _own_schedules(region)
    same = settings["schedule"].isin(own) & ((settings["chunk"] == 0) | (own != {"static"}))
    # No chunk means 1 under dynamic and guided.
    if (exact := same & settings["chunk"].clip(lower=1).isin(region.chunks)).any():
        same = exact
    return np.asarray(same | ("runtime" in own) | (not same.any()))


def _other_chunk(region: Region, best: Setting) -> str | None:
    """The chunk that its source fixes, if the advice has another."""
    if best.threads == 1 or not best.schedule:
        return None
    if _own_schedules(region) == {"static"}:
        written = static_chunk(region)
        return written if written != str(best.chunk) else None
    return next((str(each) for each in region.chunks if each != max(best.chunk, 1)), None)


def _setting(settings: pd.DataFrame, number: int, room: Room) -> Setting:
    row = settings.iloc[number]
    return Setting(
        threads=int(row["threads"]),
        affinity=row["affinity"]
        if room.may_bind and row["affinity"] in ("close", "spread")
        else None,
        schedule=row["schedule"] if row["schedule"] in ("static", "dynamic", "guided") else None,
        chunk=int(row["chunk"]),
    )


def _plainest(settings: pd.DataFrame, regrets: Floats, now: str | None = None) -> int:
    """Of the settings as good as the best at its thread count, close and static come first.

    But a schedule that runs `now` comes before static, since it may be evening out the work.
    """
    best = int(regrets.argmin())
    alone = settings["threads"][best] == 1
    rivals = settings[
        (settings["threads"] == settings["threads"][best])
        & np.isfinite(regrets)
        & (alone | (regrets <= regrets[best] + _WORTH_AN_EDIT))
    ]
    plain = (rivals["schedule"] == "static") & (rivals["chunk"] == 0)
    if not alone and now != "static" and (rivals["schedule"] == now).any():
        plain = rivals["schedule"] == now
    order = pd.DataFrame(
        {"a": ~plain, "b": rivals["affinity"] != "close", "c": regrets[rivals.index]}
    )
    return int(order.sort_values(["a", "b", "c"]).index[0])


def _choose(region: Region, settings: pd.DataFrame, regrets: Floats, room: Room) -> int:
    """Fills in the region's advice, and returns its row of the settings."""
    as_it_is = np.where(_without_edit(region, settings), regrets, np.inf)
    as_it_is = as_it_is if np.isfinite(as_it_is).any() else regrets
    own, has = _own_schedules(region), region.has or []
    now = _running_schedule(region)
    reachable, ideal = _plainest(settings, as_it_is, now), _plainest(settings, regrets)
    edit = as_it_is.min() > regrets.min() + _WORTH_AN_EDIT and settings["threads"][ideal] > 1
    edit = edit and not _without_edit(region, settings)[ideal]
    chosen = ideal if edit else reachable
    best = region.advice = _setting(settings, chosen, room)
    # Its own chunk has worked, and the study may not have swept it.
    stays = now != "static" and best.schedule == now
    if stays or (not edit and "runtime" not in own and best.schedule not in own):
        best.schedule, best.chunk = None, 0
    clauses = [f"num_threads({best.threads})"]
    if best.threads > 1:
        clauses += [f"proc_bind({best.affinity})"] * bool(best.affinity)
        clauses += [f"schedule({best.schedule_text})"] * bool(best.schedule)
    region.clauses = " ".join(clauses)
    if region.has is None:
        if edit:
            region.notes.append("Write the schedule, unless its loops say schedule(runtime).")
        return chosen
    applied = region.applied = Applied(**_setting(settings, reachable, room).model_dump())
    if stays or "runtime" not in own:
        applied.schedule, applied.chunk = None, 0
    if edit:
        region.needs_edit.append(f"schedule({best.schedule_text}) on its loop, if it has one")
    elif chunk := _other_chunk(region, best):
        region.needs_edit.append(
            f"schedule({best.schedule_text}): its source fixes a chunk of {chunk}"
        )
    if "num_threads" in has and best.threads != region.threads:
        region.needs_edit.append(f"{clauses[0]}: it has a num_threads or if clause of its own")
    elif reasons := [reason for trait, reason in _KEEPS_ITS_TEAM.items() if trait in has]:
        applied.threads = None
        if best.threads != region.threads:
            region.needs_edit.append(f"{clauses[0]}: {reasons[0]}")
    if "proc_bind" in has and best.affinity and best.threads > 1:
        region.needs_edit.append(f"proc_bind({best.affinity}): it has that clause of its own")
    return chosen


def _speedup(
    region: Region, settings: pd.DataFrame, regrets: Floats, chosen: int, objective: str
) -> float | None:
    """None if the study swept nothing like the way that it runs now."""
    assert region.advice
    now = (settings["threads"] == region.threads).to_numpy() & np.isfinite(regrets)
    if region.threads != 1 and region.schedule:
        kind, _, chunk = region.schedule.partition(",")
        now &= (settings["schedule"] == kind).to_numpy()
        now = _narrowed(now, settings["chunk"].clip(lower=1) == int(chunk or 1))
    elif region.threads != 1:
        now &= _without_edit(region, settings)
    if not now.any() or (now[chosen] and _other_chunk(region, region.advice)):
        return None
    # How its threads are bound now is not known, so no gain is claimed from binding them.
    now = _narrowed(now, settings["affinity"] == settings["affinity"][chosen])
    gain = 0 if now[chosen] else regrets[now].min() - regrets[chosen]
    if objective == PI.name:
        # Pi is threads × time².
        gain = (gain + np.log(region.advice.threads / (region.threads or 1))) / 2
    return round(float(np.exp(gain)), 3)


def _narrowed(rows: Any, wanted: pd.Series) -> Any:
    """To those that are wanted, if any is."""
    both = rows & wanted.to_numpy()
    return both if both.any() else rows


def _rate(region: Region, resemblance: Resemblance, chance: float, advice: Advice) -> None:
    region.likeness, region.chance_near_best = resemblance.degree, round(chance, 3)
    region.resembles = None if resemblance.degree == "unlike" else resemblance.region
    if resemblance.work:
        region.notes.append(
            f"A call does far {resemblance.work} work than any in training. Sweep "
            f"{'larger' if resemblance.work == 'more' else 'smaller'} sizes for surer advice."
        )
    if region.nested_calls:
        region.notes.append("Its calls inside other regions are neither counted nor steered.")
    is_proven = beat_fixed_setting(advice)
    if resemblance.degree == "unlike" or chance < _UNLIKELY:
        region.confidence = "low"
    elif resemblance.degree == "close" and chance >= _LIKELY and is_proven and not resemblance.work:
        region.confidence = "high"
    else:
        region.confidence = "medium"


def _for_all(
    regions: list[Region], settings: pd.DataFrame, predicted: Floats, room: Room
) -> dict[str, str]:
    """The one setting that costs least, with each region weighted by its time."""
    costs, teams = np.zeros(len(settings)), [settings["threads"], settings["affinity"]]
    for region, regrets in zip(regions, predicted, strict=True):
        if "runtime" not in _own_schedules(region):
            own = pd.Series(np.where(_without_edit(region, settings), regrets, np.nan))
            regrets = own.groupby(teams).transform("min").fillna(pd.Series(regrets)).to_numpy()
        # Its time now stands for that of its best setting at the thread count that it ran on.
        now = regrets[(settings["threads"] == region.threads) & np.isfinite(regrets)]
        costs += (region.seconds or 1) * np.exp(regrets - (now.min() if len(now) else 0))
    # The dearest region comes first. Two runtimes in one process have different defaults.
    running = [kind for kind in map(_running_schedule, regions) if kind]
    best = _setting(settings, _plainest(settings, np.log(costs), next(iter(running), None)), room)
    found = {"OMP_NUM_THREADS": str(best.threads)}
    if best.affinity and best.threads > 1:
        found |= {"OMP_PROC_BIND": best.affinity, "OMP_PLACES": "cores"}
    if best.schedule and any(kind != best.schedule for kind in running):
        found["OMP_SCHEDULE"] = best.schedule_text
    return found


def _beside_preloading(regions: list[Region]) -> dict[str, str]:
    """A region never gets more threads than the program's most, and binding needs places."""
    applied = [region.applied for region in regions if region.applied]
    most, found = max((each.threads or 0 for each in applied), default=0), {}
    if most > max(region.threads or 0 for region in regions):
        found["OMP_NUM_THREADS"] = str(most)
    if bindings := [each.affinity for each in applied if each.affinity and each.threads != 1]:
        found |= {"OMP_PROC_BIND": bindings[0], "OMP_PLACES": "cores"}
    return found
