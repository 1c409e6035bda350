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
# A bet that is more often lost than this is not worth working out.
LEAST_SHARE = 0.1
_LOGISTIC_PER_DEVIATION = 0.6
_NEVER = 0


@dataclass(frozen=True, eq=False)
class StoppingRules:
    """`times` are the outcomes. The first rule never stops.

    For each rule, `going_on` has the chance of each outcome being run to its end, `stopping` is the rest
    of the chance, and `moment_of` is its place in `moments`.
    """

    times: Floats
    moments: Floats
    going_on: Floats
    stopping: Floats
    moment_of: NDArray[np.intp]


@lru_cache(maxsize=256)
def stopping_rules(
    distribution: Distribution, usual: float, watched: bool, elapsed: float = 0.0, heard: bool = False
) -> StoppingRules:
    """For an attempt that has run for `elapsed`. If it was `heard` from, the distribution allows for that."""
    edges, shares = np.array(distribution.times), np.array(distribution.shares)
    times, chances = (edges[:-1] + edges[1:]) / 2, np.diff(shares)
    inner = edges[(shares >= LEAST_SHARE) & (shares < 1) & (edges > elapsed)]
    moments = [np.zeros(1), inner]
    kept = [np.ones((1, len(times))), times < inner[:, np.newaxis]]
    moment_of = list(range(1 + len(inner)))
    if watched and len(inner) and edges[0] > 0:
        thresholds = _thresholds(edges, shares)
        above = np.log(times / thresholds[:, np.newaxis])
        for moment in _reports(usual, elapsed, heard):
            errors = _errors(times, moment, elapsed if heard else None)
            stops = 0.5 + 0.5 * np.tanh(above / (2 * _LOGISTIC_PER_DEVIATION * errors))
            kept.append(1 - stops * (times > moment))
            moment_of += [moment_of[-1] + 1] * len(thresholds)
            moments.append(np.array([moment]))
    going_on = np.concatenate(kept) * chances
    stopping = np.maximum(1 - going_on.sum(axis=1), 0.0)
    stopping[_NEVER] = 0.0
    return StoppingRules(times, np.concatenate(moments), going_on, stopping, np.array(moment_of))


def _thresholds(edges: Floats, shares: Floats) -> Floats:
    inner = edges[shares >= LEAST_SHARE]
    return inner[:: -(-len(inner) // MOST_THRESHOLDS)]


def _reports(usual: float, elapsed: float, heard: bool) -> list[float]:
    """A few of the moments at which a report is still to come. One that is overdue may never come."""
    moments = [next_report(elapsed, usual) if heard else max(FIRST_REPORT * usual, SOONEST_REPORT)]
    while len(moments) <= REPORTS_AHEAD[-1]:
        moments.append(next_report(moments[-1], usual))
    return [moments[index] for index in REPORTS_AHEAD if moments[index] > elapsed]


def _errors(times: Floats, moment: float, heard_at: float | None) -> Floats:
    """For each outcome, the error of what a report adds to the one before it."""

    def precision(elapsed: float) -> Floats:
        return np.array([progress_error(min(elapsed / time, 1.0)) ** -2 for time in times.tolist()])

    added = precision(moment) - (0.0 if heard_at is None else precision(heard_at))
    return np.asarray(np.maximum(added, 1e-9) ** -0.5)
