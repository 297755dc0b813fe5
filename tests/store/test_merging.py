"""Stores that are copied together. The property test's rows are SYNTHETIC."""

import itertools
import json
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hwsweep.commands.again import measuring_again
from hwsweep.errors import HwsweepError
from hwsweep.project.measurement_choice import AgainRequest, write_request
from hwsweep.project.several import require_choices, several_measurements
from hwsweep.project.survey import shard_state, survey
from hwsweep.store.coverage import WHOLE_SHARD, Coverage, repetitions_in, round_mask
from hwsweep.store.lease import Lease
from hwsweep.store.part import Footer, write_part
from hwsweep.store.pins import write_pin
from hwsweep.store.rows import last_retakes
from hwsweep.store.schema import Block, executions_table
from hwsweep.store.shard import compact, holdings, read_measurement, shard_folder
from hwsweep.store.writer import ShardWriter
from hwsweep.sweeps.collect import collect
from testbed import synthetic
from testbed.capabilities import needs
from testbed.own_programs import built
from testbed.studies import StudyFolder, all_kept
from testbed.synthetic import SERIAL, SHARD

PIN = synthetic.pin()


def copy(source, target):
    """As rsync does."""
    if (source.results / "store").exists():
        shutil.copytree(source.results / "store", target.results / "store", dirs_exist_ok=True)


class Site:
    """Each execution's time is a tick of the clock, and so tells it from every other."""

    def __init__(self, root, clock):
        self.folder, self.clock = StudyFolder(root), clock
        self.results, self.study = self.folder.results, self.folder.open()
        self.shard_folder = shard_folder(self.study.layout.store, SHARD, PIN.identity.name)

    def state(self):
        return shard_state(self.study, SHARD, PIN)

    def measure(self, cells, finish, disturbed, round_=None):
        """With a flush after every second cell. Returns the times."""
        lease, began, state = (
            Lease(self.shard_folder, round_=round_),
            next(self.clock),
            self.state(),
        )
        assert lease.try_acquire()
        started = datetime(2000, 1, 1, tzinfo=UTC) + timedelta(seconds=began)
        fields = {"id": str(began), "started": started.isoformat()}
        fields["leased"] = "shard" if round_ is None else round_

        def sitting():
            seconds = next(self.clock) - began
            return synthetic.sitting().model_copy(update=fields | {"seconds": seconds})

        scope = WHOLE_SHARD if round_ is None else round_mask(round_, 2)
        writer = ShardWriter(self.shard_folder, SHARD, PIN, state.held, lease, sitting, scope)
        missing = [
            (configuration, group, repetition)
            for configuration, group, mask in writer.coverage.missing(state.grid)
            for repetition in repetitions_in(mask)
        ]
        times = [float(next(self.clock)) for _ in missing[:cells]]
        for at, ((configuration, group, number), time_s) in enumerate(
            zip(missing, times, strict=False)
        ):
            block = Block(configuration, group, [number], number % 2, "exhaustive", 60)
            writer.add(Block(**vars(block) | {"time_s": np.array([time_s])}))
            writer.note_load([float(disturbed and at == 0)], 0.25)
            if at % 2:
                writer.flush()
        writer.finish() if finish else writer.flush()
        lease.release()
        return set(times)

    def again(self):
        request = AgainRequest(series=str(next(self.clock)), patterns=())
        write_request(self.study.layout, SHARD, request)

    def stored(self):
        return set(self.folder.rows().get("time_s", ()))

    def used(self):
        used = self.state().held.used
        return last_retakes(read_measurement(used)).to_pandas() if used.parts else pd.DataFrame()

    def used_times(self):
        return frozenset(self.used().get("time_s", ()))


SITES = st.integers(0, 2)
STEPS = st.one_of(
    st.tuples(
        st.just("measure"), SITES, st.sampled_from([1, 3, 8, 8]), st.booleans(), st.booleans()
    ),
    st.tuples(st.just("measure"), SITES, st.just(8), st.just(True), st.just(False)),
    st.tuples(st.just("copy"), SITES, SITES),
    st.tuples(st.sampled_from(["again", "compact"]), SITES),
)


@pytest.mark.slow
@settings(max_examples=30)
@given(steps=st.lists(STEPS, min_size=4, max_size=12))
# Two complete measurements and a later one that is cut short, whatever else is drawn.
@example(steps=[("measure", site, cells, True, False) for site, cells in enumerate((8, 8, 3))])
def test_no_execution_is_lost_and_the_order_of_copying_does_not_matter(tmp_path_factory, steps):
    root, clock = tmp_path_factory.mktemp("sites"), itertools.count(1)
    sites = [Site(root / str(number), clock) for number in range(3)]
    expected, coherent, complete = [set(), set(), set()], {frozenset()}, []
    for step, at, *rest in steps:
        site = sites[at]
        if step == "measure" and (times := site.measure(*rest)):
            expected[at] |= times
            coherent.add(site.used_times())
            complete += [] if site.state().missing else [site.used_times()]
        elif step == "copy" and rest[0] != at:
            copy(sites[rest[0]], site)
            expected[at] |= expected[rest[0]]
        elif step == "again":
            site.again()
        elif step == "compact":
            compact(site.shard_folder)
        assert site.stored() == expected[at]

    results = set()
    for number, order in enumerate([sites, sites[::-1], [sites[1], sites[2], sites[0]]]):
        laptop = Site(root / f"laptop{number}", clock)
        for site in order:
            copy(site, laptop)
            if number:
                compact(laptop.shard_folder)
        assert laptop.stored() == set().union(*expected)
        results.add(laptop.used_times())
    (result,) = results
    assert result in coherent
    if complete:
        assert result == complete[-1]


def test_rounds_side_by_side_are_one_measurement_and_two_sites_rounds_are_not(tmp_path):
    clock = itertools.count(1)
    one, other = (Site(tmp_path / name, clock) for name in "ab")
    for site in (one, other):
        # Neither sees the other's rows, as when both begin at once.
        apart = Site(site.folder.root / "apart", clock)
        times = site.measure(8, False, False, round_=0) | apart.measure(8, False, False, round_=1)
        copy(apart, site)
        assert (site.used_times(), site.state().missing) == (times, 0)
        compact(site.shard_folder)
    copy(one, other)
    assert (len(other.state().held.measurements), other.used_times()) == (2, times)


def format_1_part(folder, times, *days, first=0):
    """Its sittings do not say what they leased."""
    blocks = synthetic.blocks(times)
    blocks = [Block(**vars(blocks[0]) | {"repetitions": range(first, first + len(times))})]
    coverage = Coverage()
    coverage.add(blocks[0])
    sittings = [
        synthetic.sitting().model_copy(update={"id": str(day), "started": f"2000-01-0{day}T00:00"})
        for day in days
    ]
    table = executions_table(SHARD, "synthetic", "synthetic", blocks)
    write_part(
        folder, table.drop_columns(["retake", "other_load"]), Footer(PIN, coverage, sittings)
    )


def times_by_measurement(folder):
    compact(folder)
    return [read_measurement(each)["time_s"].to_pylist() for each in holdings(folder).measurements]


def test_format_1_pieces_join_unless_they_measure_the_same_cells(tmp_path):
    format_1_part(tmp_path, [9, 9.5, 9.75], 1)
    format_1_part(tmp_path, [1], 2)
    format_1_part(tmp_path, [2, 3], 3, first=1)
    assert times_by_measurement(tmp_path) == [[1, 2, 3], [9, 9.5, 9.75]]


def test_rows_that_an_earlier_version_dropped_come_back_by_copying_again(tmp_path):
    format_1_part(tmp_path, [9, 9.5], 1, 2)
    format_1_part(tmp_path, [1, 2], 2)
    assert times_by_measurement(tmp_path) == [[1, 2], [9, 9.5]]


def measured_at(site, node, day, time_s, cells=2, **identity):
    study = site.open()
    pin = synthetic.pin(platform=study.config.cpu("local"), **identity)
    write_pin(study.layout.store, *SHARD[:2], pin)
    state = shard_state(study, SHARD, pin)
    blocks = [
        block
        for configuration in state.grid.with_default[:cells]
        for block in synthetic.blocks([time_s] * 4, configuration)
    ]
    fields = {"id": node, "node": node, "started": f"2000-01-0{day}T00:00:00", "leased": "shard"}
    sitting, coverage = synthetic.sitting().model_copy(update=fields), Coverage()
    for block in blocks:
        coverage.add(block)
    table = executions_table(SHARD, pin.identity.name, node, blocks)
    folder = shard_folder(study.layout.store, SHARD, pin.identity.name)
    write_part(folder, table, Footer(pin, coverage, [sitting]))
    return site


OTHER_CPU = {"hardware": synthetic.HARDWARE.model_copy(update={"model": "other"})}


@pytest.mark.parametrize("difference", [{}, {"compiler": "other"}, OTHER_CPU])
@pytest.mark.parametrize("order", [1, -1])
def test_of_two_sites_the_newest_complete_one_is_used_or_the_one_named(tmp_path, order, difference):
    third = difference | {"compiler": "third"}
    sites = [
        measured_at(StudyFolder(tmp_path / "a"), "old1", 1, 5.0),
        measured_at(StudyFolder(tmp_path / "b"), "new1", 2, 3.0, **difference),
        measured_at(StudyFolder(tmp_path / "c"), "cut1", 3, 1.0, cells=1, **third),
    ]
    laptop = StudyFolder(tmp_path / "laptop")
    for site in sites[::order]:
        copy(site, laptop)

    def used(**keys):
        study = laptop.set(**keys).open()
        (state,) = states = survey(study, "local")
        require_choices(study, states)
        (several,) = several_measurements(states)
        assert [each.nodes for each in several.measurements] == [["cut1"], ["new1"], ["old1"]]
        return state.shards[0].held.coverage.seconds[SERIAL]

    assert used() == 3
    assert used(measurement="2000-01-01") == 5
    assert used(measurement={"*": "new1", "stream/triad/L1x0.5": "old*"}) == 5
    with pytest.raises(HwsweepError, match=r"'2000-02' names no measurement.*2000-01-01.* on old1"):
        used(measurement="2000-02")


def test_a_site_that_goes_on_beside_another_s_rows_hides_none(tmp_path):
    one = measured_at(StudyFolder(tmp_path / "a"), "old1", 1, 5.0)
    other = measured_at(StudyFolder(tmp_path / "b"), "new1", 2, 3.0, compiler="other")
    copy(other, one)
    # Its pin is now written with the other's rows in view.
    measured_at(one, "old2", 1, 4.0)
    (state,) = survey(one.open(), "local")
    assert state.shards[0].held.coverage.seconds[SERIAL] == 3
    assert len(several_measurements([state])[0].measurements) == 3


@pytest.mark.slow
@needs("compiler")
def test_of_two_sites_builds_of_a_program_the_newest_is_used_or_the_one_named(tmp_path):
    keys = {"regions": [], "programs": {"p": "./program"}, "rounds": 1}
    sites = [StudyFolder(tmp_path / name).set(**keys) for name in "ab"]
    for site, pause in zip(sites, (200_000, 1), strict=True):
        source = f'int main(void) {{ _Pragma("omp parallel") usleep({pause}); }}'
        shutil.copy(built(tmp_path, source), site.root)
        site.collect()
    for order in (1, -1):
        laptop = StudyFolder(tmp_path / f"laptop{order}").set(**keys)
        for site in sites[::order]:
            copy(site, laptop)
        whole_run, region = survey(laptop.open(), "local")
        for state in (whole_run, region):
            (several,) = several_measurements([state])
            assert [each.used for each in several.measurements] == [True, False]
            assert not state.needs_node
        older = survey(sites[0].open(), "local")[0].shards[0].held.sittings[0].started
        whole_run, region = survey(laptop.set(measurement=older).open(), "local")
        for state in (whole_run, region):
            assert min(state.shards[0].held.coverage.seconds.values()) >= 0.2


def sleeper(study):
    run = 'usleep(atoi(getenv("SLEEP_US")));'
    return study.set(regions=[study.add_region("sleeper", run=run)], sizes=["L1x0.5", "L1x1"])


@pytest.mark.slow
@needs("compiler")
def test_measuring_again_and_copying_again_keeps_both_and_uses_the_newer(study, tmp_path):
    laptop = sleeper(StudyFolder(tmp_path / "laptop"))
    sleeper(study).run("collect", env={"SLEEP_US": "50000"})
    slow = study.rows()
    copy(study, laptop)
    study.run("collect", "--again", "user/sleeper", env={"SLEEP_US": "1"})
    assert all_kept(slow, study.rows()) and len(study.rows()) == 2 * len(slow)
    copy(study, laptop)

    done = laptop.run("dataset")
    assert "2 shard(s) have several measurements" in done.stderr
    assert len(laptop.rows()) == 2 * len(slow)
    labels = laptop.results / "dataset/local/labels.csv"
    assert pd.read_csv(labels)["time_s"].max() < 0.05
    counted = laptop.read_json("dataset/local/dataset.json")["quality"]["rows"]
    assert counted["of another measurement of its shard"] == len(slow)

    status = json.loads(laptop.command("status", "--json").stdout)["platforms"]["local"]
    older = {
        f"*/{each['size']}": each["measurements"][1]["started"] for each in status["measurements"]
    }
    laptop.set(measurement=older).run("dataset")
    assert pd.read_csv(labels)["time_s"].min() >= 0.05


@pytest.mark.slow
@needs("compiler")
def test_a_request_to_measure_again_goes_on_after_a_stop_and_is_dropped_if_refused(study):
    before = study.set(sizes=["L1x0.5", "L1x1"]).collect()
    opened = study.open()
    with pytest.raises(HwsweepError, match=r"names no shard.*stream/triad"):
        measuring_again(opened, ["stream/traid"]).__enter__()
    with pytest.raises(HwsweepError, match="refused"), measuring_again(opened, ["stream/*"]):
        raise HwsweepError("refused")
    assert len(study.collect()) == len(before)

    with measuring_again(opened, ["stream/*"]):
        collect(opened, opened.shards("local")[0])
    with measuring_again(opened, ["stream/*"]):
        assert len(study.collect()) == 2 * len(before)
    assert len(study.collect()) == 2 * len(before)
