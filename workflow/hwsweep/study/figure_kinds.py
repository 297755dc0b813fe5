"""The figures and tables that there are, and checking the config against them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hwsweep.errors import suggestion
from hwsweep.study.figures import ALL, SELECTORS, TARGETS, Choice


class Kind(NamedTuple):
    selectors: tuple[str, ...] = ()
    # The model job that it shows, if it needs more than the dataset.
    stage: str | None = None
    is_table: bool = False
    compares_platforms: bool = False


_SHARDS = ("regions", "sizes")
KINDS = {
    **dict.fromkeys(
        ("time", "speedup", "pi", "time_by_threads", "speedup_by_threads", "pi_by_threads"),
        Kind((*_SHARDS, "threads")),
    ),
    **dict.fromkeys(("best_threads", "best_affinity", "best_schedule"), Kind(_SHARDS)),
    **dict.fromkeys(("spread", "effects"), Kind(_SHARDS)),
    "portability": Kind(_SHARDS, compares_platforms=True),
    **dict.fromkeys(("correlation", "pca", "noise"), Kind((*_SHARDS, "counters"))),
    **dict.fromkeys(("members", "roc"), Kind(stage="identify")),
    **dict.fromkeys(("confusion", "confusion_published"), Kind(("regions",), "identify")),
    **dict.fromkeys(("counters", "counters_for_tuning"), Kind(stage="minimal")),
    "regret": Kind(_SHARDS, "tune"),
    "search": Kind(_SHARDS, "search"),
    **dict.fromkeys(("ladder", "cycles"), Kind(stage="ladder")),
    **dict.fromkeys(("offload", "offload_predicted"), Kind(_SHARDS, "offload")),
    "break_even": Kind(("regions",), "offload", is_table=True),
    "offload_scores": Kind(stage="offload", is_table=True),
    **dict.fromkeys(("placement", "placement_regret"), Kind(_SHARDS, "placement")),
    "placement_scores": Kind(_SHARDS, "placement", is_table=True),
    **dict.fromkeys(("labels", "fastest"), Kind(_SHARDS, is_table=True)),
    "scores": Kind(stage="identify", is_table=True),
    "minimal": Kind(stage="minimal", is_table=True),
    "regrets": Kind(stage="tune", is_table=True),
    "tries": Kind(_SHARDS, "search", is_table=True),
    "rungs": Kind(stage="ladder", is_table=True),
    "cleaning": Kind(is_table=True),
}


def checked(entries: dict[str, Choice]) -> dict[str, Choice]:
    for name, entry in entries.items():
        # A hyphen parts a file's figure from its platform.
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name) or name in TARGETS:
            raise ValueError(f"'{name}' cannot name a figure. Use up to 40 of a-z, 0-9 and _")
        kind = entry.kind or name
        if (name in KINDS or name == ALL) and kind != name:
            raise ValueError(f"'{name}' takes no `kind`. Give that figure a name of its own")
        if name == ALL:
            continue
        if kind not in KINDS:
            advice = "" if entry.kind else " A figure with a name of your own needs a `kind`."
            raise ValueError(f"there is no figure '{kind}'. {suggestion(kind, KINDS)}{advice}")
        if entry.width and KINDS[kind].is_table:
            raise ValueError(f"{name}: a table takes no `width`. It shrinks to fit its column")
        for selector in SELECTORS:
            if getattr(entry, selector) and selector not in KINDS[kind].selectors:
                raise ValueError(f"{name}: `{kind}` cannot be narrowed by `{selector}`")
    return entries


def choices(entries: Mapping[str, Choice]) -> dict[str, Choice]:
    """Every figure and table by name, with its kind and what it takes from `all`."""
    shared, found = entries.get(ALL, Choice()), {}
    for name in {**KINDS, **entries}:
        if name != ALL:
            own = entries.get(name, Choice())
            kind = own.kind or name
            keys = ("platforms", "width", *KINDS[kind].selectors)
            values = {key: getattr(own, key) or getattr(shared, key) for key in keys}
            found[name] = own.model_copy(update={"kind": kind, **values})
    return found
