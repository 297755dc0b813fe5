"""The analyses, in the order of their sections on the page."""

from hwsweep.analyses.analysis import analysis_named

_PACKAGES = (
    "identify",
    "across",
    "minimal",
    "settings",
    "tune",
    "search",
    "ladder",
    "offload",
    "placement",
)
ANALYSES = {name: analysis_named(name) for name in _PACKAGES}
