"""The rules by which an attempt might be given up, each with what it does to every outcome.

Without progress a rule is a moment: stop if the attempt has not ended by then. With progress it is a report
and a threshold: stop if that report, with its error, foretells a longer time.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from paceline.controller.distribution import Distribution
from paceline.controller.policies.chain import Floats
from paceline.controller.progress.time_left import FIRST_REPORT, SOONEST_REPORT, next_report, progress_error

REPORTS_AHEAD = (0, 1, 2, 4)
MOST_THRESHOLDS = 14
# Rules that stop nearly every run, or nearly none, are not worth working out.
LEAST_SHARE, MOST_SHARE = 0.1, 0.999
_LOGISTIC_PER_DEVIATION = 0.6
_FRACTIONS = np.linspace(0, 1, 21)
_ERRORS = np.array([progress_error(fraction) for fraction in _FRACTIONS])


@dataclass(frozen=True, eq=False)
class StoppingRules:
    """`times` are the outcomes. The first rule never stops.

    For each rule, `chances` has that of each outcome being run to its end, and then that of a stop at each
    of the `moments`. `moment_of` is the place of its own among those.
    """

    times: Floats
    moments: Floats
    chances: Floats
    moment_of: NDArray[np.intp]


@lru_cache(maxsize=256)
def stopping_rules(
    distribution: Distribution, usual: float, watched: bool, elapsed: float = 0.0, heard: bool = False
) -> StoppingRules:
    """For an attempt that has run for `elapsed`. If it was `heard` from, the distribution allows for that."""
    edges, shares = np.array(distribution.times), np.array(distribution.shares)
    times, chances = (edges[:-1] + edges[1:]) / 2, np.diff(shares)
    inner = edges[(shares >= LEAST_SHARE) & (shares < MOST_SHARE) & (edges > elapsed)]
    kept = [np.ones((1, len(times))), times < inner[:, np.newaxis]]
    moment_of = [np.arange(1 + len(inner))]
    reports = np.array(_reports(usual, elapsed, heard) if watched and len(inner) and edges[0] > 0 else ())
    if len(reports):
        thresholds = _thresholds(edges, shares)
        ahead = reports[:, np.newaxis, np.newaxis]
        # A report counts only for what it adds to the one before it.
        precision = np.maximum(_precision(ahead / times) - (_precision(elapsed / times) if heard else 0), 0)
        above = np.log(times / thresholds[:, np.newaxis]) * np.sqrt(precision) / _LOGISTIC_PER_DEVIATION
        kept.append((1 - (0.5 + 0.5 * np.tanh(above / 2)) * (times > ahead)).reshape(-1, len(times)))
        moment_of.append(np.repeat(1 + len(inner) + np.arange(len(reports)), len(thresholds)))
    going_on = np.concatenate(kept) * chances
    moments, places = np.concatenate([[0.0], inner, reports]), np.concatenate(moment_of)
    stopping = np.zeros((len(places), len(moments)))
    stopping[np.arange(len(places)), places] = np.maximum(1 - going_on.sum(axis=1), 0.0)
    return StoppingRules(times, moments, np.hstack([going_on, stopping]), places)


def _thresholds(edges: Floats, shares: Floats) -> Floats:
    inner = edges[(shares >= LEAST_SHARE) & (shares < MOST_SHARE)]
    return inner[:: -(-len(inner) // MOST_THRESHOLDS)]


def _reports(usual: float, elapsed: float, heard: bool) -> list[float]:
    """A few of the moments at which a report is still to come. One that is overdue may never come."""
    moments = [next_report(elapsed, usual) if heard else max(FIRST_REPORT * usual, SOONEST_REPORT)]
    while len(moments) <= REPORTS_AHEAD[-1]:
        moments.append(next_report(moments[-1], usual))
    return [moments[index] for index in REPORTS_AHEAD if moments[index] > elapsed]


def _precision(fractions: Floats) -> Floats:
    return np.asarray(np.interp(fractions, _FRACTIONS, _ERRORS) ** -2)
