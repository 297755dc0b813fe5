"""Sweep parallel regions with hardware counters, and learn from the measurements.

The names in `__all__` are the public Python interface. Submodules are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hwsweep.analyses.checkpoints import load_model
    from hwsweep.learn.ensemble import Ensemble
    from hwsweep.learn.selection import MinimalCounterSet
    from hwsweep.learn.tuner import Tuner

__version__ = "0.2.0"
__all__ = ["Ensemble", "MinimalCounterSet", "Tuner", "__version__", "load_model"]
_MODULES = {
    "Ensemble": "learn.ensemble",
    "MinimalCounterSet": "learn.selection",
    "Tuner": "learn.tuner",
    "load_model": "analyses.checkpoints",
}


def __getattr__(name: str) -> Any:
    # The learning libraries take seconds to import, and a measuring node need not have them.
    if name in _MODULES:
        return getattr(import_module(f"hwsweep.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'hwsweep' has no attribute {name!r}")
