"""The shapes that a Spark job's time usually has: a fixed cost, plus work that divides among cores.

A family holds each candidate's log time at every point, up to a constant, with its log prior weight.
"""

import math
from typing import NamedTuple

import numpy as np

from paceline.controller.estimation.points import SMALL_INPUT, Array, Points

_SIZE_POWER = 0.7
_SHARING_POWER = 0.75

_GROWTH_DEVIATION = 1.3  # of log(the top level's time / the lowest's), a ratio seldom above 10
_GROWTH_STEPS = np.linspace(0.0, 1.0, 14)
_CONVERGES_AT = np.array([1.0, 0.8, 0.6, 0.45, 0.3, 0.15])  # shares of the range of work; 1 is never
_CONVERGENCE_PRIOR = np.log([0.5, 0.1, 0.1, 0.1, 0.1, 0.1])

_PARALLEL_SHARES = np.array([0.05, 0.2, 0.4, 0.6, 0.75, 0.9, 1.0])
_CORE_POWERS = np.array([1.0, 1.6, 3.0])  # above 1: more cores bring memory, and the job stops spilling
_CORE_POWER_PRIOR = np.log([0.6, 0.25, 0.15])


class Family(NamedTuple):
    curves: Array
    prior: Array


def size_and_sharing(points: Points) -> Array:
    """One curve: how far a job departs from these powers is left to the process."""
    curve: Array = _SIZE_POWER * np.log(points.size + SMALL_INPUT) + _SHARING_POWER * np.log(
        points.concurrency
    )
    return curve


def over_levels(points: Points, numeric: bool) -> Family:
    """Straight lines in the work, some of which level off, as an iterative job does once it converges."""
    least, most = points.work.min(), points.work.max()
    if least == most:
        return _flat(points)
    # A count of iterations cannot cost more than in proportion, but small numbers may be depths or ranks.
    proportional = most / least if numeric and least > 0 else math.inf
    growths = _GROWTH_STEPS * math.log(min(max(proportional, 8.0), 200.0))
    bends = _bends(points.work[: points.seen])
    done = np.minimum((points.work - least) / (most - least), _CONVERGES_AT[bends, None])
    curves = np.log1p(np.expm1(growths)[:, None, None] * done)
    prior = np.add.outer(-0.5 * (growths / _GROWTH_DEVIATION) ** 2, _CONVERGENCE_PRIOR[bends])
    return Family(curves.reshape(-1, len(points.work)), prior.ravel())


def over_cores(points: Points) -> Family:
    """Amdahl's law, and steeper versions of it."""
    if points.cores.min() == points.cores.max():
        return _flat(points)
    seen = points.cores[: points.seen]
    bends = _bends(seen)
    slowness = (np.exp(np.log(seen).mean()) / points.cores) ** _CORE_POWERS[bends, None]
    curves = np.log1p(_PARALLEL_SHARES[:, None, None] * (slowness - 1) + 1e-12)
    return Family(
        curves.reshape(-1, len(points.cores)), np.tile(_CORE_POWER_PRIOR[bends], len(_PARALLEL_SHARES))
    )


def _bends(seen: Array) -> slice:
    """It takes three values to show a bend. With fewer, only the plain shape is a candidate."""
    return slice(None if len(set(seen.tolist())) >= 3 else 1)


def _flat(points: Points) -> Family:
    return Family(np.zeros((1, len(points.work))), np.zeros(1))
