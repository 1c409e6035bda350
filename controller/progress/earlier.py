"""Chooses the earlier runs that an attempt's progress is compared with."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from paceline.controller.estimation.settings import setting_of
from paceline.controller.progress.shape import FEWEST_MARKS, Shape
from paceline.controller.progress.time_left import FIRST_REPORT
from paceline.controller.timing import Conditions, History, Observation
from paceline.controller.workload import Task, Workload
from paceline.dsl.pipeline import Application, Pipeline

SHAPES_COMPARED = 5

# By application id and level.
Shapes = Mapping[tuple[str, int], Sequence[Shape]]


def shapes_in(history: History, pipeline: Pipeline, conditions: Conditions) -> Shapes:
    recorded: defaultdict[str, list[Observation]] = defaultdict(list)
    for observation in history.observations:
        if observation.shape:
            recorded[observation.application].append(observation)
    shapes = {}
    for application in pipeline.applications:
        own = recorded[application.plain_id]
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
    """Whether a plan may count on an early report: these runs had the same stages, and soon got moving."""
    return len({shape.stages for shape in shapes}) == 1 and all(
        len(shape.marks) > FEWEST_MARKS
        and shape.marks[FEWEST_MARKS].seconds <= 1.5 * FIRST_REPORT * shape.end.seconds
        for shape in shapes
    )


def watching(workload: Workload, reports: Callable[[Task, int], bool]) -> Workload:
    """With the levels marked at which a task `reports` its progress. An elastic one never does."""

    def marked(task: Task) -> Task:
        options = (replace(option, watched=reports(task, option.level)) for option in task.options)
        return task if task.elastic else replace(task, options=tuple(options))

    return replace(workload, tasks=tuple(map(marked, workload.tasks)))
