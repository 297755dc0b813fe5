"""SYNTHETIC sweeps of 1,320 OpenMP settings on two sockets of 28 cores, from a cost model."""

import itertools

import numpy as np
import pandas as pd

_THREADS = (1, 2, 4, 8, 14, 20, 28, 36, 42, 56, 112)
_SCHEDULES = [*itertools.product(("static", "dynamic", "guided"), (0, 1, 8, 32, 256))]
SETTINGS = pd.DataFrame(
    [
        (threads, places, bind, *schedule)
        for threads, places, bind, schedule in itertools.product(
            _THREADS, ("threads", "cores", "sockets", "ll_caches"), ("close", "spread"), _SCHEDULES
        )
    ],
    columns=["threads", "places", "bind", "schedule", "chunk"],
)


def synthetic_sweeps(programs: int, seed: int) -> pd.DataFrame:
    """Each program at three sizes. `platform` names both."""
    generator, tables = np.random.default_rng(seed), []
    for program in range(programs):
        # Shares of one thread's time at the middle size.
        serial, barrier, dispatch = 10 ** generator.uniform((-3, -5, -3), (-1.5, -3, 0))
        memory, imbalance, locality, sharing = generator.random(4) ** 2
        for size in (0.2, 1, 5):
            times = _times(
                serial, barrier / size, dispatch, memory, imbalance, locality, sharing / size**0.5
            )
            noise = generator.normal(0, 0.015, len(times))
            tables.append(
                SETTINGS.assign(
                    program=program,
                    platform=f"{program} at {size}",
                    time_s=size * times * np.exp(noise),
                )
            )
    return pd.concat(tables, ignore_index=True)


def _times(serial, barrier, dispatch, memory, imbalance, locality, sharing):
    threads, places, bind, schedule, chunk = (SETTINGS[name].to_numpy() for name in SETTINGS)
    packed = (bind == "close") & (places == "threads")
    cores = np.minimum(np.where(packed, np.ceil(threads / 2), threads), 56)
    one_socket = (threads == 1) | (bind == "close") & np.isin(places, ["threads", "cores"])
    sockets = np.where(one_socket & (cores <= 28), 1, 2)
    floating = np.isin(places, ["sockets", "ll_caches"])
    blocked = (schedule == "static") & (chunk == 0)
    piece = np.where(blocked, 4096 / threads, np.maximum(chunk, 1))
    grabs = np.select([schedule == "dynamic", schedule == "guided"], [1 / piece, 0.01], 0)
    uneven = np.where(blocked, imbalance, np.where(schedule == "guided", imbalance / 3, 0))
    tail = np.where(blocked, 0, np.minimum(piece * threads / 16384, 2))
    scattered = np.where(schedule == "static", 0, 0.6 * (sockets - 1)) + 1 / piece + 0.1 * floating
    compute = (1 - memory) / (cores + 0.2 * (threads - cores))
    traffic = memory * (1 + locality * scattered) / np.minimum(cores, 9 * sockets)
    waiting = barrier * threads * (1 + sharing * (sockets - 1)) * (1 + 0.2 * floating)
    balance = 1 + (uneven + tail) * (1 - 1 / threads)
    return serial + (compute + traffic) * balance + waiting + dispatch * grabs * sockets / 10
