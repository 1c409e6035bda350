"""What the comparisons of policies share: workloads, made-up times, and the table of results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from random import Random
from statistics import fmean, pstdev
from typing import Any

from paceline.controller.estimation.estimator import estimate
from paceline.controller.forecast import shortest_promise, top_quality_deadline
from paceline.controller.simulation import Actual, Trace
from paceline.controller.timing import Conditions, History
from paceline.controller.workload import Workload
from paceline.controller.workload_building import build_workload
from paceline.dsl.pipeline import Application, Pipeline, Settings

Times = Mapping[str, Sequence[float]]


def application(name: str, after: Sequence[str], levels: int, **keys: Any) -> Application:
    keys.setdefault("value", tuple(range(1, levels + 1)))
    return Application(name, "", "", after=tuple(after), levels=tuple(range(levels)), **keys)


def workload_of(
    applications: Sequence[Application], policy: str, slots: int, deadline: float, **settings: Any
) -> Workload:
    pipeline = Pipeline(tuple(applications), Settings(policy=policy, **settings), {}, date.min, "", ())
    timings = estimate(pipeline, History(), Conditions(), slots)
    return build_workload(pipeline, timings=timings, slots=slots, deadline=deadline, start_up=None)


def taking(actual: Times) -> Actual:
    return lambda name, level: actual[name][level - 1]


def deadline_between(applications: Sequence[Application], slots: int, part: float) -> float:
    """That part of the way from the shortest promise to the deadline that gives top quality."""
    workload = workload_of(applications, "best", slots, 0.0)
    return (1 - part) * (shortest_promise(workload) or 0.0) + part * (top_quality_deadline(workload) or 0.0)


def varied(applications: Sequence[Application], random: Random) -> Times:
    """Times that are even about the average, up to the worst."""
    draws = ((each, random.uniform(-1, 1)) for each in applications)
    return {
        each.id: [
            average + draw * (worst - average)
            for average, worst in zip(each.average or (), each.worst or (), strict=True)
        ]
        for each, draw in draws
    }


def random_graph(random: Random, size: int, levels: int) -> list[Application]:
    applications = []
    for index in range(size):
        average = sorted(random.uniform(1, 20) for _ in range(levels))
        doubt = random.uniform(1, 1.6)
        after = [
            f"a{other}" for other in range(max(0, index - 30), index) if random.random() < 1.5 / min(size, 30)
        ]
        value = tuple(sorted(random.uniform(0.1, 1) for _ in range(levels)))
        times = {"average": tuple(average), "worst": tuple(seconds * doubt for seconds in average)}
        applications.append(application(f"a{index}", after, levels, value=value, **times))
    return applications


@dataclass
class Tally:
    """A miss counts as no value."""

    ratios: list[float] = field(default_factory=list)
    misses: int = 0
    lowest: list[int] = field(default_factory=list)
    spreads: list[float] = field(default_factory=list)

    def add(self, workload: Workload, trace: Trace, reference: float) -> None:
        missed = workload.deadline is not None and trace.elapsed > workload.deadline
        levels = [settle.level or 0 for settle in trace.settled.values()]
        self.ratios.append(0.0 if missed else trace.value(workload) / reference)
        self.misses += missed
        self.lowest.append(min(levels))
        self.spreads.append(pstdev(levels))


def report(title: str, tallies: Mapping[str, Tally]) -> None:
    print(f"\n{title}")
    print(f"{'policy':14}{'value':>8}{'error':>8}{'least':>8}{'missed':>10}{'lowest level':>14}{'spread':>8}")
    for policy, tally in tallies.items():
        missed = f"{tally.misses}/{len(tally.ratios)}"
        error = pstdev(tally.ratios) / len(tally.ratios) ** 0.5
        print(
            f"{policy:14}{fmean(tally.ratios):8.4f}{error:8.4f}{min(tally.ratios):8.3f}{missed:>10}"
            f"{fmean(tally.lowest):14.2f}{fmean(tally.spreads):8.2f}",
            flush=True,
        )
