"""What the controller does when the promise's conditions fail, or were never met."""

from dataclasses import replace

import pytest
from controller_support import app, chain, levels, play, statuses, warnings, workload

from paceline.controller.messages import Finish
from paceline.controller.timing import Timing

POLICIES = ["best", "safe", "simple", "mixed"]
STOP = {"on_miss": "stop"}


@pytest.mark.parametrize("policy", POLICIES)
def test_an_overrun_lowers_what_remains_and_drops_optional_work(policy):
    applications = [
        app("slow", [10]),
        app("next", [2, 10], after=["slow"]),
        app("extra", [5], after=["next"], optional=True),
        app("needs-extra", [1], after=["extra"]),
    ]
    load = workload(applications, 26, policy)
    assert levels(play(load)) == {"slow": 1, "next": 2, "extra": 1, "needs-extra": 1}
    trace = play(load, {"slow": [22]})
    assert levels(trace) == {"slow": 1, "next": 1, "extra": None, "needs-extra": None}
    assert [trace.settled[name].cause for name in ("extra", "needs-extra")] == ["dropped", "dropped"]
    assert (trace.elapsed, trace.finish.status) == (24, "succeeded") and "overrun" in warnings(trace)


@pytest.mark.parametrize("policy", POLICIES)
def test_optional_work_comes_back_when_time_does(policy):
    load = workload([app("main", [2], [9]), app("extra", [5], after=["main"], optional=True)], 10, policy)
    assert statuses(play(load))["extra"] == "succeeded"
    assert statuses(play(load, "worst"))["extra"] == "skipped"


@pytest.mark.parametrize("policy", POLICIES)
def test_only_as_much_is_dropped_as_must_be(policy):
    applications = [app(name, [seconds], optional=True) for name, seconds in (("big", 9), ("x", 3), ("y", 3))]
    assert levels(play(workload([app("main", [4]), *applications], 10, policy, slots=1))) == {
        "main": 1,
        "big": None,
        "x": 1,
        "y": 1,
    }


def slow_pair(policy="best", deadline=110, **keys):
    return workload(
        [app("train", [5, 50], [6, 60], **keys), app("report", [8], [10], after=["train"])], deadline, policy
    )


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("actual", [[5, 1000], [15, 150]])
def test_a_kill_rescues_the_deadline_and_uses_no_retry(policy, actual):
    trace = play(slow_pair(policy, interruptible=True), {"train": actual})
    assert [(span.application, span.level) for span in trace.spans] == [
        ("train", 2),
        ("train", 1),
        ("report", 1),
    ]
    assert trace.finish.status == "succeeded" and trace.elapsed <= 110 and warnings(trace)[0] == "overrun"
    assert "likely-miss" not in warnings(trace) and "stopped to save time" in trace.settled["train"].reason


def test_the_time_that_a_kill_takes_is_allowed_for():
    assert play(replace(slow_pair(interruptible=True), restart=15), {"train": [5, 1000]}).elapsed <= 110


@pytest.mark.parametrize(
    ("load", "seconds"),
    [
        (slow_pair(interruptible=True), 75),
        (slow_pair(interruptible=False), 200),
        (slow_pair(interruptible=True, min_level=2), 200),
        (slow_pair("fixed:2", interruptible=True), 200),
    ],
    ids=["it ends in time anyway", "not interruptible", "no lower level", "fixed"],
)
def test_nothing_is_killed_needlessly(load, seconds):
    assert [span.level for span in play(load, {"train": [5, seconds]}).spans] == [2, 1]


def test_a_kill_that_cannot_save_the_deadline_is_not_made():
    load = workload([app("train", [40, 50], interruptible=True)], 60)
    assert len(play(load, {"train": [40, 70]}).spans) == 1


def test_optional_work_that_hangs_is_killed_and_dropped():
    load = workload([app("main", [5]), app("extra", [5], optional=True, interruptible=True)], 30)
    trace = play(load, {"extra": [1000]})
    assert trace.settled["extra"].cause == "dropped" and trace.elapsed <= 30


def test_a_likely_miss_is_told_once_and_while_there_is_time_left():
    trace = play(workload(chain([([10],), ([50],)]), 100), {"a0": [300]})
    (told,) = [time for time, warning in trace.warnings if warning.kind == "likely-miss"]
    assert 40 < told <= 50


def test_a_slow_start_up_warns_and_lowers_the_levels():
    load = workload([app("a", [20, 50])], 70, start_up=Timing(10, 15, "assumed"))
    assert levels(play(load, start_up=15)) == {"a": 2}
    assert levels(play(load, start_up=30)) == {"a": 1}
    ((told, warning),) = play(load, start_up=500).warnings
    assert warning.kind == "likely-miss" and told <= 50


def test_a_slow_cluster_is_noticed_and_the_rest_planned_for_it():
    load = workload(chain([([10, 20, 30], [11, 22, 33])] * 8), 240)
    trace = play(load, lambda _, level: 20 * level)
    assert warnings(trace).count("slow-cluster") == 1 and trace.elapsed <= 240


def test_one_slow_script_is_not_a_slow_cluster():
    load = workload(chain([([10, 20], [11, 22])] * 6), 170)
    trace = play(load, {"a1": [30, 60]})
    assert "slow-cluster" not in warnings(trace) and set(levels(trace).values()) == {2}


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("deadline", [15, 0, -3])
def test_a_run_that_cannot_fit_goes_on_at_the_lowest_levels_or_is_refused(policy, deadline):
    applications = chain([([10, 20], [12, 22])] * 2)
    trace = play(workload(applications, deadline, policy))
    assert levels(trace) == {"a0": 1, "a1": 1} and trace.warnings[0][0] == 0
    assert warnings(trace) == ["likely-miss"]
    trace = play(workload(applications, deadline, policy, settings=STOP))
    assert (trace.finish.status, trace.elapsed, trace.spans) == ("refused", 0, [])
    assert "about 20s, and 24s at worst" in trace.settled["a0"].reason


def test_stop_cancels_at_the_deadline():
    trace = play(workload(chain([([10],)] * 3), 35, settings=STOP), {"a1": [99]})
    assert list(statuses(trace).values()) == ["succeeded", "cancelled", "cancelled"]
    assert trace.finish == Finish("cancelled", "deadline") and trace.elapsed == pytest.approx(35)


@pytest.mark.parametrize(
    ("deadline", "limit", "level", "named"),
    [(None, 20, 2, "budget"), (99, 20, 2, "budget"), (12, 12, 1, "deadline")],
)
def test_the_tighter_of_budget_and_deadline_bounds_the_time(deadline, limit, level, named):
    load = workload([app("a", [10, 20, 30])], deadline, settings={"budget": 2, "price_per_hour": 360})
    settle = play(load).settled["a"]
    assert (load.deadline, settle.level) == (limit, level) and named in settle.reason


@pytest.mark.parametrize("policy", POLICIES)
def test_optional_work_under_other_optional_work_is_dropped_by_itself(policy):
    applications = [
        app("outer", [5], optional=True),
        app("inner", [6], after=["outer"], optional=True, value=(9,)),
        app("beside", [1]),
    ]
    assert levels(play(workload(applications, 10, policy))) == {"outer": 1, "inner": None, "beside": 1}
