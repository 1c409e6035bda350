"""Ranks the sizes for the present phase, by dynamic programming over the time that has gone.

A size is scored by the expected cost of the whole run, with each later phase at the size that is then best,
plus a price on missing the deadline. All scores are in executor-seconds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from paceline.controller.sizing.phases import Phase

Floats = NDArray[np.float64]

_GRID = 384
# It reaches this far past the last deadline, so that its end shows what lateness costs.
_OVERHANG = 1.25
# A size counts as this power of itself, so that more executors must be clearly cheaper to be taken.
_SIZE_POWER = 1.05
# To avoid the run's `risk` of a miss is worth this share of its least cost.
_WORTH_OF_THE_RISK = 0.05
_LEAST_RISK = 0.001
# A second of lateness costs as much as this many seconds of the largest size.
_LATENESS = 5.0


@dataclass(frozen=True)
class Present:
    """`held` executors are there, and `waits` has the seconds until each size would be reached.

    `overhead` is what the time itself costs, in executors, and `spent` what the run has cost so far.
    """

    held: int
    waits: Sequence[float]
    time_to_add: float
    overhead: float
    spent: float
    risk: float


@dataclass(frozen=True)
class Ranked:
    """With the usual seconds of the present phase at this size, and of all that is left."""

    size: int
    phase_seconds: float
    seconds: float


def rank(phases: Sequence[Phase], sizes: Sequence[int], present: Present) -> list[Ranked]:
    """The best first."""
    planner = _Planner(phases, sizes, present)
    usual = _with_waits(np.array(phases[0].usual), sizes, present)
    first = Phase((), usual.tolist(), phases[0].margin, phases[0].outcomes, phases[0].due)
    scores = planner.scores(first, 0, np.zeros(1))[:, 0]
    return [
        Ranked(sizes[index], first.usual[index], planner.usual_end(index, first.usual[index]))
        for index in np.argsort(scores.round(6), kind="stable").tolist()
    ]


def _with_waits(usual: Floats, sizes: Sequence[int], present: Present) -> Floats:
    """Until more executors come, the work goes on at the speed of those that are there."""
    as_it_is, waits = float(np.interp(present.held, sizes, usual)), np.array(present.waits)
    if not as_it_is:
        return usual
    return np.asarray(np.minimum(waits, as_it_is) + np.maximum(1 - waits / as_it_is, 0.0) * usual)


class _Planner:
    """`_after[k]` scores what follows phase k, by that phase's size and the seconds gone at its end."""

    def __init__(self, phases: Sequence[Phase], sizes: Sequence[int], present: Present) -> None:
        counts = np.array(sizes, dtype=np.float64)
        self._phases = phases
        self._rates = (counts * (counts / counts[0]) ** (_SIZE_POWER - 1) + present.overhead)[:, None, None]
        least = present.spent + sum(min((counts + present.overhead) * phase.usual) for phase in phases)
        self._miss = least * _WORTH_OF_THE_RISK / max(present.risk, _LEAST_RISK)
        self._lateness = _LATENESS * (counts[-1] + present.overhead)
        longest = sum(float(self._times(phase).max()) for phase in phases) + max(present.waits)
        binding = [phase.due for phase in phases if phase.due < longest]
        self._step = max(max(binding, default=longest) * _OVERHANG, 1.0) / _GRID
        gone = np.arange(_GRID + 1) * self._step
        # Executors that are added for a phase are paid for while they come.
        growth = np.maximum(counts - counts[:, None], 0.0)[:, :, None] * present.time_to_add
        self._after = [np.zeros((len(sizes), _GRID + 1))] * len(phases)
        self._choices = [np.zeros((len(sizes), _GRID + 1), dtype=np.intp)] * len(phases)
        for index in reversed(range(1, len(phases))):
            scores = growth + self.scores(phases[index], index, gone)
            self._after[index - 1], self._choices[index] = scores.min(axis=1), scores.argmin(axis=1)

    def scores(self, phase: Phase, index: int, gone: Floats) -> Floats:
        """By its size, and by the seconds that have gone at its start."""
        times = self._times(phase)[:, :, None]
        ends = times + gone
        place = ends / self._step
        cells = np.minimum(place.astype(np.intp), _GRID - 1)
        after, rows = self._after[index], np.arange(len(ends))[:, None, None]
        low, high = after[rows, cells], after[rows, cells + 1]
        scores = self._rates * times + low + (place - cells) * (high - low)
        if phase.due < math.inf:
            late = np.maximum(ends - phase.due, 0.0)
            scores += self._miss * (late > 1e-6) + self._lateness * late
        return np.asarray(np.array([chance for chance, _ in phase.outcomes]) @ scores)

    def usual_end(self, size: int, gone: float) -> float:
        for phase, choices in zip(self._phases[1:], self._choices[1:], strict=True):
            size = choices[size, min(round(gone / self._step), _GRID)]
            gone += phase.usual[size]
        return gone

    def _times(self, phase: Phase) -> Floats:
        usual = np.array(phase.usual)[:, None]
        reaches = np.array([reach for _, reach in phase.outcomes])
        return np.asarray(np.maximum(usual + np.array(phase.margin)[:, None] * reaches, usual / 2))
