"""Edges that only order: `waits_for`."""

from dataclasses import replace
from random import Random

import pytest
from controller_support import Driver, app, fed, only, play, random_applications, statuses, workload

from paceline.controller import forecast
from paceline.controller.estimation.overlap import overlaps
from paceline.controller.messages import AttemptFailed, AttemptSucceeded, OutputReady, Start
from paceline.controller.state.run_state import RunState

POLICIES = ("best", "safe", "simple", "mixed")


def starts(trace):
    return {span.application: span.start for span in trace.spans}


def started(instructions):
    return [each.application for each in only(Start, instructions)]


def test_a_failure_does_not_cross():
    driver = Driver(workload([app("a", [1]), app("b", [1], after=["a"]), app("c", [1], waits_for=("b",))]))
    assert started(driver.begin()) == ["a"]
    assert started(driver.send(AttemptFailed(1, "a", 1, "no"))) == ["c"]


def test_a_rerun_makes_nothing_stale_across():
    trace = play(workload([app("a", [1]), app("b", [1], waits_for=("a",))], stored={"b": 1}))
    assert statuses(trace) == {"a": "succeeded", "b": "reused"}


@pytest.mark.parametrize("link", [{"after": ["b2"]}, {"waits_for": ("b2",)}])
@pytest.mark.parametrize(
    "settled",
    [
        {"stored": {"b1": 1, "b2": 1}},
        {"selected": frozenset("ac")},
        {"stored": {"b1": 1}, "selected": frozenset(["a", "b1", "c"])},
    ],
)
def test_the_order_outlasts_tasks_that_do_not_run(link, settled):
    between = [app("b1", [1], waits_for=("a",)), app("b2", [1], after=["b1"])]
    trace = play(workload([app("a", [5]), *between, app("c", [1], **link)], **settled))
    assert starts(trace) == {"a": 0, "c": 5}


def test_waiting_for_a_skipped_task_is_waiting_for_its_other_parents():
    graph = [app("a", [1]), app("x", [9]), app("b", [1], after=["a", "x"]), app("c", [1], waits_for=("b",))]
    driver = Driver(workload(graph))
    driver.begin()
    assert not started(driver.send(AttemptFailed(1, "a", 1, "no")))
    assert started(driver.send(AttemptSucceeded(9, "x", 1))) == ["c"]


def test_nothing_starts_early_across():
    driver = Driver(workload([fed("a", [5]), fed("b", [1], reads=["a.o1"], waits_for=("a",))]))
    driver.begin()
    assert not started(driver.send(OutputReady(1, "a", 1, 1)))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("follower_is_optional", [False, True])
def test_only_the_optional_work_in_the_way_is_dropped_and_at_once(policy, follower_is_optional):
    graph = [
        app("long", [9]),
        app("a", [2]),
        app("big", [50], after=["a"], optional=True),
        app("reader", [1], after=["big"]),
        app("c", [5], waits_for=("reader",), optional=follower_is_optional),
        app("small", [1], waits_for=("c",), optional=True),
    ]
    trace = play(workload(graph, 10, policy))
    assert starts(trace) == {"long": 0, "a": 0, "c": 2, "small": 7}


@pytest.mark.parametrize("policy", POLICIES)
def test_optional_work_that_fits_is_waited_for_though_a_lock_holds_it_up(policy):
    graph = [
        app("holder", [5], locks=("x",), value=(100,)),
        app("tail", [20], after=["holder"]),
        app("extra", [1], locks=("x",), optional=True),
        app("c", [1], waits_for=("extra",)),
    ]
    assert set(statuses(play(workload(graph, 25, policy))).values()) == {"succeeded"}


@pytest.mark.parametrize("policy", POLICIES)
def test_the_promise_and_the_order_hold_on_any_graph(policy):
    for seed in range(40):
        random = Random(seed)
        graph = []
        for each in random_applications(random, random.randint(2, 8)):
            waits = tuple(name for name in each.after if random.random() < 0.6)
            after = tuple(name for name in each.after if name not in waits)
            graph.append(replace(each, after=after, waits_for=waits, optional=random.random() < 0.3))
        stored = {each.id: each.min_level for each in graph if random.random() < 0.25}
        load = workload(graph, 0, policy, random.randint(1, 3), stored=stored)
        deadline = forecast.shortest_promise(load) * random.choice([1, 1.2, 2])
        trace = play(replace(load, deadline=deadline), random.choice(["average", "worst"]))
        assert trace.finish.status == "succeeded" and trace.elapsed <= deadline + 1e-6, seed
        roomy = play(replace(load, deadline=1000))
        assert "skipped" not in statuses(roomy).values(), seed


def test_a_chain_of_dropped_tasks_hands_on_few_edges():
    graph = []
    for day in range(300):
        before = (f"extra{day - 1}",) * (day > 0)
        graph.append(app(f"load{day}", [1], waits_for=before))
        graph.append(app(f"extra{day}", [1], after=[f"load{day}"], waits_for=before, optional=True))
    required = RunState(workload(graph, 1000)).remaining(0).required()
    assert [required.parents[task] for task in required.pending[1:]] == [[n] for n in required.pending[:-1]]


def test_ordered_applications_are_not_expected_to_share_executors():
    graph = [app("a", [1]), app("b", [1], after=["a"]), app("c", [1], waits_for=("b",))]
    assert {each.most for each in overlaps(graph, 4).values()} == {1}
