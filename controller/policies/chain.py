"""`best` where tasks run one after another: dynamic programming over the time that is left.

The expected value of the rest of a chain is a step function of the time left. It is kept exactly while its
steps are few, and as a fine grid with straight lines between the points when they are not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import Option

Floats = NDArray[np.float64]

POINTS_IN_ALL = 60_000
FEWEST_POINTS = 256
MOST_POINTS = 4096
MOST_OUTCOMES = 24
CANDIDATES_PER_POINT = 4
REMEMBERED_CHAINS = 8
SLIVER = TOLERANCE / 100


@dataclass(frozen=True, slots=True)
class Link:
    """One task of a chain. `drop` says what is lost with it, if it may be dropped.

    At least its `lead` must be left when it ends.
    """

    options: Sequence[Option]
    drop: Literal["itself", "the rest"] | None
    interruptible: bool = False
    lead: float = 0.0


@dataclass(frozen=True, eq=False)
class Curve:
    """`times[0]` is what the chain needs at worst. Past `times[-1]`, more time buys nothing."""

    times: Floats
    values: Floats
    exact: bool = True

    def at(self, left: Floats) -> Floats:
        if not self.exact:
            return np.interp(left, self.times, self.values)
        return self.values[np.searchsorted(self.times[1:], left + SLIVER, side="right")]

    def needing(self, lead: float) -> "Curve":
        if lead <= self.times[0]:
            return self
        times = np.append(lead, self.times[self.times > lead])
        return Curve(times, self.at(times), self.exact)


NOTHING_LEFT = Curve(np.zeros(1), np.zeros(1))


class ChainSolver:
    """Remembers the curves of each suffix, so that a run pays for them about once."""

    def __init__(self, task_count: int, horizon: float) -> None:
        self._points = min(max(POINTS_IN_ALL // task_count, FEWEST_POINTS), MOST_POINTS)
        self._most_curves = REMEMBERED_CHAINS * task_count
        self._horizon = horizon
        self._curves: dict[tuple[Link, Curve], Curve] = {}

    def value(self, chain: Sequence[Link], left: float) -> float:
        return float(self._curve(chain).at(np.array([left]))[0])

    def ranking(self, chain: Sequence[Link], left: float) -> list[Option | None]:
        """What the first task can safely do, the best first and the cheaper on a tie. None is to drop it."""
        rest, moment = self._curve(chain[1:]), np.array([left])
        after = rest.needing(chain[0].lead)
        worths: dict[Option | None, float] = {
            option: float(_worth(option, after, moment)[0]) for option in chain[0].options
        }
        if chain[0].drop:
            worths[None] = float(_after_drop(chain[0], rest).at(moment)[0])
        safe = [option for option, worth in worths.items() if worth > -np.inf]
        return sorted(
            safe, key=lambda option: (-round(worths[option], 9), option.average if option else np.inf)
        )

    def _curve(self, chain: Sequence[Link]) -> Curve:
        if len(self._curves) > self._most_curves:
            self._curves.clear()
        curve = NOTHING_LEFT
        for link in reversed(chain):
            key = (link, curve)
            curve = self._curves.get(key) or self._curves.setdefault(key, self._extend(link, curve))
        return curve

    def _extend(self, link: Link, rest: Curve) -> Curve:
        after = rest.needing(link.lead)
        needs = np.array([option.worst + after.times[0] for option in link.options])
        shifts = np.concatenate([outcomes(option) for option in link.options])
        least = needs.min()
        if link.drop:
            least, shifts = _after_drop(link, rest).times[0], np.append(shifts, 0.0)
        most = max(least, min(max(needs.max(), after.times[-1] + shifts.max()), self._horizon))
        if rest.exact and len(shifts) * len(rest.times) <= CANDIDATES_PER_POINT * self._points:
            steps = np.add.outer(shifts, rest.times if after is rest else np.append(rest.times, link.lead))
            times = np.unique(np.concatenate([[least], needs, steps.ravel()]))
            times = times[(times >= least) & (times <= most + TOLERANCE)]
            values = _best_worth(link, rest, times)
            rises = np.append(True, np.diff(values) > 0)
            return Curve(times[rises], values[rises])
        times = np.linspace(least, most, self._points)
        return Curve(times, _best_worth(link, rest, times), exact=False)


def outcomes(option: Option) -> Floats:
    """Equally likely times."""
    if len(option.spread) <= MOST_OUTCOMES:
        return np.array(option.spread or (option.average,), dtype=float)
    equal_parts = np.repeat(np.sort(option.spread), MOST_OUTCOMES).reshape(MOST_OUTCOMES, -1)
    return np.asarray(equal_parts.mean(axis=1), dtype=float)


def _worth(option: Option, rest: Curve, left: Floats) -> Floats:
    expected = option.value + rest.at(left - outcomes(option)[:, np.newaxis]).mean(axis=0)
    return np.where(left + TOLERANCE >= option.worst + rest.times[0], expected, -np.inf)


def _after_drop(link: Link, rest: Curve) -> Curve:
    return rest if link.drop == "itself" else NOTHING_LEFT


def _best_worth(link: Link, rest: Curve, left: Floats) -> Floats:
    after = rest.needing(link.lead)
    worths = [_worth(option, after, left) for option in link.options]
    if link.drop:
        worths.append(_after_drop(link, rest).at(left))
    best: Floats = np.max(worths, axis=0)
    return best
