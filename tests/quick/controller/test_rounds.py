"""Allowances, the predicted end, and a session that changes its size."""

import pytest
from controller_support import Driver, app, chain, levels, only, play, warnings, workload
from pytest import approx

from paceline.controller.messages import AttemptSucceeded, Kill, SessionResized, Start, TimePassed, Warn


def elastic(name, floor=None, **keys):
    return app(name, floor and [floor], levels=1, elastic=True, **keys)


def ends(trace):
    return approx([span.end for span in trace.spans], abs=1e-3)


def begun(applications, deadline, **keys):
    run = Driver(workload(applications, deadline, **keys))
    run.begin()
    return run


@pytest.mark.parametrize("floor", [None, 5])
@pytest.mark.parametrize("policy", ["best", "safe", "mixed", "fixed:1"])
@pytest.mark.parametrize("slots", [1, 2])
def test_a_chain_shares_the_time_evenly_and_fills_it(floor, policy, slots):
    three = [elastic("a", floor), elastic("b", floor, after="a"), elastic("c", floor, after="b")]
    trace = play(workload(three, 120, policy, slots), start_up=15)
    assert ends(trace) == [50, 85, 120] and trace.elapsed <= 120 and not trace.warnings


def test_a_slot_is_shared_like_a_path():
    assert ends(play(workload([elastic("a"), elastic("b")], 100, slots=1))) == [50, 100]
    assert ends(play(workload([elastic("a"), elastic("b")], 100, slots=2))) == [100, 100]


def test_the_worst_case_of_what_follows_is_left():
    trace = play(workload([elastic("a"), app("b", [10], [30], after="a")], 100))
    assert ends(trace) == [70, 80] and not trace.warnings


def test_a_follower_with_no_times_is_left_a_share():
    assert begun([elastic("a"), app("b", levels=1, after="a")], 100).controller.allowance("a", 0) == approx(
        50
    )


@pytest.mark.parametrize("floor", [None, 2])
@pytest.mark.parametrize("rounds_first", [True, False])
def test_rounds_and_levels_starve_neither_the_other(floor, rounds_first):
    rounds = elastic("e", floor, after=[] if rounds_first else ["x"])
    levelled = app("x", [10, 40, 95], after=["e"] if rounds_first else [])
    trace = play(workload([rounds, levelled][:: 1 if rounds_first else -1], 100))
    assert levels(trace)["x"] == 2 and trace.elapsed == approx(100) and not trace.warnings


def test_time_that_one_leaves_goes_to_the_next():
    run = begun([elastic("a"), elastic("b", after="a"), elastic("c", after="b")], 120)
    run.send(AttemptSucceeded(10, "a", 1))
    assert run.controller.allowance("b", 10) == approx(65)


def test_a_running_allowance_follows_what_runs_beside_it():
    applications = [elastic("e"), app("x", [10], [50]), app("y", [40], after="x"), app("z", [10], after="ey")]
    run = begun(applications, 100)
    assert run.controller.allowance("e", 0) == approx(90)
    run.send(SessionResized(1, 0.5))
    assert run.controller.allowance("e", 1) == approx(80)
    run.send(SessionResized(2, 1.0))
    assert run.controller.allowance("e", 2) == approx(90)


def test_rounds_go_on_while_their_follower_waits_for_another():
    run = begun([elastic("a"), app("x", [80]), elastic("b", after="ax")], 100)
    assert run.controller.allowance("a", 0) == approx(80)


def test_only_passing_the_allowance_is_an_overrun():
    first = app("a", [1, 2], elastic=True, interruptible=True)
    run = begun([first, app("b", [10], [50], after="a")], 100)
    assert run.send(TimePassed(51)) == []
    assert "its allowance" in only(Warn, run.wake())[0].message


def test_an_allowance_stops_short_of_a_timeout():
    trace = play(workload([elastic("a", timeout=20)], 100))
    assert ends(trace) == [18] and trace.finish.status == "succeeded"


def test_rounds_are_no_slow_cluster():
    assert warnings(play(workload(chain([([1], [1])] * 6, elastic=True), 600))) == []


def test_any_other_application_is_allowed_until_the_promise_would_break():
    controller = begun(chain([([10], [20]), ([5, 50], [15, 60])]), 100).controller
    assert (controller.allowance("a0", 3), controller.allowance("a1", 3)) == (85, None)


def test_with_no_deadline_nothing_is_allowed_or_foreseen():
    controller = begun([elastic("a", 5)], None).controller
    assert (controller.allowance("a", 1), controller.predicted_end(1)) == (None, None)


@pytest.mark.parametrize(
    ("follower", "deadline", "end"),
    [
        (app("b", [5, 50], after="a"), None, 60),
        (app("b", [5, 50], after="a"), 100, 60),
        (app("b", [5, 50], after="a"), 12, 15),
        (app("b", levels=1, after="a"), 100, None),
        (elastic("b", after="a"), 100, 100),
    ],
)
def test_the_predicted_end(follower, deadline, end):
    assert begun([app("a", [10]), follower], deadline).controller.predicted_end(1) == end


@pytest.mark.parametrize("policy", ["best", "safe"])
@pytest.mark.parametrize(("share", "level"), [(1.0, 2), (0.5, 1)])
def test_a_smaller_session_lowers_levels(policy, share, level):
    run = begun([app("a", [20]), app("b", [10, 50], after="a")], 100, policy=policy)
    assert not only(Warn, run.send(SessionResized(10, share)))
    end = 10 + 10 / share
    assert not only(Warn | Kill, run.send(TimePassed(end)))
    assert only(Start, run.send(AttemptSucceeded(end, "a", 1)))[0].level == level


@pytest.mark.parametrize("share", [0.25, 0.0])
def test_a_much_smaller_session_is_a_likely_miss(share):
    run = begun(chain([([20], [20])] * 2), 100)
    assert [each.kind for each in only(Warn, run.send(SessionResized(1, share)))] == ["likely-miss"]
