"""mypy does not read templates, so this takes the rarer parts of a dataset through them."""

from hwsweep.dataset.description import (
    IncompleteShard,
    SeveralMeasurements,
    ShardName,
    StoredMeasurement,
    read_dataset,
    write_dataset,
)
from testbed.capabilities import needs
from testbed.reports import report_of


@needs("compiler")
def test_what_went_wrong_in_a_dataset_reaches_the_page(study):
    study.collect()
    study.build_dataset()
    layout = study.open().layout
    stored = [
        StoredMeasurement("2026-03-02T10:00:00", ["n1"], 6, "0", used=True),
        StoredMeasurement("2026-03-01T09:00:00", ["n2"], 6, "0", used=False),
    ]
    troubles = {
        "measurements": [SeveralMeasurements("a/twice", "L2", stored)],
        "disturbed": [ShardName(region="a/loaded", size="L3")],
        "incomplete": [IncompleteShard(region="a/cut", size="L1", missing=1234, error=None)],
        "counters_left_out": ["PAPI_L3_TCM cannot be counted."],
    }
    write_dataset(layout, "local", read_dataset(layout, "local").model_copy(update=troubles))
    text = report_of(study, "labels").text
    for phrase in (
        "a/twice L2 2026-03-02 10:00:00 2026-03-01 09:00:00",
        "a/loaded L3",
        "a/cut L1 1,234 not measured yet",
        "PAPI_L3_TCM cannot be counted.",
    ):
        assert phrase in text
