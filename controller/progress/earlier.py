"""Chooses the earlier runs that an attempt's progress is compared with."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from paceline.controller.estimation.settings import setting_of
from paceline.controller.progress.shape import Shape
from paceline.controller.progress.time_left import FIRST_REPORT
from paceline.controller.progress.tracker import Reading, Tracker
from paceline.controller.timing import Conditions, History, Observation
from paceline.controller.workload import Option, Task, Workload
from paceline.dsl.pipeline import Application, Pipeline

SHAPES_COMPARED = 5
# A new `for-each` copy looks among this many of the latest runs of the others.
_SIBLINGS = 50
_LATEST_FIRST_REPORT = 1.5 * FIRST_REPORT

# By application id and level.
Shapes = Mapping[tuple[str, int], Sequence[Shape]]


def shapes_in(history: History, pipeline: Pipeline, conditions: Conditions) -> Shapes:
    recorded: defaultdict[str, list[Observation]] = defaultdict(list)
    for observation in history.observations:
        if observation.shape:
            for name in {observation.application, observation.entry}:
                recorded[name].append(observation)
    shapes = {}
    for application in pipeline.applications:
        own = recorded[application.plain_id] or recorded[application.entry][-_SIBLINGS:]
        same_script = [each for each in own if each.code == conditions.code.get(application.id)]
        for level in range(1, application.level_count + 1) if own else ():
            if found := _at_level(application, level, same_script) or _at_level(application, level, own):
                shapes[application.id, level] = found
    return shapes


def _at_level(application: Application, level: int, observations: Sequence[Observation]) -> list[Shape]:
    """A level that never ran borrows from the others, if several ran and all had the same stages."""
    setting = setting_of(application, level)
    shapes = [each.shape for each in observations if each.shape and each.setting == setting]
    if not shapes and len({each.setting for each in observations}) > 1:
        others = [each.shape for each in observations if each.shape]
        shapes = others if len({shape.stages for shape in others}) == 1 else []
    return shapes[-SHAPES_COMPARED:]


def tells_early(shapes: Sequence[Shape]) -> bool:
    """Whether a plan may count on an early report: these runs are alike, and would give one."""
    if len({shape.stages for shape in shapes}) != 1:
        return False
    latest = shapes[-1]
    tracker = Tracker([latest], latest.end.seconds)
    for mark in latest.marks[1:]:
        if mark.seconds <= _LATEST_FIRST_REPORT * latest.end.seconds:
            tracker.note(mark.seconds, [Reading(mark.position, mark.busy, latest.stages)])
    return tracker.time_left() is not None


def watching(workload: Workload, reports: Callable[[Task, int], bool]) -> Workload:
    """With the levels marked at which a task `reports` its progress. An elastic one never does."""

    def marked(task: Task) -> Task:
        def each_of(options: Sequence[Option]) -> tuple[Option, ...]:
            return tuple(replace(option, watched=reports(task, option.level)) for option in options)

        every = chain(task.options, *(site.options for site in task.sites))
        if task.elastic or all(option.watched == reports(task, option.level) for option in every):
            return task
        sites = tuple(replace(site, options=each_of(site.options)) for site in task.sites)
        return replace(task, options=each_of(task.options), sites=sites)

    return replace(workload, tasks=tuple(map(marked, workload.tasks)))
