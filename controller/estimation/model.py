"""One application's time as a function of its circumstances: a Gaussian process on log seconds.

The process's mean is one of a family of curves, a fixed cost plus work that grows with the level's
setting and divides among the cores. The data weighs the curves and the possible noise; the process
takes up what the curves miss. Doubt grows with the distance from what was measured, which is what
widens the worst time for a new level, size or script.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paceline.controller.estimation.scatter import LEAST_SCATTER, NORMAL_REACH, TYPICAL_SCATTER, reach

Array = NDArray[np.float64]


class Point(NamedTuple):
    """Circumstances. `upstream` runs from 0, all producers at their lowest level, to 1, all at their top.

    `runs_ago` and `edits_ago` are 0 for the coming run and the present script.
    """

    work: float
    cores: float = 1.0
    size: float = 0.0
    concurrency: float = 1.0
    upstream: float = 0.0
    runs_ago: float = 0.0
    edits_ago: float = 0.0


@dataclass(frozen=True)
class Forecast:
    """Log times, one for each point asked about: the centre, its deviation and the upper limit."""

    centre: list[float]
    deviation: list[float]
    limit: list[float]
    noise: float


_OFFSET = 0.1  # seconds added before the logarithm, as a time may be zero

# Priors. A deviation is of log time: 0.1 is about a tenth.
_GROWTH_DEVIATION = 1.3  # of log(top level's time / lowest's), which is seldom above 10
_GROWTH_STEPS = np.linspace(0.0, 1.0, 12)
_PARALLEL_SHARES = np.array([0.05, 0.25, 0.45, 0.6, 0.75, 0.9, 1.0])
_SMALL_INPUT = 2.0**20  # bytes, under which size is not expected to matter
_NOISES = np.geomspace(LEAST_SCATTER, 0.8, 16)
_LOG_NOISES = np.log(_NOISES)
_NOISE_PRIOR = -0.5 * ((_LOG_NOISES - math.log(TYPICAL_SCATTER)) / 0.8) ** 2
_ANY_SCALE = 400.0  # the variance of the constant term: nothing is assumed of it

# Time goes as a power of each of these: the exponent expected, and its deviation.
_SIZE_POWER, _SIZE_DOUBT = 0.7, 0.25
_SHARING_POWER, _SHARING_DOUBT = 0.75, 0.2
_CORES_DOUBT = 0.1
_UPSTREAM_DOUBT = 0.2

# Time also wanders, as a random walk: the deviation for one step along each axis.
_NUMERIC_LEVEL_STEP = 0.15
_NAMED_LEVEL_STEP = 0.35
_CORES_STEP = 0.12
_SIZE_STEP = 0.1
_RUN_STEP = 0.03
_EDIT_STEP = 0.25
_INTERPLAY = 0.06  # what one level does on one cluster size or input, and not on others
_CLIFF = 0.35  # for each factor e of more input or fewer cores than ever measured: memory may run out


def to_log(seconds: float) -> float:
    return math.log(seconds + _OFFSET)


def to_seconds(log_time: float) -> float:
    return max(0.0, math.exp(log_time) - _OFFSET)


def forecast(
    seen: Sequence[Point], log_times: Sequence[float], asked: Sequence[Point], numeric: bool
) -> Forecast:
    """`numeric` says that `Point.work` is an amount, and not only an order."""
    count = len(seen)
    points = _Columns(*np.array([*seen, *asked], dtype=np.float64).T)
    curves, curve_prior = _curves(points, count, numeric)
    covariance = _covariance(points, count, numeric)

    # In the eigenvectors' basis, every pair of curve and noise is weighed with one product.
    spectrum, basis = np.linalg.eigh(covariance[:count])
    spectrum = np.maximum(spectrum, 0.0)
    misfit = np.array(log_times) - curves[:, :count]
    scale = misfit.mean(axis=1, keepdims=True)
    misfit = (misfit - scale) @ basis
    variances = spectrum[:, None] + _NOISES**2
    score = (
        curve_prior[:, None] + _NOISE_PRIOR - 0.5 * (misfit**2 @ (1 / variances) + np.log(variances).sum(0))
    )
    weights = np.exp(score - score.max())
    weights /= weights.sum()
    noise, repeats = _noise(weights.sum(axis=0))

    links = covariance[count:] @ basis
    gains = links / (spectrum + noise**2)
    centres = curves[:, count:] + scale + misfit @ gains.T
    curve_weights = weights.sum(axis=1)
    centre = curve_weights @ centres
    of_curves = curve_weights @ (centres - centre) ** 2 + _cliffs(points, count) ** 2
    of_process = np.maximum(_own_variance(points)[count:] - (gains * links).sum(axis=1), 0.0) + noise**2
    limit = centre + np.sqrt(NORMAL_REACH**2 * of_curves + reach(repeats) ** 2 * of_process)
    return Forecast(centre.tolist(), np.sqrt(of_curves + of_process).tolist(), limit.tolist(), noise)


class _Columns(NamedTuple):
    """The fields of `Point`, those seen first and then those asked about."""

    work: Array
    cores: Array
    size: Array
    concurrency: Array
    upstream: Array
    runs_ago: Array
    edits_ago: Array


def _noise(weights: Array) -> tuple[float, float]:
    """The noise, and the number of repeats that would have told it as well as the data does."""
    mean = float(weights @ _LOG_NOISES)
    variance = float(weights @ (_LOG_NOISES - mean) ** 2)
    return math.exp(mean), 0.5 / max(variance, 1e-3)


def _curves(points: _Columns, count: int, numeric: bool) -> tuple[Array, Array]:
    """Each candidate's log time at every point, up to a constant, and its log prior weight."""
    curves = _SIZE_POWER * np.log(points.size + _SMALL_INPUT) + _SHARING_POWER * np.log(points.concurrency)
    least, most = points.work.min(), points.work.max()
    growths = np.zeros(1)
    share = points.work - least
    if most > least:
        # Time outgrows a count of iterations only by wandering. Small numbers may be a depth or a rank.
        proportional = most / least if numeric and least > 0 else math.inf
        growths = _GROWTH_STEPS * math.log(min(max(proportional, 8.0), 200.0))
        share /= most - least
    curves = curves + np.log1p(np.expm1(growths)[:, None] * share)
    prior = -0.5 * (growths / _GROWTH_DEVIATION) ** 2
    if points.cores.min() < points.cores.max():
        speed = points.cores / np.exp(np.log(points.cores[:count]).mean())
        amdahl = np.log1p(_PARALLEL_SHARES[:, None] * (1 / speed - 1))
        curves = (curves[:, None, :] + amdahl).reshape(-1, len(speed))
        prior = np.repeat(prior, len(_PARALLEL_SHARES))
    return curves, prior


def _slopes(points: _Columns) -> Array:
    """The terms with an unknown coefficient, each scaled so that the coefficient has deviation 1."""
    terms = np.array(
        [
            _CORES_DOUBT * np.log(points.cores),
            _SIZE_DOUBT * np.log1p(points.size),
            _SHARING_DOUBT * np.log(points.concurrency),
            _UPSTREAM_DOUBT * points.upstream,
        ]
    )
    centred: Array = terms - terms[:, -1:]
    return centred


def _covariance(points: _Columns, count: int, numeric: bool) -> Array:
    """Of every point with every point seen, noise apart."""

    def gaps(values: Array) -> Array:
        return np.abs(values[:, None] - values[:count])

    levels = gaps(np.searchsorted(np.unique(points.work), points.work).astype(np.float64))
    cores, sizes, edits = gaps(np.log(points.cores)), gaps(np.log1p(points.size)), gaps(points.edits_ago)
    wander = (
        (_NUMERIC_LEVEL_STEP if numeric else _NAMED_LEVEL_STEP) ** 2 * levels
        + _CORES_STEP**2 * cores
        + _SIZE_STEP**2 * sizes
        + _RUN_STEP**2 * gaps(points.runs_ago)
        + _EDIT_STEP**2 * edits
    )
    interplay = _INTERPLAY**2 * np.exp(-(levels + cores + sizes + edits))
    slopes = _slopes(points)
    covariance: Array = _ANY_SCALE - wander / 2 + interplay + slopes.T @ slopes[:, :count]
    return covariance


def _own_variance(points: _Columns) -> Array:
    variance: Array = _ANY_SCALE + _INTERPLAY**2 + (_slopes(points) ** 2).sum(axis=0)
    return variance


def _cliffs(points: _Columns, count: int) -> Array:
    """The extra deviation of each point asked about that lies on the dangerous side of all those seen."""
    fewer_cores = np.log(points.cores[:count].min() / points.cores[count:])
    more_input = np.log((points.size[count:] + _SMALL_INPUT) / (points.size[:count].max() + _SMALL_INPUT))
    deviation: Array = _CLIFF * np.sqrt(np.maximum(fewer_cores, 0.0) + np.maximum(more_input, 0.0))
    return deviation
