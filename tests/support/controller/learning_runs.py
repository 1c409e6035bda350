"""Night after night of one simulated pipeline, each run planned from the history of those before.

Run as a script, it prints the table in docs/internals/measurements.md.
"""

import random
from dataclasses import replace
from itertools import product
from statistics import fmean

from timing_helpers import application, observed, pipeline_of

from paceline.controller.estimation.estimator import estimate
from paceline.controller.estimation.start_up import estimate_start_up
from paceline.controller.simulation import simulate
from paceline.controller.timing import Conditions, History, StartUp, Timing
from paceline.controller.workload_building import build_workload
from paceline.dsl.pipeline import Edge, Output

CHAIN = {"a": "", "b": "a", "c": "b", "d": "c", "e": "d", "f": "e", "g": "f"}
BRANCHES = {"a": "", "b": "a", "c": "a", "d": "b", "e": "c", "f": "de"}
LEVELS = (5, 10, 25, 50, 100)
SLOTS, START_UP, WARM_UP, NOISE, SHARING = 2, 25.0, 4.5, 0.15, 1.7


def step(name, producers):
    """It reads its producers' outputs, and writes a staged one."""
    inputs = tuple(Edge(each, 1) for each in producers)
    return application(name, LEVELS, inputs=inputs, outputs=(Output(f"/{name}"),), interruptible=True)


class Nights:
    """Steps cost 2-6 s and up to 9 s more at the top level. Branches slow each other down."""

    def __init__(self, graph, seed):
        self.chance = random.Random(seed)
        self.pipeline = pipeline_of(*(step(name, graph[name]) for name in graph))
        self.history = History()
        self.usual = {}
        for name in graph:
            fixed, work = self.chance.uniform(2, 6), self.chance.uniform(4, 9)
            sharing = SHARING if graph is BRANCHES and name in "bcde" else 1
            warm_up = 0 if graph[name] else WARM_UP
            self.usual[name] = [(fixed + work * level / LEVELS[-1]) * sharing + warm_up for level in LEVELS]

    def length(self, level):
        """Of a run without noise, all at one level."""
        ends = {}
        for each in self.pipeline.applications:
            ends[each.id] = (
                max(map(ends.get, each.upstream), default=START_UP) + self.usual[each.id][level - 1]
            )
        return max(ends.values())

    def run(self, deadline):
        """The value reached, and whether the deadline was met."""
        timings = estimate(self.pipeline, self.history, Conditions(cores=2), SLOTS)
        start_up = START_UP * self.chance.lognormvariate(0, 0.05)
        workload, trace = self._simulate(timings, deadline, start_up)
        seen = [self._observe(span, trace.spans) for span in trace.spans if span.end > span.start]
        self.history = History(
            (*self.history.observations, *seen), (*self.history.start_ups, StartUp(start_up, 0.0))
        )
        return trace.value(workload), trace.elapsed <= deadline

    def informed_value(self, deadline, runs=5):
        """What the controller reaches when it is told the true averages, and worst times 3 deviations up."""
        timings = {
            name: [Timing(time, time * (1 + 3 * NOISE), "true") for time in times]
            for name, times in self.usual.items()
        }
        outcomes = [self._simulate(timings, deadline, START_UP) for _ in range(runs)]
        return sum(trace.value(workload) for workload, trace in outcomes) / runs

    def _simulate(self, timings, deadline, start_up):
        expected = estimate_start_up(self.history, warm=False)
        workload = build_workload(
            self.pipeline, timings=timings, slots=SLOTS, deadline=deadline, start_up=expected
        )
        return workload, simulate(workload, self._actual, start_up)

    def _actual(self, name, level):
        return self.usual[name][level - 1] * self.chance.lognormvariate(0, NOISE)

    def _observe(self, span, spans):
        seconds = span.end - span.start
        together = sum(max(0.0, min(span.end, other.end) - max(span.start, other.start)) for other in spans)
        app = self.pipeline.by_id[span.application]
        before = (other for other in spans if other.application in app.upstream and other.end <= span.start)
        levels = {other.application: other.level for other in before}
        run = len(self.history.start_ups)
        seen = observed(app, span.level, seconds, run, concurrency=together / seconds, upstream_levels=levels)
        return replace(seen, finished=not span.killed)


def main():
    for (name, graph), room in product({"chain": CHAIN, "branches": BRANCHES}.items(), (0.4, 0.75, 1.3, 3)):
        shares, missed = [], 0
        for seed in range(12):
            nights = Nights(graph, seed)
            deadline = nights.length(1) + room * (nights.length(len(LEVELS)) - nights.length(1))
            values, met = zip(*(nights.run(deadline) for _ in range(10)), strict=True)
            informed = nights.informed_value(deadline)
            shares.append([value / informed for value in values])
            missed += met.count(False)
        by_run = " ".join(f"{fmean(run):.2f}" for run in zip(*shares, strict=True))
        print(f"{name:9} room {room:<5} value by run {by_run}  missed {missed} of {10 * len(shares)}")


if __name__ == "__main__":
    main()
