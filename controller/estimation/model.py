"""One application's time as a function of its conditions: a Gaussian process on log seconds.

The process's mean is one of the candidate curves, and the process takes up what the curve misses. The
data weighs every combination of curve, roughness and noise. Doubt grows with the distance from what
was measured, which is what widens the worst time for a new level, size or script.

Every deviation here is of log time: 0.1 is about a tenth.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from paceline.controller.estimation.curves import Family, over_cores, over_levels, size_and_sharing
from paceline.controller.estimation.points import SMALL_INPUT, Array, Point, Points
from paceline.controller.estimation.scatter import LEAST_SCATTER, NORMAL_REACH, TYPICAL_SCATTER, reach

_OFFSET = 0.1  # seconds added before the logarithm, as a time may be zero
_ANY_SCALE = 400.0  # the variance of the constant term: nothing is assumed of it

# Time goes as a power of each of these. The deviation of the exponent from the curve's:
_SIZE_DOUBT = 0.25
_SHARING_DOUBT = 0.2
_CORES_DOUBT = 0.1
_UPSTREAM_DOUBT = 0.2

# Time also wanders, as a random walk. The deviation for one step along each axis:
_NUMERIC_LEVEL_STEP = 0.15
_NAMED_LEVEL_STEP = 0.35
_CORES_STEP = 0.12
_SIZE_STEP = 0.1
_RUN_STEP = 0.03
_EDIT_STEP = 0.25
_INTERPLAY = 0.06  # what one level does on one cluster size or input, and not on others
_CLIFF = 0.3  # for each factor e of more input or fewer cores than ever measured: memory may run out

# Roughness multiplies all the deviations above. Each pair of it and a noise is a hypothesis.
_LOG_ROUGHNESS, _LOG_NOISE = (
    grid.ravel()
    for grid in np.meshgrid(np.log([0.125, 0.25, 0.5, 1, 2, 4]), np.log(np.geomspace(LEAST_SCATTER, 0.8, 14)))
)
_HYPOTHESIS_PRIOR = -0.5 * (_LOG_ROUGHNESS**2 + ((_LOG_NOISE - math.log(TYPICAL_SCATTER)) / 0.8) ** 2)
_SQUARED_ROUGHNESS, _SQUARED_NOISE = np.exp(2 * _LOG_ROUGHNESS), np.exp(2 * _LOG_NOISE)


@dataclass(frozen=True)
class Forecast:
    """Log times, one for each point asked about: the centre and the upper limit."""

    centre: list[float]
    limit: list[float]
    noise: float


def to_log(seconds: float) -> float:
    return math.log(seconds + _OFFSET)


def to_seconds(log_time: float) -> float:
    return max(0.0, math.exp(log_time) - _OFFSET)


def forecast(
    seen: Sequence[Point], log_times: Sequence[float], asked: Sequence[Point], numeric: bool
) -> Forecast:
    """`numeric` says that `Point.work` is an amount, and not only an order."""
    count = len(seen)
    table = np.fromiter(chain(*seen, *asked), dtype=np.float64).reshape(-1, len(Point._fields))
    points = Points(count, *table.T)
    covariance, own_variance = _covariance(points, numeric)

    # In the basis of the eigenvectors the points are independent, under every hypothesis at once.
    spectrum, basis = np.linalg.eigh(covariance[:count])
    spectrum = np.maximum(spectrum, 0.0)
    common = size_and_sharing(points)
    unexplained = np.array(log_times) - common[:count]
    families = [over_levels(points, numeric), over_cores(points)]
    curve_weights, hypothesis_weights = _weigh_in_turn(families, unexplained, spectrum, basis)
    roughness = math.exp(hypothesis_weights @ _LOG_ROUGHNESS)
    noise, repeats = _noise(hypothesis_weights)

    links = covariance[count:] @ basis
    gains = (links / (spectrum + (noise / roughness) ** 2)) @ basis.T

    def unseen_part(curves: Array) -> Array:
        """What each curve adds at the points asked about, once the process has met the data."""
        curves = curves - curves[:, :count].mean(axis=1, keepdims=True)
        part: Array = curves[:, count:] - curves[:, :count] @ gains.T
        return part

    scale = unexplained.mean()
    centre = common[count:] + scale + gains @ (unexplained - scale)
    of_curves = _cliffs(points) ** 2
    for family, weights in zip(families, curve_weights, strict=True):
        parts = unseen_part(family.curves)
        centre += weights @ parts
        of_curves += weights @ (parts - weights @ parts) ** 2

    # Doubt about new conditions ignores the roughness, which a few noisy times tell poorly and a
    # smooth past cannot vouch for. A rough past does say that the next run may stray further.
    explained = (links**2 / (spectrum + noise**2)).sum(axis=1)
    straying = noise**2 + max(0.0, roughness**2 - 1) * _RUN_STEP**2
    of_process = np.maximum(own_variance[count:] - explained, 0.0) + straying
    limit = centre + np.sqrt(NORMAL_REACH**2 * of_curves + reach(repeats) ** 2 * of_process)
    return Forecast(centre.tolist(), limit.tolist(), noise)


def _weigh_in_turn(
    families: Sequence[Family], unexplained: Array, spectrum: Array, basis: Array
) -> tuple[list[Array], Array]:
    """Weighs each family with the other held at its mean, as there are too many pairs of curves to try."""
    curves = [family.curves[:, : len(unexplained)] for family in families]
    weights = [np.exp(family.prior) / np.exp(family.prior).sum() for family in families]
    for turn in (0, 1, 0, 1, 0) if len(curves[1]) > 1 else (0,):
        misfit = unexplained - weights[1 - turn] @ curves[1 - turn] - curves[turn]
        misfit -= misfit.mean(axis=1, keepdims=True)
        weights[turn], hypothesis_weights = _weigh(misfit @ basis, spectrum, families[turn].prior)
    return weights, hypothesis_weights


def _weigh(misfit: Array, spectrum: Array, curve_prior: Array) -> tuple[Array, Array]:
    """The probability of each curve, and of each hypothesis, given the data."""
    variances = spectrum[:, None] * _SQUARED_ROUGHNESS + _SQUARED_NOISE
    # The last eigenvector is the constant term, which says nothing of roughness.
    surprise = misfit[:, :-1] ** 2 @ (1 / variances[:-1]) + np.log(variances[:-1]).sum(axis=0)
    score = curve_prior[:, None] + _HYPOTHESIS_PRIOR - 0.5 * surprise
    weights = np.exp(np.maximum(score - score.max(), -50.0))
    weights /= weights.sum()
    return weights.sum(axis=1), weights.sum(axis=0)


def _noise(weights: Array) -> tuple[float, float]:
    """The noise, and the number of repeats that would have told it as well as the data does."""
    mean = float(weights @ _LOG_NOISE)
    variance = float(weights @ (_LOG_NOISE - mean) ** 2)
    return math.exp(mean), 0.5 / max(variance, 0.5 / 100)


def _covariance(points: Points, numeric: bool) -> tuple[Array, Array]:
    """Of every point with every point seen, and of every point with itself, noise apart."""

    def gaps(values: Array) -> Array:
        return np.abs(values[:, None] - values[: points.seen])

    log_cores, log_size = np.log(points.cores), np.log1p(points.size)
    rank = np.searchsorted(sorted(set(points.work.tolist())), points.work).astype(np.float64)
    levels, cores, sizes, edits = gaps(rank), gaps(log_cores), gaps(log_size), gaps(points.edits_ago)
    wander = (
        (_NUMERIC_LEVEL_STEP if numeric else _NAMED_LEVEL_STEP) ** 2 * levels
        + _CORES_STEP**2 * cores
        + _SIZE_STEP**2 * sizes
        + _RUN_STEP**2 * gaps(points.runs_ago)
        + _EDIT_STEP**2 * edits
    )
    interplay = _INTERPLAY**2 * np.exp(-(levels + cores + sizes + edits))
    slopes = np.array(
        [
            _CORES_DOUBT * log_cores,
            _SIZE_DOUBT * log_size,
            _SHARING_DOUBT * np.log(points.concurrency),
            _UPSTREAM_DOUBT * points.upstream,
        ]
    )
    slopes -= slopes[:, :1]
    return (
        _ANY_SCALE - wander / 2 + interplay + slopes.T @ slopes[:, : points.seen],
        _ANY_SCALE + _INTERPLAY**2 + (slopes**2).sum(axis=0),
    )


def _cliffs(points: Points) -> Array:
    """The extra deviation of each point asked about that lies on the dangerous side of all those seen."""
    cores, size, count = points.cores, points.size + SMALL_INPUT, points.seen
    fewer_cores = np.log(cores[:count].min() / cores[count:])
    more_input = np.log(size[count:] / size[:count].max())
    deviation: Array = _CLIFF * (np.maximum(fewer_cores, 0.0) + np.maximum(more_input, 0.0))
    return deviation
