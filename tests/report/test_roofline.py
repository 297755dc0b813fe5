"""The roofline, on SYNTHETIC sweeps whose numbers can be worked by hand, and on real files."""

import pandas as pd
import pytest
import yaml
from pytest import approx

from testbed import gpus
from testbed.capabilities import REAL_DATA, needs
from testbed.paper_study import write_paper_study
from testbed.reports import numbers, report_of, write_export

pytestmark = pytest.mark.slow
CPU, GPU = "synthetic-e5-4620", "synthetic-gtx-750"


def roofline_of(study, rows, **keys):
    pd.DataFrame(rows).to_csv(study.root / "rows.csv", index=False)
    study.set(platforms={}, imports=[{"files": "rows.csv", "platform": "p"}], **keys)
    study.build_imports()
    report_of(study, "roofline")
    return by_role(study, "p")


def by_role(study, platform):
    table = numbers(study, f"roofline-{platform}")
    roles = ("point", "bandwidth ceiling", "compute ceiling")
    return [table[table["role"] == role] for role in roles]


def stated(region, size, tile, time_s, operations, moved):
    measured = {"time_s": time_s, "metric.operations": operations, "metric.bytes": moved}
    return {"region": region, "size": size, "param.tile": tile, **measured}


STATED = [
    stated("axpy", 1, 8, 1, 20, 120),
    stated("axpy", 2, 8, 8, 40, 240),
    stated("axpy", 2, 16, 4, 40, 240),
    stated("copy", 2, 8, 2, 0, 160),
    stated("gemm", 2, 8, 5, 1000, 50),
]


def test_points_are_the_fastest_and_a_small_size_sets_no_ceiling_for_large_ones(study):
    points, slopes, peaks = roofline_of(study, STATED)
    columns = ["region", "configuration", "operations_per_byte", "operations_per_s"]
    assert points[columns].to_numpy().tolist() == [
        ["axpy", "tile=8", approx(1 / 6, 1e-5), 20],
        ["axpy", "tile=16", approx(1 / 6, 1e-5), 10],
        ["gemm", "tile=8", 20, 200],
    ]
    assert slopes[["level", "region", "bytes_per_s"]].to_numpy().tolist() == [
        ["largest sizes", "copy", 80],
        ["smaller sizes", "axpy", 120],
    ]
    assert peaks["operations_per_s"].tolist() == [200]
    assert set(points["notice"]) == {"it leaves out 1 region with no such operations counted"}


def test_a_lone_region_is_not_its_own_ceiling(study):
    points, slopes, peaks = roofline_of(study, STATED[:3])
    assert len(points) == 2 and slopes.empty and peaks.empty


def test_a_selection_keeps_the_platforms_ceilings(study):
    points, slopes, peaks = roofline_of(study, STATED, figures={"roofline": {"regions": "axpy"}})
    assert set(points["region"]) == {"axpy"}
    assert (slopes["bytes_per_s"].iloc[0], peaks["operations_per_s"].iloc[0]) == (80, 200)


@pytest.mark.parametrize(
    ("counters", "unit"),
    [
        ({"flop_count_sp": 600, "flop_count_dp": 40, "inst_fp_32": 1, "inst_fp_64": 1}, "FLOP"),
        ({"inst_fp_32": 600, "inst_fp_64": 40}, "instruction"),
    ],
)
def test_a_gpus_counters_give_operations_and_dram_traffic(study, counters, unit):
    counters = counters | {"dram_read_transactions": 7, "dram_write_transactions": 3}
    row = {"region": "k", "time_s": 2} | {f"counter.{n}": count for n, count in counters.items()}
    points, _, _ = roofline_of(study, [row])
    columns = ["unit", "operations_per_byte", "operations_per_s"]
    assert points[columns].to_numpy().tolist() == [[unit, 2, 320]]
    assert "DRAM" in points["bytes_are"].iloc[0]


def test_two_kinds_of_count_never_share_a_figure(study):
    names = ("inst_fp_32", "inst_fp_64", "dram_read_transactions", "dram_write_transactions")
    counted = {"region": "k", "size": 1, "param.tile": 8, "time_s": 1}
    rows = [*STATED, counted | {f"counter.{name}": 9 for name in names}]
    assert set(roofline_of(study, rows)[0]["region"]) == {"axpy", "gemm"}
    chosen = roofline_of(study, rows, figures={"roofline": {"regions": "k"}})
    assert {region for table in chosen for region in table["region"]} == {"k"}


@pytest.mark.parametrize(
    "counters",
    [("PAPI_DP_OPS", "PAPI_L3_TCM"), ("flop_count_sp", "flop_count_dp", "dram_read_transactions")],
)
def test_counters_that_miss_traffic_give_none(study, counters):
    row = {"region": "stream/triad", "time_s": 1} | {f"counter.{name}": 9 for name in counters}
    with pytest.raises(FileNotFoundError):
        roofline_of(study, [row])
    assert "It needs the operations and bytes" in (study.results / "figures/index.json").read_text()


def test_built_in_regions_and_kernels_and_their_export(study, tmp_path):
    cpu = {
        "regions": ["stream/triad", "polybench/gemm", "custom/collatz"],
        "sizes": ["L2x16", "L3x2", "MEMx2", "MEMx4"],
        "threads": [1, 32],
    }
    gpu = {"regions": ["gpu/reduction"], "sizes": ["small"]}
    write_paper_study(study, {"e5-4620": cpu, "gtx-750": gpu})
    report_of(study, "roofline", "heat_map")
    points, slopes, _ = by_role(study, CPU)
    points = points[points["region"] == "stream/triad"]
    assert points["level"].tolist() == ["L2", "L3", "L3", "main memory"]
    assert points["operations_per_byte"].tolist() == approx([1 / 12] * 4, 1e-5)
    stored = study.rows().query("region == 'stream/triad' and size == 'MEMx4'")
    settings = ["param.threads", "param.affinity", "param.schedule", "param.chunk"]
    fastest = stored.groupby(settings)["time_s"].median().min()
    memory = slopes.set_index("level")["bytes_per_s"]["main memory"]
    assert memory == approx(2**28 / fastest, 1e-2) and memory < slopes["bytes_per_s"].max() / 2
    assert by_role(study, GPU)[0][["operations", "bytes"]].to_numpy().tolist() == [[140004, 560024]]

    copy = write_export(study, tmp_path / "export") / "_study"
    again = type(study).__new__(type(study))
    again.root = copy
    for platform in (CPU, GPU):
        again.build_dataset(platform)
    report_of(again, "roofline", "heat_map")
    for name in (f"roofline-{CPU}", f"roofline-{GPU}", f"heat_map-{CPU}"):
        assert numbers(again, name).equals(numbers(study, name))


def test_a_users_kernel_has_the_instructions_that_it_declares(study):
    gpus.declare(study, steps=(1, 2), blocks=(8, 40))
    path = study.root / "regions/scale.yaml"
    path.write_text(path.read_text() + yaml.safe_dump({"operations": "3 * STEP"}))
    write_paper_study(study, {"gtx-750": {"regions": ["user/scale"]}})
    report_of(study, "roofline")
    assert by_role(study, GPU)[0][["unit", "operations", "bytes"]].to_numpy().tolist() == [
        ["instruction", 3000, 8000],
        ["instruction", 150_000, 400_000],
    ]


@needs("real data")
def test_rajaperfs_triad_reaches_the_bandwidth_that_its_time_gives(study):
    files = str(REAL_DATA / "rajaperf/quartz/GCC*")
    study.set(platforms={}, imports=[{"files": files, "platform": "p"}]).build_imports()
    report_of(study, "roofline")
    triad = by_role(study, "p")[0].set_index("region").loc["Stream_TRIAD"]
    assert triad["operations_per_byte"] == approx(1 / 12, 1e-5)
    assert triad["bytes_per_s"] == approx(24 * 8_388_608 / 19.3e-3, 0.01)
