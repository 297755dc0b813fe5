"""Descriptions of datasets that no job built."""

from hwsweep.dataset.description import Dataset
from hwsweep.dataset.quality import Quality


def described_dataset(**fields):
    """Of a platform `local` with nothing in it but those fields."""
    lists = ("groups", "openmp_regions", "incomplete", "failures", "disturbed")
    empty = dict.fromkeys(("search", "form", "time_noise", "round_agreement"))
    empty |= {name: [] for name in lists} | {"settings": 0, "counters": {}}
    named = {"platform": "local", "counter_source": "none", "quality": Quality().totals()}
    return Dataset(**empty | named | fields)
