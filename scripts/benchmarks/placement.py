"""Compares the controller's placement on two clusters with an exhaustive search, on small random graphs.

    python scripts/benchmarks/placement.py [--graphs N] [--seed N]

The search tries every cluster, level and order. docs/internals/measurements.md gives the method.
"""

import argparse
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean
from typing import Any

import paceline
from paceline.controller.estimation.estimator import Estimator
from paceline.controller.placement.sites import joined
from paceline.controller.simulation import Trace, assumed, simulate
from paceline.controller.slots import slots_of
from paceline.controller.timing import Conditions, History
from paceline.controller.workload import Workload
from paceline.controller.workload_building import build_workload
from paceline.dsl.pipeline import Application, Pipeline

CLUSTERS = ("east", "west")
LEVELS = 3


def random_pipeline(random: Random, steps: int) -> Pipeline:
    """Data lies on either cluster. A step is up to three times as fast on one, and a few may use only one."""
    applications: list[dict[str, Any]] = []
    configuration = []
    density, distance = random.choice([0.2, 0.4, 0.7]), random.choice([5, 20, 60])
    for index in range(steps):
        clusters = random.sample(CLUSTERS, 1 if random.random() < 0.15 else 2)
        base, growth = random.uniform(5, 40), random.uniform(0.2, 1.5)
        speeds = {name: random.uniform(1, 3) for name in clusters}
        times = {name: [base * speeds[name] * (1 + growth * n) for n in range(LEVELS)] for name in clusters}
        keys = {"cluster": clusters, "average": times, "worst": times, "levels": list(range(1, LEVELS + 1))}
        value = sorted(random.uniform(1, 10) for _ in range(LEVELS))
        inputs = [f"#s{other}.o1" for other in range(index) if random.random() < density]
        inputs = inputs or [f"/{random.choice(CLUSTERS)}/in{index}"]
        command = ["true", "{quality}", "{o1}", *(f"{{i{n + 1}}}" for n in range(len(inputs)))]
        applications.append({"id": f"s{index}", "command": command, "value": value, **keys})
        configuration.append({"id": f"s{index}", "i": inputs, "o": f"/{random.choice(CLUSTERS)}/out{index}"})
    sites = {
        name: {"label": f"site={name}", "storage": f"/{name}", "slots": random.randint(1, 2)}
        for name in CLUSTERS
    }
    document = {"clusters": sites, "spark-applications": applications, "configuration": configuration}
    pipeline = paceline.load(document, check_inputs=False)

    def timed(each: Application) -> Application:
        seconds = (random.uniform(0.2, 1) * distance,)
        return replace(each, average=seconds, worst=seconds) if each.kind == "transfer" else each

    return replace(pipeline, applications=tuple(map(timed, pipeline.applications)))


def workload_of(pipeline: Pipeline, deadline: float | None) -> Workload:
    estimator = Estimator(pipeline, History(), Conditions(), 1)

    def workload_on(pipeline: Pipeline, cluster: str) -> Workload:
        slots = slots_of(pipeline.settings, Conditions(), cluster)
        return build_workload(
            pipeline, timings=estimator.timings(cluster), slots=slots, deadline=deadline, start_up=None
        )

    return joined(pipeline, workload_on)


class Exhaustive:
    """Shares no code with the controller. Any number of transfers may run at once, which can only help it."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._steps = [each for each in pipeline.applications if each.kind != "transfer"]
        self._times = {
            (each.id, name): each.on(name).average or ()
            for each in pipeline.applications
            for name in each.clusters
        }
        self._idle = {name: (0.0,) * (each.slots or 1) for name, each in pipeline.settings.clusters.items()}

    def shortest(self, level: int) -> float:
        best = math.inf

        def extend(ends: Mapping[str, float], free: Mapping[str, tuple[float, ...]], last: float) -> None:
            nonlocal best
            if len(ends) == len(self._steps):
                best = max(ends.values())
            for step, name, start in self._next(ends, free, last):
                end = start + self._times[step.id, name][level - 1]
                if max(end, 0.0, *ends.values()) < best:
                    extend({**ends, step.id: end}, {**free, name: _taken(free[name], end)}, start)

        extend({}, self._idle, 0.0)
        return best

    def most_value(self, deadline: float) -> float:
        best = 0.0

        def extend(
            ends: Mapping[str, float], free: Mapping[str, tuple[float, ...]], last: float, value: float
        ) -> None:
            nonlocal best
            if len(ends) == len(self._steps):
                best = max(best, value)
            for step, name, start in self._next(ends, free, last):
                rest = sum(each.value[-1] for each in self._steps if each.id not in ends and each is not step)
                for worth, seconds in reversed(
                    list(zip(step.value, self._times[step.id, name], strict=True))
                ):
                    if (end := start + seconds) <= deadline and value + worth + rest > best + 1e-9:
                        extend(
                            {**ends, step.id: end},
                            {**free, name: _taken(free[name], end)},
                            start,
                            value + worth,
                        )

        extend({}, self._idle, 0.0, 0.0)
        return best

    def _next(
        self, ends: Mapping[str, float], free: Mapping[str, tuple[float, ...]], last: float
    ) -> Iterator[tuple[Application, str, float]]:
        """Every schedule can be listed by its starts, so no step need start before the `last` one did."""
        for step in self._steps:
            if step.id not in ends and all(each in ends for each in step.upstream):
                for name in step.clusters:
                    copies = (self._pipeline.by_id[each] for each in step.transfers.get(name, {}).values())
                    copied = (
                        max((ends[each] for each in copy.upstream), default=0.0)
                        + self._times[copy.id, name][0]
                        for copy in copies
                    )
                    start = max(free[name][0], 0.0, *copied, *(ends[each] for each in step.upstream))
                    if start >= last:
                        yield step, name, start


def _taken(free: tuple[float, ...], until: float) -> tuple[float, ...]:
    return tuple(sorted((*free[1:], until)))


@dataclass(frozen=True)
class Scores:
    """Shares of the exhaustive search's result. A miss counts as no value."""

    speed: float
    value: float
    missed: bool


def scores_of(pipeline: Pipeline, tightness: float, placed: Sequence[Pipeline]) -> list[Scores]:
    """For each of `placed`. The deadline lies between the shortest runs at the lowest and the top levels."""
    search = Exhaustive(pipeline)
    lowest, top = search.shortest(1), search.shortest(LEVELS)
    deadline = lowest + tightness * (top - lowest)
    optimum, scores = search.most_value(deadline), []
    for each in placed:
        workload = workload_of(each, deadline)
        trace = _played(workload)
        missed = trace.elapsed > deadline + 1e-6
        speed = top / _played(workload_of(each, None)).elapsed
        scores.append(Scores(speed, 0.0 if missed else trace.value(workload) / optimum, missed))
    return scores


def _played(workload: Workload) -> Trace:
    return simulate(workload, assumed(workload, worst=False))


def on_the_fastest_cluster(pipeline: Pipeline) -> Pipeline:
    """What a user might do by hand: each step where it is quickest, whatever that takes in transfers."""

    def pinned(each: Application) -> Application:
        return replace(each, clusters=(min(each.clusters, key=lambda name: each.on(name).average or ()),))

    return replace(pipeline, applications=tuple(map(pinned, pipeline.applications)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--graphs", type=int, default=60, help="of each size")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random = Random(options.seed)
    print("Steps  Placement        Speed  (lowest)  Value  (lowest)  Missed")
    for steps in range(2, 7):
        pipelines = (random_pipeline(random, steps) for _ in range(options.graphs))
        rows = [
            scores_of(each, random.uniform(0.02, 1), [each, on_the_fastest_cluster(each)])
            for each in pipelines
        ]
        for name, scores in zip(("controller", "fastest cluster"), zip(*rows, strict=True), strict=True):
            speeds, values = [each.speed for each in scores], [each.value for each in scores]
            print(
                f"{steps:5}  {name:15}  {fmean(speeds):.3f}  ({min(speeds):.3f})   {fmean(values):.3f}  "
                f"({min(values):.3f})   {sum(each.missed for each in scores)} of {len(scores)}"
            )


if __name__ == "__main__":
    main()
