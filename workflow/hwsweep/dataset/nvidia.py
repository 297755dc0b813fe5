"""One name for what NVIDIA's old and new profilers both measure, so that a study can span GPUs."""

import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.store.schema import COUNTER

_ACTIVE = "avg.pct_of_peak_sustained_active"
_ELAPSED = "avg.pct_of_peak_sustained_elapsed"
_THREAD_INSTRUCTIONS = {
    "fp16": "inst_fp_16",
    "fp32": "inst_fp_32",
    "fp64": "inst_fp_64",
    "integer": "inst_integer",
    "control": "inst_control",
    "memory": "inst_compute_ld_st",
    "misc": "inst_misc",
    "conversion": "inst_bit_convert",
}
# Each new name, with the old one that is shared and the factor to its scale.
SHARED_NAMES: dict[str, tuple[str, float]] = {
    **{
        f"smsp__sass_thread_inst_executed_op_{kind}_pred_on.sum": (old, 1)
        for kind, old in _THREAD_INSTRUCTIONS.items()
    },
    "smsp__inst_executed.sum": ("inst_executed", 1),
    "sm__cycles_elapsed.sum": ("elapsed_cycles_sm", 1),
    "dram__sectors_read.sum": ("dram_read_transactions", 1),
    "dram__sectors_write.sum": ("dram_write_transactions", 1),
    "lts__t_sectors_op_read.sum": ("l2_read_transactions", 1),
    "lts__t_sectors_op_write.sum": ("l2_write_transactions", 1),
    "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum": ("local_load_transactions", 1),
    "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum": ("local_store_transactions", 1),
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum": ("shared_load_transactions", 1),
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum": ("shared_store_transactions", 1),
    f"smsp__cycles_active.{_ELAPSED}": ("sm_efficiency", 1),
    f"smsp__issue_active.{_ACTIVE}": ("issue_slot_utilization", 1),
    f"sm__warps_active.{_ACTIVE}": ("achieved_occupancy", 1 / 100),
    "smsp__thread_inst_executed_per_inst_executed.ratio": ("warp_execution_efficiency", 100 / 32),
    # The old profiler gives these as whole levels from 0 to 10.
    f"dram__throughput.{_ELAPSED}": ("dram_utilization", 1 / 10),
    f"lts__t_sectors.{_ELAPSED}": ("l2_utilization", 1 / 10),
    f"smsp__pipe_fma_cycles_active.{_ACTIVE}": ("single_precision_fu_utilization", 1 / 10),
}


def under_shared_names(table: pa.Table) -> pa.Table:
    columns = {name: table[name] for name in table.column_names}
    for new, (old, factor) in SHARED_NAMES.items():
        if COUNTER + new in columns:
            scaled = pc.multiply(columns.pop(COUNTER + new), float(factor))
            columns[COUNTER + old] = pc.coalesce(columns.get(COUNTER + old, scaled), scaled)
    return pa.table(columns)
