"""What it is worth to run one task at one level, given the outlook for all that follows it.

An expectation is a complex number: the expected value, plus the chance of a miss as its imaginary part.
Both average alike, so one interpolation or matrix product serves the two.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from paceline.controller.distribution import Distribution
from paceline.controller.policies.chain import Floats, outcomes
from paceline.controller.policies.risk.stopping import StoppingRules, stopping_rules
from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import Option

Expectations = NDArray[np.complex128]

# With a miss this likely, all that matters is to end soon.
HOPELESS = 0.9
# Whatever slowed an attempt may slow the rerun: with this chance, that is among its slowest few runs.
SAME_CAUSE, SLOWEST_SHARE = 0.25, 0.15


@dataclass(frozen=True, eq=False)
class Outlook:
    """The expectation of some work, by the time left for it. With less than `times[0]` it misses."""

    times: Floats
    expectations: Expectations

    def at(self, left: Floats) -> Expectations:
        found = np.interp(left, self.times, self.expectations, left=self.expectations[0].real + 1j)
        return np.asarray(found, dtype=complex)

    def needing(self, lead: float) -> "Outlook":
        """It also misses with less time left than this."""
        if not lead or lead - TOLERANCE <= self.times[0]:
            return self
        times = np.append(lead - TOLERANCE, self.times[self.times > lead])
        return Outlook(times, self.at(times))


NOTHING_FOLLOWS = Outlook(np.array([-TOLERANCE]), np.zeros(1, dtype=complex))

# The expectation of giving an attempt up, by the time left at that moment.
Rerun = Callable[[Floats], Expectations]


def risk_limit(risk: float, floor: Floats | float) -> Floats:
    """The chance of a miss that may be taken: the risk, on top of the `floor` of the fallback levels."""
    return np.asarray(floor + risk * (1 - floor))


@dataclass(frozen=True)
class Valuation:
    """`price` is the value that a miss costs. `restart` is the time from a kill until the next attempt."""

    price: float
    restart: float

    def score(self, expectations: Expectations) -> Floats:
        return expectations.real - self.price * expectations.imag

    def best_of(self, choices: Sequence[Expectations] | Expectations) -> Expectations:
        stacked = np.asarray(choices)
        return np.take_along_axis(stacked, self.score(stacked).argmax(axis=0)[np.newaxis], axis=0).squeeze(0)

    def of_start(self, option: Option, rest: Outlook, left: Floats, rerun: Rerun | None) -> Expectations:
        """With a `rerun`, the attempt is stopped under whichever rule is best."""
        if option.distribution is None or rerun is None:
            return to_the_end(option, rest, left)
        rules = stopping_rules(option.distribution, option.distribution.mean, option.watched)
        fates = self.fates(rules, option.value, rest, left, rerun)
        best = (self.score(fates).T @ rules.chances.T).argmax(axis=1)
        return np.asarray((rules.chances[best] * fates.T).sum(axis=1))

    def fates(
        self, rules: StoppingRules, value: float, rest: Outlook, left: Floats, rerun: Rerun
    ) -> Expectations:
        """A row for each column of `rules.chances`. `left` counts from the attempt's start."""
        ended = value + rest.at(left - rules.times[:, np.newaxis])
        return np.concatenate([ended, rerun(left - rules.moments[:, np.newaxis] - self.restart)])

    def rerun(self, options: Sequence[Option], rest: Outlook, dropped: Outlook | None) -> Rerun | None:
        """At the best of these levels, or not at all if the task may be `dropped`."""

        def expectations(left: Floats) -> Expectations:
            choices = [to_the_end(option, rest, left.ravel(), suspect=True) for option in options]
            choices += [dropped.at(left.ravel())] if dropped else []
            return self.best_of(choices).reshape(left.shape)

        return expectations if options or dropped else None


def to_the_end(option: Option, rest: Outlook, left: Floats, *, suspect: bool = False) -> Expectations:
    """A time that the user states is safe only if its worst is, so that the promise stands."""
    if option.distribution is None:
        value = rest.at(left - outcomes(option)[:, np.newaxis]).real.mean(axis=0)
        return np.asarray(option.value + value + 1j * rest.at(left - option.worst).imag)
    times, chances = _weighted(option.distribution, suspect, fine=len(left) == 1)
    ended = rest.at(left - times[:, np.newaxis])
    return np.asarray(option.value + (chances @ ended.view(float)).view(complex))


def shortfall(valuation: Valuation, whole: Distribution, rest: Outlook, left: float, wanted: float) -> float:
    """By how much, on average, the score of the rest falls short of `wanted` once this time has passed."""
    times, chances = _weighted(whole, False, fine=False)
    return float(chances @ np.maximum(wanted - valuation.score(rest.at(left - times)), 0.0))


def quicker_levels(options: Sequence[Option], option: Option) -> list[Option]:
    """Those at which a killed attempt may run again."""
    return [each for each in options if each.level < option.level and mean_of(each) < mean_of(option)]


def mean_of(option: Option) -> float:
    return option.distribution.mean if option.distribution else option.average


def quantile_of(option: Option, share: float) -> float:
    return option.distribution.quantile(share) if option.distribution else option.worst


@lru_cache(maxsize=4096)
def _weighted(distribution: Distribution, suspect: bool, fine: bool) -> tuple[Floats, Floats]:
    edges, shares = np.array(distribution.times), np.array(distribution.shares)
    if fine:
        places = np.arange(0, len(edges) - 0.9, 0.25)
        edges, shares = (np.interp(places, np.arange(len(edges)), each) for each in (edges, shares))
    if suspect:
        slowest = np.clip((shares - 1) / SLOWEST_SHARE + 1, 0, math.inf)
        shares = (1 - SAME_CAUSE) * shares + SAME_CAUSE * slowest
    return (edges[:-1] + edges[1:]) / 2, np.diff(shares)
