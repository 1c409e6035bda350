"""When each running attempt will end, usually and at worst."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from paceline.controller.decide.pace import Pace
from paceline.controller.state.attempt import RunningAttempt, ends
from paceline.controller.workload import Workload


@dataclass(frozen=True, slots=True)
class RunningEnds:
    """`averages` and `worsts` are each task's times at the level that it falls back on."""

    workload: Workload
    running: Mapping[int, RunningAttempt]
    parents: Sequence[Sequence[int]]
    optional: Collection[int]
    pace: Pace
    averages: Sequence[float]
    worsts: Sequence[float]

    def at(self, now: float, at_floor: bool) -> tuple[dict[int, float], dict[int, float]]:
        usual, worst = dict.fromkeys(self.running, now), dict.fromkeys(self.running, now)
        for task in sorted(self.running):
            attempt = self.running[task]
            own = self._attempt_ends(task, attempt, now, at_floor)
            for known, fallback, end in zip((usual, worst), (self.averages, self.worsts), own, strict=True):
                rest = fallback[task] if attempt.killed_for == "upstream" else self.workload.handover
                waits = (known.get(parent, now + fallback[parent]) + rest for parent in self.parents[task])
                known[task] = max([end, *waits])
        return usual, worst

    def _attempt_ends(
        self, task: int, attempt: RunningAttempt, now: float, at_floor: bool
    ) -> tuple[float, float]:
        """Leaves out the wait for its parents."""
        if attempt.killed_for in ("deadline", "upstream"):
            again = now + self.workload.restart
            if task in self.optional and attempt.killed_for == "deadline":
                return again, again
            return again + self.averages[task], again + self.worsts[task]
        option = self.pace.applied(attempt.option, by_choice=False)
        usual, worst = attempt.began + option.average, attempt.began + option.worst
        excused = now <= max(attempt.excused_until, attempt.unhindered_from)
        if attempt.allowance > attempt.floor_end and not excused:
            return ends(attempt.allowance, 0.0, 0.0, now)
        if not excused:
            usual, worst = attempt.revised_ends(*ends(attempt.began, option.average, option.worst, now), now)
        least = now if at_floor else max(now, attempt.allowance)
        return max(usual, least), max(worst, least)
