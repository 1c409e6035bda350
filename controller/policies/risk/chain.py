"""Dynamic programming over the time left, for a chain in which some times are distributions.

Each suffix of the chain has an outlook, and beside it the chance of a miss at the fallback levels.
The risk is the whole run's: a price on a miss spends it where it buys most, and is raised until it is kept.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paceline.controller.policies.chain import REMEMBERED_CHAINS, Floats, Link
from paceline.controller.policies.risk.valuation import (
    HOPELESS,
    NOTHING_FOLLOWS,
    Expectations,
    Outlook,
    Rerun,
    Valuation,
    mean_of,
    quantile_of,
    quicker_levels,
    risk_limit,
    to_the_end,
)
from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import Option

POINTS_IN_ALL = 10_000
FEWEST_POINTS = 96
MOST_POINTS = 256
# Reruns cost most of the work and matter most near the end, so the outlook counts on them only there.
RERUNS_FORESEEN = 24
MOST_RAISES = 7
# The first raise is by at least this factor, the second by its square, and so on.
LEAST_RAISE = 1.2
# However the run has gone, no choice takes more than this many times the risk, nor more than even odds.
MOST_AT_ONCE, EVEN_ODDS = 10, 0.5


@dataclass(frozen=True, eq=False)
class Suffix:
    """`floor` is the outlook at the fallback levels, which take `usual` seconds and `most` at the top.

    `variety` sums the squares of how much each task's time may differ, by level and by chance.
    """

    outlook: Outlook = NOTHING_FOLLOWS
    floor: Outlook = NOTHING_FOLLOWS
    usual: float = 0.0
    most: float = 0.0
    variety: float = 0.0
    length: int = 0


EMPTY = Suffix()


class RiskSolver:
    """Remembers each suffix, so that a run pays for it about once.

    `chances` has the chance of a miss at each level last ranked.
    """

    def __init__(self, task_count: int, horizon: float, risk: float, valuation: Valuation) -> None:
        self._points = min(max(POINTS_IN_ALL // task_count, FEWEST_POINTS), MOST_POINTS)
        self._most_suffixes = REMEMBERED_CHAINS * task_count
        self._horizon = horizon
        self.valuation = valuation
        self._suffixes: dict[tuple[Link, Suffix], Suffix] = {}
        self._most_at_once = max(risk, min(MOST_AT_ONCE * risk, EVEN_ODDS))
        self.chances: dict[int, float] = {}

    def hold_to(self, risk: float, chain: Sequence[Link], left: float) -> None:
        """Raise the price of a miss until the chance of one, from this moment, is within the risk."""
        moment = np.array([left])
        for count in range(1, MOST_RAISES + 1):
            rest = self._suffix(chain[1:])
            floor = _floor(chain[0], rest, moment).imag
            expectations = self._expectations(chain[0], rest, moment)
            chance = expectations[self._merits(chain[0], expectations, floor).argmax(), 0].imag
            limit = risk_limit(risk, floor)[0]
            if chance <= limit or floor[0] >= HOPELESS:
                return
            # What a policy adds to the floor falls about as fast as the price rises.
            factor = max((chance - floor[0]) / max(limit - floor[0], TOLERANCE), LEAST_RAISE**count)
            self.valuation = replace(self.valuation, price=self.valuation.price * factor)
            self._suffixes.clear()

    def outlook(self, chain: Sequence[Link]) -> Outlook:
        return self._suffix(chain).outlook

    def value(self, chain: Sequence[Link], left: float) -> float:
        return float(self.valuation.score(self.outlook(chain).at(np.array([left])))[0])

    def ranking(self, chain: Sequence[Link], left: float) -> list[Option | None]:
        """What the first task may do, the best first and the cheaper on a tie. None is to drop it."""
        link, rest, moment = chain[0], self._suffix(chain[1:]), np.array([left])
        choices: list[Option | None] = [*link.options, *([None] if link.drop else [])]
        expectations = self._expectations(link, rest, moment)
        merits = self._merits(link, expectations, _floor(link, rest, moment).imag)[:, 0]
        self.chances = {
            option.level: float(each[0].imag)
            for option, each in zip(link.options, expectations, strict=False)
        }
        ranked = sorted(
            zip(merits.tolist(), choices, strict=True),
            key=lambda each: (-round(each[0], 9), mean_of(each[1]) if each[1] else math.inf),
        )
        return [choice for merit, choice in ranked if merit > -math.inf]

    def _suffix(self, chain: Sequence[Link]) -> Suffix:
        if len(self._suffixes) > self._most_suffixes:
            self._suffixes.clear()
        suffix = EMPTY
        for link in reversed(chain):
            key = (link, suffix)
            suffix = self._suffixes.get(key) or self._suffixes.setdefault(key, self._extend(link, suffix))
        return suffix

    def _extend(self, link: Link, rest: Suffix) -> Suffix:
        after = _after(link, rest)
        quickest = min(quantile_of(option, 0.0) for option in link.options)
        if link.drop:
            kept = _after_drop(link, rest)
            least, usual, quickest = kept.floor.times[0], kept.usual, 0.0
        else:
            least, usual = after.floor.times[0] + quickest, after.usual + min(map(mean_of, link.options))
        most = after.most + max(quantile_of(option, 1.0) for option in link.options)
        variety = after.variety + (max(quantile_of(option, 0.99) for option in link.options) - quickest) ** 2
        # The points lie closest where the fallback levels just fit.
        scale = math.sqrt(variety) / 2 + TOLERANCE
        ends = (least, max(min(most, self._horizon), least) + TOLERANCE)
        first, last = (math.asinh((end - usual) / scale) for end in ends)
        times = usual + scale * np.sinh(np.linspace(first, last, self._points))
        times[0] = least + TOLERANCE / 100

        if rest.length >= RERUNS_FORESEEN:
            link = replace(link, interruptible=False)
        expectations, floor = self._expectations(link, rest, times), _floor(link, rest, times)
        chosen = self._merits(link, expectations, floor.imag).argmax(axis=0)
        outlook = Outlook(times, expectations[chosen, np.arange(len(times))])
        return Suffix(outlook, Outlook(times, floor), usual, most, variety, rest.length + 1)

    def _expectations(self, link: Link, rest: Suffix, left: Floats) -> Expectations:
        """A row for each option, and one for dropping the task if it may be."""
        dropped = _after_drop(link, rest).outlook if link.drop else None
        after = rest.outlook.needing(link.lead)
        reruns = self._reruns(link, after, dropped, left) if link.interruptible else {}
        rows = [self.valuation.of_start(each, after, left, reruns.get(each.level)) for each in link.options]
        return np.array([*rows, dropped.at(left)] if dropped else rows)

    def _reruns(
        self, link: Link, rest: Outlook, dropped: Outlook | None, left: Floats
    ) -> dict[int, Rerun | None]:
        lower = {option.level: quicker_levels(link.options, option) for option in link.options}
        if len(left) == 1:
            return {level: self.valuation.rerun(options, rest, dropped) for level, options in lower.items()}
        # On a grid, each level's rerun is worked out once and then interpolated.
        needed = {option.level: option for options in lower.values() for option in options}
        again = {level: to_the_end(option, rest, left, suspect=True) for level, option in needed.items()}
        dropping = [dropped.at(left)] if dropped else []
        return {
            level: Outlook(
                left, self.valuation.best_of([*(again[each.level] for each in options), *dropping])
            ).at
            for level, options in lower.items()
            if options or dropped
        }

    def _merits(self, link: Link, expectations: Expectations, floor: Floats) -> Floats:
        """The scores, but minus infinity for a choice that is too risky. The safest never is."""
        chances = expectations.imag
        limit = np.maximum(risk_limit(self._most_at_once, floor), chances.min(axis=0))
        merits = np.where(chances <= limit, self.valuation.score(expectations), -np.inf)
        seconds = np.array([*map(mean_of, link.options), *([0.0] if link.drop else [])])
        is_hopeless = np.minimum(floor, chances.min(axis=0)) >= HOPELESS
        return np.where(is_hopeless, -seconds[:, np.newaxis], merits)


def _after(link: Link, rest: Suffix) -> Suffix:
    """What follows the task if it runs."""
    if not link.lead:
        return rest
    outlook, floor = rest.outlook.needing(link.lead), rest.floor.needing(link.lead)
    variety = rest.variety if link.lead < rest.most else 0.0
    return Suffix(outlook, floor, max(rest.usual, link.lead), max(rest.most, link.lead), variety)


def _after_drop(link: Link, rest: Suffix) -> Suffix:
    return rest if link.drop == "itself" else EMPTY


def _floor(link: Link, rest: Suffix, left: Floats) -> Expectations:
    """Only its chance of a miss means anything."""
    if link.drop:
        return _after_drop(link, rest).floor.at(left)
    fallbacks = {link.options[0], min(link.options, key=mean_of)}
    after = rest.floor.needing(link.lead)
    return np.asarray(1j * np.min([to_the_end(each, after, left).imag for each in fallbacks], axis=0))
