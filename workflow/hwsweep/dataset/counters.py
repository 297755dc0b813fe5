"""What counters' names say about their meaning."""

import re
from collections.abc import Collection

from hwsweep.store.counter_names import CPU_CYCLES, first_among, instructions_among

TIME = "time"
_SUMMED_GPU_CYCLES = r"elapsed_cycles_sm"
_GPU_CYCLES = (_SUMMED_GPU_CYCLES, r"Elapsed Cycles|(gpc|sm)__cycles_elapsed\.(max|avg)")
# What a profiler has divided by something already, or what describes a launch and counts nothing.
_RATE = re.compile(
    r"(^|[^a-z])(per|ratio|rate|ipc|cpi|[am]pki|throughput|bandwidth|efficiency|utili[sz]ation"
    r"|frequency|overhead|[mgt]flops|[kmg]?hz)($|[^a-z])|/s\b|^launch__"
    r"|^(block|grid|cluster) (size|limit)|^((achieved|theoretical).)?occupancy$"
    # Caliper's shares of the slots. Intel's events of that name count them.
    r"|(?-i:^topdown\.(?!\w*slots)\w+$)"
    # Spelt otherwise, these are CPU events that count cycles.
    r"|(?-i:Busy$|^stall_(inst_fetch|\w+_(dependency|throttle|busy)|texture|sync|other|not_selected)$)",
    re.IGNORECASE,
)

# Each counter of misses, with the accesses of which it is a part on every CPU in PAPI's table.
# L2's data and total misses are not here: Intel's include prefetches, and their accesses do not.
# Nor do conditional branches bound mispredictions, which on Zen are those of all branches.
ACCESSES = {
    **{f"PAPI_L{level}_ICM": f"PAPI_L{level}_ICA" for level in (1, 2, 3)},
    "PAPI_L3_DCM": "PAPI_L3_DCA",
    "PAPI_BR_MSP": "PAPI_BR_INS",
    "BR_MISP_RETIRED:ALL_BRANCHES": "BR_INST_RETIRED:ALL_BRANCHES",
    "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED": "RETIRED_BRANCH_INSTRUCTIONS",
    "BR_MIS_PRED_RETIRED": "BR_RETIRED",
    "LONGEST_LAT_CACHE:MISS": "LONGEST_LAT_CACHE:REFERENCE",
    "LL_CACHE_MISS_RD": "LL_CACHE_RD",
    "I1mr": "Ir",
    "D1mr": "Dr",
    "D1mw": "Dw",
    "ILmr": "I1mr",
    "DLmr": "D1mr",
    "DLmw": "D1mw",
    "Bcm": "Bc",
    "Bim": "Bi",
}
# Bounds on most CPUs only. Zen's and Nehalem's L1 misses include prefetches, and the Cortex-A76's
# L3 accesses are another cache's event. Rows do not say which CPU they are from, but their
# configuration's median shows whether the bound holds there.
USUAL_ACCESSES = {
    "PAPI_L1_DCM": "PAPI_L1_DCA",
    "PAPI_L1_TCM": "PAPI_L1_TCA",
    "PAPI_L3_TCM": "PAPI_L3_TCA",
}


def is_percentage(name: str) -> bool:
    return bool(re.search(r"%|(^|[._])(pct|percent)([._]|$)", name, re.IGNORECASE))


def is_rate(name: str) -> bool:
    words = re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])", " ", name)
    return is_percentage(words) or bool(_RATE.search(words))


def cycles_among(names: Collection[str]) -> str | None:
    return first_among(names, CPU_CYCLES + _GPU_CYCLES)


def sums_multiprocessors(cycles: str) -> bool:
    return bool(first_among([cycles], (_SUMMED_GPU_CYCLES,)))


def reference_among(names: Collection[str], timed: bool) -> str | None:
    """What the counts of one execution are divided by."""
    return cycles_among(names) or instructions_among(names) or (TIME if timed else None)
