"""A plan for a graph: a level for each task that is kept, and a network of who follows whom.

A plan is sound if, with every task taking its usual time, each could take its worst time instead and still
leave room for the worst times of all that follows it, at the fallback levels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from paceline.controller.schedule.graph import ScheduleGraph, lay_out
from paceline.controller.state.remaining import TOLERANCE, RemainingWork
from paceline.controller.workload import Option


@dataclass(frozen=True)
class Candidate:
    """`lateness` is how far it is from sound, in seconds; negative, it is room to spare."""

    choices: Mapping[int, Option]
    network: ScheduleGraph
    starts: Sequence[float]
    tails: Sequence[float]
    value: float
    lateness: float

    @property
    def sound(self) -> bool:
        return self.lateness <= TOLERANCE

    @property
    def merit(self) -> tuple[float, float, float]:
        """Soundness, then value, then work done early, which on a tie is the cheaper level now."""
        ends = sum(self.starts[task] + option.average for task, option in self.choices.items())
        return (0.0 if self.sound else -self.lateness), round(self.value, 9), -round(ends, 6)

    def by_start(self) -> list[int]:
        return sorted(self.network.order, key=self.starts.__getitem__)


class Assessor:
    """Turns choices into plans, at one moment."""

    def __init__(self, remaining: RemainingWork) -> None:
        self.remaining = remaining
        # No time is set aside for optional work: at worst it is dropped.
        self.reserved = list(remaining.worst.fallback)
        for task in remaining.optional:
            self.reserved[task] = 0.0

    def averages(self, choices: Mapping[int, Option]) -> list[float]:
        seconds = [0.0] * len(self.reserved)
        for task, option in choices.items():
            seconds[task] = option.average
        return seconds

    def in_order(self, choices: Mapping[int, Option], order: Sequence[int]) -> Candidate:
        network, starts = lay_out(self.remaining, self.remaining.usual, order, self.averages(choices))
        return self._plan(choices, network, starts)

    def on_network(self, choices: Mapping[int, Option], network: ScheduleGraph) -> Candidate:
        return self._plan(choices, network, network.starts(self.remaining.usual, self.averages(choices)))

    def certifying_order(self, plan: Candidate) -> list[int]:
        """The order in which the plan's tasks would have to start if all went as badly as it may."""
        return sorted(plan.network.order, key=lambda task: -plan.tails[task] - self.reserved[task])

    def _plan(
        self, choices: Mapping[int, Option], network: ScheduleGraph, starts: Sequence[float]
    ) -> Candidate:
        remaining = self.remaining
        tails = network.tails(self.reserved)
        end = value = 0.0
        for task, option in choices.items():
            value += option.value
            if (own := starts[task] + option.worst + tails[task]) > end:
                end = own
        if choices:
            first_start = min(map(starts.__getitem__, choices))
            for task, worst_end in remaining.worst.ends.items():
                if remaining.usual.ends[task] > first_start:  # Otherwise it is over before the next decision.
                    end = max(end, worst_end + tails[task])
        return Candidate(choices, network, starts, tails, value, end - remaining.deadline)
