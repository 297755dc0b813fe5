"""Real PAPI over FAKE counter hardware, whose values are made up: see pretend_pmu.c.

A test that uses it says `@needs("pretend pmu")`.
"""

import atexit
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

# Each CPU's name in libpfm4, which selects PAPI's presets, and its counters in pretend_pmu.c.
MODELS = {
    "skylake": ("skx", "skylake"),
    "sapphire-rapids": ("spr", "golden-cove"),
    "emerald-rapids": ("emr", "golden-cove"),
    "granite-rapids": ("gnr", "golden-cove"),
    "alder-lake": ("adl_glc", "golden-cove"),
    "zen4": ("amd64_fam19h_zen4", "zen"),
}


@cache
def library() -> Path:
    # Not in a study's folder, since LD_PRELOAD splits a path at its spaces.
    folder = Path(tempfile.mkdtemp(prefix="pretend-pmu-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    source, built = Path(__file__).with_suffix(".c"), folder / "pretend_pmu.so"
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", source, "-o", built, "-ldl"], check=True)
    return built


def pretend(
    model: str,
    watchdog: bool = False,
    blind_cpu: int | None = None,
    log: Path | None = None,
) -> dict[str, str]:
    """The environment variables under which a process and its children count on that CPU."""
    unit, counters = MODELS[model]
    variables = {
        "LD_PRELOAD": library(),
        "LIBPFM_FORCE_PMU": unit,
        "PRETEND_PMU": counters,
        "PRETEND_WATCHDOG": 1 if watchdog else None,
        "PRETEND_BLIND_CPU": blind_cpu,
        "PRETEND_LOG": log,
    }
    return {name: str(value) for name, value in variables.items() if value is not None}
