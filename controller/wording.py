"""How times and levels read in reasons and warnings."""

import math
from collections.abc import Sequence

from paceline.controller.workload import LEFT, Task, Workload

MOST_NAMES = 5


def duration(seconds: float) -> str:
    if round(seconds, 1) < 120:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return "".join(f"{count}{unit}" for count, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if count)


def duration_at_least(seconds: float) -> str:
    """Rounded up, so that the figure can be given back as a deadline."""
    steps = 10 if seconds < 119 else 1
    return duration(math.ceil(round(seconds * steps, 6)) / steps)


def end(workload: Workload, seconds: float) -> str:
    return duration(seconds + workload.shutdown)


def lateness(workload: Workload) -> str | None:
    """What to say if the deadline had passed when the run was asked for."""
    seconds = -(workload.deadline or 0.0) - workload.shutdown
    if workload.deadline is None or workload.bound != "deadline" or seconds <= 0:
        return None
    return f"the run is late: its deadline passed {duration(seconds)} before it started"


def limit(workload: Workload) -> str:
    return "the deadlines" if workload.has_application_deadlines else run_limit(workload)


def own_limit(tasks: Sequence[Task]) -> str:
    """For tasks that have the same deadline."""
    seconds = tasks[0].deadline or 0.0
    which = f"the deadline of {duration(seconds)}" if seconds > 0 else "the deadline"
    return f"{which} for {names([task.id for task in tasks])}"


def run_limit(workload: Workload) -> str:
    if lateness(workload):
        return "the deadline"
    seconds = duration(max((workload.deadline or 0.0) + workload.shutdown, 0.0))
    return (
        f"the {seconds} that the budget buys" if workload.bound == "budget" else f"the deadline of {seconds}"
    )


def risk(workload: Workload, chance: float | None) -> str:
    """To follow the reason for a level."""
    if chance is None:
        return ""
    amount = "under 0.1%" if chance < 0.001 else f"about {percent(chance)}"
    return f"; the risk of missing {limit(workload)} is {amount}"


def percent(chance: float) -> str:
    return f"{float(f'{100 * chance:.2g}'):g}%"


def level(task: Task, number: int) -> str:
    if number == LEFT:
        return "its stale result"
    return f"level {number} of {len(task.values)}" if len(task.values) > 1 else "its only level"


def no_times(workload: Workload, ids: Sequence[str]) -> str:
    kept = (
        f"; half of the spare time is kept for {'them' if len(ids) > 1 else 'it'}" if workload.paced else ""
    )
    return (
        f"there are no times for {names(ids)}, so the end cannot be foreseen{kept}. To do better, use "
        "`paceline profile`, run again (every run is measured), or give a `timeout`, or `average` and `worst`"
    )


def awaited(tasks: Sequence[Task]) -> str:
    inputs = names(list(dict.fromkeys(task.awaits for task in tasks)))
    return f"{names([task.id for task in tasks])} still {'wait' if len(tasks) > 1 else 'waits'} for {inputs}"


def names(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - MOST_NAMES} more" if len(ids) > MOST_NAMES else ""
    return ", ".join(ids[:MOST_NAMES]) + more
