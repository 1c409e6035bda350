"""What each level is likely to take, now that this run has timed one or more of them."""

import math
from collections.abc import Mapping
from statistics import geometric_mean

from paceline.controller.workload import Task

# A level that was never timed is tried by way of a lower one, if there is this many times the time of the
# present result. The lower one is sure to fit, and shows how the time grows.
ROOM_FOR_A_TRIAL = 10.0
# Such a level may add this many times the seconds that it is thought to add.
DOUBT = 2.0


def averages(task: Task, measured: Mapping[int, float]) -> dict[int, float]:
    """By level, from the lowest that is permitted."""
    if task.timed:
        return _adjusted({option.level: option.average for option in task.options}, measured)
    # Imported late: a pipeline that needs no model does not wait for numpy.
    from paceline.controller.estimation.model import forecast, to_log, to_seconds
    from paceline.controller.estimation.points import Point

    points = [Point(work) for work in task.work]
    seen = [points[level - 1] for level in measured]
    centres = forecast(seen, [*map(to_log, measured.values())], points, _is_numeric(task)).centre
    lowest = min(option.level for option in task.options)
    return {level: to_seconds(centre) for level, centre in enumerate(centres, 1) if level >= lowest}


def doubted(task: Task, measured: Mapping[int, float], level: int, average: float) -> float:
    """What a level may take where its time is a guess. A late step loses all that its pass has gained."""
    if task.timed or level <= max(measured):
        return average
    return average + (DOUBT - 1) * max(average - measured[max(measured)], 0.0)


def highest_to_try(task: Task, measured: Mapping[int, float], room: float) -> int:
    """`room` is how many times over the present result could be made again."""
    if task.timed or len(measured) > 1 or room < ROOM_FOR_A_TRIAL or not _is_numeric(task):
        return len(task.values)
    (present,) = measured
    # A count of iterations cannot cost more than in proportion.
    sure = sum(work <= task.work[present - 1] * room for work in task.work)
    return sure if sure > present else len(task.values)


def _adjusted(expected: Mapping[int, float], measured: Mapping[int, float]) -> dict[int, float]:
    """What was known before and what this run has shown count the same."""
    ratios = [
        seconds / expected[level] for level, seconds in measured.items() if seconds and expected.get(level)
    ]
    factor = math.sqrt(geometric_mean(ratios)) if ratios else 1.0
    return {level: seconds * factor for level, seconds in expected.items()}


def _is_numeric(task: Task) -> bool:
    return task.work != tuple(range(1, len(task.work) + 1))
