"""Being left stale is weighed like a level, and keeps the promise."""

from dataclasses import replace

import pytest
from controller_support import fed, levels, may_be_stale, play, warnings, workload

from paceline.controller.distribution import Distribution
from paceline.controller.forecast import shortest_promise, top_quality_deadline
from paceline.controller.timing import Timing


def stale(trace):
    return [name for name, settle in trace.settled.items() if settle.stale]


def pair(deadline, worth=0.0, value=1.0, policy="best"):
    """Under 55 s there is room for a new `lookup` or for the top level of `train`, which adds 2."""
    applications = [
        fed("lookup", [30], value=(value,), interruptible=True),
        fed("train", [10, 50], reads=["lookup.o1"], value=(1.0, 3.0)),
    ]
    return may_be_stale(workload(applications, deadline, policy), {"lookup": worth})


@pytest.mark.parametrize(
    ("deadline", "worth", "value", "left", "level"),
    [
        (80, 0, 1, [], 2),
        (55, 0, 1, ["lookup"], 2),
        (55, 0, 5, [], 1),
        (55, 4, 5, ["lookup"], 2),
        (45, 0, 1, [], 1),
        (39, 0, 5, ["lookup"], 1),
        (None, 0.9, 1, [], 2),
    ],
)
def test_it_competes_with_the_levels(deadline, worth, value, left, level):
    trace = play(pair(deadline, worth, value))
    assert (stale(trace), levels(trace)["train"], warnings(trace)) == (left, level, ["stale"] * len(left))


def test_the_reason_tells_a_lack_of_room_from_a_better_use():
    assert play(pair(55)).settled["lookup"].reason.endswith("is worth more to the rest of the run")
    assert "there is no room for it" in play(pair(39)).settled["lookup"].reason


@pytest.mark.parametrize("policy", ["safe", "simple", "mixed"])
def test_under_a_published_policy_it_is_the_last_resort(policy):
    assert (stale(play(pair(55, policy=policy))), stale(play(pair(39, policy=policy)))) == ([], ["lookup"])
    applications = [fed("first", [10]), fed("lookup", [30], reads=["first.o1"])]
    load = may_be_stale(workload(applications, 45, policy), {"lookup": 0})
    assert stale(play(load, {"first": [20]})) == ["lookup"]


def test_a_fixed_policy_never_leaves_it():
    assert not stale(play(pair(5, policy="fixed:1")))


def test_the_shortest_promise_counts_on_it_and_top_quality_does_not():
    assert (shortest_promise(pair(0)), top_quality_deadline(pair(0))) == (10, 80)


@pytest.mark.parametrize("in_place", [False, True])
def test_an_attempt_that_overruns_is_given_up_unless_it_has_spoiled_the_old_result(in_place):
    load = pair(45)
    load = replace(load, tasks=(replace(load.tasks[0], writes_in_place=in_place), load.tasks[1]))
    trace = play(load, {"lookup": [500]})
    assert (stale(trace), trace.elapsed <= 45) == (([], False) if in_place else (["lookup"], True))


@pytest.mark.parametrize(("seconds", "left"), [(30, []), (500, ["lookup"])])
def test_with_measured_times_it_is_a_bet_that_can_be_left(seconds, left):
    def measured(usual, longest):
        times = Distribution((0.9 * usual, 1.1 * usual, longest), (0.0, 0.9, 1.0))
        return [Timing(times.mean, longest, "measured", distribution=times)]

    applications = [fed("lookup", [1], interruptible=True), fed("train", [1], reads=["lookup.o1"])]
    load = workload(applications, 60, timings={"lookup": measured(30, 150), "train": measured(10, 12)})
    trace = play(may_be_stale(load, {"lookup": 0}), {"lookup": [seconds], "train": [10]})
    assert stale(trace) == left and trace.elapsed <= 60


def test_what_was_made_from_the_old_output_needs_no_time_and_no_session():
    applications = [fed("lookup", [30]), fed("join", [50], reads=["lookup.o1"])]
    load = workload(applications, 3, settings={"on_miss": "stop"}, start_up=Timing(10, 20, "assumed"))
    load = may_be_stale(load, {"lookup": 0}, unchanged={"join": 1})
    trace = play(load, start_up=10)
    assert (trace.finish.status, trace.elapsed, shortest_promise(load)) == ("succeeded", 0, 0)
    assert (trace.settled["join"].status, stale(trace)) == ("reused", ["lookup"])
    assert len(play(replace(load, deadline=100), start_up=10).spans) == 2
