"""What `advise` prints, from made-up advice."""

from pathlib import Path

import pytest

from hwsweep.advice.applying import Decision, Plan
from hwsweep.advice.choosing import program_speedup
from hwsweep.advice.document import Advice, Applied, Checked, Region, Setting, Verification
from hwsweep.advice.schedules import runtime_schedule
from hwsweep.cli.advice_text import advice_text
from hwsweep.cli.applied_text import verification_text

EDIT = "schedule(guided) on its loop, if it has one"


def made_up(count=30, **changes):
    """Its regions take 60% of 100 s, and each would be twice as fast on one thread."""
    now = {"calls": 9, "share": 0.6 / count, "seconds": 60 / count, "threads": 2, "has": []}
    then = {"advice": Setting(threads=1), "applied": Applied(threads=1), "speedup": 2}
    rated = {"confidence": "medium", "chance_near_best": 0.5, "clauses": "num_threads(1)"}
    fields = {
        "format_version": 2,
        "command": ["./solver", "a b"],
        "platform": "here",
        "counter_source": "simulated",
        "counters": ["Ir"],
        "objective": "time",
        "strict_regret": {"advice": 1.1, "fixed": 1.3},
        "regions": [Region(name=f"step{n}", **now, **then, **rated) for n in range(count)],
        "environment": {"OMP_NUM_THREADS": "1"},
    }
    return Advice(**fields | changes)


def test_many_regions_fit_a_screen_with_the_result_first_and_their_edits():
    advice = made_up()
    advice.regions[1].needs_edit = advice.regions[4].needs_edit = [EDIT]
    advice.regions[2].notes = ["Its work is uneven."]
    text = advice_text(advice, Path("a.json"))
    lines = text.strip().splitlines()
    assert len(lines) <= 25 and max(map(len, lines)) <= 100
    assert lines[0].endswith("predicted to run 1.43× as fast.")
    assert lines[2] == "   hwsweep advise --apply a.json --verify -- ./solver 'a b'"
    assert f"Needs an edit in regions 2, 5: {EDIT}." in lines and "SIMULATED" in text
    detail = advice_text(advice, Path("a.json"), detail=True)
    for hidden in ("Its work is uneven.", "30. step29: 9 calls", "num_threads(1)"):
        assert hidden in detail and hidden not in text


@pytest.mark.parametrize(
    ("regret", "doubt"),
    [(None, "was never tested"), ({"advice": 1.25, "fixed": 1.3}, "did not clearly beat")],
)
def test_an_unproven_model_says_so_first_and_points_to_tune(regret, doubt):
    first, second, *_ = advice_text(made_up(strict_regret=regret), None).strip().splitlines()
    assert doubt in first and second == "   hwsweep tune -- ./solver 'a b'"


def test_unsaved_advice_gives_the_command_that_saves_it():
    text = advice_text(made_up(), None, options=["-C", "study", "--any-cpu"])
    assert "advise -C study --any-cpu --json advice.json --verify -- ./solver" in text
    assert "advise --apply advice.json --any-cpu -- ./solver" in text


def test_a_gain_that_the_launch_would_eat_is_called_one():
    advice = made_up(1)
    assert "longer to start" not in advice_text(advice, None)
    advice.regions[0].seconds = 0.06
    assert "longer to start" in " ".join(advice_text(advice, None).split())


def test_the_programs_gain_is_stated_only_if_most_of_it_is_predicted():
    advice = made_up(10)
    advice.regions[0].speedup = None
    assert program_speedup(advice) == pytest.approx(1 / (1 - 9 * 0.03))
    advice.regions[1].speedup = advice.regions[2].speedup = None
    assert program_speedup(advice) is None
    assert program_speedup(made_up(command=None)) is None
    advice = made_up(10)
    advice.regions[0].share = None
    assert program_speedup(advice) is None


def test_a_region_without_advice_says_why():
    region = Region(name="r", calls=1, share=0.5, notes=["Its counters could not be read."])
    text = advice_text(made_up(regions=[region], environment={}), None)
    assert "No advice for region 1. Its counters could not" in text and "--apply" not in text


def test_a_check_lists_only_needed_edits_unless_asked_for_more():
    advice = made_up()
    advice.regions[0].needs_edit = [EDIT]
    advice.checked = Checked.model_construct()
    advice.verification = Verification(reason="it was busy", not_applied=["step7: no advice"])
    decision = Decision(Plan(advice.regions), {}, False, [])
    text = verification_text(advice, decision)
    assert f"needs an edit in step0: {EDIT}" in text and "step7" not in text
    assert "Not applied: step7: no advice" in verification_text(advice, decision, detail=True)


@pytest.mark.parametrize(
    ("has", "variable", "schedule"),
    [
        (["runtime"], "nonmonotonic:Guided, 4", "guided,4"),
        (["runtime", "libomp"], "dynamic", "dynamic,1"),
        (["runtime", "libomp"], "fastest", "static"),
        (["runtime", "omp_set_schedule"], "static", None),
        ([], "static", None),
    ],
)
def test_the_present_schedule_follows_the_variable(has, variable, schedule):
    assert runtime_schedule(Region(name="r", has=has), variable) == schedule
