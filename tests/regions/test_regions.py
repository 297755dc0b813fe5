"""Every built-in region, through the real harness."""

import math
import re

import pytest

from hwsweep.measure.harness import Harness, RegionFailure, environment
from hwsweep.measure.probe import this_node
from hwsweep.regions.catalog import BUILT_IN, Region, all_regions
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import Configuration
from testbed.capabilities import needs
from testbed.studies import CHECKOUT, hwsweep

pytestmark = needs("compiler")
REGIONS = all_regions(CHECKOUT / "no own regions")
SETTINGS = [("static", 0), ("static", 1), ("dynamic", 1), ("dynamic", 256), ("guided", 16)]
KIB = 1 << 10


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    node = this_node(CpuPlatform(), tmp_path_factory.mktemp("build"))

    def start(region, size, threads):
        # Passive and unbound, so that there may be more threads than this machine has cores.
        env = environment(node.topology, threads, "unbound", "passive")
        harness = Harness([str(node.builder.harness(region))], size, threads, 60, env)
        harness.await_setup()
        harness.select(Configuration(threads, "unbound", "static", 0))
        return harness

    return start


def rewritten(region, folder, change):
    """A copy of the region, with the headers beside it, that `change` has edited."""
    for path in (region.path, *BUILT_IN.glob("*.h")):
        (folder / path.name).write_text(change(path.read_text()))
    return Region(region.name, folder / region.path.name)


def test_the_suites_are_complete_and_documented():
    suites = [name.partition("/")[0] for name in REGIONS]
    counts = {suite: suites.count(suite) for suite in suites}
    assert counts == {"stream": 4, "polybench": 12, "custom": 2, "nas": 7}
    listing = (CHECKOUT / "docs/reference/regions.md").read_text()
    assert [name for name in REGIONS if name not in listing] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", REGIONS)
def test_results_are_right_and_working_sets_have_the_named_size(start, name):
    for size, threads in [(8 * KIB, 1), (24 * KIB, 32), (192 * KIB, 3), (1024 * KIB, 2)]:
        with start(REGIONS[name], size, threads) as harness:
            for setting in SETTINGS:
                harness.select(Configuration(threads, "unbound", *setting))
                harness.check(seconds=math.inf)
        assert harness.dimensions
        # These two map sizes to iteration counts instead.
        if not name.startswith("custom/"):
            assert harness.working_set_bytes == pytest.approx(size, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", REGIONS)
def test_the_check_catches_skipped_iterations(start, name, tmp_path):
    def skip_one(source):
        loop = r"(schedule\(runtime\).*\n\s*for \(\w+ (\w+) = .*\))"
        return re.sub(loop, r"\1 if (\2 % 7 != 2)", source)

    with (
        start(rewritten(REGIONS[name], tmp_path, skip_one), 192 * KIB, 2) as harness,
        pytest.raises(RegionFailure, match="differs from the serial"),
    ):
        harness.check(seconds=math.inf)


@pytest.mark.slow
@pytest.mark.parametrize("name", REGIONS)
def test_values_stay_finite_and_normal_when_repeated(start, name, tmp_path):
    watchdog = """
        #include <fenv.h>
        #include <stdlib.h>
        static void watched_run(void);
        void region_run(void) {
            feclearexcept(FE_ALL_EXCEPT);
            watched_run();
            if (fetestexcept(FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID | FE_DIVBYZERO)) abort();
        }
        __attribute__((noinline)) static void watched_run(void)"""
    region = rewritten(
        REGIONS[name], tmp_path, lambda c: c.replace("void region_run(void)\n", watchdog)
    )
    assert "watched_run" in region.path.read_text()
    with start(region, 16 * KIB, 1) as harness:
        harness.reset()
        assert len(harness.run(0, 1500).time_s) == 1500


@pytest.mark.slow
def test_the_documented_example_of_an_own_region_runs(study, tmp_path):
    assert hwsweep("init", tmp_path / "new").returncode == 0
    (tmp_path / "new/regions").rename(study.root / "regions")
    source = (study.root / "regions/histogram.c").read_text()
    assert source in (CHECKOUT / "docs/reference/regions.md").read_text()
    rows = study.set(regions=["user/histogram"], threads="few").collect()
    assert set(rows["status"]) == {"ok"}


def test_comments_and_encoding_do_not_change_a_region(study):
    study.set(regions=[study.add_region("mine", state='#include "limit.h"')])
    path, header = study.root / "regions/mine.c", study.root / "regions/limit.h"
    header.write_text("#define LIMIT 1\n")
    digest = Region("user/mine", path).source_digest
    resaved = "// größer\n" + path.read_text().replace("\n", "\r\n\r\n  ")
    path.write_bytes(resaved.encode("utf-16"))
    assert Region("user/mine", path).source_digest == digest
    assert set(study.collect()["status"]) == {"ok"}
    header.write_text("#define LIMIT 2\n")
    assert Region("user/mine", path).source_digest != digest
