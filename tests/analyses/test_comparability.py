"""Platforms that measured different code under one name, on SYNTHETIC rows."""

import pytest

from hwsweep.analyses.across import job as across
from hwsweep.analyses.search import methods
from hwsweep.dataset.records import Unavailable
from hwsweep.study.grid import Group, Shard
from testbed import synthetic
from testbed.synthetic import SERIAL

EVENTS = ("PAPI_TOT_CYC", "PAPI_LD_INS")
SKIPPED = Unavailable(reason="Not in this test.")
REGIONS = ["stream/triad", "stream/copy", "stream/sum"]


@pytest.fixture
def edited(study):
    """The platform `other` has another version of stream/sum."""
    platform = {"regions": REGIONS, "threads": [*range(1, 9)], "sizes": ["L1x1"], "frozen": True}
    study.set(platforms={"own": platform, "other": dict(platform)})
    for name in ("own", "other"):
        for number, region in enumerate(REGIONS, 1):
            source = "edited" if (name, region) == ("other", "stream/sum") else "first"
            blocks = [
                block
                for threads in range(1, 9)
                for block in synthetic.blocks(
                    [1 / threads] * 4,
                    SERIAL._replace(threads=threads),
                    Group.of("papi", EVENTS),
                    [[100, number * threads]] * 4,
                )
            ]
            blocks += synthetic.blocks([1] * 4, SERIAL._replace(threads=32, affinity="unbound"))
            shard, pin = Shard(name, region, "L1x1"), synthetic.pin((EVENTS,), region_source=source)
            synthetic.store_blocks(study.results / "store", blocks, shard, pin)
        study.build_dataset(name)
    return study


def test_another_version_is_no_history(edited, monkeypatch):
    histories = []

    def replayed(sweeps, others, _):
        histories.append(others.of(sweeps[0]))
        return SKIPPED, []

    monkeypatch.setattr(methods, "replayed", replayed)
    for region in ("stream/copy", "stream/sum"):
        edited.analyse("search", "own", region)
    assert list(map(len, histories)) == [1, 0]


def test_another_version_is_no_training_data(edited, monkeypatch):
    seen = []
    monkeypatch.setattr(across, "_scored", lambda _, *rows: seen.extend(rows[:2]) or SKIPPED)
    edited.analyse("across", "own")
    assert [sorted(set(rows["region"])) for rows in seen] == [["stream/copy", "stream/triad"]] * 2
