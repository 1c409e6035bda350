"""Builds workloads for the controller's tests, and checks the contract of its messages."""

from collections import Counter
from dataclasses import replace
from datetime import date

from paceline.controller.core import Controller
from paceline.controller.messages import (
    AttemptFailed,
    AttemptSucceeded,
    Finish,
    Free,
    Kill,
    OutputReady,
    Prepare,
    Reopen,
    RunBegan,
    SessionLost,
    SessionReady,
    Settle,
    Start,
    TimePassed,
)
from paceline.controller.simulation import Simulation, assumed
from paceline.controller.timing import Timing
from paceline.controller.workload_building import build_workload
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


def play(load, actual="average", start_up=0.0, **keys):
    """Simulate, checking every answer. `actual` is a word, a function, or seconds by id and level."""
    usual = assumed(load, worst=actual == "worst")

    def seconds(name, level, **size):
        if callable(actual):
            return actual(name, level, **size)
        return (
            actual[name][level - 1]
            if isinstance(actual, dict) and name in actual
            else usual(name, level, **size)
        )

    simulation, contract = Simulation(load, seconds, start_up, **keys), Contract(load)
    for event, instructions in simulation.steps():
        contract.check(event, instructions)
    return simulation.trace


def levels(trace):
    return {name: settle.level for name, settle in trace.settled.items()}


def statuses(trace):
    return {name: settle.status for name, settle in trace.settled.items()}


def warnings(trace):
    return [warning.kind for _, warning in trace.warnings]


def waited_for(load):
    """For each task, all that reaches it by a path with an edge that only orders.

    A path counts up to an unselected task, and from that task's own such edges on.
    """
    above, waited = [], []
    for task in load.tasks:
        selected = [each for each in task.parents if load.tasks[each].selected]
        inherited = (
            waited[each] for each in task.parents if each in selected or not load.tasks[each].parents
        )
        waited.append(set().union(*(above[each] for each in task.waits_for), *inherited))
        above.append({task.id}.union(waited[-1], *(above[each] for each in selected)))
    return {task.id: names for task, names in zip(load.tasks, waited, strict=True)}


class Contract:
    """What the runtime may assume of any sequence of answers."""

    def __init__(self, load):
        self.load = load
        self.tasks = {task.id: task for task in load.tasks}
        self.waited = waited_for(load)
        self.prepared, self.running, self.settled = {}, {}, {}
        self.killed, self.offered = set(), set()
        self.ready = self.finished = False
        self.attempts, self.first_word = Counter(), {}
        # The good last words, the memory ports that the session holds, and the attempts that use it.
        self.done, self.held, self.in_session = {}, set(), set()

    def check(self, event, instructions):
        if isinstance(event, SessionReady | SessionLost):
            self.ready = isinstance(event, SessionReady)
        if isinstance(event, SessionLost):
            self.held, self.in_session = set(), set()
        if isinstance(event, OutputReady):
            self.offered.add((event.application, event.attempt, event.port))
        ended = isinstance(event, AttemptSucceeded | AttemptFailed)
        self.succeeded = None
        if ended and self.running.get(event.application) == event.attempt:
            del self.running[event.application]
            self.succeeded = event.application if isinstance(event, AttemptSucceeded) else None
        for each in instructions:
            assert not self.finished
            checks = {Prepare: self.prepare, Start: self.start, Kill: self.kill, Settle: self.settle}
            checks |= {Reopen: self.reopen, Free: self.free}
            checks.get(type(each), self.other)(each)
        waiting = [
            name for name, (_, started) in self.prepared.items() if not started and name not in self.settled
        ]
        assert len(waiting) <= self.load.slots + 1

    def parents(self, name):
        return [self.load.tasks[parent].id for parent in self.tasks[name].parents]

    def prepare(self, order):
        assert order.application not in self.settled.keys() | self.running.keys()
        assert self.prepared.get(order.application, (0, True))[1]
        assert order.attempt == self.attempts[order.application] + 1
        known = self.settled.keys() | self.prepared.keys() | self.done.keys()
        assert known.issuperset(self.parents(order.application))
        self.prepared[order.application] = (order.attempt, False)

    def start(self, order):
        name, task = order.application, self.tasks[order.application]
        assert self.ready and order.reason and name not in self.settled
        assert self.prepared[name] == (order.attempt, False)
        assert order.refill == (name in self.done)
        open_levels = [self.done[name].level] if order.refill else [option.level for option in task.options]
        assert order.level in open_levels
        for position, port in task.memory_inputs:
            other = self.load.tasks[position].id
            is_early = other in self.running and other in self.in_session and other not in self.done
            assert is_early or (other, port) in self.held
        for position, other in zip(task.parents, self.parents(name), strict=True):
            if parent := self.done.get(other) or self.settled.get(other):
                assert parent.status in ("succeeded", "reused") or parent.cause == "unselected"
            else:
                attempt = other, self.running[other]
                assert attempt not in self.killed
                assert all((*attempt, port) in self.offered for port in task.early_ports[position])
        assert self.waited[name] <= self.settled.keys() | self.done.keys(), f"{name} starts out of order"
        assert len(self.running) < self.load.slots
        assert not any(set(task.locks) & set(self.tasks[other].locks) for other in self.running)
        self.prepared[name] = (order.attempt, True)
        self.running[name] = self.attempts[name] = order.attempt
        self.in_session.add(name)

    def kill(self, order):
        assert self.running[order.application] == order.attempt
        assert (order.application, order.attempt) not in self.killed
        self.killed.add((order.application, order.attempt))

    def settle(self, order):
        name = order.application
        assert order.reason and name not in self.settled.keys() | self.running.keys()
        assert (order.cause is not None) == (order.status == "skipped")
        if name in self.done:
            assert order == self.done[name] or order.status in ("succeeded", "failed")
        elif order.stale:
            assert self.tasks[name].stale_level and self.settled.keys() | self.done.keys() >= {
                *self.parents(name)
            }
        elif order.status == "reused":
            assert all(self.first_word[other].status in ("reused", "skipped") for other in self.parents(name))
        self.first_word.setdefault(name, order)
        if order.status == "succeeded" and name == self.succeeded and name in self.in_session:
            self.held |= {(name, port) for port in self.tasks[name].memory_outputs}
        if order.status in ("succeeded", "reused"):
            self.done[name] = order
        self.prepared.pop(name, None)
        self.settled[name] = order

    def reopen(self, order):
        assert self.settled.pop(order.application) == self.done[order.application]

    def free(self, order):
        for port in order.ports:
            self.held.remove((order.application, port))

    def other(self, order):
        if isinstance(order, Finish):
            assert not self.running and self.settled.keys() == self.tasks.keys() and not self.held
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


def with_memory_ports(random, applications):
    """The same graph, with most of its links made by one of two memory ports."""
    return [
        replace(
            each,
            inputs=tuple(Edge(name, random.randint(1, 2)) for name in each.after if random.random() < 0.7),
            outputs=tuple(Output(f"{each.id}_{port}", "memory") for port in (1, 2)),
        )
        for each in applications
    ]


def with_deadlines(random, load):
    """Some tasks get deadlines around the run's, which is then kept, tightened, loosened or taken away."""
    span = max(load.deadline, 1.0)
    due = {
        task.id: span * random.uniform(0.2, 1.3)
        for task in load.tasks
        if task.selected and not task.is_transfer and random.random() < 0.4
    }
    applications = [
        app(task.id, levels=1, after=[load.tasks[each].id for each in task.parents]) for task in load.tasks
    ]
    deadline = random.choice([None, span, span * 2, span * 0.7]) if due else span
    selected = frozenset(task.id for task in load.tasks if task.selected)
    shape = workload(applications, deadline, deadlines=due, selected=selected)
    tasks = tuple(
        replace(task, deadline=each.deadline, serves=each.serves)
        for task, each in zip(load.tasks, shape.tasks, strict=True)
    )
    return replace(load, tasks=tasks, deadline=shape.deadline, bound=shape.bound)


def may_be_stale(load, worths, unchanged=None):
    """`worths` has what each is worth if it is left, and `unchanged` the levels that then stand."""
    tasks = (replace(task, unchanged=(unchanged or {}).get(task.id)) for task in load.tasks)
    tasks = (
        replace(task, stale_level=1, stale_value=worths[task.id], early_ports={})
        if task.id in worths
        else task
        for task in tasks
    )
    return replace(load, tasks=tuple(tasks))


def with_stale_results(random, load):
    """Some of the tasks that must run may be left, and some of those after them would then stand."""
    open_to = [task for task in load.tasks if task.stored is None]
    worths = {
        task.id: random.choice([0, random.uniform(0, max(task.values))])
        for task in open_to
        if not task.memory_outputs and random.random() < 0.4
    }
    followers = (task for task in open_to if task.parents and random.random() < 0.5)
    return may_be_stale(load, worths, {task.id: task.options[0].level for task in followers})
