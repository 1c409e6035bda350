"""A probability distribution of seconds, with whatever modes and tails it has."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise


@dataclass(frozen=True)
class Distribution:
    """A histogram with uneven bins: `shares[i]` is the probability of `times[i]` or less.

    Neither ever falls, and `shares` runs from 0 to 1. Between two times the probability is spread evenly,
    so two equal times hold a point mass.
    """

    times: tuple[float, ...]
    shares: tuple[float, ...]

    @classmethod
    def exactly(cls, seconds: float) -> "Distribution":
        return cls((seconds, seconds), (0.0, 1.0))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.times, self.shares))

    @cached_property
    def outcomes(self) -> tuple[tuple[float, float], ...]:
        """The middle and the probability of each bin."""
        bins = zip(pairwise(self.times), pairwise(self.shares), strict=True)
        return tuple(((low + high) / 2, after - before) for (low, high), (before, after) in bins)

    @cached_property
    def mean(self) -> float:
        return sum(seconds * chance for seconds, chance in self.outcomes)

    def chance_within(self, seconds: float) -> float:
        index = bisect_right(self.times, seconds)
        if index in (0, len(self.times)):
            return 1.0 if index else 0.0
        return _between(seconds, self.times, self.shares, index)

    def quantile(self, share: float) -> float:
        """The least time that is enough with this probability."""
        index = bisect_left(self.shares, min(share, 1.0))
        return _between(min(share, 1.0), self.shares, self.times, index) if index else self.times[0]

    def scaled(self, factor: float, plus: float = 0.0) -> "Distribution":
        if factor == 1 and not plus:
            return self
        return Distribution(tuple([seconds * factor + plus for seconds in self.times]), self.shares)

    def beyond(self, elapsed: float) -> "Distribution | None":
        """The whole time, given that it is more than `elapsed`. None if that was thought impossible."""
        passed = self.chance_within(elapsed)
        if passed >= 1:
            return None
        if not passed:
            return self
        index = bisect_right(self.times, elapsed)
        shares = ((share - passed) / (1 - passed) for share in self.shares[index:])
        return Distribution((elapsed, *self.times[index:]), (0.0, *shares))

    def given(self, likelihood: Callable[[float], float], widest: float = math.inf) -> "Distribution | None":
        """Bayes' rule, for evidence that is this likely under each time. None if no time explains it.

        Sharp evidence needs fine bins, so any wider than `widest` seconds is first cut up.
        """
        times, weights = [self.times[0]], []
        for (low, high), (_, chance) in zip(pairwise(self.times), self.outcomes, strict=True):
            parts = min(max(math.ceil((high - low) / widest), 1), _MOST_PARTS)
            for part in range(1, parts + 1):
                times.append(low + (high - low) * part / parts)
                weights.append(chance / parts * likelihood((times[-2] + times[-1]) / 2))
        sums = list(accumulate(weights, initial=0.0))
        return Distribution(tuple(times), tuple([each / sums[-1] for each in sums])) if sums[-1] > 0 else None


_MOST_PARTS = 8


def _between(at: float, known: tuple[float, ...], wanted: tuple[float, ...], index: int) -> float:
    part = (at - known[index - 1]) / (known[index] - known[index - 1])
    return wanted[index - 1] + part * (wanted[index] - wanted[index - 1])
