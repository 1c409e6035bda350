"""The promise, and the contract of the messages, on random graphs."""

import pickle
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from controller_support import (
    Driver,
    app,
    only,
    play,
    random_applications,
    statuses,
    warnings,
    with_deadlines,
    with_memory_ports,
    with_stale_results,
    workload,
)

from paceline.controller.core import Controller
from paceline.controller.forecast import promised_deadlines, shortest_promise
from paceline.controller.messages import (
    AttemptFailed,
    AttemptSucceeded,
    AttemptUnderWay,
    RunAborted,
    RunBegan,
    SessionLost,
    SessionReady,
    Start,
    TimePassed,
)
from paceline.controller.timing import Timing

POLICIES = ["best", "safe", "simple", "mixed"]


def promised_case(seed, policy):
    random = Random(seed)
    applications = random_applications(random, random.randint(1, 9))
    start_up = random.choice([None, Timing(2, 5, "assumed")])
    stored = {each.id: random.randint(1, each.level_count) for each in applications if seed % 4 < 2}
    if seed % 4 == 1:  # as on a resume: what is left needs refills
        applications = with_memory_ports(random, applications)
        stored = dict(list(stored.items())[: len(stored) // 2])
    settings = {"on_miss": random.choice(["finish", "stop"]), "improve": False}  # see test_improvement.py
    load = workload(applications, 0, policy, random.randint(1, 4), settings, start_up=start_up, stored=stored)
    load = with_stale_results(Random(f"stale {seed}"), load) if seed % 3 == 0 else load
    load = replace(load, deadline=shortest_promise(load) + random.choice([0, 0, random.uniform(0, 25)]))
    actual = {
        each.id: [worst * random.choice([0, 1, 1, random.random()]) for worst in each.worst]
        for each in applications
    }
    return load, actual, random.choice([0, 5]) if start_up else 0


def check_promise(seed, policy):
    load, actual, start_up = promised_case(seed, policy)
    trace = play(load, actual, start_up)
    assert trace.finish.status == "succeeded", seed
    assert not trace.spans or trace.elapsed <= load.deadline, seed
    assert not {"likely-miss", "overrun"} & set(warnings(trace)), seed
    assert len(trace.spans) == list(statuses(trace).values()).count("succeeded"), seed
    return sum(each.stale for each in trace.settled.values())


@pytest.mark.parametrize("policy", POLICIES)
def test_no_miss_when_the_lowest_levels_fit_and_no_time_passes_its_worst(policy):
    left_stale = sum(check_promise(seed, policy) for seed in range(80 if policy == "best" else 400))
    assert left_stale > 5


def check_each_promise(seed, policy):
    """Tells how many deadlines were promised, beside others that were too or that were not."""
    load, actual, start_up = promised_case(seed, policy)
    load = with_deadlines(Random(seed), replace(load, on_miss="finish"))
    promises = promised_deadlines(load)
    trace = play(load, actual, start_up)
    assert trace.finish.status == "succeeded", seed
    warned = {name for _, each in trace.warnings if each.kind == "likely-miss" for name in each.applications}
    for task in load.tasks:
        late = task.deadline is not None and trace.delivered.get(task.id, 0) > task.deadline + 1e-6
        if promises.get(task.id):
            assert task.id in trace.delivered and not late and task.id not in warned, seed
        else:
            assert not late or task.id in warned, seed
    assert not (promises[None] and trace.spans) or trace.elapsed <= load.deadline + 1e-6, seed
    return Counter({all(promises.values()): sum(promises.values()) - promises[None]})


@pytest.mark.parametrize("policy", POLICIES)
def test_each_promised_deadline_is_met_even_beside_one_that_is_lost(policy):
    counts = sum((check_each_promise(seed, policy) for seed in range(80)), Counter())
    assert counts[True] > 15 and counts[False] > 15


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
def test_so_it_is_on_five_hundred_graphs(policy):
    assert sum((check_each_promise(seed, policy) for seed in range(500)), Counter()).total() > 250


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("saved", [0, 0.5, 1])
@pytest.mark.parametrize("deadline", [12, 12.5])
def test_finishing_early_does_not_make_the_run_late(policy, saved, deadline):
    # 1 -> 9 and 4 -> 5, 6, 7, 8. A greedy schedule in the order of the ids ends at 13 if each saves a second.
    times = dict(zip("123456789", [3, 2, 2, 2, 4, 4, 4, 4, 9], strict=True))
    after = {"9": "1"} | dict.fromkeys("5678", "4")
    applications = [app(name, [seconds], after=after.get(name, "")) for name, seconds in times.items()]
    trace = play(workload(applications, deadline, policy, slots=3), lambda name, _: times[name] - saved)
    assert trace.elapsed <= 12


@pytest.mark.parametrize("policy", POLICIES)
def test_a_slot_stays_idle_when_filling_it_would_break_the_promise(policy):
    applications = [
        app("head", [1]),
        app("left", [5], after=["head"]),
        app("right", [5], after=["head"]),
        app("tail", [10], after=["left", "right"]),
        app("long", [10]),
    ]
    assert play(workload(applications, 16, policy)).elapsed == 16


def test_a_sum_that_rounds_above_the_deadline_still_meets_it():
    load = workload([app("a", [0.1]), app("b", [0.05, 0.2], after="a")], 0.3)
    trace = play(load)
    assert (trace.settled["b"].level, trace.elapsed) == (2, 0.3)


def next_event(random, driver, now):
    """Anything that a runtime may say, stale and repeated reports included."""
    contract, wake_at, draw = driver.contract, driver.controller.wake_at, random.random()
    assert wake_at is None or wake_at > now
    later = now + random.choice([0, random.uniform(0, 8)])
    if wake_at is not None and (wake_at <= later or (contract.ready and not contract.running)):
        return TimePassed(wake_at)
    if draw < 0.01:
        return RunAborted(later, "cancelled", "Ctrl-C")
    if draw < 0.05:
        return AttemptSucceeded(later, "a0", contract.running.get("a0", 1) - 1)
    if not contract.ready:
        return SessionReady(later)
    if draw < 0.12:
        return SessionLost(later)
    assert contract.running, "nothing runs and no alarm is set, so the run would hang"
    name, attempt = random.choice(sorted(contract.running.items()))
    if draw < 0.35:
        return AttemptFailed(later, name, attempt, "boom", lost=draw < 0.2)
    if draw < 0.6:
        return AttemptUnderWay(later, name, attempt)
    return AttemptSucceeded(later, name, attempt)


def check_faults(seed):
    random = Random(seed)
    applications = random_applications(
        random, random.randint(1, 7), retries=seed % 3, timeout=random.choice([None, 6])
    )
    applications = [replace(each, average=None) if random.random() < 0.05 else each for each in applications]
    applications = with_memory_ports(random, applications) if seed % 2 else applications
    load = workload(
        applications,
        random.choice([None, -1, random.uniform(0, 80), random.uniform(0, 80)]),
        random.choice([*POLICIES, "fixed:2"]),
        random.randint(1, 3),
        {"on_miss": random.choice(["finish", "finish", "stop"]), "improve": False},
        start_up=random.choice([None, Timing(2, 5, "assumed")]),
        stored={each.id: 1 for each in applications if seed % 3 == 0 and random.random() < 0.8},
        selected=frozenset(each.id for each in applications if seed % 10 or random.random() < 0.7),
    )
    load = with_deadlines(random, replace(load, deadline=load.deadline or 60)) if seed % 5 == 4 else load
    load = with_stale_results(Random(f"stale {seed}"), load) if seed % 4 < 2 else load
    driver, events = Driver(load), [RunBegan(0.5)]
    answers = [driver.send(events[0])]
    while not driver.contract.finished:
        assert len(events) < 2000, seed
        events.append(next_event(random, driver, events[-1].now))
        answers.append(driver.send(events[-1]))
    rebuilt = Controller(pickle.loads(pickle.dumps(load)))
    assert [rebuilt.handle(event) for event in events] == answers, seed
    assert driver.send(TimePassed(events[-1].now)) == []


def test_any_faults_end_in_a_finish_and_a_replay_gives_the_same_answers():
    for seed in range(250):
        check_faults(seed)


def test_a_thousand_applications_do_not_mean_a_thousand_actors():
    driver = Driver(workload([app(f"a{i}", [1, 2]) for i in range(1000)], 400, slots=4))
    assert len(driver.send(RunBegan(0))) == 5
    assert len(only(Start, driver.send(SessionReady(1)))) == 4
