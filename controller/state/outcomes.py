"""Gives each application its last word, or another attempt."""

from collections.abc import Collection, Iterator, Mapping

from paceline.controller import wording
from paceline.controller.decide.upgrades import choose_upgrades, rerun_with, reusable
from paceline.controller.estimation.start_up import without_session
from paceline.controller.messages import (
    ApplicationStatus,
    AttemptFailed,
    Finish,
    Instruction,
    Settle,
    SkipCause,
    Warn,
)
from paceline.controller.state.remaining import with_descendants
from paceline.controller.state.run_state import RunState

FREE_RETRIES = 3
FIRST_BACK_OFF = 1.0
LONGEST_BACK_OFF = 60.0
MOST_DOUBLINGS = 16


class Outcomes:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._tasks = state.tasks
        self._failed: list[str] = []
        # Stored levels of the tasks that are to be upgraded, for as long as their results stand.
        self._standing: dict[int, int] = {}
        self._rerun_after: dict[int, str] = {}
        # Early consumers that are to be skipped as soon as they have stopped, and why.
        self._orphans: dict[int, tuple[str, SkipCause]] = {}
        # Those that are stopped for good at their own deadlines, and in what words.
        self._overdue: dict[int, str] = {}
        self._cut_off = False

    def settle_what_need_not_run(self, now: float) -> Iterator[Instruction]:
        state = self._state
        for index, task in enumerate(self._tasks):
            if not task.selected:
                why = "it is outside the chosen part of the graph"
                yield self._settle(index, "skipped", None, why, "unselected")
        stored = reusable(self._tasks)
        upgrades = choose_upgrades(state.workload, state.remaining(now), stored)
        for index, level in stored.items():
            if index in upgrades:
                state.permit(index, upgrades[index])
                state.optional.discard(index)
                self._standing[index] = level
            else:
                yield self._reuse(index, level, self._why_kept(index, level))
        if state.start_up and not any(self._tasks[task].in_session for task in state.pending):
            state.start_up = without_session(state.start_up)

    def may_withdraw(self) -> bool:
        return bool(self._standing) and self._state.workload.paced

    def withdraw_upgrades(self, why: str = "") -> Iterator[Instruction]:
        why = why or f"a rerun no longer fits {wording.limit(self._state.workload)}"
        for task, level in list(self._standing.items()):
            yield self._reuse(task, level, why)

    def start(self, task: int, reason: str) -> str:
        """Note a start, and return its reason in full."""
        if task in self._state.refilling:
            consumers = wording.names([self._tasks[child].id for child in self._tasks[task].children])
            reason = f"run again for {consumers}, since the session does not hold its mem: ports: {reason}"
        if task in self._standing:
            level = self._standing[task]
            improves = all(option.level > level for option in self._state.permitted(task))
            why = f"improves on the stored level {level}" if improves else "again, to fill a mem: port"
            reason = f"{why}: {reason}"
            for stale in rerun_with(self._tasks, [task]):
                self._standing.pop(stale, None)
        if producers := [self._tasks[parent].id for parent in self._state.parents[task]]:
            reason = f"early, while {wording.names(producers)} went on: {reason}"
        if task in self._rerun_after:
            reason = f"again, after {self._rerun_after[task]}: {reason}"
        return reason

    def succeed(self, task: int) -> Settle:
        attempt = self._state.running[task]
        if (ports := self._tasks[task].memory_outputs) and not attempt.session_lost:
            self._state.filled[task] = set(ports)
        return self._settle(task, "succeeded", attempt.option.level, attempt.reason)

    def leave(self, task: int) -> Settle:
        """For one that is unchanged, or committed to being stale."""
        state, application = self._state, self._tasks[task]
        if state.is_unchanged(task):
            return self._reuse(task, state.unchanged[task], "it was made from the same input")
        cause = f"after {self._rerun_after[task]}, " if task in self._rerun_after else ""
        reason = f"left as {application.stale_about}: {cause}{state.committed[task]}"
        return self._settle(task, "reused", application.stale_level, reason, stale=True)

    def cancel(self, task: int, reason: str) -> Settle:
        attempt = self._state.running.get(task)
        return self._settle(task, "cancelled", attempt.option.level if attempt else None, reason)

    def fail(self, task: int, failure: AttemptFailed, now: float) -> Iterator[Instruction]:
        state, application = self._state, self._tasks[task]
        attempt = state.running[task]
        error, lost = attempt.kill_reason or failure.error, failure.lost
        # A consumer may hear of its producer's end first, and then reports itself lost.
        recalled = attempt.killed_for == "upstream" or attempt.void or (lost and state.parents[task])
        if task in self._overdue:
            yield from self.cut_off(task, self._overdue[task], ended=True)
        elif task in self._orphans:
            yield self._settle(task, "skipped", None, *self._orphans.pop(task))
        elif recalled:
            self._requeue(task, now, "an early start came to nothing")
        elif failure.nothing_to_do:
            yield self._settle(task, "skipped", None, failure.error, "nothing-to-do")
            yield from self.skip(
                [task], "nothing-to-do", f"it needs {application.id}, which had nothing to do"
            )
        elif attempt.killed_for == "abort":
            self._requeue(task, now, "it was stopped while nothing needed it")
        elif attempt.killed_for == "deadline":
            self._requeue(task, now, f"level {attempt.option.level} was stopped to save time")
        elif lost and not (attempt.killed_for or application.appends) and state.losses[task] < FREE_RETRIES:
            state.losses[task] += 1
            self._requeue(task, now, "an attempt was lost")
            yield Warn("retry", f"{application.id} was lost, and will run again: {error}")
        elif state.failures[task] < application.retries and not failure.final:
            pause = min(FIRST_BACK_OFF * 2 ** min(state.failures[task], MOST_DOUBLINGS), LONGEST_BACK_OFF)
            pause = pause if application.retry_delay is None else application.retry_delay
            state.failures[task] += 1
            self._requeue(task, now + pause, "a failure")
            retry = f"retry {state.failures[task]} of {application.retries} in {wording.duration(pause)}"
            yield Warn("retry", f"{application.id} failed, {retry}: {error}")
        elif task in state.transfers and state.clusters:
            # Whether that fails the run depends on whether its readers have another cluster.
            self._requeue(task, now, "a failure")
            state.put_aside(task)
            state.broken[task] = error
        else:
            self._failed.append(application.id)
            if task in state.refilling:
                state.unfillable.add(task)
            yield self._settle(task, "failed", attempt.option.level, error)
            yield from self.skip([task], "upstream", f"it needs {application.id}, which failed")

    def cut_off(self, task: int, reason: str, *, ended: bool = False) -> Iterator[Instruction]:
        """It has reached its own deadline. A running one is settled once its attempt has `ended`."""
        if task in self._state.running and not ended:
            self._overdue[task] = reason
            return
        self._cut_off = True
        yield self.cancel(task, reason)
        yield from self.skip(
            [task], "upstream", f"it needs {self._tasks[task].id}, which missed its deadline"
        )

    def drop(self, tasks: Collection[int]) -> Iterator[Instruction]:
        """Those of them that are optional and pending, with all that needs them."""
        state = self._state
        for task in sorted(state.optional.intersection(tasks) - state.refilling - state.transfers):
            if task not in state.pending:
                continue
            name = self._tasks[task].id
            if state.failures[task]:
                self._failed.append(name)
                yield self._settle(task, "failed", None, "it failed, and there is no time left for a retry")
                yield from self.skip([task], "upstream", f"it needs {name}, which failed")
            else:
                late = f"{self._tasks[task].awaits} has not arrived, so " if task in state.awaiting else ""
                yield from self._drop(
                    task, f"{late}there is no room for it within {wording.limit(state.workload)}"
                )

    def _drop(self, task: int, why: str) -> Iterator[Settle]:
        yield self._settle(task, "skipped", None, f"it is optional, and {why}", "dropped")
        yield from self.skip([task], "dropped", f"it needs {self._tasks[task].id}, which was dropped")

    def strand(self, task: int, reason: str) -> Iterator[Instruction]:
        """No cluster is left to it."""
        if task in self._standing:
            yield from self.withdraw_upgrades(reason)
            return
        name = self._tasks[task].id
        self._failed.append(name)
        if task in self._state.refilling:
            self._state.unfillable.add(task)
        yield self._settle(task, "failed", None, reason)
        yield from self.skip([task], "upstream", f"it needs {name}, which failed")

    def deprive(self, task: int, transfer: int) -> Iterator[Instruction]:
        """The transfer has failed, and the task cannot do without it."""
        state, name = self._state, self._tasks[transfer].id
        if task in self._standing:
            yield from self.withdraw_upgrades(f"{name} failed")
            return
        if transfer in state.idle:
            self._failed.append(name)
            yield self._settle(transfer, "failed", 1, state.broken[transfer])
        if task in state.refilling:
            state.unfillable.add(task)
        yield from self.skip([task], "upstream", f"it needs {name}, which failed")

    def pass_over(self, transfer: int, reason: str) -> Settle:
        return self._settle(transfer, "skipped", None, reason, "not-needed")

    def give_up_waiting(self, task: int, reason: str) -> Iterator[Settle]:
        name = self._tasks[task].id
        if task in self._state.transfers:
            for reader in self._tasks[task].children:
                if reader in self._state.pending:
                    yield from self.give_up_waiting(reader, reason)
            return
        if task in self._state.leavable:
            self._state.recommit({task: reason} | self._state.committed)
            return
        if self._tasks[task].optional:
            yield from self._drop(task, reason)
            return
        self._failed.append(name)
        yield self._settle(task, "failed", None, reason)
        yield from self.skip([task], "upstream", f"it needs {name}, whose input did not arrive")

    def end_waiting(self, task: int, stored: Mapping[str, int]) -> Iterator[Settle]:
        """A result stands only on parents that were reused: any other may have run since it was judged."""
        state = self._state
        state.awaiting.discard(task)
        for each in sorted(with_descendants(self._tasks, [task])) if stored else ():
            parents = (parent for parent in self._tasks[each].parents if self._tasks[parent].selected)
            stands = state.kept.issuperset(parents)
            level = stored.get(self._tasks[each].id)
            if level and stands and each in state.pending and each not in state.awaiting:
                yield self._reuse(each, level, "the late input is the same as before")
            elif level and each in state.pending and any(other.stale_level for other in self._tasks):
                state.unchanged[each] = level

    def skip(self, roots: Collection[int], cause: SkipCause, reason: str) -> Iterator[Settle]:
        """Whatever is unsettled of these tasks and their descendants."""
        for task in sorted(with_descendants(self._tasks, roots)):
            if task in self._state.pending:
                yield self._settle(task, "skipped", None, reason, cause)
            elif task in self._state.running:
                self._orphans.setdefault(task, (reason, cause))

    def verdict(self) -> Finish:
        if self._failed:
            return Finish("failed", f"{wording.names(self._failed)} failed")
        return Finish("cancelled", "deadline") if self._cut_off else Finish("succeeded")

    def _why_kept(self, task: int, level: int) -> str:
        workload = self._state.workload
        if workload.paced and workload.upgrade and level < len(self._tasks[task].values):
            return f"no rerun within {wording.limit(workload)} is known to add value"
        return "nothing that it depends on has changed"

    def _reuse(self, task: int, level: int, why: str) -> Settle:
        return self._settle(
            task, "reused", level, f"stored at {wording.level(self._tasks[task], level)}; {why}"
        )

    def _requeue(self, task: int, not_before: float, cause: str) -> None:
        self._state.requeue(task, not_before)
        self._rerun_after[task] = cause

    def _settle(
        self,
        task: int,
        status: ApplicationStatus,
        level: int | None,
        reason: str,
        cause: SkipCause | None = None,
        *,
        stale: bool = False,
    ) -> Settle:
        state = self._state
        settle = Settle(self._tasks[task].id, status, level, reason, cause, stale=stale)
        if status == "reused":
            state.kept.add(task)
        if status in ("succeeded", "reused"):
            state.finished[task] = settle
        elif task in state.refilling and status != "failed":
            settle = state.finished[task]  # A refill that is given up takes nothing from what was published.
        state.settle(task)
        self._standing.pop(task, None)
        self._overdue.pop(task, None)
        return settle
