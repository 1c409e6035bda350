"""Replays recorded run times, with one run of each job held out as what happens."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean

from comparison import Tally, Times, application, report, taking, workload_of
from records import RECORDS, Series

from paceline.controller.forecast import shortest_promise
from paceline.controller.progress.earlier import watching
from paceline.controller.progress.time_left import USUAL_ERROR
from paceline.controller.simulation import Trace, simulate
from paceline.controller.workload import Workload
from paceline.dsl.pipeline import Application


@dataclass(frozen=True)
class Disturbance:
    """`noise` is log-normal, on every run. `shared` is too, and slows all the jobs of one trial alike.

    A share of the jobs is `erratic`, and takes `slower` times as long in a share of its runs that are `slow`.
    """

    noise: float = 0.0
    shared: float = 0.0
    erratic: float = 0.0
    slow: float = 0.4
    slower: tuple[float, float] = (3, 5)


CASES = {
    "recorded": Disturbance(),
    "noisy": Disturbance(noise=0.1),
    "erratic": Disturbance(erratic=0.06),
    "wild": Disturbance(noise=0.25),
    "stragglers": Disturbance(noise=0.03, erratic=1.0, slow=0.05, slower=(1.3, 2.5)),
    "shared": Disturbance(noise=0.03, shared=0.1),
}


def clairvoyant_chain(actual: Times, deadline: float) -> int | None:
    """The greatest sum of levels that fits, knowing every time in advance."""
    quickest = {0: 0.0}
    for times in actual.values():
        further: dict[int, float] = {}
        for total, spent in quickest.items():
            for level, seconds in enumerate(times, 1):
                further[total + level] = min(further.get(total + level, float("inf")), spent + seconds)
        quickest = further
    return max((total for total, spent in quickest.items() if spent <= deadline), default=None)


def disturbed(levels: Series, random: Random, case: Disturbance) -> Series:
    slow = case.slow if case.erratic and random.random() < case.erratic else 0.0

    def factor() -> float:
        noise = random.lognormvariate(0, case.noise)
        return noise * (random.uniform(*case.slower) if slow and random.random() < slow else 1)

    return [[seconds * factor() for seconds in runs] for runs in levels]


def held_out(
    jobs: Sequence[Series], after: Sequence[Sequence[str]], random: Random, shared: float, interruptible: bool
) -> tuple[list[Application], Times]:
    """Of each level's shuffled runs, the first is what happens and the others are the `samples`."""
    applications, actual = [], {}
    tonight = random.lognormvariate(0, shared) if shared else 1.0
    for index, levels in enumerate(jobs):
        shuffled = [random.sample(runs, len(runs)) for runs in levels]
        actual[f"a{index}"] = [runs[0] * tonight for runs in shuffled]
        earlier = disturbed(shuffled, random, Disturbance(noise=shared)) if shared else shuffled
        keys = {"samples": tuple(tuple(runs[1:]) for runs in earlier), "interruptible": interruptible}
        applications.append(application(f"a{index}", after[index], len(levels), **keys))
    return applications, actual


def played(workload: Workload, actual: Times, progress: float | None, seed: int) -> Trace:
    """Unless `progress` is None, every attempt reports its progress, with that error."""
    if progress is not None:
        workload = watching(workload, lambda task, level: True)
    return simulate(workload, taking(actual), progress_error=progress or 0.0, seed=seed)


def variants(options: argparse.Namespace) -> dict[str, tuple[str, float | None]]:
    """For each row of a table, the policy and the error of the progress that it hears of, if any."""
    rows = {policy: (policy, None) for policy in options.policies if options.progress != "with"}
    return {**rows, **({"best+progress": ("best", USUAL_ERROR)} if options.progress != "without" else {})}


def cases(options: argparse.Namespace) -> Iterator[tuple[str, Disturbance]]:
    if options.noise is not None:
        yield f"noise of {options.noise}", Disturbance(options.noise)
    else:
        yield from ((name, CASES[name]) for name in options.cases)


def replay(options: argparse.Namespace) -> None:
    series = RECORDS[options.records](options.data / "runtimes")
    after = [[f"a{index - 1}"] if index else [] for index in range(7)]
    for title, case in cases(options):
        random, tallies = Random(options.seed), {name: Tally() for name in variants(options)}
        for trial in range(options.trials or 1000):
            jobs = [disturbed(levels, random, case) for levels in random.sample(series, 7)]
            applications, actual = held_out(jobs, after, random, case.shared, not options.no_kills)
            samples = [each.samples or () for each in applications]
            deadline = random.uniform(
                sum(max(each[0]) for each in samples), sum(fmean(each[-1]) for each in samples)
            )
            if optimum := clairvoyant_chain(actual, deadline):
                settings = {"deadline": deadline, "margin": options.margin, "risk": options.risk}
                loads = {
                    policy: workload_of(applications, policy, 1, **settings)
                    for policy in {"best", *options.policies}
                }
                for name, (policy, progress) in variants(options).items():
                    tallies[name].add(loads[policy], played(loads[policy], actual, progress, trial), optimum)
        report(f"{options.records}, chains of seven, {title}: value against the clairvoyant optimum", tallies)


def replay_graphs(options: argparse.Namespace) -> None:
    """The reference is `best` told the true times, which is no optimum but near it."""
    series = RECORDS[options.records](options.data / "runtimes")
    for title, case in cases(options):
        random, tallies = (
            Random(options.seed),
            {name: Tally() for name in ("best, risk 0", *variants(options))},
        )
        for trial in range(options.trials or 100):
            jobs = [disturbed(levels, random, case) for levels in random.sample(series, 8)]
            after = [[f"a{other}" for other in range(index) if random.random() < 0.3] for index in range(8)]
            applications, actual = held_out(jobs, after, random, case.shared, not options.no_kills)
            slots, samples = random.randint(2, 3), {each.id: each.samples or () for each in applications}
            low = told(applications, {name: [max(runs[0])] * len(runs) for name, runs in samples.items()})
            high = told(applications, {name: [fmean(runs[-1])] * len(runs) for name, runs in samples.items()})
            deadline = random.uniform(
                *(shortest_promise(workload_of(each, "best", slots, 0.0)) or 0.0 for each in (low, high))
            )
            knowing = workload_of(told(applications, actual), "best", slots, deadline)
            if (reference := simulate(knowing, taking(actual))).elapsed > deadline:
                continue
            for name, tally in tallies.items():
                policy, progress = variants(options).get(name, ("best", None))
                risk = options.risk if name in variants(options) else 0.0
                workload = workload_of(
                    applications, policy, slots, deadline, margin=options.margin, risk=risk
                )
                tally.add(workload, played(workload, actual, progress, trial), reference.value(knowing))
        report(
            f"{options.records}, graphs of eight, {title}: value against `best` told the true times", tallies
        )


def told(applications: Sequence[Application], times: Times) -> list[Application]:
    return [
        replace(each, samples=None, average=tuple(times[each.id]), worst=tuple(times[each.id]))
        for each in applications
    ]
