"""The decisions of `hwsweep tune`, on SYNTHETIC times."""

import math
from pathlib import Path

import numpy as np
import pytest

from hwsweep.advice.tuning.arms import best_plan
from hwsweep.advice.tuning.budget import Budget, read_budget
from hwsweep.advice.tuning.confirming import PLAIN, Final, choice, gain_of, take_rounds
from hwsweep.advice.tuning.environments import AS_IT_IS, Machine, Settings
from hwsweep.advice.tuning.experiments import Samples
from hwsweep.advice.tuning.machine import machine_for
from hwsweep.advice.tuning.region_search import quickest
from hwsweep.advice.tuning.runs import Result
from hwsweep.errors import HwsweepError
from hwsweep.measure.preload.epochs import MAX_EPOCHS, Timeline
from hwsweep.measure.preload.recording import Recorded, Seen
from hwsweep.measure.preload.steering import Place, Steering
from hwsweep.study.hardware import Hardware
from testbed.replayed_tuning import replayed

NODE = Machine(cores=64, cpus=128, sockets=2, present_threads=128)
HERE = Hardware(model="x", cores=64, cpus=128, sockets=2, l1=1, l2=1, l3=1, l3_total=1)
PLACE, ALONE = Place("program", 1, 1), Steering(1)


@pytest.mark.parametrize("best", [1, 3, 12, 24, 45, 64, 128])
def test_the_thread_search_comes_near_the_best_count_within_the_default_budget(best):
    def seconds(settings):
        return 1 / NODE.threads(settings) + NODE.threads(settings) / best**2

    search = replayed(NODE, seconds)
    assert seconds(search.sound[0]) <= 1.05 * seconds(Settings(best))
    assert search.runs.budget.program_s <= 14 * seconds(AS_IT_IS)


def test_a_program_that_scales_is_not_tried_on_few_threads():
    search = replayed(NODE, lambda settings: 100 / min(NODE.threads(settings), 64))
    assert min(map(NODE.threads, search.times)) == 32
    assert any(each.wait_policy for each in search.times)


def test_a_studys_tries_come_first():
    first = [NODE.team(5), NODE.team(7, "close")]
    assert list(replayed(NODE, lambda _: 1, first).times)[1:3] == first


def recorded(call_s, threads=2):
    seconds = np.pad(call_s, (0, MAX_EPOCHS - len(call_s)))
    return Recorded(
        regions={PLACE: Seen(Path(), threads=threads)},
        first_calls=tuple(range(len(call_s))),
        timelines={PLACE: Timeline(1.0 * (seconds > 0), seconds)},
    )


def measured_speedup(work, on_one, on_two):
    samples = Samples(recorded(on_two(work)), recorded(on_two(work)), [])
    experiment = samples.experiment([{}, {PLACE: ALONE}])
    samples.add(experiment, recorded(np.where(experiment.turns, on_one(work), on_two(work))))
    return samples.speedup(PLACE, ALONE)


@pytest.mark.parametrize(
    "work",
    [
        np.tile([1e-6, 1e-2], 50),
        np.tile(8.0 ** np.arange(5) * 1e-6, 20),
        np.linspace(1e-2, 1e-6, 100),
        np.random.default_rng(0).lognormal(-12, 1, 100),
    ],
    ids=["alternating", "multigrid", "shrinking", "random"],
)
def test_calls_whose_work_varies_are_compared_fairly(work):
    def on_two(work):
        return work / 2 + 1e-5

    truth = on_two(work).sum() / work.sum()
    assert measured_speedup(work, lambda work: work, on_two) == pytest.approx(truth, rel=0.1)


def test_many_short_calls_do_not_speak_for_one_long_call():
    work = np.array([1e-6] * 99 + [1.0])
    assert measured_speedup(work, lambda work: work, lambda work: work / 2 + 1e-5) < 0.55


@pytest.mark.parametrize(
    ("seconds", "chosen"), [([5, 5.2, 5.1], 1), ([5, 5.5, 5.1], 0), ([5.1, 5.5, 5], 2)]
)
def test_a_tie_goes_to_the_plan_with_most_regions_on_one_thread(seconds, chosen):
    other = Place("program", 2, 2)
    plans = [{PLACE: ALONE}, {PLACE: ALONE, other: ALONE}, {PLACE: ALONE, other: Steering(2)}]
    assert best_plan(plans, seconds, run_s=10) is plans[chosen]


@pytest.mark.parametrize(
    ("mixed", "serial", "room", "chosen"),
    [
        pytest.param([1.0, 0.3], [0.9, 1.0], 9, "mixed", id="one slow run"),
        pytest.param([1.3, 0.8, 0.6], [0.9, 0.9, 0.9], 9, "mixed", id="within the noise"),
        pytest.param([1.0, 0.9], [0.9, 0.9], 1, "serial", id="the budget ends"),
        pytest.param([0.5], [0.9], 9, "mixed", id="far apart"),
        pytest.param([0.8, "hangs"], [0.9, 0.9], 9, "serial", id="it hangs the second time"),
        pytest.param([0.8, "crashes"], [0.9, "crashes"], 9, None, id="both go wrong"),
    ],
)
def test_close_sets_of_regions_settings_are_run_again(mixed, serial, room, chosen):
    left, rounds = {"mixed": list(mixed), "serial": list(serial)}, iter([True] * room + [False])
    failures = {
        "hangs": Result(0.1, Recorded(), is_cut_short=True),
        "crashes": Result(0.1, Recorded(), fault="it crashes"),
    }

    def attempt(name):
        run = left[name].pop(0)
        return failures.get(run) or Result(run, Recorded())

    first_s = {name: times.pop(0) for name, times in left.items()}
    assert quickest(first_s, 1.3, attempt, lambda: next(rounds)) == chosen
    assert not any(left.values())


def final(seconds, noise, seed):
    generator, budget = np.random.default_rng(seed), Budget(plain_s=1, runs=10, program_s=10)

    def take(order):
        # The machine's speed drifts from round to round.
        drift = generator.lognormal(0, 0.3)
        times = {side: seconds[side] * drift * generator.lognormal(0, noise) for side in order}
        budget.program_s += sum(seconds[side] for side in order)
        return Final([times], {})

    sides = [side for side in seconds if side != PLAIN]
    rounds = take_rounds(sides, take, budget.allows).rounds
    return choice(sides, rounds), rounds


@pytest.mark.parametrize(
    ("seconds", "right", "share"),
    [
        ({"environment": 1}, PLAIN, 0.9),
        ({"environment": 1.05, "regions": 1.05}, PLAIN, 0.99),
        ({"environment": 0.85}, "environment", 0.95),
        ({"environment": 0.7, "regions": 0.5}, "regions", 0.95),
        ({"environment": 0.5, "regions": 0.6}, "environment", 0.95),
    ],
)
def test_the_final_runs_advise_only_a_clear_gain(seconds, right, share):
    found = [final({PLAIN: 1} | seconds, 0.04, seed) for seed in range(100)]
    assert np.mean([chosen == right for chosen, _ in found]) >= share
    assert all(c == PLAIN or gain_of(c, PLAIN, rounds).interval[0] > 1 for c, rounds in found)


def test_rounds_under_other_load_are_taken_again_and_each_side_comes_first_in_turn():
    loads, orders = iter([1.0, 0, 1.0, 0, 0]), []

    def take(order):
        orders.append(order)
        load = next(loads)
        return Final([{PLAIN: 1 + 4 * load, "environment": 0.5}], {}, load)

    found = take_rounds(["environment"], take, lambda *_: True)
    assert [each[PLAIN] for each in found.rounds] == [1, 1, 1] and not found.other_cpus
    assert [order[0] for order in orders] == [PLAIN, PLAIN, "environment", "environment", PLAIN]


def test_lasting_load_is_reported():
    def take(_):
        return Final([{PLAIN: 1.0, "environment": 0.5}], {}, 1.5)

    assert take_rounds(["environment"], take, lambda *_: True).other_cpus == 1.5


def test_a_side_that_goes_wrong_in_a_final_run_is_dropped():
    def take(order):
        faults = {"regions": "it crashed"} if "regions" in order else {}
        return Final([{PLAIN: 1.0, "environment": 0.5}], faults)

    found = take_rounds(["regions", "environment"], take, lambda *_: True)
    assert found.faults == {"regions": "it crashed"} and len(found.rounds) == 3


@pytest.mark.parametrize(
    ("text", "runs", "seconds"),
    [("40", 40, None), ("90s", None, 90), (" 1.5 Min", None, 90), ("2h", None, 7200)],
)
def test_a_budget_is_runs_or_a_time_and_is_never_stretched(text, runs, seconds):
    assert (budget := read_budget(text)) == Budget(runs, seconds)
    assert budget.allows(runs or 1, seconds or math.inf)
    assert not budget.allows((runs or 1) + 1, (seconds or 0) + 1, stretch=2)


@pytest.mark.parametrize("text", ["", "9", "0s", "-5", "1e9", "soon", "10:00", "٤٠"])
def test_other_budgets_are_refused(text):
    with pytest.raises(HwsweepError, match="--budget"):
        read_budget(text)


@pytest.mark.parametrize(
    ("command", "env", "processes", "cpus", "may_bind"),
    [
        (["./a"], {}, 1, 128, True),
        (["./a"], {"SLURM_JOB_ID": "1", "SLURM_CPUS_ON_NODE": "8"}, 1, 8, False),
        (["./a"], {"SLURM_JOB_ID": "1", "SLURM_CPUS_ON_NODE": "128"}, 1, 128, True),
        (["mpirun.mpich", "-n", "4", "./a"], {}, 4, 32, False),
        (["srun", "./a"], {"SLURM_JOB_ID": "1", "SLURM_CPUS_PER_TASK": "200"}, 1, 200, False),
    ],
)
def test_a_process_keeps_to_its_share_of_the_cpus(
    command, env, processes, cpus, may_bind, monkeypatch
):
    monkeypatch.setattr("os.environ", env)
    seen = Recorded({PLACE: Seen(Path(), threads=8)}, side_by_side=processes)
    machine = machine_for(command, HERE, seen)
    assert (machine.cpus, machine.may_bind) == (cpus, may_bind)
