"""The distribution of a job's next time, as a mixture of Student's t curves over log time."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, pstdev
from typing import NamedTuple

import numpy as np

from paceline.controller.distribution import Distribution
from paceline.controller.estimation.model import to_seconds
from paceline.controller.estimation.points import Array
from paceline.controller.estimation.scatter import LEAST_SCATTER, NORMAL_REACH, TYPICAL_SCATTER

WORST_SHARE = NormalDist().cdf(NORMAL_REACH)
_USUAL_FREEDOM = 8.0

# What no record has shown yet: the chance, and the excess of log time with its reach.
# One run in 200 is about a fifth slower, and one in 2,000 takes over twice as long.
_SURPRISES = ((0.005, 0.2, 0.45), (0.0005, 0.8, 0.9))
_RUNS_TO_HALVE_SURPRISE = 50

_PROBES = np.array([-3.3, -2.4, -1.6, -0.8, 0, 0.7, 1.4, 2, 2.6, 3.2, 3.9])  # in normal deviations
_LEAST_SHARE, _MOST_SHARE = 1e-3, 1 - 5e-5
_LEAST_DENSITY, _STEP = 1e-3, 1e-5
# A bin ends once the changes across it, each in its own unit, add up to one.
_LOG_DENSITY_UNIT, _LOG_ODDS_UNIT, _LOG_TIME_UNIT = 1.5, 1.5, 0.4
_MOST_BINS = 48
_MOST_MODES = 24


class Mode(NamedTuple):
    """`centre` is a log time, and `reach` how far above it the mode's own worst time lies."""

    weight: float
    centre: float
    reach: float


def with_slow_runs(usual: Sequence[Mode], slow: Sequence[tuple[float, float]]) -> list[Mode]:
    """`slow` holds excesses of log time over the usual, each with its chance."""
    if not slow:
        return list(usual)
    total = sum(mode.weight for mode in usual)
    centre = sum(mode.weight * mode.centre for mode in usual) / total
    excesses = {excess for excess, _ in slow}
    # A few slow runs say little of how slow the next will be.
    doubt = math.hypot(pstdev(excesses), TYPICAL_SCATTER) / math.sqrt(len(excesses))
    reach = math.hypot(fmean(mode.reach for mode in usual), NORMAL_REACH * doubt)
    rest = 1 - sum(chance for _, chance in slow)
    return [
        *(mode._replace(weight=mode.weight * rest / total) for mode in usual),
        *merged([Mode(chance, centre + excess, reach) for excess, chance in slow]),
    ]


def merged(modes: Sequence[Mode]) -> Sequence[Mode]:
    """A bounded number, for modes of one reach: those that lie close together become one."""
    if len(modes) <= _MOST_MODES:
        return modes
    weights, centres, _ = np.array(modes).T
    cells = ((centres - centres.min()) * _MOST_MODES / (np.ptp(centres) or 1)).astype(int)
    sums, moments = np.bincount(cells, weights), np.bincount(cells, weights * centres)
    filled = zip(sums.tolist(), moments.tolist(), strict=True)
    return [Mode(weight, moment / weight, modes[0].reach) for weight, moment in filled if weight]


def distribution_of(modes: Sequence[Mode], runs: int, freedom: float = _USUAL_FREEDOM) -> Distribution:
    """The more `runs` were measured, the less room is left for a surprise.

    `freedom` is how well the scatter is known, in degrees of freedom. The fewer, the longer the tails.
    """
    total = sum(mode.weight for mode in modes)
    middle = sum(mode.weight * mode.centre for mode in modes) / total
    unseen = total / (1 + runs / _RUNS_TO_HALVE_SURPRISE)
    surprises = [Mode(chance * unseen, middle + excess, reach) for chance, excess, reach in _SURPRISES]
    weights, centres, reaches = np.array([*modes, *surprises]).T
    weights /= weights.sum()
    scales = np.maximum(reaches, LEAST_SCATTER) / _to_student(np.array(NORMAL_REACH), freedom)

    def below(log_times: Array) -> Array:
        return np.asarray(_student_share((log_times[:, None] - centres) / scales, freedom) @ weights)

    probes = np.unique(centres[:, None] + scales[:, None] * _to_student(_PROBES, freedom))
    shares = below(probes)
    density = np.maximum(below(probes + _STEP) - shares, 0.0) / _STEP
    kept = (shares >= _LEAST_SHARE) & (shares <= _MOST_SHARE)
    probes, shares, density = probes[kept], shares[kept], density[kept]
    changes = (
        np.abs(np.diff(np.log(density + _LEAST_DENSITY))) / _LOG_DENSITY_UNIT
        + np.diff(np.log(shares / (1 - shares))) / _LOG_ODDS_UNIT
        + np.diff(probes) / _LOG_TIME_UNIT
    )
    along = np.append(0.0, changes.cumsum())
    edges = np.interp(np.linspace(0, along[-1], min(math.ceil(along[-1]), _MOST_BINS) + 1), along, probes)
    inner = np.maximum.accumulate(below(edges[1:-1]))
    return Distribution(tuple(map(to_seconds, edges.tolist())), (0.0, *inner.tolist(), 1.0))


def _student_share(deviations: Array, freedom: float) -> Array:
    """Wallace's map from Student's t to the normal, and then Page's formula for the normal's share."""
    normal = np.sign(deviations) * _shrinking(freedom) * np.sqrt(freedom * np.log1p(deviations**2 / freedom))
    return np.asarray(0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * normal * (1 + 0.044715 * normal**2)))


def _to_student(normal: Array, freedom: float) -> Array:
    return np.asarray(
        np.sign(normal) * np.sqrt(freedom * np.expm1((normal / _shrinking(freedom)) ** 2 / freedom))
    )


def _shrinking(freedom: float) -> float:
    return (8 * freedom + 1) / (8 * freedom + 3)
