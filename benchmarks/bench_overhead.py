"""A shard's wall time over the time inside its region, where that takes just over 1 ms."""

from pathlib import Path

from benchmarks.common import SOFTWARE_GROUPS, collect_job, cores, reference_study, report
from testbed.studies import StudyFolder, on_grid

REGIONS = ("stream/triad", "polybench/gemm", "nas/bt-add")


def smallest_size_of_a_millisecond(root: Path, region: str) -> str:
    study = StudyFolder(root).set(regions=[region], threads=[cores()], repetitions=20)
    for step in range(40):
        size = f"L1x{round(4 * 1.3**step)}"
        rows = on_grid(study.set(sizes=[size]).collect())
        if rows["time_s"][rows["size"] == size].median() >= 1e-3:
            return size
    raise AssertionError(f"{region} never takes a millisecond")


def main(scratch: Path) -> None:
    grids = {"12 groups": {"counters": "papi", "groups": SOFTWARE_GROUPS}, "times alone": {}}
    for region in REGIONS:
        size = smallest_size_of_a_millisecond(scratch / region / "sizing", region)
        for name, keys in grids.items():
            study = reference_study(scratch / region / name, regions=[region], sizes=[size], **keys)
            wall, loaded, inside = collect_job(study)
            note = f"({inside:.1f} s inside; {loaded / inside:.3f} without Python's start)"
            report(f"{region} {size}, {name}", wall / inside, at_most=1.10, note=note)
