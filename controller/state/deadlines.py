"""The deadlines of single applications, and what has become of those that cannot be kept."""

import math

from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import Workload


class Deadlines:
    """`due` has the instant by which each task with a deadline must have ended.

    One that cannot be promised is `put_off` to the soonest end that can, and the pending tasks that lead to
    it are `rushed` for it, at their fallback levels. The other deadlines thus keep their promise, and the
    other tasks their levels. Until `idle_until`, a slot may stay free for a due task whose input is late.
    """

    def __init__(self, workload: Workload) -> None:
        self.due = {
            index: task.deadline - workload.shutdown
            for index, task in enumerate(workload.tasks)
            if task.deadline is not None
        }
        self.put_off: dict[int, float] = {}
        self.rushed: dict[int, int] = {}
        self.warned: set[int] = set()
        self.passed: set[int] = set()
        self.idle_until = -math.inf

    def __bool__(self) -> bool:
        return bool(self.due)

    def advance(self, now: float) -> None:
        self.passed.update(task for task, moment in self.due.items() if now > moment + TOLERANCE)
