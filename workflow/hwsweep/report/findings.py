"""A platform's results in plain sentences, each with what speaks against it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

import pandas as pd

from hwsweep.dataset.noise import AGREEMENT
from hwsweep.dataset.quality import KEPT
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted

# Of an accuracy's 95% interval.
_WIDE = 0.1
_FEW_APPLICATIONS, _SMALL_SPACE = 6, 32


@dataclass(frozen=True)
class Finding:
    # The report's section that has the evidence.
    section: str
    sentence: str
    basis: str
    doubts: list[str] = field(default_factory=list)


def findings(results: PlatformResults) -> list[Finding]:
    parts = (_settings, _fastest, _identification, _across, _minimal, _advice, _search, _ladder)
    return [finding for part in (*parts, _offload, _placement) for finding in part(results)]


def _those(*doubts: tuple[object, str]) -> list[str]:
    return [text for holds, text in doubts if holds]


def _span(values: Any, pattern: str = "{:.2f}") -> str:
    low, high = (pattern.format(each) for each in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def _of_times(results: PlatformResults) -> list[str]:
    dataset = results.dataset
    spread = (dataset["round_agreement"] or {}).get("median", 1)
    return _those(
        (results.is_no_gpu, "The device is not a GPU."),
        (dataset["incomplete"], "The sweep is unfinished."),
        (spread > AGREEMENT, f"The times are noisy: rounds typically differ by {spread:.2f}×."),
        (results.labels["disturbed"].any(), "Some shards were disturbed."),
        (dataset["disturbed"], "Disturbed shards are left out."),
    )


def _of_counters(results: PlatformResults) -> list[str]:
    rows = results.dataset["quality"]["rows"]
    kept = rows.get(KEPT, 0) / max(sum(rows.values()), 1)
    return _those(
        (results.simulated, "The counters are simulated, and real ones will behave differently."),
        (results.dataset["incomplete"], "The sweep is unfinished."),
        (results.dataset["imported"] and kept < 0.75, f"Only {kept:.0%} of the rows are usable."),
    )


def _settings(results: PlatformResults) -> Iterator[Finding]:
    labels = results.labels
    if labels.empty or (labels["threads"].eq(1).all() and results.scaling["threads"].max() == 1):
        return
    objective = (
        "Pi, which weighs speed against cores" if labels["objective"].iloc[0] == "pi" else "time"
    )
    sentence = f"By {objective}, the best thread count is {_span(labels['threads'], '{}')}."
    if len(gains := labels["gain_over_default"][~labels["disturbed"].astype(bool)].dropna()):
        sentence += (
            f" The best settings run {geometric_mean(gains):.2f}× as fast as OpenMP's defaults on "
            f"average, and from {_span(gains, '{:.2f}×')} by region and size."
        )
    tested = labels[labels["rounds"] > 1]
    tied = (
        tested["tied_threads"].str.contains(" ") | tested["tied_settings"].str.contains(";")
    ).sum()
    basis = f"{counted(labels['region'].nunique(), 'region')}, in {counted(len(labels), 'sweep')}."
    doubts = _those(
        (tied > len(labels) / 4, f"In {tied} of them another choice is not significantly worse."),
        (len(tested) < len(labels), "Some have one round only, so ties cannot be tested."),
        (labels["disturbed"].any() and len(gains), "The gain leaves disturbed shards out."),
        (labels["capped"].any(), "A configuration that timed out might have won."),
    )
    yield Finding("settings", sentence, basis, doubts + _of_times(results))


def _fastest(results: PlatformResults) -> Iterator[Finding]:
    if (best := results.fastest).empty:
        return
    sentence = (
        f"The fastest configuration is {_span(best['gain_over_median'], '{:.2f}×')} as fast as "
        "the median one."
    )
    basis = (
        f"{counted(len(best), 'sweep')} of {_span(best['configurations'], '{:,}')} configurations."
    )
    doubts = _those(
        (best["partial"].any(), "Some spaces were only sampled, so their best may lie elsewhere."),
        (
            best["tied"].isna().any(),
            "Without several rounds, ties with the fastest cannot be tested.",
        ),
        ((best["gain_over_median"] > 100).any(), "A gain above 100× suggests faulty times."),
    )
    yield Finding("settings", sentence, basis, doubts + _of_times(results))


def _interval(result: dict[str, Any]) -> tuple[str, list[str]]:
    low, high = result["accuracy_interval"]
    text = f"The 95% interval is {_span((low, high), '{:.0%}')}."
    return text, _those((high - low > _WIDE, "That interval is wide."))


def _share(value: float) -> str:
    """Never 100% for less than all."""
    return f"{value:.0%}" if value < 0.99 or value == 1 else f"{min(value, 0.999):.1%}"


def _identification(results: PlatformResults) -> Iterator[Finding]:
    protocols, card = results.scored_protocols, results.card
    if not protocols:
        return
    strict = protocols.get("strict")
    result = strict or protocols["published"]
    ours, (basis, doubts) = result["scores"]["ensemble"], _interval(result)
    rival, theirs = max(result["scores"].items(), key=lambda each: each[1]["f1"])
    sentence = (
        f"From counters alone, the ensemble names the right one of {len(card['regions'])} regions "
        f"in {_share(ours['accuracy'])} of cases (F1 {ours['f1']:.3f})"
        + (f", for a {card['held_out_by']} that it never saw." if strict else ".")
    )
    if theirs["f1"] > ours["f1"] + 0.005:
        sentence += f" One member, {rival}, does better alone (F1 {theirs['f1']:.3f})."
    if strict and "published" in protocols:
        shuffled = protocols["published"]["scores"]["ensemble"]["accuracy"]
        basis += f" On shuffled rows, as in the literature, it is {_share(shuffled)}."
    doubts += _those(
        (not strict, "Only shuffled rows could be held out, which flatters."),
        (len(card["regions"]) < 4, "So few regions are easy to tell apart."),
    )
    yield Finding("identification", sentence, basis, doubts + _of_counters(results))


def _across(results: PlatformResults) -> Iterator[Finding]:
    if "scores" in (card := results.across or {}):
        accuracy, (basis, doubts) = card["scores"]["ensemble"]["accuracy"], _interval(card)
        sentence = (
            f"Trained on {counted(len(card['trained_on']), 'other platform')} alone, it is right "
            f"here in {_share(accuracy)} of cases."
        )
        yield Finding("identification", sentence, basis, doubts + _of_counters(results))


def _minimal(results: PlatformResults) -> Iterator[Finding]:
    card = results.minimal or {}
    if "ensemble" not in (strict := card.get("strict", {})):
        return
    ours, full = strict["ensemble"]["f1"], results.scored_protocols.get("strict")
    everything = full["scores"]["ensemble"]["f1"] if full else strict["all_counters"]
    sets = [set(fold["counters"]) for fold in strict["folds"]]
    sizes, final = list(map(len, sets)), len(card["counters"])
    sentence = (
        f"Sets of {_span(sizes, '{}')} of the {card['out_of']} counters score an F1 of {ours:.3f}, "
        f"and all of them {everything:.3f}."
    )
    basis = (
        f"Each of {len(sets)} folds chose its own set. The one chosen on all rows has {final}, "
        "and no score of its own."
    )
    doubts = _those(
        (everything - ours > card["tolerance"], "They give up more than the tolerance."),
        (final < max(sizes), "It is smaller than some that were scored."),
        (not set.intersection(*sets), "No counter is in every fold's set, so others would serve."),
    )
    yield Finding("counters", sentence, basis, doubts + _of_counters(results))


def _advice(results: PlatformResults) -> Iterator[Finding]:
    card = results.tuning or {}
    protocols = {name: each for name, each in card.get("protocols", {}).items() if "regret" in each}
    unseen = {"strict": "a family of regions that it never saw", "validation": "the NAS regions"}
    for name in (each for each in unseen if each in protocols):
        regret = protocols[name]["regret"]
        ours, fixed = regret[card["advice"]], regret["best fixed setting"]
        objective, wins = (
            "Pi" if card["objective"] == "pi" else "time",
            ours["mean"] < fixed["mean"],
        )
        sentence = (
            f"On {unseen[name]}, the advised settings cost {ours['mean']:.2f}× the best {objective}"
            f", which is {'less' if wins else 'no less'} than one fixed setting's "
            f"{fixed['mean']:.2f}×."
        )
        basis = f"A geometric mean over {counted(len(protocols[name]['shards']), 'sweep')}."
        overlap = not ours["interval"] or ours["interval"][1] >= fixed["interval"][0]
        doubts = _those((wins and overlap, "Their intervals overlap, so that may be chance."))
        doubts += [*_of_counters(results), *_of_times(results)]
        yield Finding("tuning", sentence, basis, list(dict.fromkeys(doubts)))


def _search(results: PlatformResults) -> Iterator[Finding]:
    sweeps = [size for search in results.searches for size in search["sizes"]]
    if not sweeps:
        return
    runs = pd.DataFrame(
        {"method": name, **found} for each in sweeps for name, found in each["methods"].items()
    )
    # Means compare only over the same sweeps.
    tries = {
        name: f"{'' if each['reached'].all() else 'over '}{geometric_mean(each['tries']):.3g}"
        for name, each in runs.groupby("method")
        if len(each) == len(sweeps)
    }
    helped = tries.get("tuner_with_history")
    rival = (
        f"OpenTuner needs {tries['opentuner']}, and random" if "opentuner" in tries else "Random"
    )
    sentence = (
        f"The Tuner comes within 5% of the best in {tries['tuner']} tries"
        + (f", or {helped} with the other platforms as history" if helped else "")
        + f". {rival} search{' needs' * ('opentuner' not in tries)} {tries['random']}."
    )
    seeds = next(each["seeds"] for each in results.searches if each["sizes"])
    basis = f"Medians of {seeds} seeds, as a geometric mean over {counted(len(sweeps), 'sweep')}."
    small = max(each["configurations"] for each in sweeps) < _SMALL_SPACE
    doubts = _those((small, "These spaces are too small to tell the searches apart."))
    yield Finding("search", sentence, basis, doubts + _of_times(results))


def _ladder(results: PlatformResults) -> Iterator[Finding]:
    if "rungs" not in (ladder := results.ladder or {}):
        return
    error = [rung["median_error"] for rung in ladder["rungs"]]
    sentence = (
        f"Run time is typically misjudged by {error[0]:.2f}× with nothing to go on, and by "
        f"{error[3]:.2f}× from cycles alone."
    )
    if error[4]:
        sentence += f" All counters give {error[4]:.2f}×{', so no gain' * (error[4] >= error[3])}."
    count = len(ladder["applications"])
    basis = (
        f"{ladder['configurations']:,} configurations of {count} applications, each left out in "
        "turn. Cycles and counters come from a run of the target itself."
    )
    doubts = _those((count < _FEW_APPLICATIONS, "That is too few applications for a test."))
    yield Finding("ladder", sentence, basis, doubts + _of_counters(results))


def _offload(results: PlatformResults) -> Iterator[Finding]:
    for pair in (each for each in results.offload if "measured" in each):
        rows = pd.DataFrame(pair["measured"])
        largest = rows[rows["side"] == rows.groupby("region")["side"].transform("max")]
        pays = (largest["speedup"] > 1).groupby([largest["transfers"], largest["region"]]).all()
        with_, without = pays.groupby("transfers").sum()
        sentence = (
            f"At their largest size, {with_} of {counted(rows['region'].nunique(), 'computation')} "
            f"gain from being offloaded from {pair['platform']}, and {without} without transfers."
        )
        basis = "The fastest configuration on each side, in every precision that was measured."
        if score := next((s for s in pair["scores"] if s["method"] == pair["answer"]), None):
            sentence += (
                f" The {pair['answer']} foresees an unseen one's speed-up to a factor of "
                f"{score['error']:.2f}, and its choices take {score['time_over_perfect']:.2f}× the "
                "time of perfect ones."
            )
        doubts = _those(
            (pair["counter_source"] == "simulated", "The CPU's counters are simulated."),
            (rows["partial"].any(), "Not every configuration was timed."),
            (rows["disturbed"].any(), "Some times were disturbed."),
            (pair["unpaired"], f"{counted(len(pair['unpaired']), 'size')} had no partner."),
        )
        yield Finding("offload", sentence, basis, _of_times(results) + doubts)


def _placement(results: PlatformResults) -> Iterator[Finding]:
    # A partial sweep may hold only what the model itself chose.
    compared = (results.placement or {}).get("spaces", ())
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
    yield Finding("placement", sentence, basis, _of_times(results))


def portability(table: pd.DataFrame) -> Iterator[Finding]:
    """From that figure's numbers."""
    pairs = table[table["tuned_on"] != table["run_on"]]
    if len(ratios := pairs["ratio"].dropna()):
        sentence = (
            f"One platform's best configuration takes {geometric_mean(ratios):.2f}× as long on "
            f"another as the best one there, and at worst {ratios.max():.2f}×."
        )
        doubts = _those(
            (
                len(ratios) < len(pairs),
                f"In {len(pairs) - len(ratios)} more it failed or has no time.",
            ),
            (ratios.max() > 100, "A ratio above 100 suggests faulty times."),
            ("notice" in table, "Not all of these are whole sweeps of real GPUs."),
        )
        yield Finding(
            "portability",
            sentence,
            f"A geometric mean over {counted(len(ratios), 'pair')}.",
            doubts,
        )
