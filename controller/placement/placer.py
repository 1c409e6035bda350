"""Decides the cluster of each pending application, and decides again as the run goes.

A placement whose worst case fits the deadline is given up only for another that fits.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from paceline.controller import wording
from paceline.controller.messages import Instruction, Warn
from paceline.controller.placement.earliest_finish import earliest_finish
from paceline.controller.placement.prospects import Prospect, prospect_of
from paceline.controller.placement.search import Placement, Search
from paceline.controller.placement.transfers import Transfers
from paceline.controller.policies.sweeps import most_valuable
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.state.outcomes import Outcomes
from paceline.controller.state.run_state import RunState
from paceline.controller.workload import Site

# Counted in tasks planned: what one search may spend, and what each event pays towards the next search.
SEARCH_WORK = 1500
TASKS_PER_EVENT = 120
FEWEST_TRIALS = 5
# A move must cut this share of the time left, or noise would move steps to and fro and waste their copies.
LEAST_GAIN = 0.02


class Placer:
    """Make it once the stored results are settled."""

    def __init__(self, state: RunState, outcomes: Outcomes) -> None:
        self._state = state
        self._outcomes = outcomes
        self.transfers = Transfers(state, outcomes)
        self._savings = 0
        # While it is set, the present placement has nothing to be said for it.
        self._unplaced = True

    def update(self) -> Iterator[Instruction]:
        """Call after anything is settled or put back, and before the remaining work is looked at."""
        state = self._state
        if state.clusters.lost or state.broken:
            yield from self._leave_closed_sites()
        self.transfers.link()
        yield from self.transfers.stop_unneeded()

    def place(self, now: float, certificate: Certificate, *, safest: bool = False) -> None:
        """Follow it with `update`. After a move, `certificate` has an order for the new graph.

        With `safest`, all that counts is how soon the worst case ends.
        """
        state = self._state
        self._savings += TASKS_PER_EVENT
        if not self._unplaced and self._savings < FEWEST_TRIALS * len(state.pending):
            return
        sites = {task: self._open_sites(task) for task in state.pending if task not in state.transfers}
        movable = [task for task, each in sites.items() if len(each) > 1]
        work = SEARCH_WORK if self._unplaced else min(self._savings, SEARCH_WORK)
        unplaced, self._unplaced, self._savings = self._unplaced, False, 0
        if not movable:
            return

        def judge(placement: Placement, start: Certificate | None = None, thorough: bool = False) -> Prospect:
            self._apply(movable, placement)
            found = prospect_of(state.remaining(now), state.workload.paced, start or Certificate(), thorough)
            if not found.covered or state.workload.deadline is None:
                return found
            return replace(found, exposed=sum(state.clusters.is_overdue(each, now) for each in placement))

        present = tuple(state.tasks[task].cluster for task in movable)
        standing = None if unplaced else judge(present, certificate)
        seeds = [present, *self._seeds(movable, sites, now)]
        choices = [[site.cluster for site in sites[task]] for task in movable]
        search = Search(choices, self._neighbours(movable), judge)
        trials = work // len(state.pending)
        best, prospect = next(iter(search.ranked(seeds, lambda each: each.merit, trials).items()))
        if not (prospect.covered or (standing and standing.covered)):
            # The promise rests on a harder search for an order than each placement can be given.
            safe = next(iter(search.ranked(seeds, lambda each: each.safety, trials)))
            if (certified := judge(safe, thorough=True)).covered or safest:
                best, prospect = safe, certified
        if standing and (best == present or not _is_worth_moving(standing, prospect)):
            self._apply(movable, present)
        else:
            self._apply(movable, best)
            certificate.adopt(prospect.certificate)

    def explain(self, task: int) -> str:
        """The words before the reason for a start. Empty if the application never had a choice."""
        own = self._state.tasks[task]
        if len(own.sites) < 2:
            return ""
        if len(self._open_sites(task)) > 1:
            return f"on {own.cluster}, which suits the run best: "
        others = (
            self._why_closed(site) or f"it has no times on {site.cluster}"
            for site in own.sites
            if site.cluster != own.cluster
        )
        return f"on {own.cluster}, since {' and '.join(others)}: "

    def _apply(self, movable: Sequence[int], placement: Placement) -> None:
        for task, cluster in zip(movable, placement, strict=True):
            self._state.move(task, cluster)
        self.transfers.link()

    def _open_sites(self, task: int) -> list[Site]:
        """A cluster where it has no times is a last resort."""
        sites = [site for site in self._state.tasks[task].sites if not self._why_closed(site)]
        return [site for site in sites if site.timed] or sites

    def _why_closed(self, site: Site) -> str | None:
        if site.cluster in self._state.clusters.lost:
            return f"{site.cluster} is lost"
        transfer = self.transfers.failed_for(site)
        return None if transfer is None else f"{self._state.tasks[transfer].id} failed"

    def _leave_closed_sites(self) -> Iterator[Instruction]:
        state = self._state
        moved: dict[str, list[str]] = {}
        for task in list(state.pending):
            own = state.tasks[task]
            site = own.site_on(own.cluster)
            if task in state.transfers or task not in state.pending or not (why := self._why_closed(site)):
                continue
            if sites := self._open_sites(task):
                state.move(task, sites[0].cluster)
                moved.setdefault(why, []).append(own.id)
                self._unplaced = True
            elif site.cluster in state.clusters.lost:
                reasons = (self._why_lost(each) for each in own.sites)
                yield from self._outcomes.strand(task, "; ".join(reasons))
            elif (transfer := self.transfers.failed_for(site)) is not None:
                yield from self._outcomes.deprive(task, transfer)
        for why, names in moved.items():
            yield Warn("cluster", f"{why}, so {wording.names(names)} will run on another cluster")

    def _why_lost(self, site: Site) -> str:
        reason = self._state.clusters.lost.get(site.cluster)
        return f"{self._why_closed(site)}{f': {reason}' if reason else ''}"

    def _seeds(
        self, movable: Sequence[int], sites: Mapping[int, Sequence[Site]], now: float
    ) -> Iterator[Placement]:
        """The earliest finish at the fallback levels and at the best, and all that can on one cluster."""
        state = self._state
        remaining = state.remaining(now)
        opens = {
            name: max(state.clusters.opens(name, now)[0], remaining.usual.opens)
            for name in state.clusters.names
        }
        for level in (lambda options: options[0], most_valuable):
            found = earliest_finish(remaining, sites, opens, self.transfers.seconds_left, level)
            yield tuple(found[task] for task in movable)
        for name in state.clusters.names:
            own = ([site.cluster for site in sites[task]] for task in movable)
            yield tuple(name if name in names else names[0] for names in own)

    def _neighbours(self, movable: Sequence[int]) -> list[tuple[int, int]]:
        position = {task: index for index, task in enumerate(movable)}
        tasks = self._state.tasks
        return [
            (position[each], position[task])
            for task in movable
            for each in tasks[task].parents
            if each in position
        ]


def _is_worth_moving(present: Prospect, other: Prospect) -> bool:
    if present.merit[:-1] != other.merit[:-1]:
        return other.merit > present.merit
    return other.cost < present.cost * (1 - LEAST_GAIN)
