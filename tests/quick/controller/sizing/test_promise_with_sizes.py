"""The promise on random graphs, with changing sizes, stale results and several deadlines together."""

import pickle
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from controller_support import (
    play,
    random_applications,
    with_deadlines,
    with_memory_ports,
    with_stale_results,
    workload,
)
from sizing_kit import scaled, sizes_of, with_random_sizes

from paceline.controller.core import Controller
from paceline.controller.forecast import promised_deadlines, shortest_promise
from paceline.controller.progress.earlier import watching
from paceline.controller.simulation import Simulation
from paceline.controller.timing import Timing

POLICIES = ["best", "safe", "simple", "mixed"]


def promised_case(seed, policy):
    random = Random(seed)
    applications = random_applications(random, random.randint(1, 8))
    applications = with_memory_ports(random, applications) if seed % 5 == 1 else applications
    stored = {each.id: random.randint(1, each.level_count) for each in applications if seed % 5 < 2}
    stored = dict(list(stored.items())[: len(stored) // 2])
    start_up = random.choice([None, Timing(2, 5, "assumed")])
    load = workload(applications, 0, policy, random.randint(1, 3), start_up=start_up, stored=stored)
    load = with_stale_results(random, load) if seed % 3 == 0 else load
    load = with_random_sizes(random, load)
    load = replace(load, deadline=shortest_promise(load) * random.choice([1, 1.3, 2, 3, 5]))
    load = with_deadlines(random, load) if seed % 2 else load
    actual = {
        each.id: [worst * random.choice([0, 1, 1, 1, random.random()]) for worst in each.worst]
        for each in applications
    }
    delays = {
        "start_up": random.choice([0, 5]) if start_up else 0,
        "time_to_add": load.sizing.time_to_add.worst * random.choice([0, 1, 1]),
    }
    return load, scaled(load, actual), delays


def check_promise(seed, policy):
    load, actual, delays = promised_case(seed, policy)
    promises = promised_deadlines(load)
    trace = play(load, actual, **delays)
    assert trace.finish.status == "succeeded", seed
    assert set(sizes_of(trace)) <= set(load.sizing.sizes), seed
    for task in load.tasks:
        assert not promises.get(task.id) or trace.delivered[task.id] <= task.deadline + 1e-6, seed
    assert not (promises[None] and trace.spans) or trace.elapsed <= load.deadline + 1e-6, seed
    kinds = {each.kind for _, each in trace.warnings}
    assert not kinds & {"overrun", "executors"}, seed
    assert not all(promises.values()) or "likely-miss" not in kinds, seed
    steps = list(zip(sizes_of(trace), sizes_of(trace)[1:], strict=False))
    return Counter(
        promised=all(promises.values()),
        stale=any(each.stale for each in trace.settled.values()),
        grew=any(first < second for first, second in steps),
        shrank=any(first > second for first, second in steps),
    )


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("count", [30, pytest.param(600, marks=pytest.mark.slow)])
def test_each_promised_deadline_is_met(policy, count):
    counts = sum((check_promise(seed, policy) for seed in range(count)), Counter())
    assert (
        counts["promised"] > count / 2
        and counts["stale"]
        and counts["grew"]
        and counts["shrank"] > count / 10
    )


@pytest.mark.parametrize("count", [10, pytest.param(200, marks=pytest.mark.slow)])
def test_any_times_end_in_a_finish_and_a_replay_gives_the_same_answers(count):
    for seed in range(count):
        random = Random(seed)
        load, actual, _ = promised_case(seed, random.choice([*POLICIES, "fixed:2"]))
        load = watching(replace(load, improve=True), lambda *_: seed % 3 > 0)  # noqa: B023
        slowness = random.choice([1.2, 3, 10])
        slow = lambda *named, **size: actual(*named, **size) * slowness  # noqa: B023, E731
        steps = []
        for step in Simulation(load, slow, time_to_add=random.choice([0, 40, 1e4])).steps():
            steps.append(step)
            assert len(steps) < 3000, seed
        rebuilt = Controller(pickle.loads(pickle.dumps(load)))
        assert [(event, rebuilt.handle(event)) for event, _ in steps] == steps, seed
