"""One improvement: a controller of its own runs it, and what it makes counts only once published."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from paceline.controller import wording
from paceline.controller.improvement.candidates import Candidates
from paceline.controller.messages import (
    AttemptSucceeded,
    Event,
    Finish,
    Instruction,
    Kill,
    Prepare,
    RunAborted,
    Settle,
    Start,
)
from paceline.controller.workload import LEFT

if TYPE_CHECKING:
    from paceline.controller.core import Controller

# A pass is given up once it is likely to need this many times the time that it has left.
HOPELESS = 1.5


class Pass:
    """`made` has the last word of each task that succeeded. `trouble` is why any other did not.

    If it `has_taught` anything about levels or times, another pass would not be the same again.
    """

    def __init__(
        self, number: int, controller: "Controller", opening: Sequence[Instruction], candidates: Candidates
    ) -> None:
        self.number = number
        self.controller = controller
        self._candidates = candidates
        self._tasks = controller.workload.tasks
        settled = {each.application for each in opening if isinstance(each, Settle)}
        self.chosen = {task.id: index for index, task in enumerate(self._tasks) if task.id not in settled}
        self._unsettled = set(self.chosen.values())
        self._starts: dict[int, tuple[Start, float]] = {}
        self.made: dict[int, Settle] = {}
        self._failures: list[str] = []
        self.trouble = ""
        self.has_failure = self.has_taught = self.is_over = self._is_stopping = False

    def handle(self, event: Event, now: float) -> Iterator[Instruction]:
        if isinstance(event, AttemptSucceeded):
            self._measure(event, now)
        yield from self.translate(self.controller.handle(event), now)
        if self.is_over or self._is_stopping:
            return
        if self.trouble and self._unsettled.isdisjoint(self._together({*self.made, *self._unsettled})):
            yield from self.stop(self.trouble, now)
        elif self._is_hopeless(now):
            yield from self.stop(self._late(), now)

    def stop(self, reason: str, now: float) -> Iterator[Instruction]:
        self.trouble, self._is_stopping = self.trouble or reason, True
        yield from self.translate(self.controller.handle(RunAborted(now, "cancelled", self.trouble)), now)

    def publishable(self) -> list[int]:
        return sorted(self._together(set(self.made)))

    def translate(self, instructions: Sequence[Instruction], now: float) -> Iterator[Instruction]:
        """Its warnings are of a deadline that is not the run's, and its memory ports outlive it."""
        for each in instructions:
            if isinstance(each, Finish):
                self.is_over = True
            elif isinstance(each, Prepare):
                yield each
            elif isinstance(each, Start):
                yield self._start(each, now)
            elif isinstance(each, Kill):
                yield self._kill(each)
            elif isinstance(each, Settle) and each.application in self.chosen:
                self._settle(each)
                yield replace(each, provisional=True)

    def _start(self, start: Start, now: float) -> Start:
        task = self.chosen[start.application]
        present, level = self._candidates.level(task), wording.level(self._tasks[task], start.level)
        why = f"in place of level {present}" if start.level > present else "again, on improved input"
        why = "in place of its stale result" if present == LEFT else why
        start = replace(start, reason=f"pass {self.number}: {level}, {why}", pass_number=self.number)
        self._starts[task] = start, now
        return start

    def _kill(self, kill: Kill) -> Kill:
        task = self.chosen[kill.application]
        if not self.has_failure:
            self._rule_out(task, failed=False)
        return kill

    def _measure(self, success: AttemptSucceeded, now: float) -> None:
        task = self.chosen.get(success.application)
        if task in self._starts and self._starts[task][0].attempt == success.attempt:
            start, began = self._starts[task]
            self.has_taught |= start.level not in self._candidates.measured[task]
            self._candidates.measured[task][start.level] = now - began

    def _settle(self, settle: Settle) -> None:
        task = self.chosen[settle.application]
        self._unsettled.discard(task)
        if settle.status == "succeeded":
            self.made[task] = replace(settle, reason=self._starts[task][0].reason)
        elif settle.status in ("cancelled", "reused"):
            self.trouble = self.trouble or self._late()
        elif task in self._starts:
            self._rule_out(task, failed=True)
            fate = "failed" if settle.status == "failed" else "was skipped"
            level = wording.level(self._tasks[task], self._starts[task][0].level)
            self._failures.append(f"{settle.application} {fate} at {level}: {settle.reason}")
            if not self._is_stopping:
                self.trouble, self.has_failure = "; ".join(self._failures[: wording.MOST_NAMES]), True

    def _rule_out(self, task: int, *, failed: bool) -> None:
        level = self._starts[task][0].level
        self._candidates.rule_out(task, level, failed=failed)
        self.has_taught |= failed or level > self._candidates.level(task)

    def _together(self, tasks: set[int]) -> set[int]:
        """Without those whose readers were not all made again, and those that read what is left out."""
        while parted := {
            task
            for task in tasks
            if any(self._tasks[each].selected and each not in tasks for each in self._tasks[task].children)
            or any(each in self._starts and each not in tasks for each in self._tasks[task].parents)
        }:
            tasks = tasks - parted
        return tasks

    def _is_hopeless(self, now: float) -> bool:
        deadline, end = self.controller.workload.deadline, self.controller.predicted_end(now)
        return (
            deadline is not None and end is not None and end - now > HOPELESS * max(deadline - now, 0.0) > 0
        )

    def _late(self) -> str:
        return f"it would not have ended in time for {wording.limit(self.controller.workload)}"
