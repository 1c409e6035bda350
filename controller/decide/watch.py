"""Watches the running attempts and the deadline: timeouts, overruns, rescues and warnings of a miss."""

import math
from collections.abc import Iterator

from paceline.controller import wording
from paceline.controller.decide.rescue import kill_time, likely_end
from paceline.controller.messages import Instruction, Kill, Warn
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.state.attempt import OVERRUN_USUAL, Attempt
from paceline.controller.state.remaining import TOLERANCE, Outlook
from paceline.controller.state.run_state import Board

# An overrun is looked at this long after the worst time, so that an end on the dot is not one.
MOMENT = 10 * TOLERANCE
SHORTEST_PAUSE = 0.25


class Watch:
    """`alarms` holds the times at which the last inspection wants another."""

    def __init__(self, board: Board, certificate: Certificate) -> None:
        self._board = board
        self._workload = board.workload
        self._certificate = certificate
        self.warned_of_miss = False
        self.alarms: list[float] = []

    def inspect(self, now: float) -> Iterator[Instruction]:
        self.alarms = []
        for task, attempt in self._live():
            yield from self._check_timeout(task, attempt, now)
        if self._workload.deadline is None:
            return
        for task, attempt in self._live():
            yield from self._check_overrun(task, attempt, now)
        outlook = self._board.outlook(now).required()
        end = max(likely_end(outlook, self._certificate), now)
        if self._workload.paced:
            yield from self._rescue(outlook, now, late=not outlook.fits(end))
        if not outlook.fits(end) and not self.warned_of_miss:
            yield from self._warn_of_miss(now)

    def next_look(self, now: float) -> float | None:
        """Call once this event's starts are on the board."""
        board, deadline = self._board, self._workload.deadline
        times = [*self.alarms, *board.held.values()]
        for task, attempt in self._live():
            if (timeout := board.tasks[task].timeout) is not None:
                times.append(attempt.timeout_counts_from + timeout)
            if deadline is not None and board.tasks[task].timed:
                times.append(self._next_look_at(attempt.began, attempt.due, now, deadline))
        if deadline is not None:
            times.append(deadline + MOMENT)
            if board.starting_since is not None and (start_up := self._workload.start_up):
                due = board.starting_since + start_up.worst
                times.append(self._next_look_at(board.starting_since, due, now, deadline))
        return min((time for time in times if now < time < math.inf), default=None)

    def _next_look_at(self, began: float, due: float, now: float, deadline: float) -> float:
        if now <= due + TOLERANCE:
            return due + MOMENT
        return now + max((now - began) * OVERRUN_USUAL / 2, SHORTEST_PAUSE) if now < deadline else now

    def recall_consumers(self, task: int, fate: str) -> Iterator[Kill]:
        """Kill what started early on an attempt that will not succeed."""
        board = self._board
        for consumer in board.early_consumers(task):
            attempt = board.running[consumer]
            if not attempt.killed_for:
                attempt.killed_for = "upstream"
                attempt.kill_reason = f"it rests on an early output of {board.tasks[task].id}, which {fate}"
                yield Kill(board.tasks[consumer].id, board.attempts[consumer], attempt.kill_reason)

    def _live(self) -> Iterator[tuple[int, Attempt]]:
        """Lazy, since one kill may bring others."""
        return ((task, attempt) for task, attempt in self._board.running.items() if not attempt.killed_for)

    def _check_timeout(self, task: int, attempt: Attempt, now: float) -> Iterator[Instruction]:
        timeout = self._board.tasks[task].timeout
        if timeout is not None and now >= attempt.timeout_counts_from + timeout:
            attempt.killed_for = "timeout"
            yield from self._kill(task, attempt, f"it passed its timeout of {wording.duration(timeout)}")

    def _check_overrun(self, task: int, attempt: Attempt, now: float) -> Iterator[Instruction]:
        application = self._board.tasks[task]
        if application.timed and attempt.overruns(now) and not attempt.reported_overrun:
            attempt.reported_overrun = True
            level = wording.level(application, attempt.option.level)
            worst = wording.duration(attempt.option.worst)
            limit = (
                "allowance" if attempt.allowance > attempt.floor_end else f"worst time, {worst} at {level}"
            )
            yield Warn("overrun", f"{application.id} has passed its {limit}")

    def _rescue(self, outlook: Outlook, now: float, late: bool) -> Iterator[Instruction]:
        board = self._board
        for task, attempt in self._live():
            if not (board.tasks[task].interruptible and board.tasks[task].timed):
                continue
            excused = attempt.early or board.tasks[task].elastic
            if not (attempt.overruns(now) or (late and not excused)):
                continue
            droppable = task in board.optional
            moment = kill_time(outlook, self._certificate, task, attempt, self._workload.restart, droppable)
            if moment is not None and moment > now + TOLERANCE:
                self.alarms.append(moment)
            elif moment is not None:
                attempt.killed_for = "deadline"
                board.permit(task, board.permitted(task)[:1])
                cure = "stopping it" if droppable else "a rerun at a lower level"
                yield from self._kill(
                    task, attempt, f"only {cure} can still meet {wording.limit(self._workload)}"
                )
                outlook = board.outlook(now).required()

    def _kill(self, task: int, attempt: Attempt, reason: str) -> Iterator[Kill]:
        attempt.kill_reason = reason
        yield Kill(self._board.tasks[task].id, self._board.attempts[task], reason)
        yield from self.recall_consumers(task, "was stopped")

    def _warn_of_miss(self, now: float) -> Iterator[Instruction]:
        outlook = self._board.outlook(now).required()
        end = max(likely_end(outlook, self._certificate), now)
        if outlook.fits(end) or (self.alarms and outlook.fits(now)):
            return  # A rescue is under way, or still to come.
        self.warned_of_miss = True
        limit = wording.limit(self._workload)
        if outlook.fits(now):
            yield Warn(
                "likely-miss",
                f"the run is likely to miss {limit}, and to end at {wording.end(self._workload, end)}",
            )
        else:
            yield Warn("likely-miss", f"the run has passed {limit}, with work still to do")
