"""One offload job: what a GPU platform gains over each CPU platform that has the same suite."""

from typing import Any

import pandas as pd

from hwsweep.analyses.analysis import CARD
from hwsweep.analyses.checkpoints import new_card, save_checkpoint
from hwsweep.analyses.counter_groups import CounterGroups
from hwsweep.analyses.minimal import ADVISOR
from hwsweep.analyses.offload import hosts
from hwsweep.analyses.offload import scores as offload_scores
from hwsweep.analyses.offload.cases import paired_cases
from hwsweep.analyses.offload.scores import MODEL, ROOFLINE, WITH, WITHOUT, break_even
from hwsweep.analyses.platforms import Platforms
from hwsweep.dataset.description import read_dataset
from hwsweep.dataset.labels import THREADS
from hwsweep.files import read_json
from hwsweep.learn.offload import OffloadModel
from hwsweep.learn.roofline import Roofline
from hwsweep.project.study import Study
from hwsweep.store.counter_names import instructions_among
from hwsweep.store.schema import COUNTER


def learn_offload(study: Study, gpu: str) -> None:
    """A model for each CPU lies in a folder of its name. The card above them serves the report."""
    folder, pairs = study.layout.model(gpu, "offload"), []
    for cpu in hosts(Platforms(study), gpu):
        card, models = _for_pair(study, cpu, gpu)
        save_checkpoint(folder / cpu, card, models)
        pairs.append(card)
    save_checkpoint(folder, new_card(study, gpu, "offload") | {"pairs": pairs})


def _counters(study: Study, cpu: str, usable: list[str]) -> list[str]:
    """The minimal set where there is one, so that one run of a program gives them."""
    path = study.layout.model(cpu, "minimal") / ADVISOR / CARD
    chosen = read_json(path).get("counters") if path.exists() else None
    return [name for name in chosen or usable if name in usable]


def _for_pair(study: Study, cpu: str, gpu: str) -> tuple[dict[str, Any], object | None]:
    dataset, hardware = read_dataset(study.layout, cpu), read_dataset(study.layout, gpu).hardware
    device = hardware.model_dump() if hardware else None
    counters, seed = _counters(study, cpu, dataset.usable_counters), study.config.seed
    features = [COUNTER + name for name in counters]
    cases, unpaired = paired_cases(study, cpu, gpu, features)
    card = new_card(study, cpu, "offload") | {"gpu": gpu, "device": device, "unpaired": unpaired}
    if cases.empty:
        reason = f"No computation has times at the same size on both {cpu} and {gpu}."
        return card | {"unavailable": reason}, None

    predictions = offload_scores.held_out(cases, features, seed)
    scores = offload_scores.scores(predictions, seed) if len(predictions) else []
    answer = offload_scores.answer(predictions, scores)
    if answer == ROOFLINE:
        counters, features = [], []
    models = {
        precision: OffloadModel(rows, features, seed)
        for precision, rows in cases.groupby("precision")
    }
    instructions = instructions_among(dataset.counters)
    needed = [*counters, *filter(None, [instructions])]
    measured = _measured(cases[cases["is_fastest"]].sort_values(["region", "precision", "side"]))
    return card | {
        "counters": CounterGroups.of(study, cpu).describe(needed)["events"] if needed else [],
        "instructions": instructions,
        "references": dataset.references,
        "answer": answer,
        "has_model": any(each["method"] == MODEL for each in scores),
        "held_out": offload_scores.folds_of(cases)[1],
        "folds": int(predictions["fold"].nunique()) if scores else 0,
        "scores": scores,
        "ceilings": [_ceilings(precision, model.roofline) for precision, model in models.items()],
        "break_even": _break_even(measured),
        "measured": measured.to_dict("records"),
        "predictions": predictions.to_dict("records"),
    }, models


def _measured(cases: pd.DataFrame) -> pd.DataFrame:
    """Speed-ups, with the least and the most that the two sides' rounds would give."""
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


def _break_even(measured: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {
            "region": region,
            "precision": precision,
            **{
                transfers: break_even(list(each["side"]), list(each["speedup"]))
                for transfers, each in rows.groupby("transfers")
            },
        }
        for (region, precision), rows in measured.groupby(["region", "precision"])
    ]


def _ceilings(precision: str, roofline: Roofline) -> dict[str, Any]:
    return {
        "precision": precision,
        "cpu": {
            name: max(getattr(each, name) for each in roofline.cpu.values())
            for name in roofline.gpu._fields
        },
        "gpu": roofline.gpu._asdict(),
        "launch_s": roofline.launch_s,
        "link_latency_s": roofline.link_latency_s,
        "link_bytes_per_s": roofline.link_bytes_per_s,
    }
