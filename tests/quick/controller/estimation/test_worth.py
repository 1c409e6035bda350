"""Values learned from metrics, and the upgrades that are ruled out."""

import math
from datetime import date
from random import Random

import pytest
from controller_support import app, fed, levels, play, statuses, workload
from pytest import approx

import paceline
from paceline.api.planning.plan import plan
from paceline.controller.estimation.worth import learn_worths
from paceline.controller.timing import Conditions, History, Observation
from paceline.dsl.pipeline import Metric, Output, Pipeline, Settings
from paceline.store.history import add_to_history, read_history
from paceline.store.reuse.conditions import conditions_of

DEFAULTS = tuple(math.sqrt(level / 4) for level in range(1, 5))


def learner(name="a", goal="max", **keys):
    return app(name, [10, 20, 40, 80], value=DEFAULTS, metric=Metric("m", goal), **keys)


def seen(level, figure, name="a", code="c", **keys):
    return Observation(name, code, level, str(level - 1), 1.0, 0.0, "r", 2, metrics={"m": figure}, **keys)


def worths(applications, observations):
    pipeline = Pipeline(tuple(applications), Settings(), {}, date(2026, 1, 1), "/", ())
    now = Conditions(code={each.id: "c" for each in applications})
    return learn_worths(pipeline, History(tuple(observations)), now)


def values(*figures, goal="max"):
    observations = [seen(level, figure) for level, figure in enumerate(figures, 1) if figure is not None]
    return worths([learner(goal=goal)], observations)["a"].values


def test_only_this_scripts_finished_figures_count():
    others = [seen(1, 0.9, code="old"), seen(2, 0.9, finished=False), seen(3, math.nan), seen(4, 0.9, "b")]
    worth = worths([learner()], others)["a"]
    assert worth.values == DEFAULTS and "not yet reported m" in worth.source


def test_converged_levels_tie_and_real_gains_stand():
    low, *rest = values(0.80, 0.9, 0.901, 0.9005)
    assert rest == [1, 1, 1] and low < 0.7
    assert values(0.80, 0.85, 0.89, 0.9) == approx([0.574, 0.757, 0.946, 1], abs=1e-3)


def test_a_goal_may_be_low_and_figures_zero_negative_or_huge():
    assert values(50, 10.01, 10, 10, goal="min")[1:] == (1, 1, 1)
    assert values(0, 0, 0, 0) == (1, 1, 1, 1)
    for figures in ((-9, -5, -2, -1), (-1.7e308, 0, 1e308, 1.7e308)):
        learned = values(*figures)
        assert 0 < learned[0] < learned[1] < learned[2] < learned[3] == 1


def test_a_difference_within_the_noise_is_none():
    steady = [seen(3, 0.90), seen(4, 0.91)] * 2
    noisy = [seen(3, 0.93), seen(4, 0.88), seen(3, 0.87), seen(4, 0.94)] * 2
    assert worths([learner()], steady)["a"].values[2] < 1
    assert worths([learner()], noisy)["a"].values[2] == 1


def test_recent_figures_replace_old_ones():
    observations = [seen(3, 0.5)] * 9 + [seen(3, 0.9)] * 5 + [seen(4, 0.9)]
    assert worths([learner()], observations)["a"].values[2] == 1


def test_untried_levels_are_worth_trying():
    assert values(0.9) == DEFAULTS
    assert values(None, None, None, 0.9) == approx([*DEFAULTS[:2], 1, 1])
    assert values(None, None, 0.5, 0.9)[1] < values(None, None, 0.5, 0.9)[2]


CURVES = {
    "flat": [0.88, 0.9, 0.9, 0.9],
    "rising": [0.7, 0.8, 0.87, 0.91],
    "late": [0.6, 0.85, 0.95, 0.95],
}


@pytest.mark.parametrize("deadline", [110, 150, 200, 400])
def test_learning_keeps_the_accuracy_and_saves_the_time_of_what_has_converged(deadline):
    applications, random, history = [learner(name) for name in CURVES], Random(0), []

    def run(learned):
        chosen = levels(play(workload(applications, deadline, slots=1, worths=learned)))
        return chosen, sum(CURVES[name][level - 1] for name, level in chosen.items()) / len(CURVES)

    by_default, default_accuracy = run({})
    for _ in range(8):
        chosen, accuracy = run(worths(applications, history))
        history += [seen(n, CURVES[name][n - 1] + random.gauss(0, 5e-4), name) for name, n in chosen.items()]
    assert accuracy >= default_accuracy - 0.01
    assert chosen["flat"] <= 2 and chosen["late"] == 3
    assert by_default["flat"] > 2 or deadline == 110  # So short a deadline leaves no time to waste.


def test_a_converged_result_is_not_upgraded():
    learned = worths([learner()], [seen(level, 0.9) for level in (2, 3, 4)])
    assert statuses(play(workload([learner()], 500, stored={"a": 2}, worths=learned))) == {"a": "reused"}
    assert levels(play(workload([learner()], 500, stored={"a": 2}))) == {"a": 4}


def test_plan_and_simulate_learn_from_the_stored_history(tmp_path):
    (tmp_path / "a.py").write_text("from paceline import app")
    keys = {"levels": [0, 1, 2], "average": [1, 2, 3], "value": {"metric": "m", "goal": "max"}}
    application = {"id": "a", "path": str(tmp_path / "a.py"), **keys}
    pipeline = paceline.load(
        {"deadline": 500, "spark-applications": [application], "configuration": [{"id": "a"}]}
    )
    code = conditions_of(pipeline, cores=2).code["a"]
    figures = [(1, 0.5), (2, 0.9), (3, 0.9), (3, math.inf)]
    add_to_history(tmp_path, [seen(*each, code=code, ending=2.5) for each in figures])
    stored = read_history(tmp_path).observations
    assert [(each.metrics, each.ending) for each in stored[2:]] == [({"m": 0.9}, 2.5), ({}, 2.5)]
    (planned,) = plan(pipeline, state=tmp_path).applications
    assert (planned.level, planned.value, planned.value_source) == (2, 1, "learned from m at levels 1, 2, 3")
    assert "worth as much as any higher one" in planned.reason
    assert paceline.simulate(pipeline, state=tmp_path).applications[0].level == 2


@pytest.mark.parametrize("deadline", [None, 500])
def test_an_append_is_never_repeated_for_an_upgrade(deadline):
    appender = app("b", [1, 2], after="a", outputs=(Output("/log", write="append"),))
    applications = [app("a", [1, 2]), appender, app("c", [1, 2], after="b")]
    trace = play(workload(applications, deadline, stored=dict.fromkeys("abc", 1)))
    assert statuses(trace) == {"a": "reused", "b": "reused", "c": "succeeded"}


@pytest.mark.parametrize(("deadline", "status"), [(None, "succeeded"), (500, "succeeded"), (20, "reused")])
def test_an_upgrade_takes_the_producers_of_its_memory_ports_with_it(deadline, status):
    applications = [
        fed("o", [50], kind="memory"),
        fed("p", [1], reads=["o.o1"], kind="memory"),
        fed("c", [1, 2], reads=["p.o1"]),
        fed("d", [1], reads=["p.o2"]),
    ]
    trace = play(workload(applications, deadline, stored=dict.fromkeys("opcd", 1)))
    assert set(statuses(trace).values()) == {status}
