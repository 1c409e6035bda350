"""A finished producer whose memory ports are gone is planned for and run again by the controller."""

from dataclasses import replace

import pytest
from controller_support import Driver, app, fed, levels, only, play, statuses, warnings, workload

from paceline.controller.decide.opening import may_run
from paceline.controller.forecast import shortest_promise, start_up_of
from paceline.controller.messages import (
    AttemptFailed,
    AttemptSucceeded,
    Finish,
    Free,
    Kill,
    OutputReady,
    RunAborted,
    RunBegan,
    SessionLost,
    SessionReady,
    Settle,
    Start,
)
from paceline.controller.timing import Timing

SPARK = Timing(25, 40, "assumed")


def held(name, average, reads=(), **keys):
    return fed(name, average, reads=reads, kind="memory", **keys)


def resumed(deadline, policy="best", **consumer):
    applications = [held("p", [500]), fed("c", [10, 500], reads=["p.o1"], **consumer)]
    return workload(applications, deadline, policy, stored={"p": 1}, upgrade=False)


def started(instructions):
    return [(each.application, each.refill) for each in only(Start, instructions)]


@pytest.mark.parametrize("policy", ["best", "safe", "simple", "mixed"])
def test_a_resume_leaves_time_for_the_refill(policy):
    trace = play(resumed(600, policy))
    assert (levels(trace), trace.elapsed, warnings(trace)) == ({"p": 1, "c": 1}, 510, [])
    assert shortest_promise(resumed(600, policy)) == 510


def test_no_promise_is_made_that_the_refill_would_break():
    assert "likely-miss" in warnings(play(resumed(400)))


@pytest.mark.parametrize("policy", ["best", "safe"])
def test_a_refill_is_dropped_with_the_optional_work_that_it_serves(policy):
    trace = play(resumed(400, policy, optional=True))
    assert (statuses(trace), trace.spans, warnings(trace)) == ({"p": "reused", "c": "skipped"}, [], [])
    assert statuses(play(resumed(600, policy, optional=True))) == {"p": "succeeded", "c": "succeeded"}


def test_a_refill_takes_the_stored_level_and_its_time():
    applications = [held("p", [3, 50]), fed("c", [1], reads=["p.o1"])]
    trace = play(workload(applications, stored={"p": 1}))
    assert (levels(trace)["p"], trace.elapsed) == (1, 4)


def test_only_what_is_needed_is_refilled_and_only_its_readers_wait():
    applications = [
        held("q", [1]),
        held("spare", [1]),
        held("p", [1], reads=["q.o1"]),
        fed("c", [1], reads=["p.o2"]),
        app("follower", [1], after=["p", "spare"]),
    ]
    driver = Driver(workload(applications, stored=dict.fromkeys(["q", "spare", "p"], 1)))
    assert may_run(driver.contract.load, driver.send(RunBegan(0))) == {"q", "p", "c", "follower"}
    assert started(driver.send(SessionReady(0))) == [("q", True), ("follower", False)]
    assert driver.send(OutputReady(0, "q", 1, 1)) == []
    assert only(Free, driver.send(AttemptSucceeded(1, "q", 1))) == [Free("q", (2,))]
    assert only(Free, driver.send(AttemptSucceeded(2, "p", 1))) == [Free("q", (1,)), Free("p", (1,))]


def test_a_refill_keeps_to_locks():
    applications = [held("p", [5], locks=("x",)), fed("c", [1], reads=["p.o1"]), app("o", [9], locks=("x",))]
    assert play(workload(applications, stored={"p": 1})).elapsed == 15


def after_a_loss(*others, **producer):
    driver = Driver(workload([held("p", [1], **producer), fed("c", [1], reads=["p.o1"]), *others]))
    driver.begin()
    (word,) = only(Settle, driver.send(AttemptSucceeded(1, "p", 1)))
    driver.send(SessionLost(2))
    driver.send(AttemptFailed(2, "c", 1, "died", lost=True))
    assert started(driver.send(SessionReady(3))) == [("p", True)]
    return driver, word


def test_ports_of_an_attempt_that_outlived_its_session_are_lost():
    driver = Driver(workload([held("p", [1]), fed("c", [1], reads=["p.o1"])]))
    driver.begin()
    driver.send(SessionLost(1))
    driver.send(SessionReady(2))
    assert started(driver.send(AttemptSucceeded(3, "p", 1))) == [("p", True)]


def test_a_producer_whose_refill_is_stopped_keeps_its_word():
    driver, word = after_a_loss()
    assert only(Kill, driver.send(RunAborted(4, "cancelled", "Ctrl-C")))
    assert driver.send(AttemptFailed(4, "p", 2, "killed")) == [word, Finish("cancelled", "Ctrl-C")]


def test_a_refill_is_retried_as_its_application_says_and_then_fails_it():
    driver, _ = after_a_loss(retries=1)
    driver.send(AttemptFailed(4, "p", 2, "boom"))
    assert started(driver.wake()) == [("p", True)]
    answer = driver.send(AttemptFailed(6, "p", 3, "boom"))
    assert [each.status for each in answer] == ["failed", "skipped", "failed"]


def test_a_refill_that_nothing_needs_any_more_is_stopped():
    applications = [held("p", [9]), app("o", [1]), fed("c", [1], reads=["p.o1"], after=["o"])]
    driver = Driver(workload(applications, stored={"p": 1}))
    driver.begin()
    assert [each.application for each in only(Kill, driver.send(AttemptFailed(1, "o", 1, "boom")))] == ["p"]
    settle, finish = driver.send(AttemptFailed(1, "p", 1, "killed"))
    assert (settle.status, finish) == ("reused", Finish("failed", "o failed"))


def test_sparks_start_up_is_planned_for_only_if_a_spark_application_runs():
    applications = [app("spark", [1, 2]), app("command", [1], after=["spark"], kind="command")]
    load = workload(applications, 20, start_up=SPARK, stored={"spark": 2})
    assert start_up_of(load).worst == shortest_promise(load) - 1 < 20 and not warnings(play(load, start_up=5))
    assert start_up_of(workload(applications, 20, start_up=SPARK)) == SPARK
    upgradable = workload(applications, 20, start_up=SPARK, stored={"spark": 1, "command": 1})
    assert statuses(play(upgradable))["spark"] == "reused"
    assert start_up_of(replace(upgradable, deadline=60)) == SPARK
