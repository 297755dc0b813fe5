"""SYNTHETIC tables in the shape of other people's OpenMP sweeps. Their times come from formulas."""

import numpy as np
import pandas as pd

# Threads, the NUMA nodes that they use, and how they are mapped to them.
PLACEMENTS = [
    *((threads, 1, "contiguous") for threads in (1, 2, 4, 8)),
    *(
        (threads, nodes, mapping)
        for threads, nodes in ((4, 2), (8, 2), (16, 2), (8, 4), (16, 4), (32, 4))
        for mapping in ("contiguous", "scatter")
    ),
]


def placement_sweeps(regions=60, applications=12, signal=1.0, seed=0):
    """16 placements on 32 cores, timed once. 60 regions give 1,872 rows.

    An application's regions behave alike and look alike. `signal` is the share of the features'
    variance that follows the behaviour. With none, they only give the application away."""
    generator = np.random.default_rng(seed)
    behaviours, looks = generator.normal(size=(2, applications, 3))
    mixing, rows = generator.normal(size=(3, 8)) / 3**0.5, []
    for number in range(regions):
        application = number % applications
        behaviour = behaviours[application] + generator.normal(0, 0.4, 3)
        look = looks[application] + generator.normal(0, 0.4, 3)
        for size in (1,) if number % 20 == 19 else (1, 4):
            shown = (signal**0.5 * behaviour + (1 - signal) ** 0.5 * look) @ mixing
            features = np.exp(shown + generator.normal(0, 0.1, 8)) * size
            for threads, nodes, mapping in PLACEMENTS:
                time_s = _placed_time(behaviour, size, threads, nodes, mapping)
                rows.append(
                    {
                        **{"region": f"app{application}/loop{number}", "size": size},
                        **{"threads": threads, "nodes": nodes, "mapping": mapping},
                        "time_s": time_s * generator.lognormal(0, 0.02),
                        **{f"trace_{at}": 1e6 * each for at, each in enumerate(features)},
                    }
                )
    return pd.DataFrame(rows)


def _placed_time(behaviour, size, threads, nodes, mapping):
    memory, sharing, barriers = np.exp(behaviour * (1.4, 2, 2) + (-3, -3.3, -6))
    crossing = (nodes - 1) * (2 if mapping == "scatter" else 1)
    crowding = 1 + 0.04 * threads / nodes * (1 if mapping == "scatter" else 1.5)
    parallel = 1 / threads + memory * crowding / nodes + sharing * crossing
    return size * parallel + barriers * threads


def import_table(study, rows, **entry):
    """As the platform `made-up`, with the objective of time."""
    rows.to_csv(study.root / "rows.csv", index=False)
    entry = {"files": "rows.csv", "platform": "made-up", **entry}
    models = {"cross_validation": False}
    study.set(platforms={}, imports=[entry], objective="time", models=models).build_imports()
    return study
