"""How many applications may share the executors with each one, from the graph, locks and slots."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from paceline.dsl.pipeline import Application


@dataclass(frozen=True)
class Overlap:
    """Applications running at once, itself included: a first guess, and a bound."""

    likely: float
    most: int


def overlaps(
    applications: Sequence[Application], slots: int, among: Collection[str] | None = None
) -> Mapping[str, Overlap]:
    """`applications` is in dependency order. If only some of them share the slots, `among` has their ids.

    Sets of them are held as the bits of an integer.
    """
    bit = {application.id: 1 << index for index, application in enumerate(applications)}
    apart = _never_beside(applications, bit)
    bit = bit if among is None else {name: own for name, own in bit.items() if name in among}
    lanes = _lanes(bit, apart)
    depth: dict[str, int] = {}
    for application in applications:
        depth[application.id] = 1 + max((depth[name] for name in application.predecessors), default=0)
    abreast = Counter(depth[name] for name in bit)
    found = {}
    for name in bit:
        beside, most = ~apart[name], 1
        for lane in lanes:
            if most >= slots:
                break
            most += bool(lane & beside)
        found[name] = Overlap(likely=min(most, max(abreast[depth[name]], (1 + most) / 2)), most=most)
    return found


def _never_beside(applications: Sequence[Application], bit: Mapping[str, int]) -> dict[str, int]:
    """For each: itself, its ancestors, its descendants and those that name one of its locks."""
    ancestors, descendants = dict(bit), dict(bit)
    holders: defaultdict[str, int] = defaultdict(int)
    for application in applications:
        for name in application.predecessors:
            ancestors[application.id] |= ancestors[name]
        for lock in application.locks:
            holders[lock] |= bit[application.id]
    apart = {}
    for application in reversed(applications):
        for name in application.predecessors:
            descendants[name] |= descendants[application.id]
        apart[application.id] = ancestors[application.id] | descendants[application.id]
        for lock in application.locks:
            apart[application.id] |= holders[lock]
    return apart


def _lanes(bit: Mapping[str, int], apart: Mapping[str, int]) -> list[int]:
    """Splits the applications into groups of which only one member can run at a time."""
    lanes: dict[int, int] = {}  # by the position of the first member
    firsts = 0
    for name, own in bit.items():
        # In a wide graph there are thousands of lanes, and their first members rule out nearly all.
        beside, untried = ~apart[name], firsts & apart[name]
        while (first := untried & -untried) and lanes[first.bit_length()] & beside:
            untried ^= first
        first = first or own
        lanes[first.bit_length()] = lanes.get(first.bit_length(), 0) | own
        firsts |= first
    return list(lanes.values())
