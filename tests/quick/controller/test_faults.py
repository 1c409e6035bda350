"""Failures, retries, timeouts and aborts, one event at a time."""

import pytest
from controller_support import Driver, app, only, play, workload

from paceline.controller.messages import (
    AttemptFailed,
    AttemptSucceeded,
    AttemptUnderWay,
    Finish,
    Kill,
    Prepare,
    RunAborted,
    RunBegan,
    SessionLost,
    SessionReady,
    Settle,
    Start,
    TimePassed,
    Warn,
)
from paceline.dsl.pipeline import Output


def begun(applications, deadline=None, **keys):
    driver = Driver(workload(applications, deadline, **keys))
    driver.begin()
    return driver


def test_actors_are_prepared_while_the_session_starts():
    driver = Driver(workload([app("a", [1]), app("b", [1], after="a")]))
    assert driver.send(RunBegan(0)) == [Prepare("a", 1), Prepare("b", 1)]
    (start,) = driver.send(SessionReady(20))
    (settle, _) = driver.send(AttemptSucceeded(21, "a", 1))
    assert settle == Settle("a", "succeeded", 1, start.reason)


@pytest.mark.parametrize("optional", [False, True])
def test_a_failure_skips_what_needs_it_and_lets_the_rest_finish(optional):
    driver = begun([app("a", [1], optional=optional), app("b", [1], after="a"), app("c", [1])], 50)
    failed, skipped = driver.send(AttemptFailed(1, "a", 1, "boom"))
    assert failed == Settle("a", "failed", 1, "boom") and (skipped.status, skipped.cause) == (
        "skipped",
        "upstream",
    )
    assert driver.send(AttemptSucceeded(2, "c", 1))[-1] == Finish("failed", "a failed")


def test_retries_back_off_exponentially_and_run_out():
    driver, now = begun([app("a", [1], retries=3)]), 0
    for attempt, pause in enumerate([1, 2, 4], 1):
        warning, prepare = driver.send(AttemptFailed(now, "a", attempt, "boom"))
        assert (warning.kind, prepare) == ("retry", Prepare("a", attempt + 1))
        now += pause
        assert driver.controller.wake_at == now and driver.wake()[0].attempt == attempt + 1
    assert driver.send(AttemptFailed(now, "a", 4, "boom"))[-1].status == "failed"


def test_a_final_failure_is_not_retried():
    driver = begun([app("a", [1], retries=3)])
    assert driver.send(AttemptFailed(1, "a", 1, "boom", final=True))[-1] == Finish("failed", "a failed")


def test_a_retry_is_a_new_decision():
    driver = begun([app("a", [5, 20], retries=1)], 25)
    driver.send(AttemptFailed(15, "a", 1, "boom"))
    assert only(Start, driver.wake())[0].level == 1


def test_an_optional_application_with_no_time_for_its_retry_has_still_failed():
    driver = begun([app("a", [20], retries=1, optional=True)], 25)
    assert driver.send(AttemptFailed(15, "a", 1, "boom"))[-1].status == "failed"


def test_lost_attempts_get_three_free_retries_at_once():
    driver = begun([app("a", [1])])
    for attempt in (1, 2, 3):
        assert only(Start, driver.send(AttemptFailed(1, "a", attempt, "died", lost=True)))
    assert driver.send(AttemptFailed(1, "a", 4, "died", lost=True))[-1].status == "failed"


def test_an_append_is_retried_only_if_it_says_so():
    driver = begun([app("a", [1], outputs=(Output("/log", write="append"),))])
    assert driver.send(AttemptFailed(1, "a", 1, "died", lost=True))[-1].status == "failed"


def test_nothing_starts_while_the_session_is_lost_and_old_reports_are_dropped():
    driver = begun([app("a", [1])])
    driver.send(SessionLost(1))
    assert [type(each) for each in driver.send(AttemptFailed(1, "a", 1, "died", lost=True))] == [
        Warn,
        Prepare,
    ]
    assert driver.send(AttemptSucceeded(2, "a", 1)) == driver.send(AttemptSucceeded(2, "a", 2)) == []
    assert only(Start, driver.send(SessionReady(9)))[0].attempt == 2
    assert driver.send(AttemptFailed(10, "a", 1, "late")) == []


def test_a_timeout_is_a_failure_that_says_so():
    trace = play(workload([app("a", [1], timeout=5, retries=1)]), {"a": [99]})
    assert [(span.start, span.end) for span in trace.spans] == [(0, 5), (6, 11)]
    assert trace.settled["a"] == Settle("a", "failed", 1, "it passed its timeout of 5s")


def test_a_timeout_counts_from_when_each_attempt_is_under_way():
    driver = begun([app("a", [1], timeout=5, retries=1)])
    assert driver.send(TimePassed(20)) == driver.send(AttemptUnderWay(30, "a", 1)) == []
    assert driver.controller.wake_at == 35 and only(Kill, driver.wake())
    driver.send(AttemptFailed(35, "a", 1, "killed"))
    assert only(Start, driver.wake())
    driver.send(AttemptUnderWay(37, "a", 1))
    assert driver.controller.wake_at is None
    driver.send(AttemptUnderWay(40, "a", 2))
    assert driver.controller.wake_at == 45


def test_a_success_that_crosses_a_kill_counts():
    driver = begun([app("a", [1], timeout=5)])
    driver.send(AttemptUnderWay(0, "a", 1))
    assert only(Kill, driver.wake())
    assert driver.send(AttemptSucceeded(5.1, "a", 1))[-1] == Finish("succeeded")


def test_an_abort_finishes_only_when_the_running_are_gone():
    driver = begun([app("a", [9], retries=2), app("b", [1], after="a")])
    answer = driver.send(RunAborted(1, "cancelled", "Ctrl-C"))
    assert answer == [Kill("a", 1, "Ctrl-C"), Settle("b", "cancelled", None, "Ctrl-C")]
    assert driver.send(RunAborted(2, "failed", "again")) == []
    answer = driver.send(AttemptFailed(3, "a", 1, "killed"))
    assert answer == [Settle("a", "cancelled", 1, "Ctrl-C"), Finish("cancelled", "Ctrl-C")]
