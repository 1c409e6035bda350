"""Time is kept for an application with no times, and the rest of the run goes on as usual."""

from random import Random

import pytest
from controller_support import app, levels, play, random_applications, warnings, workload

from paceline.controller import forecast

POLICIES = ["best", "safe", "simple", "mixed"]
TRAIN = app("train", [10, 30, 50, 70, 90])


def notify(name="notify", after="train", **keys):
    return app(name, levels=1, after=[after], **keys)


@pytest.mark.parametrize("policy", POLICIES)
def test_half_of_the_spare_time_is_kept(policy):
    trace = play(workload([TRAIN, notify()], 100, policy), {"notify": [45]})
    assert levels(trace)["train"] == 3 and trace.elapsed == 95
    assert warnings(trace) == ["no-times"] and "half of the spare time" in trace.warnings[0][1].message
    assert "time is kept for notify" in trace.settled["train"].reason


def test_several_in_a_row_divide_the_share_and_earlier_levels_do_not_wear_it_away():
    steps = [app(f"a{n}", list(range(1, 40)), after=[f"a{n - 1}"] * (n > 0)) for n in range(4)]
    trace = play(workload([*steps, notify(after="a3"), notify("last", "notify")], 104))
    assert 54 <= trace.elapsed <= 59


def test_it_starts_at_its_lowest_level_and_what_follows_gets_the_time_that_is_left():
    applications = [app("new", levels=3), app("later", [10, 40, 60], after=["new"])]
    assert levels(play(workload(applications, 100), {"new": [50, 60, 70]})) == {"new": 1, "later": 2}
    assert levels(play(workload(applications, None)))["new"] == 3


@pytest.mark.parametrize(("timeout", "level"), [(10, 5), (11, 4), (70, 2)])
def test_a_timeout_is_a_worst_time(timeout, level):
    load = workload([TRAIN, notify(timeout=timeout)], 100)
    trace = play(load, {"notify": [timeout - 0.01]})
    assert levels(trace)["train"] == level and trace.elapsed <= 100 and not warnings(trace)
    assert forecast.shortest_promise(load) == 10 + timeout and forecast.chance_of_meeting(load) == 1


@pytest.mark.parametrize(("optional", "level"), [(False, 3), (True, 5)])
def test_a_timeout_beyond_the_deadline_refuses_nothing_and_drops_nothing(optional, level):
    applications = [TRAIN, notify(timeout=10), notify("guarded", "notify", timeout=3600, optional=optional)]
    trace = play(workload(applications, 100, settings={"on_miss": "stop"}))
    assert levels(trace) == {"train": level, "notify": 1, "guarded": 1}
    assert warnings(trace) == ["no-times"] and "for guarded," in trace.warnings[0][1].message


@pytest.mark.parametrize(("keys", "level"), [({}, 4), ({"timeout": 10}, 5), ({"timeout": 999}, 4)])
def test_a_stored_result_is_still_upgraded(keys, level):
    load = workload([TRAIN, notify(**keys)], 110, stored={"train": 1})
    assert levels(play(load))["train"] == level


@pytest.mark.parametrize("seed", range(30))
def test_the_promise_holds_with_timeouts_for_worst_times(seed):
    random = Random(seed)
    applications = [
        each
        if random.random() < 0.6
        else app(each.id, levels=2, after=each.after, timeout=random.uniform(1, 9))
        for each in random_applications(random, 7)
    ]
    deadline = forecast.shortest_promise(workload(applications, 0)) * random.choice([1, 1.3]) + 1e-6
    load = workload(applications, deadline)
    tasks = {task.id: task for task in load.tasks}
    trace = play(load, lambda name, level: tasks[name].option_at(level).worst * random.choice([0.5, 0.999]))
    required = [
        span for span in trace.spans if tasks[span.application].timed or not tasks[span.application].optional
    ]
    assert trace.finish.status == "succeeded" and all(span.end <= deadline + 1e-6 for span in required)
