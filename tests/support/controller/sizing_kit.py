"""Workloads whose session may change its size."""

from dataclasses import replace
from itertools import accumulate

from paceline.controller.sizing.executors import scaling_of
from paceline.controller.sizing.scaling import Scaling, Sizing
from paceline.controller.timing import Timing


def sized(load, sizes=(1, 2, 4), time_to_add=10.0, at_once=None, parallel=0.9):
    """Its times are taken as those on the most executors, and follow Amdahl's law below that."""
    ratios = tuple(1 - parallel + parallel * sizes[-1] / size for size in sizes)
    tasks = tuple(
        replace(task, scaling=(Scaling(sizes, ratios, ratios),) * len(task.values))
        if task.in_session
        else task
        for task in load.tasks
    )
    sizing = Sizing(sizes, sizes[-1], at_once or sizes[-1], Timing(time_to_add, time_to_add, "given"))
    return replace(load, tasks=tasks, sizing=sizing)


def with_random_sizes(random, load):
    """Each level scales in its own way, and some tasks are outside the session. It may be a warm one."""
    sizes = tuple(sorted(random.sample(range(1, 9), random.randint(2, 4))))

    def scaling():
        steps = [random.choice([0, random.random(), random.uniform(0, 3)]) for _ in sizes[1:]]
        worst = tuple(accumulate(steps, initial=1.0))[::-1]
        return Scaling(sizes, (*(each * random.uniform(0.6, 1) for each in worst[:-1]), 1.0), worst)

    tasks = tuple(
        replace(task, scaling=tuple(scaling() for _ in task.values))
        if task.memory_inputs or task.memory_outputs or random.random() < 0.85
        else replace(task, in_session=False)
        for task in load.tasks
    )
    longest = random.choice([0, 1, 5, 30, 200])
    time_to_add = Timing(longest * random.choice([0.25, 1]), longest, "given")
    sizing = Sizing(sizes, sizes[-1], random.choice([sizes[0], sizes[-1], sizes[-1]]), time_to_add)
    return replace(load, tasks=tasks, sizing=sizing)


def scaled(load, actual):
    """`actual` has the seconds on the most executors. On fewer they grow as the worst times do."""
    tasks = {task.id: task for task in load.tasks}

    def seconds(name, level, executors=None):
        slowness = scaling_of(tasks[name], level).at(executors, worst=True) if executors else 1.0
        return actual[name][level - 1] * slowness

    return seconds


def sizes_of(trace):
    return [each.executors for each in trace.sizes]
