"""Clusters that are late or lost, transfers that fail, and the promise on several clusters."""

from dataclasses import replace
from random import Random

import pytest
from cluster_support import ClusterDriver, play, spread, step
from controller_support import only, with_deadlines

from paceline.controller import forecast
from paceline.controller.messages import (
    AttemptFailed,
    AttemptSucceeded,
    ClusterLost,
    Finish,
    HeldUp,
    InputsArrived,
    InputsOverdue,
    Kill,
    SessionLost,
    SessionReady,
    SessionResized,
    Settle,
    Start,
    TimePassed,
    Warn,
)
from paceline.controller.timing import Timing

PREPARE = step("prepare", {"east": [10]})
TRAIN = step("train", {"east": [50], "west": [20]}, i=["prepare"], home="west")
COPY = "prepare.o1-to-west"


def starts(instructions):
    return [(each.application, each.cluster) for each in only(Start, instructions)]


def last_words(driver):
    return {name: each.cause or each.status for name, each in driver.contract.settled.items()}


def copying(tmp_path, *steps):
    driver = ClusterDriver(spread(tmp_path, [PREPARE, *steps]))
    driver.begin()
    assert starts(driver.send(AttemptSucceeded(10, "prepare", 1))) == [(COPY, "west")]
    return driver


def test_a_running_step_moves_on_when_its_cluster_is_lost(tmp_path):
    driver = copying(tmp_path, TRAIN)
    assert starts(driver.send(AttemptSucceeded(20, COPY, 1))) == [("train", "west")]
    driver.send(ClusterLost(25, "west", "its master does not answer"))
    answer = driver.send(AttemptFailed(25, "train", 1, "gone", lost=True))
    assert (
        starts(answer) == [("train", "east")]
        and "on east, since west is lost" in only(Start, answer)[0].reason
    )
    assert only(Warn, answer)[-1].message == "west is lost, so train will run on another cluster"
    assert driver.send(AttemptSucceeded(75, "train", 2))[-1] == Finish("succeeded")


def test_only_what_has_no_other_cluster_fails_with_a_lost_one(tmp_path):
    tied, last = step("tied", {"west": [5]}, i=["prepare"]), step("last", {"east": [5]}, i=["tied"])
    driver = copying(tmp_path, TRAIN, tied, last)
    answer = driver.send(ClusterLost(12, "west", "its master does not answer"))
    assert only(Settle, answer)[0].reason == "west is lost: its master does not answer"
    assert starts(answer) == [("train", "east")] and [each.application for each in only(Kill, answer)] == [
        COPY
    ]
    driver.send(AttemptFailed(13, COPY, 1, "killed"))
    assert driver.send(AttemptSucceeded(62, "train", 1))[-1] == Finish("failed", "tied failed")
    assert last_words(driver) == {
        "prepare": "succeeded",
        COPY: "not-needed",
        "train": "succeeded",
        "tied": "failed",
        "last": "upstream",
    }


@pytest.mark.parametrize("has_choice", [True, False])
def test_a_transfer_that_fails_for_good_closes_the_cluster_to_its_readers(tmp_path, has_choice):
    driver = copying(tmp_path, TRAIN if has_choice else step("train", {"west": [20]}, i=["prepare"]))
    answer = driver.send(AttemptFailed(11, COPY, 1, "No space left on device", final=True))
    if has_choice:
        assert starts(answer) == [("train", "east")]
        answer = driver.send(AttemptSucceeded(61, "train", 1))
    assert answer[-1] == (Finish("succeeded") if has_choice else Finish("failed", f"{COPY} failed"))
    assert "No space left on device" in driver.contract.settled[COPY].reason


@pytest.mark.parametrize(("deadline", "moment"), [(100, 10), (None, 30)])
def test_a_step_does_not_wait_for_ever_for_a_cluster_that_is_stuck_in_a_queue(tmp_path, deadline, moment):
    load = spread(tmp_path, [step("train", {"east": [50], "west": [20]})], deadline)
    load = replace(load, clusters=tuple(replace(each, start_up=Timing(5, 10, "")) for each in load.clusters))
    driver = ClusterDriver(load)
    answer = driver.begin(ready=["east"])
    while not starts(answer):
        now, answer = driver.controller.wake_at, driver.wake()
    assert starts(answer) == [("train", "east")] and now == pytest.approx(moment, rel=0.1)


def test_a_cluster_that_shrinks_or_restarts_slows_only_its_own_steps(tmp_path):
    driver = copying(tmp_path, TRAIN)
    assert not starts(driver.send(SessionLost(11, "east")) + driver.send(SessionReady(12, "east")))
    answer = driver.send(SessionResized(13, 0.25, "west"))
    assert starts(answer) == [("train", "east")] and only(Kill, answer)


@pytest.mark.parametrize("arrives", [True, False])
def test_a_transfer_waits_for_a_late_input_on_behalf_of_its_reader(tmp_path, arrives):
    reader, copy = step("read", {"west": [5]}, i=["/east/late"]), "read.i1-to-west"
    driver = ClusterDriver(spread(tmp_path, [reader], awaited={"read": "late", copy: "late"}))
    answer = driver.begin()
    assert not starts(answer) and only(HeldUp, answer) == [HeldUp(copy)]
    if arrives:
        assert starts(driver.send(InputsArrived(9, copy))) == [(copy, "west")]
    else:
        assert driver.send(InputsOverdue(9, copy, "it is too late"))[-1] == Finish("failed", "read failed")


def random_steps(random, size):
    steps = []
    for index in range(size):
        count, clusters = random.randint(1, 2), random.sample(["east", "west"], random.choice([1, 2, 2]))
        times = {name: sorted(random.uniform(1, 20) for _ in range(count)) for name in clusters}
        keys = {"worst": {name: [each * random.choice([1, 2]) for each in times[name]] for name in clusters}}
        keys |= {"lock": "x"} if random.random() < 0.2 else {}
        inputs = [f"s{other}" for other in range(index) if random.random() < 0.4] or ["/east/in"]
        is_optional = index == size - 1 and random.random() < 0.5
        steps.append(step(f"s{index}", times, inputs, random.choice(clusters), optional=is_optional, **keys))
    return steps


@pytest.mark.parametrize("seed", range(12))
def test_the_promise_holds(tmp_path, seed):
    random = Random(seed)
    top = {"east": 1, "west": random.randint(1, 2), "policy": random.choice(["best", "best", "mixed"])}
    load = spread(tmp_path, random_steps(random, 4), 0, **top)
    start_ups = (replace(each, start_up=Timing(random.uniform(0, 9), 9, "")) for each in load.clusters)
    load = replace(load, clusters=tuple(start_ups), start_up=Timing(0, 0, ""))
    load = replace(load, deadline=forecast.shortest_promise(load) * random.choice([1, 1.3]))
    tasks = {task.id: task for task in load.tasks}
    trace = play(
        load,
        lambda name, level, cluster: (
            tasks[name].on(cluster).option_at(level).worst * random.choice([0.3, 1, 1])
        ),
    )
    assert trace.finish.status == "succeeded" and trace.elapsed <= load.deadline + 1e-6


def check_each_promise(tmp_path, seed):
    random = Random(seed)
    load = spread(tmp_path, random_steps(random, 4), 0, east=1, west=random.randint(1, 2))
    load = with_deadlines(random, replace(load, deadline=forecast.shortest_promise(load) * 1.3))
    tasks, promises = {task.id: task for task in load.tasks}, forecast.promised_deadlines(load)
    trace = play(
        load,
        lambda name, level, cluster: (
            tasks[name].on(cluster).option_at(level).worst * random.choice([0.3, 1, 1])
        ),
    )
    kept = [name for name in tasks if promises.get(name)]
    assert all(trace.delivered[name] <= tasks[name].deadline + 1e-6 for name in kept), seed
    assert trace.elapsed <= load.deadline + 1e-6 or not promises[None], seed
    return len(kept)


def test_so_does_that_for_each_applications_deadline(tmp_path):
    assert sum(check_each_promise(tmp_path, seed) for seed in range(12)) > 3


@pytest.mark.parametrize("seed", range(25))
def test_any_sequence_of_faults_ends_with_everything_settled(tmp_path, seed):
    random = Random(seed)
    load = spread(tmp_path, random_steps(random, 4), random.choice([None, 40, 150]), east=1)
    driver, now, starting, lost = ClusterDriver(load), 0.0, {"east", "west"}, set()
    driver.begin(ready=[])
    while not driver.contract.finished:
        now += random.uniform(0, 5)
        events = [SessionReady(now, name) for name in sorted(starting)]
        for name, attempt in driver.contract.running.items():
            failure = AttemptFailed(now, name, attempt, "no", lost=random.random() < 0.7, final=True)
            events.append(AttemptSucceeded(now, name, attempt) if random.random() < 0.8 else failure)
        if not events:
            now = max(now, driver.controller.wake_at)
        event, cluster = random.choice(events or [TimePassed(now)]), random.choice(["east", "west"])
        if random.random() < 0.1 and cluster not in lost:
            event = random.choice([ClusterLost(now, cluster, "gone"), SessionLost(now, cluster)])
            (lost if isinstance(event, ClusterLost) else starting).add(cluster)
        starting -= lost | {event.cluster} if isinstance(event, SessionReady) else lost
        driver.send(event)
