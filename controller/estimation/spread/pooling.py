"""Lets the jobs of one pipeline lend each other their scatter, as far as they turn out to be alike.

Jobs on one cluster share much of their noise, and a handful of samples tells one job's poorly.
"""

import math
from collections.abc import Sequence

import numpy as np

from paceline.controller.estimation.scatter import Scatter

# The variances of log variance between jobs that are held equally likely: from alike to unrelated.
_UNLIKENESS = np.array([0.01, 0.25, 1.0, 6.0])
_FEWEST_JOBS = 3
_FEWEST_REPEATS = 2


def pooled(scatters: Sequence[Scatter]) -> list[tuple[float, float]]:
    """For each job, its deviation of log time, and how many repeats the other jobs are worth to it."""
    found = [(each.shared, 0.0) for each in scatters]
    known = [index for index, each in enumerate(scatters) if each.repeats >= _FEWEST_REPEATS]
    if len(known) < _FEWEST_JOBS:
        return found
    repeats = np.array([scatters[index].repeats for index in known])
    # The logarithm of a measured variance is too low by 1 / repeats, and has a variance of twice that.
    logs = np.log([scatters[index].shared ** 2 for index in known]) + 1 / repeats
    precisions = 1 / (_UNLIKENESS[:, None] + 2 / repeats)
    totals = precisions.sum(axis=1)
    misfit = (precisions * (logs - (precisions @ logs / totals)[:, None]) ** 2).sum(axis=1)
    evidence = (np.log(precisions).sum(axis=1) - np.log(totals) - misfit) / 2
    unlikeness = np.average(_UNLIKENESS, weights=np.exp(evidence - evidence.max()))

    weights = 1 / (unlikeness + 2 / repeats)
    others = weights.sum() - weights
    variances, worths = np.exp((weights @ logs - weights * logs) / others), 2 / (unlikeness + 1 / others)
    for index, variance, worth in zip(known, variances.tolist(), worths.tolist(), strict=True):
        own = scatters[index]
        # Only the logarithms are averaged, so that one wild job does not widen the steady ones.
        log_variance = (own.repeats * math.log(own.shared**2) + 1 + worth * math.log(variance)) / (
            own.repeats + worth
        )
        found[index] = math.exp(log_variance / 2), worth
    return found
