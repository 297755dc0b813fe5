"""What resetting a region and checking its result cost at a large size, in runs of the region."""

import time
from pathlib import Path
from statistics import median

from benchmarks.common import cores, report
from hwsweep.measure.harness import WAIT_POLICY, Harness, environment
from hwsweep.measure.probe import this_node
from hwsweep.regions.catalog import all_regions
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import Configuration

# The matrix products would take minutes at the larger size, and their checks only get cheaper.
PRODUCTS = ("2mm", "3mm", "doitgen", "gemm", "syr2k", "syrk")


def main(scratch: Path) -> None:
    node, costs = this_node(CpuPlatform(), scratch), {}
    env = environment(node.topology, cores(), "close", WAIT_POLICY)
    for name, region in all_regions(scratch).items():
        size = (8 if region.path.stem in PRODUCTS else 128) << 20
        with Harness([str(node.builder.harness(region))], size, cores(), 600, env) as harness:
            harness.await_setup()
            harness.select(Configuration(cores(), "close", "static", 0))
            began = time.perf_counter()
            harness.check()
            costs[name] = (time.perf_counter() - began) / harness.last_execution_s - 1
    report("the median region", median(costs.values()))
    report(f"the dearest, {max(costs, key=costs.get)}", max(costs.values()))
