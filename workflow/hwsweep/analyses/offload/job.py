"""One offload job: what a GPU platform gains over each CPU platform that it is paired with."""

from dataclasses import replace

import pandas as pd

from hwsweep.analyses.analysis import CARD
from hwsweep.analyses.cards import read_result
from hwsweep.analyses.checkpoints import save_checkpoint
from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.job import Job
from hwsweep.analyses.minimal import ADVISOR
from hwsweep.analyses.minimal.result import AdvisorCard
from hwsweep.analyses.offload import hosts, named_hosts
from hwsweep.analyses.offload import scores as offload_scores
from hwsweep.analyses.offload.cases import paired_cases
from hwsweep.analyses.offload.imported_pair import imported_pair
from hwsweep.analyses.offload.result import (
    WITH,
    WITHOUT,
    BreakEven,
    Ceilings,
    Gains,
    Offloading,
    Pair,
    Prediction,
    Rates,
    Speedup,
)
from hwsweep.analyses.offload.scores import MODEL, ROOFLINE, break_even
from hwsweep.analyses.platforms import Platforms
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.records import Unavailable
from hwsweep.learn.offload import OffloadModel
from hwsweep.learn.roofline import Roofline
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER


def learn_offload(job: Job) -> Offloading:
    """A model for each CPU lies in a folder of its name. The card above them serves the report."""
    gpu, device, pairs = job.platform, job.dataset.hardware, []
    for cpu in hosts(Platforms(job.study), gpu):
        host = replace(job, platform=cpu)
        learn = imported_pair if cpu in named_hosts(job.study, gpu) else _suite_pair
        found, models, unpaired = learn(host, gpu)
        pair = Pair(**dict(host.heading), gpu=gpu, device=device, unpaired=unpaired, outcome=found)
        save_checkpoint(job.folder / cpu, pair, models)
        pairs.append(pair)
    return Offloading(**dict(job.heading), pairs=pairs)


def _suite_pair(host: Job, gpu: str) -> tuple[Gains | Unavailable, object, list[str]]:
    cpu, counters = host.platform, _counters(host)
    cases, unpaired = paired_cases(host.study, cpu, gpu, [COUNTER + name for name in counters])
    if cases.empty:
        reason = f"No computation has times at the same size on both {cpu} and {gpu}."
        return Unavailable(reason=reason), None, unpaired
    return *_gains(host, cases, counters), unpaired


def _counters(host: Job) -> list[str]:
    """The minimal set where there is one, so that one run of a program gives them."""
    path = host.study.layout.model(host.platform, "minimal") / ADVISOR / CARD
    advisor = read_result(path, AdvisorCard).done if path.exists() else None
    usable = host.dataset.usable_counters
    return [name for name in (advisor and advisor.counters) or usable if name in usable]


def _gains(host: Job, cases: pd.DataFrame, counters: list[str]) -> tuple[Gains, object]:
    features, seed = [COUNTER + name for name in counters], host.study.config.seed
    predictions = offload_scores.held_out(cases, features, seed)
    scores = offload_scores.scores(predictions, seed) if len(predictions) else []
    answer = offload_scores.answer(predictions, scores)
    if answer == ROOFLINE:
        counters, features = [], []
    models = {
        precision: OffloadModel(rows, features, seed)
        for precision, rows in cases.groupby("precision")
    }
    instructions = instructions_among(host.dataset.counters)
    needed = [*counters, *filter(None, [instructions])]
    measured = _measured(cases[cases["is_fastest"]].sort_values(["region", "precision", "side"]))
    events = CounterGroups.of(host.study, host.platform).describe(needed).events if needed else []
    return Gains(
        counters=events,
        instructions=instructions,
        references=host.dataset.references,
        answer=answer,
        has_model=any(each.method == MODEL for each in scores),
        held_out=offload_scores.folds_of(cases)[1],
        folds=int(predictions["fold"].nunique()) if scores else 0,
        scores=scores,
        ceilings=[_ceilings(precision, model.roofline) for precision, model in models.items()],
        break_even=_break_even(measured),
        measured=[Speedup(**row) for row in measured.to_dict("records")],
        predictions=[Prediction(**row) for row in predictions.to_dict("records")],
    ), models


def _measured(cases: pd.DataFrame) -> pd.DataFrame:
    keys = ["region", "size", "precision", "side", "bytes", "partial", "disturbed"]
    return pd.concat(
        cases[keys].assign(
            threads=cases[THREADS],
            transfers=transfers,
            speedup=cases["cpu_s"] / (cases["gpu_s"] + moving),
            low=cases["cpu_least_s"] / (cases["gpu_most_s"] + moving),
            high=cases["cpu_most_s"] / (cases["gpu_least_s"] + moving),
        )
        for transfers, moving in ((WITH, cases["transfer_s"]), (WITHOUT, 0))
    )


def _break_even(measured: pd.DataFrame) -> list[BreakEven]:
    table = []
    for (region, precision), rows in measured.groupby(["region", "precision"]):
        ways = rows.groupby("transfers")
        crossings = {
            way: break_even(list(each["side"]), list(each["speedup"])) for way, each in ways
        }
        table.append(BreakEven(region=region, precision=precision, **crossings))
    return table


def _ceilings(precision: str, roofline: Roofline) -> Ceilings:
    return Ceilings(
        precision=precision,
        cpu=Rates(
            bytes_per_s=max(each.bytes_per_s for each in roofline.cpu.values()),
            operations_per_s=max(each.operations_per_s for each in roofline.cpu.values()),
        ),
        gpu=Rates(**roofline.gpu._asdict()),
        launch_s=roofline.launch_s,
        link_latency_s=roofline.link_latency_s,
        link_bytes_per_s=roofline.link_bytes_per_s,
    )
