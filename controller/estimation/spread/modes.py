"""Tells a job's slow runs from its usual ones, so that two modes are not mistaken for one wide scatter."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from paceline.controller.estimation.scatter import deviations

LEAST_GAP = math.log(1.3)
GAP_IN_DEVIATIONS = 4.0
"""A gap between sorted times parts two modes if it is this wide beside the scatter below it."""

BORROWED_RUNS = 4.0
"""How many runs of its own a level needs before they count as much as those of the whole job."""

ODDS_OF_A_CURE = 0.05
_MOST_ORDERS = 10**6


def usual_ceilings(groups: Sequence[Sequence[float]]) -> list[float]:
    """For each group of like log times, none empty, the largest that belongs to its quickest mode."""
    ordered = [sorted(group) for group in groups]
    gap = LEAST_GAP
    while True:
        usual = [_below_gap(group, gap) for group in ordered]
        if sum(map(len, usual)) < sum(map(len, ordered)):
            scatter = deviations([[math.exp(each) for each in group] for group in usual]).shared
            if gap < GAP_IN_DEVIATIONS * scatter:
                gap = GAP_IN_DEVIATIONS * scatter
                continue
        return [group[-1] for group in usual]


def _below_gap(ordered: Sequence[float], gap: float) -> Sequence[float]:
    ends = (count for count, (low, high) in enumerate(pairwise(ordered), 1) if high - low > gap)
    return ordered[: next(ends, len(ordered))]


def slow_chances(
    own: Sequence[tuple[float, float]], runs: float, job: Sequence[tuple[float, float]], job_runs: float
) -> list[tuple[float, float]]:
    """The ways in which a level's next run may be slow: each an excess of log time, with its chance.

    `own` are the excess and the weight of each slow one among its `runs`, and `job` those of all levels.
    What slows one level may slow another, though none of that one's few runs has shown it yet.
    """
    borrowed = ((excess, weight * BORROWED_RUNS / job_runs) for excess, weight in job)
    return [(excess, weight / (runs + BORROWED_RUNS)) for excess, weight in (*own, *borrowed)]


def allowing_for_change(
    chances: Sequence[tuple[float, float]], slow: Mapping[float, float], usual: Collection[float]
) -> list[tuple[float, float]]:
    """If the slow runs are all the latest, or all the earliest, the job may have changed for good.

    `slow` has the weight of each slow run by its age, and `usual` the ages of the others.
    """
    present, factor = sum(chance for _, chance in chances), 1.0
    if present and max(slow) < min(usual):
        odds = sum(slow.values()) ** 2
        factor = max(odds / (odds + 1) / present, 1.0)
    elif present and min(slow) > max(usual):
        orders = math.comb(len(slow) + len(usual), len(slow))  # Chance would have given any of them.
        factor = 1 / (1 + ODDS_OF_A_CURE * min(orders, _MOST_ORDERS))
    return [(excess, chance * factor) for excess, chance in chances]
