"""SYNTHETIC tables in the shape of other people's OpenMP sweeps. Their times come from formulas."""

import itertools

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
SCHEDULES = [
    "static",
    *(
        f"{kind},{n}"
        for kind in ("static", "dynamic", "guided")
        for n in (1, 4, 8, 32, 64, 128, 256)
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


def environment_sweeps(programs=6, threads=(4, 8, 14, 28, 42, 56, 70, 84, 98, 112), seed=0):
    """Whole programs at 3 sizes on 56 cores, under 1,320 settings and without counters."""
    generator, rows = np.random.default_rng(seed), []
    for program in range(programs):
        uneven, memory, barriers = np.exp(generator.normal((-2, -4.5, -8.5), 1))
        grid = itertools.product(
            (1, 4, 16), threads, ("close", "spread"), ("threads", "cores", "sockets"), SCHEDULES
        )
        for size, count, binding, places, schedule in grid:
            kind, _, chunk = schedule.partition(",")
            packed = binding == "close" and places == "threads"
            cores = min(56, count * (0.6 if packed else 1))
            sockets = 2 if binding == "spread" or count > 28 else 1
            waiting = uneven * (int(chunk or 512) / 512) ** 0.5 * (0.5 if kind == "dynamic" else 1)
            dealing = 0.3 / int(chunk) if kind == "dynamic" else 0
            time_s = size * ((1 + waiting + dealing) / cores + memory / sockets) + barriers * count
            rows.append(
                {
                    **{"program": f"program{program}", "size": size, "OMP_NUM_THREADS": count},
                    **{"OMP_PROC_BIND": binding, "OMP_PLACES": places, "OMP_SCHEDULE": schedule},
                    "time_s": time_s * generator.lognormal(0, 0.02),
                }
            )
    return pd.DataFrame(rows)


def import_table(study, rows, **entry):
    """As the platform `made-up`, with the objective of time."""
    rows.to_csv(study.root / "rows.csv", index=False)
    entry = {"files": "rows.csv", "platform": "made-up", **entry}
    models = {"cross_validation": False}
    study.set(platforms={}, imports=[entry], objective="time", models=models).build_imports()
    return study
