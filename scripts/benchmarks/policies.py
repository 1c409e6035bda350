"""Compares the policies with each other and with optima that know more than they do.

    python scripts/benchmarks/policies.py DATA [replay] [replay_graphs] [small] [workflows] [scale]

DATA holds runtimes/*sv and workflows/*.json; docs/internals/measurements.md gives their sources.
"""

import argparse
import csv
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from random import Random
from statistics import fmean, median, pstdev
from time import process_time
from typing import Any

from paceline.controller.estimation.estimator import estimate
from paceline.controller.forecast import shortest_promise, top_quality_deadline
from paceline.controller.progress.earlier import watching
from paceline.controller.progress.time_left import USUAL_ERROR
from paceline.controller.simulation import Actual, Simulation, Trace, assumed, simulate
from paceline.controller.timing import Conditions, History
from paceline.controller.workload import Workload
from paceline.controller.workload_building import build_workload
from paceline.dsl.pipeline import DEFAULT_RISK, Application, Pipeline, Settings

POLICIES = ("best", "mixed", "simple", "safe")
Times = Mapping[str, Sequence[float]]
Series = list[list[float]]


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


def read_c3o(folder: Path) -> list[Series]:
    """For each configuration, the runs at each iteration count."""
    runs: dict[tuple[str, ...], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with (folder / "c3o-sgd.tsv").open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            iterations, seconds = int(row.pop("iterations")), float(row.pop("gross_runtime"))
            runs[tuple(row.values())][iterations].append(seconds)
    return [[levels[count] for count in sorted(levels)] for levels in runs.values() if len(levels) > 1]


def read_bell(folder: Path) -> list[Series]:
    """These jobs have no levels, so four ever smaller clusters stand in for them."""
    series = []
    for path in sorted(folder.glob("bell-*.csv")):
        runs: dict[int, list[float]] = defaultdict(list)
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                runs[int(row["Nodes"])].append(float(row["Runtime"]) / 1000)
        sizes = [runs[nodes] for nodes in sorted(runs, reverse=True)]
        series += [sizes[first::step][:4] for step in (3, 4) for first in range(len(sizes) - 3 * step)]
    return series


RECORDS = {"c3o": read_c3o, "bell": read_bell}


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


def exhaustive(workload: Workload) -> float:
    """The most value at average times, over every order and level whose worst case fits at each start."""
    tasks, deadline = workload.tasks, (workload.deadline or 0.0) + 1e-9
    Running = tuple[tuple[float, float, int], ...]

    @cache
    def orders(pending: frozenset[int]) -> list[tuple[int, ...]]:
        ready = [task for task in pending if pending.isdisjoint(tasks[task].parents)]
        return [(task, *rest) for task in ready for rest in orders(pending - {task})] or [()]

    def fits(order: Sequence[int], running: Running, now: float) -> bool:
        ends = {task: worst for _, worst, task in running}
        free = [*ends.values(), *[now] * (workload.slots - len(running))]
        for task in order:
            free.sort()
            start = max([free[0], *(ends.get(parent, now) for parent in tasks[task].parents)])
            free[0] = ends[task] = start + tasks[task].options[0].worst
        return max(free) <= deadline

    @cache
    def most(pending: frozenset[int], running: Running, now: float) -> float:
        if not pending:
            return 0.0
        values = [-float("inf")]
        if running:
            values.append(most(pending, running[1:], running[0][0]))
        unfinished = pending.union(task for _, _, task in running)
        for task in pending if len(running) < workload.slots else ():
            for option in tasks[task].options if unfinished.isdisjoint(tasks[task].parents) else ():
                more = tuple(sorted([*running, (now + option.average, now + option.worst, task)]))
                if any(fits(order, more, now) for order in orders(pending - {task})):
                    values.append(option.value + most(pending - {task}, more, now))
        return max(values)

    return most(frozenset(range(len(tasks))), (), 0.0)


def deadline_between(applications: Sequence[Application], slots: int, part: float) -> float:
    """That part of the way from the shortest promise to the deadline that gives top quality."""
    workload = workload_of(applications, "best", slots, 0.0)
    return (1 - part) * (shortest_promise(workload) or 0.0) + part * (top_quality_deadline(workload) or 0.0)


def small(options: argparse.Namespace) -> None:
    random, tallies = Random(options.seed), {policy: Tally() for policy in options.policies}
    for _ in range(options.trials or 200):
        applications, slots = random_graph(random, random.randint(4, 6), 3), random.randint(1, 3)
        deadline = deadline_between(applications, slots, random.random())
        optimum = exhaustive(workload_of(applications, "best", slots, deadline))
        for policy, tally in tallies.items():
            workload = workload_of(applications, policy, slots, deadline)
            tally.add(workload, simulate(workload, assumed(workload, worst=False)), optimum)
    report("Random graphs of 4 to 6: value against exhaustive search", tallies)


def read_workflow(path: Path) -> Iterator[Application]:
    """The record's time is the top level's average. The lower levels and the worst times are made up."""
    workflow = json.loads(path.read_text())["workflow"]
    parents = {task["id"]: task["parents"] for task in workflow["specification"]["tasks"]}
    seconds = {task["id"]: task["runtimeInSeconds"] for task in workflow["execution"]["tasks"]}
    for name in TopologicalSorter(parents).static_order():
        average = tuple(seconds[name] * level / 4 for level in range(1, 5))
        value = tuple((level / 4) ** 0.5 for level in range(1, 5))
        worst = tuple(1.3 * each for each in average)
        yield application(name, parents[name], 4, value=value, average=average, worst=worst)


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


def workflows(options: argparse.Namespace) -> None:
    random = Random(options.seed)
    for path in sorted((options.data / "workflows").glob("*.json"), key=lambda path: path.stat().st_size):
        applications, tallies = list(read_workflow(path)), {policy: Tally() for policy in options.policies}
        for slots, part in ((2, 0.3), (4, 0.1), (4, 0.7), (8, 0.4))[: options.trials]:
            deadline, actual = deadline_between(applications, slots, part), varied(applications, random)
            for policy, tally in tallies.items():
                workload = workload_of(applications, policy, slots, deadline)
                tally.add(workload, simulate(workload, taking(actual)), len(applications))
        report(f"{path.stem}, {len(applications)} applications: value against top quality", tallies)


def with_samples(applications: Sequence[Application], random: Random) -> list[Application]:
    """Five measured times for each level, in place of the stated ones."""
    runs = [varied(applications, random) for _ in range(5)]
    return [
        replace(
            each, average=None, worst=None, samples=tuple(zip(*(run[each.id] for run in runs), strict=True))
        )
        for each in applications
    ]


def scale(options: argparse.Namespace) -> None:
    print(f"\nCPU time, {options.slots} slots, 5 levels")
    print(
        f"{'policy':8}{'times':10}{'size':>6}{'median':>10}{'longest':>10}{'whole':>9}{'value':>8}{'end':>7}"
    )
    for size in options.sizes:
        random = Random(options.seed)
        stated = [replace(each, interruptible=True) for each in random_graph(random, size, 5)]
        deadline, actual = deadline_between(stated, options.slots, 0.4), varied(stated, random)
        rows = [(policy, "stated", stated) for policy in options.policies]
        for policy, times, applications in (*rows, ("best", "measured", with_samples(stated, random))):
            workload = workload_of(applications, policy, options.slots, deadline)
            simulation = Simulation(workload, taking(actual))
            trace = simulation.trace
            clock = [process_time(), *(process_time() for _ in simulation.steps())]
            costs = [1000 * (clock[index] - clock[index - 1]) for index in range(1, len(clock))]
            print(
                f"{policy:8}{times:10}{size:6}{median(costs):8.1f}ms{max(costs):8.0f}ms"
                f"{sum(costs) / 1000:8.1f}s{trace.value(workload):8.1f}{trace.elapsed / deadline:7.3f}"
            )


def main() -> None:
    parts = {part.__name__: part for part in (replay, replay_graphs, small, workflows, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; default: all")
    parser.add_argument("--policies", nargs="+", default=POLICIES, choices=POLICIES)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--seed", type=int, default=0)
    replays = parser.add_argument_group("the replays")
    replays.add_argument("--cases", nargs="+", default=list(CASES)[:3], choices=CASES)
    replays.add_argument("--records", default="c3o", choices=RECORDS)
    replays.add_argument("--noise", type=float, help="log-normal noise on every run, in place of the cases")
    replays.add_argument("--progress", default="both", choices=("without", "with", "both"))
    replays.add_argument("--no-kills", action="store_true", help="make no application interruptible")
    replays.add_argument("--risk", type=float, default=DEFAULT_RISK)
    replays.add_argument("--margin", type=float, help="default: Paceline's")
    scaling = parser.add_argument_group("scale")
    scaling.add_argument("--sizes", type=int, nargs="+", default=[100, 1000])
    scaling.add_argument("--slots", type=int, default=8)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
