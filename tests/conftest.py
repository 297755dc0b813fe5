import gc
import os

import pytest
from hypothesis import settings

from testbed.capabilities import CANNOT_BE_INSTALLED, why_missing
from testbed.studies import StudyFolder

# The tests already fill the cores, and idle BLAS threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*capabilities): see testbed/capabilities.py")
    config.addinivalue_line("markers", "slow: over a second of CPU, so not in `make check`")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left alone with one at the end."""
    longest = ["slurm", "durability", "workflow", "imported_studies", "extending", "gpu_sweeps"]
    longest += ["computations", "offload", "kernels", "placed_studies", "saved_checks"]
    places = {f"test_{name}": place for place, name in enumerate(longest)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def pytest_runtest_setup(item):
    # Importing scikit-learn sets this, and with it libomp hangs in a forked child.
    os.environ.pop("KMP_INIT_AT_FORK", None)
    for capability in (name for mark in item.iter_markers("needs") for name in mark.args):
        if reason := why_missing(capability):
            strict = os.environ.get("HWSWEEP_TEST_NO_SKIPS")
            stop = pytest.fail if strict and capability not in CANNOT_BE_INSTALLED else pytest.skip
            stop(f"needs {capability}: {reason}")


@pytest.fixture
def study(tmp_path):
    # The space and the % catch paths that reach a shell or Valgrind unquoted.
    return StudyFolder(tmp_path / "my 100% study")
