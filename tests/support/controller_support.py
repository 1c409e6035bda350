"""Builds workloads for the controller's tests, and checks the contract of its messages."""

from datetime import date

from paceline.controller.core import Controller
from paceline.controller.messages import (
    AttemptFailed,
    AttemptSucceeded,
    Finish,
    Kill,
    OutputReady,
    Prepare,
    RunBegan,
    SessionLost,
    SessionReady,
    Settle,
    Start,
    TimePassed,
)
from paceline.controller.simulation import Simulation, assumed
from paceline.controller.timing import Timing
from paceline.controller.workload import build_workload
from paceline.dsl.pipeline import Application, Edge, Output, Pipeline, Settings

PAPER_TIMES = {
    "kmeans": ([95, 115, 125, 130, 135], [115, 125, 135, 140, 145]),
    "lr": ([110, 125, 130, 145, 150], [120, 135, 140, 150, 155]),
    "svm": ([90, 140, 160, 205, 315], [130, 170, 190, 235, 345]),
}


def app(name, average=None, worst=None, after=(), levels=None, **keys):
    """An application whose value is its level. With no `average` it has no times."""
    count = levels or len(average)
    keys.setdefault("value", tuple(range(1, count + 1)))
    return Application(
        id=name,
        path=f"/{name}.py",
        cwd="/",
        after=tuple(after),
        levels=tuple(range(count)) if count > 1 else (),
        average=average and tuple(average),
        worst=average and tuple(worst or average),
        **keys,
    )


def fed(name, average=None, worst=None, reads=(), kind="path", **keys):
    """An application with two staged outputs, that reads ports such as "a.o1"."""
    inputs = tuple(Edge(each.rpartition(".o")[0], int(each[-1])) for each in reads)
    keys.setdefault("outputs", tuple(Output(f"{name}_{port}", kind) for port in (1, 2)))
    return app(name, average, worst, inputs=inputs, **keys)


def chain(times, **keys):
    return [app(f"a{i}", *each, after=[f"a{i - 1}"] * (i > 0), **keys) for i, each in enumerate(times)]


def paper_experiment():
    return chain([PAPER_TIMES[name] for name in ("svm", "lr", "kmeans", "lr", "kmeans", "svm", "svm")])


def workload(applications, deadline=None, policy="best", slots=2, settings=None, **keys):
    settings = Settings(policy=policy, **(settings or {}))
    pipeline = Pipeline(tuple(applications), settings, {}, date(2026, 1, 1), "/", ())
    timings = {
        each.id: each.average
        and [Timing(*pair, "given") for pair in zip(each.average, each.worst, strict=True)]
        for each in applications
    }
    keys = {"start_up": None, "timings": timings} | keys
    return build_workload(pipeline, slots=slots, deadline=deadline, **keys)


def play(load, actual="average", start_up=0.0):
    """Simulate, checking every answer. `actual` is a word, a function, or seconds by id and level."""
    usual = assumed(load, worst=actual == "worst")

    def seconds(name, level):
        if callable(actual):
            return actual(name, level)
        return actual[name][level - 1] if isinstance(actual, dict) and name in actual else usual(name, level)

    simulation, contract = Simulation(load, seconds, start_up), Contract(load)
    for event, instructions in simulation.steps():
        contract.check(event, instructions)
    return simulation.trace


def levels(trace):
    return {name: settle.level for name, settle in trace.settled.items()}


def statuses(trace):
    return {name: settle.status for name, settle in trace.settled.items()}


def warnings(trace):
    return [warning.kind for _, warning in trace.warnings]


class Contract:
    """What the runtime may assume of any sequence of answers."""

    def __init__(self, load):
        self.load = load
        self.tasks = {task.id: task for task in load.tasks}
        self.prepared, self.running, self.settled = {}, {}, {}
        self.killed, self.offered = set(), set()
        self.ready = self.finished = False

    def check(self, event, instructions):
        if isinstance(event, SessionReady | SessionLost):
            self.ready = isinstance(event, SessionReady)
        if isinstance(event, OutputReady):
            self.offered.add((event.application, event.attempt, event.port))
        ended = isinstance(event, AttemptSucceeded | AttemptFailed)
        if ended and self.running.get(event.application) == event.attempt:
            del self.running[event.application]
        for each in instructions:
            assert not self.finished
            checks = {Prepare: self.prepare, Start: self.start, Kill: self.kill, Settle: self.settle}
            checks.get(type(each), self.other)(each)
        waiting = [
            name for name, (_, started) in self.prepared.items() if not started and name not in self.settled
        ]
        assert len(waiting) <= self.load.slots + 1

    def parents(self, name):
        return [self.load.tasks[parent].id for parent in self.tasks[name].parents]

    def prepare(self, order):
        assert order.application not in self.settled.keys() | self.running.keys()
        assert self.prepared.get(order.application, (0, True)) == (order.attempt - 1, True)
        assert all(name in self.settled or name in self.prepared for name in self.parents(order.application))
        self.prepared[order.application] = (order.attempt, False)

    def start(self, order):
        name, task = order.application, self.tasks[order.application]
        assert self.ready and order.reason and name not in self.settled
        assert self.prepared[name] == (order.attempt, False)
        assert order.level in [option.level for option in task.options]
        for position, other in zip(task.parents, self.parents(name), strict=True):
            if parent := self.settled.get(other):
                assert parent.status in ("succeeded", "reused") or parent.reason == "unselected"
            else:
                attempt = other, self.running[other]
                assert attempt not in self.killed
                assert all((*attempt, port) in self.offered for port in task.early_ports[position])
        assert len(self.running) < self.load.slots
        assert not any(set(task.locks) & set(self.tasks[other].locks) for other in self.running)
        self.prepared[name] = (order.attempt, True)
        self.running[name] = order.attempt

    def kill(self, order):
        assert self.running[order.application] == order.attempt
        assert (order.application, order.attempt) not in self.killed
        self.killed.add((order.application, order.attempt))

    def settle(self, order):
        assert order.reason and order.application not in self.settled.keys() | self.running.keys()
        if order.status == "reused":
            assert all(
                self.settled[name].status in ("reused", "skipped") for name in self.parents(order.application)
            )
        self.settled[order.application] = order

    def other(self, order):
        if isinstance(order, Finish):
            assert not self.running and self.settled.keys() == self.tasks.keys()
            self.finished = True


class Driver:
    """Hands the controller one event at a time, checking every answer."""

    def __init__(self, load):
        self.controller, self.contract = Controller(load), Contract(load)

    def send(self, event):
        instructions = self.controller.handle(event)
        self.contract.check(event, instructions)
        return instructions

    def begin(self):
        return self.send(RunBegan(0)) + self.send(SessionReady(0))

    def wake(self):
        return self.send(TimePassed(self.controller.wake_at))


def only(kind, instructions):
    return [each for each in instructions if isinstance(each, kind)]


def random_applications(random, size, **keys):
    """Any shape, with zero times, dips, locks, floors and optional work."""
    applications, density = [], random.choice([0.1, 0.3, 0.7])
    for index in range(size):
        average = [
            random.choice([0, random.randint(1, 9), random.uniform(0, 9)])
            for _ in range(random.randint(1, 4))
        ]
        average = sorted(average) if random.random() < 0.8 else average
        options = {
            "after": [f"a{other}" for other in range(index) if random.random() < density],
            "locks": tuple(lock for lock in "xy" if random.random() < 0.15),
            "min_level": random.choice([1, 1, random.randint(1, len(average))]),
            "optional": random.random() < 0.15,
            "interruptible": random.random() < 0.5,
        }
        worst = [seconds + random.choice([0, 1, random.uniform(0, 6)]) for seconds in average]
        applications.append(app(f"a{index}", average, worst, **options, **keys))
    return applications
