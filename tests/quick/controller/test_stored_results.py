"""A stored result as an option that takes no time, and running a part of the graph."""

from random import Random

import pytest
from controller_support import Driver, app, chain, levels, play, random_applications, statuses, workload

from paceline.controller.messages import Finish, RunBegan
from paceline.controller.timing import Timing

PAIR = chain([([10, 20, 30],)] * 2)


def outcome(load, **keys):
    return [(settle.status, settle.level) for _, settle in sorted(play(load, **keys).settled.items())]


@pytest.mark.parametrize(
    "load",
    [
        workload(PAIR, None, stored={"a0": 3, "a1": 3}),
        workload(PAIR, None, stored={"a0": 1, "a1": 1}, upgrade=False),
        workload(PAIR, 999, stored={"a0": 1, "a1": 1}, upgrade=False),
        workload(PAIR, -1, settings={"on_miss": "stop"}, stored={"a0": 2, "a1": 2}),
        workload(PAIR, 49, stored={"a0": 1, "a1": 3}),
        workload(PAIR, None, "fixed:2", stored={"a0": 1, "a1": 3}),
        workload([app("a0", levels=3)], 999, stored={"a0": 1}),
    ],
    ids=["top", "resume", "resume with time", "tighter", "descendant would fall", "fixed", "no times"],
)
def test_with_no_upgrade_to_make_the_first_answer_finishes(load):
    *settles, finish = Driver(load).send(RunBegan(0))
    assert finish == Finish("succeeded") and {settle.status for settle in settles} == {"reused"}


@pytest.mark.parametrize("policy", ["best", "mixed"])
@pytest.mark.parametrize(
    ("deadline", "stored", "expected"),
    [
        (None, (1, 1), [("succeeded", 3), ("succeeded", 3)]),
        (60, (1, 1), [("succeeded", 3), ("succeeded", 3)]),
        (30, (1, 1), [("reused", 1), ("succeeded", 3)]),
        (50, (1, 3), [("succeeded", 2), ("succeeded", 3)]),
    ],
)
def test_a_looser_deadline_upgrades(policy, deadline, stored, expected):
    assert (
        outcome(workload(PAIR, deadline, policy, stored=dict(zip(("a0", "a1"), stored, strict=True))))
        == expected
    )


def test_no_upgrade_takes_time_that_new_work_would_use_better():
    applications = [app("a0", [10, 20]), app("a1", [10, 30], after=["a0"], value=(1, 9))]
    assert outcome(workload(applications, 30, stored={"a0": 1})) == [("reused", 1), ("succeeded", 2)]


def test_an_upgrade_is_withdrawn_when_start_up_eats_its_time():
    load = workload(PAIR, 70, stored={"a0": 2, "a1": 3}, start_up=Timing(5, 10, "assumed"))
    assert outcome(load, start_up=10) == [("succeeded", 3), ("succeeded", 3)]
    assert outcome(load, start_up=30) == [("reused", 2), ("reused", 3)]


def test_a_result_is_stale_when_upstream_runs_or_under_the_floor():
    assert outcome(workload(PAIR, 20, stored={"a1": 3})) == [("succeeded", 1), ("succeeded", 1)]
    assert outcome(workload([app("a", [1, 2], min_level=2)], stored={"a": 1}, upgrade=False)) == [
        ("succeeded", 2)
    ]


def test_unselected_applications_count_as_done():
    trace = play(workload(PAIR, selected=frozenset(["a1"])))
    assert trace.settled["a0"].cause == "unselected" and statuses(trace)["a1"] == "succeeded"
    assert outcome(workload(PAIR, stored={"a1": 3}, selected=frozenset(["a1"])))[1] == ("reused", 3)


def test_reruns_raise_the_total_and_lower_nothing():
    for seed in range(60):
        random = Random(seed)
        applications = random_applications(random, random.randint(1, 7))
        stored = {each.id: random.randint(each.min_level, each.level_count) for each in applications}
        policy = random.choice(["best", "safe", "mixed", "fixed:2"])
        trace = play(workload(applications, random.uniform(0, 40), policy, stored=stored), "worst")
        assert all(level >= stored[name] for name, level in levels(trace).items()), seed
        assert (sum(levels(trace).values()) > sum(stored.values())) == bool(trace.spans), seed
