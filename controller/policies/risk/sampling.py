"""The chance of a miss on a graph, from many draws of every time, all played at once.

What is pending runs at its fallback level, on the slots that one schedule gives it. A real run can move
work to a free slot, so this errs on the side of caution. Times that the user states are drawn at their worst.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paceline.controller.distribution import Distribution
from paceline.controller.policies.chain import Floats
from paceline.controller.policies.risk.valuation import Outlook
from paceline.controller.schedule.graph import lay_out
from paceline.controller.state.remaining import TOLERANCE, RemainingWork

DRAWS_IN_ALL = 200_000
FEWEST_DRAWS = 400
MOST_DRAWS = 2000
# Ahead of the random draws come these, in each of which every time is at one quantile of its own.
QUANTILES = (
    *(0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.58, 0.66, 0.73, 0.8),
    *(0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.9995),
)


@dataclass(frozen=True)
class Ends:
    """When the run ends: with all at each of `QUANTILES`, and in each random draw."""

    at_quantiles: Floats
    drawn: Floats

    def chance_after(self, deadline: float) -> float:
        return float(np.mean(self.drawn > deadline + TOLERANCE))


class Sampler:
    """Each task has its own fixed, evenly spread draws, so that two choices are compared on the same luck."""

    def __init__(self, task_count: int) -> None:
        self._count = min(max(DRAWS_IN_ALL // task_count, FEWEST_DRAWS), MOST_DRAWS)
        self._task_count = task_count
        self._drawn: dict[int, tuple[Distribution, Floats]] = {}

    @cached_property
    def _shares(self) -> Floats:
        """A row for each task."""
        even = np.tile((np.arange(self._count) + 0.5) / self._count, (self._task_count, 1))
        shuffled = np.random.default_rng(0).permuted(even, axis=1)
        return np.hstack([np.tile(QUANTILES, (self._task_count, 1)), shuffled])

    def ends(self, remaining: RemainingWork, order: Sequence[int]) -> Ends:
        ends, _ = self._play(remaining, order, None)
        return Ends(ends[: len(QUANTILES)], ends[len(QUANTILES) :])

    def outlook(self, remaining: RemainingWork, order: Sequence[int], task: int) -> Outlook:
        """The chance of a miss, by the time left when this running task ends. It puts no value on time."""
        others, tail = (each[len(QUANTILES) :] for each in self._play(remaining, order, task))
        needs = np.sort(tail[others <= remaining.deadline + TOLERANCE]) - TOLERANCE
        if not len(needs):
            return Outlook(np.zeros(1), np.array([1j]))
        return Outlook(needs, 1j * (1 - np.arange(1, len(needs) + 1) / self._count))

    def _play(
        self, remaining: RemainingWork, order: Sequence[int], apart: int | None
    ) -> tuple[Floats, Floats]:
        """The run's end by the paths that avoid the task `apart`, and the time needed after that task."""
        worst, nothing = remaining.worst, np.zeros(len(QUANTILES) + self._count)
        network, _ = lay_out(remaining, worst, order, worst.fallback)
        tails: dict[int, Floats] = {task: nothing + lead for task, lead in remaining.leads.items()}
        end = nothing + worst.opens
        for task in reversed(order):
            seconds = self._draws(task, remaining.options[task][0].distribution, worst.fallback[task])
            length = tails.pop(task, nothing) + seconds
            before = network.before[task]
            if not before or task in worst.held:
                end = np.maximum(end, max(worst.opens, worst.held.get(task, 0.0)) + length)
            for other in before:
                tails[other] = np.maximum(tails[other], length) if other in tails else length
        for task, worst_end in worst.ends.items():
            if task != apart:
                own = np.maximum(self._draws(task, remaining.running.get(task), worst_end), worst.opens)
                end = np.maximum(end, own + tails.get(task, nothing))
        return end, nothing if apart is None else tails.get(apart, nothing)

    def _draws(self, task: int, distribution: Distribution | None, otherwise: float) -> Floats | float:
        if distribution is None:
            return otherwise
        if task not in self._drawn or self._drawn[task][0] is not distribution:
            draws = np.interp(self._shares[task], distribution.shares, distribution.times)
            self._drawn[task] = distribution, draws
        return self._drawn[task][1]
