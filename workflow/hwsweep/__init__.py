"""Sweep parallel regions with hardware counters, and learn from the measurements.

The names in `__all__` are the public Python interface. Submodules are internal.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hwsweep.learn.ensemble import Ensemble

__version__ = "0.1.0"
__all__ = ["Ensemble", "__version__"]


def __getattr__(name: str) -> Any:
    # The learning libraries take seconds to import, and a measuring node need not have them.
    if name == "Ensemble":
        from hwsweep.learn.ensemble import Ensemble

        return Ensemble
    raise AttributeError(f"module 'hwsweep' has no attribute {name!r}")
