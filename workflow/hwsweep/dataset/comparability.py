"""Whether two platforms measured the same code under a region's name."""

from typing import Any


def regions_unlike(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    """Of two datasets: the regions that both measured in the same form, from different sources."""
    if ours.get("form") != theirs.get("form"):
        return []
    others = theirs["region_sources"]
    sources = ours["region_sources"].items()
    return [region for region, source in sources if others.get(region, source) != source]
