"""A first placement for a graph of any size, after HEFT (Topcuoglu, Hariri and Wu, 2002).

It takes the tasks with the longest paths first, and puts each where it would end soonest, transfers included.
"""

from collections.abc import Callable, Mapping, Sequence
from heapq import heapify, heapreplace
from statistics import fmean

from paceline.controller.placement.prospects import usual_seconds
from paceline.controller.schedule.schedules import path_lengths
from paceline.controller.state.remaining import RemainingWork
from paceline.controller.workload import Option, Site


def earliest_finish(
    remaining: RemainingWork,
    open_sites: Mapping[int, Sequence[Site]],
    opens: Mapping[str, float],
    copies: Callable[[Site], Mapping[int, float]],
    level: Callable[[Sequence[Option]], Option],
) -> dict[int, str]:
    """A cluster for each task in `open_sites`. `opens` is when each cluster will be ready.

    `copies` gives the seconds of the transfers that a site still needs, and `level` picks a task's level.
    """
    tasks, now = remaining.tasks, remaining.usual.opens
    ends = dict(remaining.usual.ends)
    free = {name: _free_slots(remaining, name, moment) for name, moment in opens.items()}

    def seconds(site: Site) -> float:
        return usual_seconds(level(site.options), site.timed)

    def ready(task: int) -> float:
        parents = (each for each in remaining.parents[task] if not tasks[each].is_transfer)
        return max((ends.get(each, now) for each in parents), default=now)

    def copied(site: Site) -> dict[int, float]:
        return {each: ends.get(each, ready(each) + length) for each, length in copies(site).items()}

    def end(task: int, site: Site) -> float:
        running = (ends[each] for each in site.transfers if each in ends)
        return max(ready(task), free[site.cluster][0], *copied(site).values(), *running) + seconds(site)

    means = [0.0] * len(tasks)
    for task, sites in open_sites.items():
        means[task] = fmean(map(seconds, sites))
    lengths = path_lengths(remaining, means)
    placement = {}
    for task in sorted(open_sites, key=lambda task: (-lengths[task], task)):
        site = min(open_sites[task], key=lambda site: end(task, site))
        ends[task], placement[task] = end(task, site), site.cluster
        ends |= copied(site)
        heapreplace(free[site.cluster], ends[task])
    return placement


def _free_slots(remaining: RemainingWork, cluster: str, opens: float) -> list[float]:
    taken = [end for task, end in remaining.usual.ends.items() if remaining.tasks[task].pool == cluster]
    free = [*taken, *[opens] * (remaining.pools[cluster] - len(taken))]
    heapify(free)
    return free
