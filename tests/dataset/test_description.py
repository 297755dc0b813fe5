"""Users' scripts, exports and the anonymiser go by these keys, so a renamed field is a fault."""

import pytest
from pydantic import TypeAdapter

from hwsweep.dataset.description import Dataset
from hwsweep.formats.index import Imported
from hwsweep.summarising.region_summary import ImportedSummary, MeasuredSummary

SUMMARY = "region incomplete failures quality references disturbed"
KEYS = {
    Dataset: """platform imported hardware counter_source device_facts region_sources source_reason
        groups counters_left_out compilers nodes governors peaks_ghz wait_policies versions
        measured_on node_seconds sittings method measurements warnings search form settings
        openmp_regions application_regions objectives regions_by_time incomplete failures
        disturbed quality time_noise round_agreement counters""",
    MeasuredSummary: f"{SUMMARY} pin sittings methods measurements",
    ImportedSummary: f"{SUMMARY} counter_sources groups",
    Imported: """name format notes piece regions names_its_regions parameters sha256
        may_have_counters captured""",
}
WITHIN_A_DATASET = {
    "CounterUse": "cv_median cv_p90 normalised_by dropped",
    "Device": "model multiprocessors is_gpu",
    "FailedConfiguration": "region size configuration status simulated error",
    "Hardware": "model cores cpus sockets l1 l2 l3 l3_total",
    "ImportedFile": "name format sha256 notes",
    "IncompleteShard": "region size missing error",
    "MethodOfRegions": "warmup rounds repetitions seed regions",
    "Noise": "cv_median cv_p90",
    "QualityTotals": "rows values filled negative",
    "RoundAgreement": "median p90 share_disagreeing",
    "SeveralMeasurements": "region size measurements",
    "ShardName": "region size",
    "StoredMeasurement": "started nodes rows identity used",
}


@pytest.mark.parametrize("kind", KEYS)
def test_a_file_keeps_its_keys(kind):
    assert list(TypeAdapter(kind).json_schema()["properties"]) == KEYS[kind].split()


def test_the_parts_of_a_dataset_keep_their_keys():
    parts = Dataset.model_json_schema()["$defs"]
    assert {name: " ".join(each["properties"]) for name, each in parts.items()} == WITHIN_A_DATASET
