"""The value and the processor time of the policies on real workflows and on large random graphs."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from statistics import median
from time import process_time

from comparison import Tally, deadline_between, random_graph, report, taking, varied, workload_of
from records import read_workflow

from paceline.controller.simulation import Simulation, simulate
from paceline.dsl.pipeline import Application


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
