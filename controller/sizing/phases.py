"""The remaining work as a chain of phases, each with its length at every size.

Executors can be given back only when no application is using them, so a phase is work that overlaps.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from paceline.controller.policies.sweeps import most_valuable
from paceline.controller.schedule.schedules import longest_path_first, play
from paceline.controller.sizing.executors import Executors, scaling_of
from paceline.controller.state.attempt import RunningAttempt
from paceline.controller.state.remaining import TOLERANCE, RemainingWork, Scenario
from paceline.controller.workload import Option

# Further off than the first half of these, phases are joined.
MOST_PHASES = 12
# Each outcome is a chance, and how far the time then is from the usual one towards the worst.
Outcomes = Sequence[tuple[float, float]]
_WITHIN_BOUNDS: Outcomes = ((0.3, -0.5), (0.5, 0.0), (0.1, 0.5), (0.1, 1.0))
# Past its worst time, and with no word of its progress, an attempt may need several times as long again.
_OVERRUNNING: Outcomes = ((0.4, 0.0), (0.3, 1.0), (0.2, 3.0), (0.1, 7.0))
# The edges of the parts that a measured time's distribution is cut into.
_SHARES = (0.0, 0.3, 0.7, 0.9, 0.97, 0.99, 0.998, 1.0)


@dataclass(frozen=True)
class Phase:
    """`usual` and `margin`, which is what a bad case adds, are in seconds at each size.

    `due` is the seconds from now by which it must have ended.
    """

    tasks: Sequence[int]
    usual: Sequence[float]
    margin: Sequence[float]
    outcomes: Outcomes
    due: float = math.inf


def at_best(remaining: RemainingWork) -> RemainingWork:
    """With each pending task's most valuable level in the place of the one that it falls back on."""
    averages, worsts = list(remaining.usual.fallback), list(remaining.worst.fallback)
    for task in remaining.pending:
        best = most_valuable(remaining.options[task])
        averages[task], worsts[task] = best.average, max(best.worst, worsts[task])
    usual, worst = replace(remaining.usual, fallback=averages), replace(remaining.worst, fallback=worsts)
    return replace(remaining, usual=usual, worst=worst)


class Phasing:
    """`remaining` is `at_best`, with its attempts timed for the executors that are asked for."""

    def __init__(
        self,
        remaining: RemainingWork,
        running: Mapping[int, RunningAttempt],
        executors: Executors,
        sizes: Sequence[int],
        now: float,
    ) -> None:
        self._remaining = remaining
        self._running = running
        self._executors = executors
        self._sizes = sizes
        self._now = now
        self._present = min(range(len(sizes)), key=lambda at: abs(sizes[at] - executors.asked))
        self._order = longest_path_first(remaining, remaining.usual, remaining.usual.fallback)
        self._options: dict[int, Option] = {
            **{task: attempt.option for task, attempt in running.items()},
            **{task: most_valuable(remaining.options[task]) for task in remaining.pending},
        }
        self._usual, self._worst = (self._spans(worst) for worst in (False, True))

    def phases(self, since: float) -> list[Phase]:
        """Their `due` counts from the moment `since`."""
        groups, usual, worst = self._groups(), [0.0] * len(self._sizes), [0.0] * len(self._sizes)
        phases = []
        for group in groups:
            before, usual, worst = (
                (usual, worst),
                _latest(self._usual, group, usual),
                _latest(self._worst, group, worst),
            )
            lengths = [end - start for start, end in zip(before[0], usual, strict=True)]
            longest = max(group, key=self._length)
            # Many times seldom all run long together.
            pooling = math.sqrt(min(self._length(longest) / lengths[-1], 1.0)) if lengths[-1] else 1.0
            margins = [
                max(end - start - length, 0.0) * pooling
                for start, end, length in zip(before[1], worst, lengths, strict=True)
            ]
            due = self._due(group, is_last=group is groups[-1]) - since
            phases.append(Phase(group, lengths, margins, self._outcomes(group, longest), due))
        return phases

    def _spans(self, worst: bool) -> list[dict[int, tuple[float, float]]]:
        """At each size, when each task starts and ends, in seconds from when work can go on."""
        remaining, executors, now = self._remaining, self._executors, self._now
        scenario = remaining.worst if worst else remaining.usual
        scalings = {
            task: scaling_of(remaining.tasks[task], each.level) for task, each in self._options.items()
        }
        work = {
            task: executors.work_left(task, self._running[task], end, now, worst=worst)
            for task, end in scenario.ends.items()
        }
        for task in remaining.pending:
            work[task] = scenario.fallback[task] / scalings[task].at(executors.basis, worst=worst)
        held = {task: until - now for task, until in scenario.held.items()}
        spans = []
        for size in self._sizes:
            seconds = [0.0] * len(remaining.tasks)
            for task, amount in work.items():
                seconds[task] = amount * scalings[task].at(size, worst=worst)
            sized = Scenario(0.0, {task: seconds[task] for task in scenario.ends}, seconds, held)
            starts = dict(zip(self._order, play(remaining, sized, self._order, seconds)[1], strict=True))
            spans.append({task: (at := starts.get(task, 0.0), at + seconds[task]) for task in work})
        return spans

    def _due(self, group: Sequence[int], *, is_last: bool) -> float:
        remaining, spans = self._remaining, self._usual[self._present]
        end = max(spans[task][1] for task in group)
        own = (remaining.due[task] + end - spans[task][1] for task in group if task in remaining.due)
        return min([remaining.deadline if is_last else math.inf, *own])

    def _length(self, task: int) -> float:
        start, end = self._usual[-1][task]
        return end - start

    def _groups(self) -> list[list[int]]:
        """A phase is joined to the next if it would be over before an executor could come."""
        spans, least = self._usual[self._present], self._executors.sizing.time_to_add.average
        groups: list[list[int]] = []
        began = reach = 0.0
        for task in sorted(spans, key=spans.__getitem__):
            start, end = spans[task]
            if not groups or (start >= reach - TOLERANCE and reach - began > least + TOLERANCE):
                groups.append([])
                began = reach
            groups[-1].append(task)
            reach = max(reach, end)
        near, far = groups[: MOST_PHASES // 2], groups[MOST_PHASES // 2 :]
        each = math.ceil(len(far) / (MOST_PHASES // 2)) or 1
        joined = (far[at : at + each] for at in range(0, len(far), each))
        return [*near, *([task for group in several for task in group] for several in joined)]

    def _outcomes(self, group: Sequence[int], task: int) -> Outcomes:
        """`task` is its longest."""
        now, timed = self._now, (each for each in group if self._remaining.tasks[each].timed)
        attempts = filter(None, map(self._running.get, timed))
        if any(each.overruns(now) and not each.forecast(now) for each in attempts):
            return _OVERRUNNING
        option, attempt = self._options[task], self._running.get(task)
        margin = option.worst - option.average
        if option.distribution is None or margin <= TOLERANCE or (attempt and attempt.forecast(now)):
            return _WITHIN_BOUNDS
        return [
            (high - low, (option.distribution.quantile((low + high) / 2) - option.average) / margin)
            for low, high in pairwise(_SHARES)
        ]


def _latest(
    spans: Sequence[Mapping[int, tuple[float, float]]], group: Sequence[int], before: Sequence[float]
) -> list[float]:
    return [max(least, *(each[task][1] for task in group)) for each, least in zip(spans, before, strict=True)]
