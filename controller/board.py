"""Where each application stands: pending, running or settled."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from paceline.controller.outlook import TOLERANCE, Outlook, Scenario
from paceline.controller.pace import Pace
from paceline.controller.workload import Option, Workload

# What has passed its worst time is expected to need this much of its time so far again, usually and at worst.
OVERRUN_USUAL = 0.1
OVERRUN_WORST = 0.5


@dataclass
class Attempt:
    """`option` holds the times as they were given, whatever the cluster's pace."""

    option: Option
    began: float
    reason: str
    killed_for: Literal["timeout", "deadline", "abort"] | None = None
    kill_reason: str = ""
    reported_overrun: bool = False

    @property
    def worst_end(self) -> float:
        return self.began + self.option.worst

    def overruns(self, now: float) -> bool:
        return now > self.worst_end + TOLERANCE


class Board:
    """Tasks are known by position. `attempts` numbers the running attempt of each, or else its next."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.tasks = tasks = workload.tasks
        self.pending = dict.fromkeys(range(len(tasks)))
        self.running: dict[int, Attempt] = {}
        self.attempts = [1] * len(tasks)
        self.prepared: set[int] = set()
        self.held: dict[int, float] = {}
        self.failures: Counter[int] = Counter()
        self.losses: Counter[int] = Counter()
        self.optional = {index for index, task in enumerate(tasks) if task.optional and workload.paced}
        self.starting_since: float | None = 0.0
        self.parents = [list(task.parents) for task in tasks]
        self._permitted: list[Sequence[Option]] = [task.options for task in tasks]
        self._pace = Pace()
        self._options = list(self._permitted)
        self._averages = [options[0].average for options in self._options]
        self._worsts = [options[0].worst for options in self._options]

    def permit(self, task: int, options: Sequence[Option]) -> None:
        self._permitted[task] = options
        paced = tuple(self._pace.applied(option, by_choice=option is not options[0]) for option in options)
        self._options[task] = paced
        self._averages[task], self._worsts[task] = paced[0].average, paced[0].worst

    def permitted(self, task: int) -> Sequence[Option]:
        return self._permitted[task]

    def set_pace(self, pace: Pace) -> None:
        if pace != self._pace:
            self._pace = pace
            for task in (*self.pending, *self.running):
                self.permit(task, self._permitted[task])

    def start(self, task: int, level: int, now: float, reason: str) -> None:
        del self.pending[task]
        self.prepared.discard(task)
        option = next(option for option in self._permitted[task] if option.level == level)
        self.running[task] = Attempt(option, now, reason)

    def requeue(self, task: int, not_before: float) -> None:
        del self.running[task]
        self.pending = dict.fromkeys(sorted([*self.pending, task]))
        self.attempts[task] += 1
        self.held[task] = not_before

    def settle(self, task: int) -> None:
        self.pending.pop(task, None)
        self.running.pop(task, None)
        self.held.pop(task, None)
        self.prepared.discard(task)
        for child in self.tasks[task].children:
            self.parents[child].remove(task)

    def untimed(self) -> list[str]:
        return [self.tasks[task].id for task in (*self.running, *self.pending) if not self.tasks[task].timed]

    def outlook(self, now: float) -> Outlook:
        self.held = {task: until for task, until in self.held.items() if until > now}
        usual_opens = worst_opens = now
        if self.starting_since is not None and (start_up := self.workload.start_up):
            usual_opens, worst_opens = _ends(self.starting_since, start_up.average, start_up.worst, now)
        usual, worst = {}, {}
        for task, attempt in self.running.items():
            usual[task], worst[task] = self._attempt_ends(task, attempt, now)
        return Outlook(
            tasks=self.tasks,
            slots=self.workload.slots,
            deadline=math.inf if self.workload.deadline is None else self.workload.deadline,
            pending=list(self.pending),
            parents=self.parents,
            options=self._options,
            optional=frozenset(self.optional.intersection(self.pending)),
            usual=Scenario(usual_opens, usual, self._averages, self.held),
            worst=Scenario(worst_opens, worst, self._worsts, self.held),
        )

    def _attempt_ends(self, task: int, attempt: Attempt, now: float) -> tuple[float, float]:
        if attempt.killed_for == "deadline":
            again = now + self.workload.restart
            if task in self.optional:
                return again, again
            return again + self._averages[task], again + self._worsts[task]
        option = self._pace.applied(attempt.option, by_choice=False)
        return _ends(attempt.began, option.average, option.worst, now)


def _ends(began: float, average: float, worst: float, now: float) -> tuple[float, float]:
    """When something that is still going will end, usually and at worst."""
    elapsed = now - began
    if elapsed > worst + TOLERANCE:
        return now + elapsed * OVERRUN_USUAL, now + elapsed * OVERRUN_WORST
    latest = max(began + worst, now)
    return (began + average if elapsed <= average else (now + latest) / 2), latest
