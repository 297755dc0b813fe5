"""Runs the benchmarks, or those named. Each prints its figures beside their targets.

They need a machine that is doing nothing else. docs/method/benchmarks.md gives the methods.
"""

import importlib
import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

NAMES = (
    *("overhead", "throughput", "bandwidth", "empty", "checks", "adaptive", "cost", "overnight"),
    *("scale", "program", "regions", "import"),
    *("ensemble", "minimal", "tuner", "replay", "models", "ladder", "recorded", "advice", "tune"),
    *("offload", "markers", "placement", "report", "startup", "compare"),
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(NAMES)}.")
    logging.getLogger("hwsweep").setLevel(logging.ERROR)
    for name in sys.argv[1:] or NAMES:
        module = importlib.import_module(f"benchmarks.bench_{name}")
        print(f"\n{name}: {module.__doc__}", flush=True)
        with TemporaryDirectory(prefix="hwsweep-bench-") as scratch:
            module.main(Path(scratch))
