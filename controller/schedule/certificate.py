"""The proof of the promise: an order in which all that is left fits at its worst, at the fallback levels.

It is given up only for another order that fits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from paceline.controller.schedule.schedules import fallback_end, longest_path_first, play, shortest
from paceline.controller.state.remaining import Outlook


class Certificate:
    def __init__(self) -> None:
        self._order: Sequence[int] = ()
        self.end = 0.0

    def order(self, outlook: Outlook) -> list[int]:
        return arranged(outlook, self._order)

    def search(self, outlook: Outlook) -> bool:
        """Like `cover`, but looks harder, and takes the shortest order found even if it does not fit."""
        orders = [shortest(outlook, outlook.worst), self.order(outlook)]
        self._order = min(orders, key=lambda order: round(fallback_end(outlook, outlook.worst, order), 9))
        self.end = fallback_end(outlook, outlook.worst, self._order)
        return outlook.fits(self.end)

    def cover(self, outlook: Outlook, hint: Sequence[int] = ()) -> bool:
        """Hold an order under which this outlook fits, if one is found. Otherwise nothing changes."""
        for order in self._candidates(outlook, hint):
            end = fallback_end(outlook, outlook.worst, order)
            if outlook.fits(end):
                self._order, self.end = order, end
                return True
        return False

    def covers_waiting(self, outlook: Outlook, hint: Sequence[int]) -> bool:
        """Whether it is safe to start nothing more until a running task ends."""
        ends = outlook.worst.ends.values()
        return bool(ends) and self.cover(
            replace(outlook, worst=replace(outlook.worst, opens=min(ends))), hint
        )

    def due(self, outlook: Outlook) -> int | None:
        """A task that the order starts at this moment. To start it at its fallback level is always safe."""
        order = self.order(outlook)
        starts = play(outlook, outlook.worst, order, outlook.worst.fallback)[1]
        timely = (task for task, start in zip(order, starts, strict=True) if start <= outlook.worst.opens)
        return next(filter(outlook.can_start, timely), None)

    def _candidates(self, outlook: Outlook, hint: Sequence[int]) -> Iterator[list[int]]:
        yield self.order(outlook)
        if outlook.slots > 1:
            if hint:
                yield arranged(outlook, hint)
            yield longest_path_first(outlook, outlook.worst, outlook.worst.fallback)


def arranged(outlook: Outlook, order: Sequence[int]) -> list[int]:
    """The pending tasks in an order made for an earlier outlook; those it lacks come as late as they can."""
    pending = set(outlook.pending)
    known = [task for task in order if task in pending]
    if len(known) == len(pending):
        return known
    place = dict.fromkeys(outlook.pending, len(known)) | {task: index for index, task in enumerate(known)}
    for task in reversed(outlook.pending):
        for parent in outlook.parents[task]:
            if parent in place:
                place[parent] = min(place[parent], place[task])
    return sorted(outlook.pending, key=place.__getitem__)
