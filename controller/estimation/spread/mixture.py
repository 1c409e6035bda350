"""The distribution of a job's next time, as a mixture of logistic curves over log time.

The logistic has about the tails of Student's t with ten degrees of freedom, and a closed form.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, pstdev
from typing import NamedTuple

import numpy as np

from paceline.controller.distribution import Distribution
from paceline.controller.estimation.model import to_seconds
from paceline.controller.estimation.scatter import LEAST_SCATTER, NORMAL_REACH, TYPICAL_SCATTER

WORST_SHARE = NormalDist().cdf(NORMAL_REACH)
_SCALES_TO_WORST = math.log(WORST_SHARE / (1 - WORST_SHARE))

# What no record has shown yet: the chance, and the excess of log time with its reach.
# One run in 200 is about a fifth slower, and one in 2,000 takes over twice as long.
_SURPRISES = ((0.005, 0.2, 0.45), (0.0005, 0.8, 0.9))
_RUNS_TO_HALVE_SURPRISE = 50

_PROBES = np.array([-7, -5, -3.5, -2, -1, 0, 1, 2, 3, 4, 5.5, 7, 9, 11, 14])
_LEAST_SHARE, _MOST_SHARE = 1e-3, 1 - 5e-5
_LEAST_DENSITY = 1e-3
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


def distribution_of(modes: Sequence[Mode], runs: int) -> Distribution:
    """`runs` is how many were measured: the more, the less room they leave for a surprise."""
    total = sum(mode.weight for mode in modes)
    middle = sum(mode.weight * mode.centre for mode in modes) / total
    unseen = total / (1 + runs / _RUNS_TO_HALVE_SURPRISE)
    surprises = [Mode(chance * unseen, middle + excess, reach) for chance, excess, reach in _SURPRISES]
    weights, centres, reaches = np.array([*modes, *surprises]).T
    weights, scales = weights / weights.sum(), np.maximum(reaches, LEAST_SCATTER) / _SCALES_TO_WORST

    def below(log_times: np.ndarray) -> np.ndarray:
        each: np.ndarray = 0.5 + 0.5 * np.tanh((log_times[:, None] - centres) / (2 * scales))
        return each

    probes = np.sort((centres[:, None] + scales[:, None] * _PROBES).ravel())
    parts = below(probes)
    shares, density = parts @ weights, (parts * (1 - parts)) @ (weights / scales)
    kept = (shares >= _LEAST_SHARE) & (shares <= _MOST_SHARE)
    probes, shares, density = probes[kept], shares[kept], density[kept]
    changes = (
        np.abs(np.diff(np.log(density + _LEAST_DENSITY))) / _LOG_DENSITY_UNIT
        + np.diff(np.log(shares / (1 - shares))) / _LOG_ODDS_UNIT
        + np.diff(probes) / _LOG_TIME_UNIT
    )
    along = np.append(0.0, changes.cumsum())
    edges = np.interp(np.linspace(0, along[-1], min(math.ceil(along[-1]), _MOST_BINS) + 1), along, probes)
    inner = np.maximum.accumulate(below(edges[1:-1]) @ weights)
    return Distribution(tuple(map(to_seconds, edges.tolist())), (0.0, *inner.tolist(), 1.0))
