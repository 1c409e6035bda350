"""Builds workloads with two clusters, and checks what the runtime may assume of a placement."""

from collections import Counter
from dataclasses import replace

from controller_support import Contract, Driver

import paceline
from paceline.api.planning.plan import workload_for
from paceline.controller.messages import ClusterLost, Finish, RunBegan, SessionLost, SessionReady
from paceline.controller.simulation import Simulation, assumed
from paceline.controller.slots import TRANSFER_SLOTS
from paceline.controller.timing import Conditions


def step(name, times, i=(), home="east", after=(), **keys):
    """`times` has the seconds of each level by cluster, or else only the clusters. It writes to `home`."""
    inputs = [each if isinstance(each, dict) or each[0] == "/" else f"#{each}.o1" for each in i]
    command = ["true", "{o1}", *(f"{{i{n + 1}}}" for n in range(len(inputs)))]
    if isinstance(times, dict):
        keys = {"average": times, "worst": times, **keys}
        if (count := len(next(iter(times.values())))) > 1:
            keys |= {"levels": list(range(count)), "value": list(range(1, count + 1))}
    command += ["{quality}"] * ("levels" in keys)
    application = {"id": name, "command": command, "cluster": list(times), **keys}
    return application, {"id": name, "i": inputs, "o": f"/{home}/{name}", "after": list(after)}


def document(steps, east=2, west=2, **top):
    slots = {"east": east, "west": west}
    clusters = {
        name: {"label": f"site={name}", "storage": f"/{name}", "slots": slots[name]} for name in slots
    }
    applications, configuration = map(list, zip(*steps, strict=True))
    return {"clusters": clusters, "spark-applications": applications, "configuration": configuration, **top}


def spread(state, steps, deadline=None, copying=10, stored=None, awaited=None, **top):
    """A workload in which each transfer takes `copying` seconds."""
    pipeline = paceline.load(document(steps, **top), check_inputs=False)
    applications = (
        replace(each, average=(copying,), worst=(copying,)) if each.kind == "transfer" else each
        for each in pipeline.applications
    )
    return workload_for(
        replace(pipeline, applications=tuple(applications)),
        state=state,
        conditions=Conditions(),
        deadline=deadline,
        stored=stored or {},
        selected=None,
        real=False,
        awaited=awaited or {},
    )


class ClusterContract(Contract):
    def __init__(self, load):
        super().__init__(load)
        self.open, self.places = set(), {}

    def check(self, event, instructions):
        if isinstance(event, SessionReady | SessionLost | ClusterLost) and event.cluster:
            (self.open.add if isinstance(event, SessionReady) else self.open.discard)(event.cluster)
            event = None
        super().check(event, instructions)

    def start(self, order):
        task = self.tasks[order.application].on(order.cluster)
        assert task.is_transfer or order.cluster in self.open
        for transfer in task.site_on(order.cluster).transfers:
            assert self.load.tasks[transfer].id in self.done
        self.places[order.application] = task.pool
        super().start(order)
        slots = {cluster.name: cluster.slots for cluster in self.load.clusters}
        for pool, count in Counter(self.places[name] for name in self.running).items():
            assert count <= slots.get(pool, TRANSFER_SLOTS)

    def other(self, order):
        super().other(order)
        if isinstance(order, Finish):
            assert (order.status == "succeeded") == all(
                each.status not in ("failed", "cancelled") for each in self.settled.values()
            )


class ClusterDriver(Driver):
    def __init__(self, load):
        super().__init__(load)
        self.contract = ClusterContract(load)

    def begin(self, ready=("east", "west")):
        events = [RunBegan(0), *(SessionReady(0, name) for name in ready), SessionReady(0)]
        return [each for event in events for each in self.send(event)]


def play(load, actual=None):
    start_up = load.start_up.average if load.start_up else 0.0
    simulation = Simulation(load, actual or assumed(load, worst=False), start_up)
    contract = ClusterContract(load)
    for event, instructions in simulation.steps():
        contract.check(event, instructions)
    return simulation.trace


def places(trace):
    return {span.application: span.cluster for span in trace.spans}
