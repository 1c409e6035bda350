"""When the controller asks for executors, and when it gives them back."""

from dataclasses import replace

import pytest
from controller_support import Driver, app, chain, fed, levels, only, play, warnings, workload
from sizing_kit import scaled, sized, sizes_of

from paceline.controller.messages import (
    AttemptSucceeded,
    ExecutorsCounted,
    InputsArrived,
    Resize,
    RunBegan,
    SessionLost,
    SessionReady,
    Start,
    Warn,
)
from paceline.controller.progress.earlier import watching
from paceline.controller.sizing.meter import Meter
from paceline.controller.sizing.scaling import Prices, Scaling
from paceline.controller.sizing.workload import within_budget
from paceline.controller.timing import Timing
from paceline.dsl.pipeline import Settings

# Each takes 100 s on four executors, 190 s on two and 370 s on one.
THREE = chain([([100], [100])] * 3)


@pytest.mark.parametrize(
    ("deadline", "sizes"), [(None, [1]), (5000, [1]), (1130, [1]), (580, [2]), (305, [4]), (200, [4])]
)
def test_it_holds_the_fewest_that_keep_the_deadline(deadline, sizes):
    trace = play(sized(workload(THREE, deadline)))
    assert sizes_of(trace) == sizes
    assert trace.elapsed == pytest.approx({1: 1110, 2: 570, 4: 300}[sizes[0]])


def test_more_are_held_where_fewer_would_cost_more():
    load = sized(workload(THREE, 9000))
    spills = Scaling((1, 2, 4), (9.0, 1.9, 1.0), (9.0, 1.9, 1.0))
    load = replace(load, tasks=(replace(load.tasks[0], scaling=(spills,)), *load.tasks[1:]))
    assert sizes_of(play(load)) == [2, 1]


def test_the_executors_go_to_the_step_that_can_use_them_and_are_asked_for_in_time():
    load = sized(workload(THREE[:2], 215))
    flat = Scaling((1, 2, 4), (1.0,) * 3, (1.0,) * 3)
    trace = play(replace(load, tasks=(replace(load.tasks[0], scaling=(flat,)), load.tasks[1])))
    assert [(round(each.at), each.executors) for each in trace.sizes] == [(0, 1), (90, 4)]
    assert trace.elapsed == pytest.approx(200)
    assert trace.executor_seconds == pytest.approx(90 + 110 * 4)


def test_it_keeps_the_executors_that_could_not_come_back_in_time():
    load = sized(workload(chain([([10], [15]), ([10], [10]), ([10], [40])]), 95))
    load = replace(load, sizing=replace(load.sizing, time_to_add=Timing(50, 200, "given")))
    trace = play(load, scaled(load, {"a0": [10], "a1": [10], "a2": [40]}), time_to_add=200)
    assert trace.elapsed <= 95


def test_it_gives_executors_back_when_it_is_ahead():
    load = sized(workload(chain([([500], [500]), ([100], [100])]), 605))
    trace = play(load, scaled(load, {"a0": [100], "a1": [100]}))
    assert sizes_of(trace) == [4, 1]
    assert trace.sizes[1].at == 100


@pytest.mark.parametrize("policy", ["best", "safe", "mixed"])
@pytest.mark.parametrize("watched", [False, True])
def test_a_slow_step_adds_executors_before_any_level_is_lowered(policy, watched):
    load = sized(workload(chain([([100], [100]), ([10, 100], [10, 100])]), 760, policy))
    trace = play(watching(load, lambda *_: watched), scaled(load, {"a0": [220], "a1": [10, 100]}))
    assert sizes_of(trace)[0] == 1 < max(sizes_of(trace))
    assert "a0 is slower than usual" in trace.sizes[1].reason
    assert (trace.sizes[1].at < 370) == watched
    assert levels(trace)["a1"] == 2 and trace.elapsed <= 760


def test_progress_saves_a_last_step_that_is_slow():
    load = watching(sized(workload(THREE[:1], 400)), lambda *_: True)
    trace = play(load, scaled(load, {"a0": [250]}))
    assert sizes_of(trace)[0] == 1 and trace.elapsed <= 400


def test_levels_are_lowered_only_on_the_most_executors():
    trace = play(sized(workload(chain([([10, 100], [10, 100])] * 3), 220)))
    assert sizes_of(trace)[0] == 4
    assert sorted(levels(trace).values()) == [1, 2, 2]


def test_executors_that_take_too_long_to_come_cost_no_level():
    load = sized(workload(chain([([1, 10], [1, 10])] * 2), 80), time_to_add=300, at_once=1)
    trace = play(load)
    assert (sizes_of(trace), levels(trace), warnings(trace)) == ([1], {"a0": 2, "a1": 2}, [])


def test_none_is_held_for_a_command():
    load = workload(chain([([100], [100]), ([500], [500]), ([100], [100])]), 712)
    tasks = (load.tasks[0], replace(load.tasks[1], in_session=False), load.tasks[2])
    trace = play(sized(replace(load, tasks=tasks)))
    assert [(round(each.at), each.executors) for each in trace.sizes] == [(0, 4), (100, 1), (590, 4)]


def test_a_memory_port_keeps_its_executors_until_it_is_read():
    applications = [
        fed("make", [500], kind="memory"),
        fed("read", [10], reads=["make.o1"]),
        fed("last", [50], reads=["read.o1"]),
    ]
    load = sized(workload(applications, 565))
    trace = play(load, scaled(load, {"make": [100], "read": [10], "last": [50]}))
    assert [span.executors for span in trace.spans] == [4, 4, 1]


def test_no_size_is_taken_on_which_a_step_would_pass_its_timeout():
    trace = play(sized(workload([app("a", [100], timeout=200)], 5000)))
    assert (sizes_of(trace), trace.finish.status) == ([2], "succeeded")


@pytest.mark.parametrize(("seconds", "sizes"), [(20, [1]), (700, [1, 4])])
def test_work_with_no_times_begins_small_and_grows_if_it_goes_on(seconds, sizes):
    load = sized(workload([app("a", levels=1)], 1000))
    trace = play(load, scaled(load, {"a": [seconds]}))
    assert sizes_of(trace) == sizes and trace.elapsed <= 1000


def test_it_waits_for_a_late_input_on_the_fewest_and_grows_before_it_is_too_late():
    driver = Driver(sized(workload([app("a", [1]), app("b", [100], after="a")], 1000, awaited={"b": "x"})))
    assert only(Resize, driver.begin())[0].executors == 1
    driver.send(AttemptSucceeded(4, "a", 1))
    while not (asked := only(Resize, driver.wake())):
        pass
    assert asked[0].executors > 1 and 600 < driver.controller._now < 890
    assert only(Start, driver.send(InputsArrived(890, "b")))


def test_no_executor_is_asked_for_while_all_the_work_waits():
    driver = Driver(sized(workload([app("a", [100])], 1000, awaited={"a": "x"})))
    assert not only(Resize, driver.send(RunBegan(0)))
    assert only(Resize, driver.send(InputsArrived(800, "a")))[0].executors == 2


def test_executors_that_never_come_are_warned_of_and_levels_give_way():
    driver = Driver(sized(workload(chain([([100], [100]), ([10, 100], [10, 100])]), 420), at_once=1))
    assert only(Resize, driver.begin())[0].executors > 1
    said = []
    while driver.controller.wake_at < 370:
        said += only(Warn, driver.wake())
    assert [each.kind for each in said].count("executors") == 1
    assert only(Start, driver.send(AttemptSucceeded(370, "a0", 1)))[0].level == 1


def test_a_session_that_is_lost_is_planned_for_again():
    driver = Driver(sized(workload(THREE, 1130)))
    driver.begin()
    driver.send(AttemptSucceeded(370, "a0", 1))
    driver.send(SessionLost(600))
    driver.send(ExecutorsCounted(900, 1))
    driver.send(SessionReady(900))
    assert driver.controller._state.executors.asked == 4


@pytest.mark.parametrize("slowness", [1, 1.3, 2])
@pytest.mark.parametrize("deadline", [None, 400, 700, 2000])
@pytest.mark.parametrize("budget", [1115, 1170, 1300, 4000])
def test_a_run_that_ends_in_time_has_kept_its_budget(budget, deadline, slowness):
    load = sized(workload(THREE, 1, settings={"on_miss": "stop"}))
    load = replace(load, sizing=replace(load.sizing, prices=Prices(per_executor_hour=3600)))
    load = within_budget(load, deadline, Settings(budget=budget))
    trace = play(load, scaled(load, dict.fromkeys(("a0", "a1", "a2"), (100 * slowness,))))
    assert trace.executor_seconds <= budget + 1e-3
    if slowness == 1:
        assert (trace.finish.status == "succeeded") == (budget >= {400: 1200, 700: 1140}.get(deadline, 1110))


def test_an_executor_is_paid_for_while_it_comes_but_not_while_it_queues():
    meter = Meter()
    meter.change(0, asked=2, held=0)
    meter.change(10, asked=2, held=2)
    meter.change(100, asked=4, held=2)
    meter.change(130, asked=4, held=3)
    assert meter.seconds(1000) == 2 * 1000 + 900 + 120
    meter.change(1000, asked=1, held=3)
    meter.change(1050, asked=1, held=1)
    assert meter.seconds(1100) == 3020 + 3 * 50 + 50
