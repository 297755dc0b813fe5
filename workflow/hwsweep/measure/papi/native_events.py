"""What is counted by default on a CPU for which PAPI has no presets.

Each entry gives one quantity's names in libpfm4: Intel's, AMD's, Arm's and Linux's generic one, as
far as they exist. The first that the CPU has is used.
"""

CYCLES = (
    "CPU_CLK_UNHALTED:THREAD_P",
    "UNHALTED_CORE_CYCLES",
    "CYCLES_NOT_IN_HALT",
    "CPU_CYCLES",
    "perf::CYCLES",
)
# The trial's workload has no such instructions, so reading 0 says nothing against these.
WIDE_VECTORS = tuple(
    f"FP_ARITH_INST_RETIRED:{bits}B_PACKED_{precision}"
    for bits in (256, 512)
    for precision in ("SINGLE", "DOUBLE")
)
QUANTITIES = (
    # Instructions, loads and stores.
    ("INST_RETIRED:ANY_P", "RETIRED_INSTRUCTIONS", "INST_RETIRED", "perf::INSTRUCTIONS"),
    ("MEM_INST_RETIRED:ALL_LOADS", "LS_DISPATCH:LD_DISPATCH", "LD_SPEC", "perf::L1-DCACHE-LOADS"),
    ("MEM_INST_RETIRED:ALL_STORES", "LS_DISPATCH:STORE_DISPATCH", "ST_SPEC"),
    # Branches, and those mispredicted.
    ("BR_INST_RETIRED:ALL_BRANCHES", "RETIRED_BRANCH_INSTRUCTIONS", "BR_RETIRED", "perf::BRANCHES"),
    (
        "BR_MISP_RETIRED:ALL_BRANCHES",
        "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED",
        "BR_MIS_PRED_RETIRED",
        "perf::BRANCH-MISSES",
    ),
    # L1 misses, of data and of instructions.
    (
        "L1D:REPLACEMENT",
        "REQUESTS_TO_L2_GROUP1:RD_BLK_L:RD_BLK_X",
        "L1D_CACHE_REFILL",
        "perf::L1-DCACHE-LOAD-MISSES",
    ),
    (
        "L2_RQSTS:ALL_CODE_RD",
        "REQUESTS_TO_L2_GROUP1:CACHEABLE_IC_READ",
        "L1I_CACHE_REFILL",
        "perf::L1-ICACHE-LOAD-MISSES",
    ),
    # L2 misses, and lines brought in with prefetches included.
    (
        "L2_RQSTS:DEMAND_DATA_RD_MISS",
        "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C",
        "L2D_CACHE_REFILL",
    ),
    ("L2_LINES_IN:ALL",),
    # The last level's accesses and misses. AMD's L3 is counted outside the core, so there the
    # misses are the lines that came from memory.
    ("LONGEST_LAT_CACHE:REFERENCE", "LL_CACHE_RD", "perf::CACHE-REFERENCES"),
    (
        "LONGEST_LAT_CACHE:MISS",
        "ANY_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_NEAR:DRAM_IO_FAR",
        "LL_CACHE_MISS_RD",
        "perf::CACHE-MISSES",
    ),
    # Page walks, for loads, stores and instructions.
    (
        "DTLB_LOAD_MISSES:WALK_COMPLETED",
        "L1_DTLB_MISS:TLB_RELOAD_4K_L2_MISS:TLB_RELOAD_2M_L2_MISS",
        "DTLB_WALK",
        "perf::DTLB-LOAD-MISSES",
    ),
    ("DTLB_STORE_MISSES:WALK_COMPLETED",),
    (
        "ITLB_MISSES:WALK_COMPLETED",
        "L1_ITLB_MISS_L2_ITLB_MISS:IF4K:IF2M",
        "ITLB_WALK",
        "perf::ITLB-LOAD-MISSES",
    ),
    # Cycles without progress.
    ("CYCLE_ACTIVITY:STALLS_TOTAL", "STALL_BACKEND"),
    # Floating point.
    ("FP_ARITH_INST_RETIRED:SCALAR_DOUBLE", "RETIRED_SSE_AVX_FLOPS:ANY", "VFP_SPEC"),
    ("FP_ARITH_INST_RETIRED:SCALAR_SINGLE",),
    ("FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE", "ASE_SPEC"),
    ("FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE",),
    *((event,) for event in WIDE_VECTORS),
)
