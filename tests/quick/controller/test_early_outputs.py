from dataclasses import replace
from random import Random

import pytest
from controller_support import Driver, fed, only, random_applications, workload

from paceline.controller.forecast import shortest_promise
from paceline.controller.messages import (
    AttemptFailed,
    AttemptSucceeded,
    AttemptUnderWay,
    Finish,
    Kill,
    OutputReady,
    RunAborted,
    RunBegan,
    SessionReady,
    SessionResized,
    Settle,
    Start,
    TimePassed,
    Warn,
)
from paceline.dsl.pipeline import Edge, Output


def started(instructions):
    return [(each.application, each.attempt) for each in only(Start, instructions)]


def overlapping(deadline=200, producer=None, consumer=None, more=(), **keys):
    """`c` has started on the first output of `p`, at 10 s."""
    pair = [fed("p", [50], **(producer or {})), fed("c", [5], reads=["p.o1"], **(consumer or {}))]
    run = Driver(workload([*pair, *more], deadline, **keys))
    run.begin()
    run.send(AttemptUnderWay(0, "p", 1))
    assert started(run.send(OutputReady(10, "p", 1, 1))) == [("c", 1)]
    run.send(AttemptUnderWay(10, "c", 1))
    return run


@pytest.mark.parametrize("deadline", [None, 200, 1])
@pytest.mark.parametrize("policy", ["best", "mixed", "fixed:1"])
def test_a_consumer_overlaps_its_producer(deadline, policy):
    run = overlapping(deadline, policy=policy)
    run.send(AttemptSucceeded(50, "p", 1))
    settle, finish = run.send(AttemptSucceeded(50, "c", 1))
    assert settle.reason.startswith("early, while p went on") and finish == Finish("succeeded")


@pytest.mark.parametrize(
    "keys",
    [
        {"reads": ["p.o2"]},
        {"reads": ["p.o1", "p.o2"]},
        {"after": ["p"]},
        {"locks": ("x",)},
        {"outputs": ()},
        {"outputs": (Output("/a"), Output("/b", write="append"))},
        {"outputs": (Output("t", "table", "in-place"),)},
    ],
)
def test_what_may_not_start_early(keys):
    consumer = fed("c", [5], **{"reads": ["p.o1"], **keys})
    run = Driver(workload([fed("p", [50], locks=("x",)), consumer], 200))
    run.begin()
    assert not started(run.send(OutputReady(10, "p", 1, 1)))
    assert started(run.send(AttemptSucceeded(50, "p", 1))) == [("c", 1)]


def test_it_does_not_take_a_slot_that_the_promise_needs():
    tight = [fed("p", [50]), fed("x", [5]), fed("c", [5], reads=["p.o1"])]
    tight += [fed(name, [45], after=["x"]) for name in "yz"]
    for deadline, expected in ((55, []), (200, [("c", 1)])):
        run = Driver(workload(tight, deadline, slots=3))
        run.begin()
        assert started(run.send(OutputReady(1, "p", 1, 1))) == expected


def test_waiting_for_the_producer_is_no_overrun_and_no_timeout():
    run = overlapping(consumer={"timeout": 8, "interruptible": True})
    assert run.controller.wake_at > 50
    assert run.send(TimePassed(49)) == []
    assert not only(Warn | Kill, run.send(AttemptSucceeded(50, "p", 1)) + run.send(TimePassed(52)))
    assert only(Kill, run.send(TimePassed(58)))


@pytest.mark.parametrize("consumer_hears_first", [False, True])
def test_a_failed_producer_costs_its_consumer_no_retry(consumer_hears_first):
    run, now = overlapping(2000, producer={"retries": 5}), 10
    for attempt in range(1, 6):
        if consumer_hears_first:
            assert not only(
                Start | Warn | Settle, run.send(AttemptFailed(now, "c", attempt, "gone", lost=True))
            )
        kills = only(Kill, run.send(AttemptFailed(now, "p", attempt, "boom")))
        assert [each.application for each in kills] == ([] if consumer_hears_first else ["c"])
        run.send(AttemptFailed(now, "c", attempt, "killed"))
        now += 20
        assert started(run.send(TimePassed(now))) == [("p", attempt + 1)]
        assert not started(run.send(OutputReady(now, "p", attempt, 1)))
        assert started(run.send(OutputReady(now, "p", attempt + 1, 1))) == [("c", attempt + 1)]
    run.send(AttemptSucceeded(now + 50, "p", 6))
    assert run.send(AttemptSucceeded(now + 50, "c", 6))[-1] == Finish("succeeded")


@pytest.mark.parametrize("last_word", [AttemptFailed(21, "c", 1, "killed"), AttemptSucceeded(21, "c", 1)])
def test_all_that_rests_on_a_failure_is_stopped_and_skipped(last_word):
    run = overlapping(more=[fed("d", [5], reads=["c.o2"])], slots=3)
    assert started(run.send(OutputReady(12, "c", 1, 2))) == [("d", 1)]
    assert [each.application for each in only(Kill, run.send(AttemptFailed(20, "p", 1, "boom")))] == [
        "c",
        "d",
    ]
    ending = run.send(last_word) + run.send(AttemptFailed(21, "d", 1, "killed"))
    assert [(each.status, each.cause) for each in only(Settle, ending)] == [("skipped", "upstream")] * 2
    assert ending[-1] == Finish("failed", "p failed")


def test_a_killed_producer_takes_its_consumer_with_it():
    run = overlapping(producer={"timeout": 30})
    assert [each.application for each in only(Kill, run.wake())] == ["p", "c"]


def test_a_consumer_answers_for_its_own_failure():
    run = overlapping()
    (settle,) = only(Settle, run.send(AttemptFailed(12, "c", 1, "boom")))
    assert (settle.status, settle.reason) == ("failed", "boom")


def random_workload(random):
    """Any graph, with ports for most links and some elastic applications, under a promised deadline."""
    applications = []
    for each in random_applications(random, random.randint(2, 8), outputs=(Output("/1"), Output("/2"))):
        inputs = tuple(Edge(name, random.randint(1, 2)) for name in each.after if random.random() < 0.8)
        after = tuple(name for name in each.after if all(edge.producer != name for edge in inputs))
        applications.append(replace(each, inputs=inputs, after=after, elastic=random.random() < 0.3))
    policy = random.choice(["best", "best", "safe", "simple", "mixed"])
    load = workload(applications, 1.0, policy, random.randint(1, 4), handover=random.choice([0, 0.5]))
    load = replace(load, improve=False)  # The contract is that of one pass.
    return replace(load, deadline=shortest_promise(load) * random.choice([1, 1, 1.1, 1.5, 3]))


class World:
    """Plays the runtime: offers outputs early, holds consumers back, and lets rounds use their allowance."""

    def __init__(self, load, random, faults):
        self.run, self.load, self.random, self.faults = Driver(load), load, random, faults
        self.ends, self.coming, self.events, self.said = {}, [], [], []
        self.now = 0.0

    def play(self):
        self.send(RunBegan(0))
        self.send(SessionReady(0))
        while not self.run.contract.finished:
            assert len(self.events) < 5000
            self.send(self.next_event())

    def next_event(self):
        contract, controller = self.run.contract, self.run.controller
        events = list(self.coming)
        for name, attempt in contract.running.items():
            if (name, attempt) not in contract.killed and set(
                contract.parents(name)
            ) <= contract.settled.keys():
                allowed = controller.allowance(name, self.now) if contract.tasks[name].elastic else 0
                events.append(AttemptSucceeded(max(self.ends[name], allowed, self.now), name, attempt))
        events += [TimePassed(controller.wake_at)] if controller.wake_at is not None else []
        event = min(events, key=lambda each: each.now)
        self.coming = [each for each in self.coming if each is not event]
        return event

    def send(self, event):
        self.now, random = event.now, self.random
        self.events.append(event)
        self.said.append(self.run.send(event))
        self.run.controller.predicted_end(self.now + 5)
        for name in self.run.contract.running:
            self.run.controller.allowance(name, self.now + 5)
        for order in only(Kill, self.said[-1]):
            self.coming.append(
                AttemptFailed(self.now + random.random(), order.application, order.attempt, "x")
            )
        for order in only(Start, self.said[-1]):
            self.begin(order.application, order.attempt, order.level)

    def begin(self, name, attempt, level):
        random = self.random
        worst = next(each.worst for each in self.run.contract.tasks[name].options if each.level == level)
        seconds = worst * random.choice([1, 1, random.random(), 3 if self.faults else 1])
        self.ends[name] = self.now + seconds
        self.coming += [OutputReady(self.now + seconds * random.random(), name, attempt, n) for n in (1, 2)]
        if self.faults and random.random() < 0.4:
            at = self.now + seconds * random.random()
            failures = [AttemptFailed(at, name, attempt, "x", lost) for lost in (True, False)] * 5
            others = [SessionResized(at, random.random()), RunAborted(at, "cancelled", "Ctrl-C")]
            self.coming.append(random.choice(failures + others))


SEEDS = range(200)


def test_the_promise_holds_with_early_outputs_and_rounds():
    early = 0
    for seed in SEEDS:
        random = Random(seed)
        world = World(random_workload(random), random, faults=False)
        world.play()
        said = [each for answer in world.said for each in answer]
        assert world.now <= world.load.deadline + 1e-6, seed
        assert said[-1] == Finish("succeeded") and not only(Kill, said), seed
        assert not {each.kind for each in only(Warn, said)} & {"overrun", "likely-miss"}, seed
        early += any(each.reason.startswith("early") for each in only(Start, said))
    assert early > len(SEEDS) / 5


def test_any_faults_keep_the_contract_and_questions_change_no_answer():
    for seed in SEEDS[: len(SEEDS) // 2]:
        random = Random(seed)
        world = World(random_workload(random), random, faults=True)
        world.play()
        unasked = Driver(world.load)
        assert list(map(unasked.send, world.events)) == world.said, seed
