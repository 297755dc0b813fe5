"""Which failures count against a configuration, on SYNTHETIC rows."""

import pytest

from hwsweep.dataset.kernels import summarise_kernel
from hwsweep.dataset.quality import Quality
from hwsweep.store.part import read_rows
from hwsweep.study.config import Cleaning
from hwsweep.study.grid import Grid, Group
from testbed import synthetic


@pytest.mark.parametrize(
    ("source", "status"), [("papi", "run_failed"), ("simulated", "ok"), ("cupti", "ok")]
)
def test_a_crash_counts_unless_it_was_in_an_untimed_pass(tmp_path, source, status):
    timed = Group.of("papi", ["PAPI_TOT_CYC"])
    crash = synthetic.failure("run_failed", repetition=2, group=Group.of(source, timed.events))
    blocks = [*synthetic.blocks([1, 1], group=timed, counts=[[9], [9]]), crash]
    table = read_rows(synthetic.store_blocks(tmp_path, blocks))
    grid = Grid((synthetic.SERIAL,), (timed,), 3, 60)
    (summary,) = summarise_kernel(table, grid, timed.events, Cleaning(), Quality())
    assert list(summary.configurations["status"]) == [status]
