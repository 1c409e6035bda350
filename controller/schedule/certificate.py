"""The proof of the promise: an order in which all that is left fits at its worst, at the fallback levels.

It is given up only for another order that fits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from paceline.controller.schedule.schedules import fallback_end, play, quick_orders, shortest
from paceline.controller.state.remaining import RemainingWork


class Certificate:
    def __init__(self) -> None:
        self._order: Sequence[int] = ()
        self.end = 0.0

    def order(self, remaining: RemainingWork) -> list[int]:
        return arranged(remaining, self._order)

    def adopt(self, other: "Certificate") -> None:
        self._order, self.end = other._order, other.end

    def hold(self, remaining: RemainingWork, order: Sequence[int]) -> None:
        """For an order that keeps some of the deadlines, where none keeps all."""
        self._order, self.end = order, fallback_end(remaining, remaining.worst, order)

    def search(self, remaining: RemainingWork) -> bool:
        """Like `cover`, but looks harder, and takes the shortest order found even if it does not fit."""
        orders = [shortest(remaining, remaining.worst), self.order(remaining)]
        self._order = min(orders, key=lambda order: round(fallback_end(remaining, remaining.worst, order), 9))
        self.end = fallback_end(remaining, remaining.worst, self._order)
        return remaining.fits(self.end)

    def cover(self, remaining: RemainingWork, hint: Sequence[int] = ()) -> bool:
        """Hold an order under which this remaining work fits, if one is found. Otherwise nothing changes."""
        for order in self._candidates(remaining, hint):
            end = fallback_end(remaining, remaining.worst, order)
            if remaining.fits(end):
                self._order, self.end = order, end
                return True
        return False

    def covers_waiting(self, remaining: RemainingWork, hint: Sequence[int]) -> bool:
        """Whether it is safe to start nothing more until a running task ends."""
        ends = remaining.worst.ends.values()
        return bool(ends) and self.cover(
            replace(remaining, worst=replace(remaining.worst, opens=min(ends))), hint
        )

    def due(self, remaining: RemainingWork) -> int | None:
        """A task that the order starts at this moment. To start it at its fallback level is always safe."""
        order = self.order(remaining)
        starts = play(remaining, remaining.worst, order, remaining.worst.fallback)[1]
        timely = (task for task, start in zip(order, starts, strict=True) if start <= remaining.worst.opens)
        return next(filter(remaining.can_start, timely), None)

    def _candidates(self, remaining: RemainingWork, hint: Sequence[int]) -> Iterator[list[int]]:
        yield self.order(remaining)
        if remaining.slots > 1 or remaining.worst.held or remaining.leads:
            if hint:
                yield arranged(remaining, hint)
            yield from quick_orders(remaining, remaining.worst)


def arranged(remaining: RemainingWork, order: Sequence[int]) -> list[int]:
    """The pending tasks in an order that was made earlier; those it lacks come as late as they can."""
    pending = set(remaining.pending)
    known = [task for task in order if task in pending]
    if len(known) == len(pending) and not remaining.pools:  # A move to another cluster may add edges.
        return known
    place = dict.fromkeys(remaining.pending, len(known)) | {task: index for index, task in enumerate(known)}
    for task in reversed(remaining.pending):
        for parent in remaining.parents[task]:
            if parent in place:
                place[parent] = min(place[parent], place[task])
    return sorted(remaining.pending, key=place.__getitem__)
