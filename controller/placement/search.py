"""The search among placements. Its effort is counted in placements judged, so it is deterministic."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product

from paceline.controller.placement.prospects import Prospect

# The cluster of each task that has a choice, in a fixed order of those tasks.
Placement = tuple[str, ...]


class Search:
    """`neighbours` are pairs of positions in a placement that an edge joins."""

    def __init__(
        self,
        choices: Sequence[Sequence[str]],
        neighbours: Sequence[tuple[int, int]],
        judge: Callable[[Placement], Prospect],
    ) -> None:
        self._choices = choices
        self._neighbours = neighbours
        self._judge = judge
        self._judged: dict[Placement, Prospect] = {}

    def ranked(
        self, seeds: Iterable[Placement], rank: Callable[[Prospect], tuple[float, ...]], trials: int
    ) -> Mapping[Placement, Prospect]:
        """All that were judged, the best first. Of equals, the one with the clusters listed earlier leads.

        It tries them all if it can afford to, and otherwise climbs from each seed, the best first.
        """

        def merit(placement: Placement) -> tuple[float, ...]:
            if placement not in self._judged:
                self._judged[placement] = self._judge(placement)
            preference = sum(names.index(each) for names, each in zip(self._choices, placement, strict=True))
            return *rank(self._judged[placement]), -preference

        starts = sorted(dict.fromkeys(seeds), key=merit, reverse=True)
        if math.prod(map(len, self._choices)) <= trials:
            starts = list(product(*self._choices))
            return {each: self._judged[each] for each in sorted(starts, key=merit, reverse=True)}
        most = len(self._judged) + trials
        for here in starts:
            self._climb(here, merit, most)
        return {each: self._judged[each] for each in sorted(self._judged, key=merit, reverse=True)}

    def _climb(self, here: Placement, merit: Callable[[Placement], tuple[float, ...]], most: int) -> None:
        before = None
        while here != before:
            before = here
            for move in self._moves():
                if len(self._judged) >= most:
                    return
                there = tuple(move.get(index, name) for index, name in enumerate(here))
                here = max(here, there, key=merit)

    def _moves(self) -> Iterator[dict[int, str]]:
        """One task, and then both ends of an edge, which a transfer would keep from moving one at a time."""
        for index, names in enumerate(self._choices):
            yield from ({index: name} for name in names)
        for first, second in self._neighbours:
            shared = (name for name in self._choices[first] if name in self._choices[second])
            yield from ({first: name, second: name} for name in shared)
