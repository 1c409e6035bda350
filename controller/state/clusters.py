"""Where each of a run's named clusters stands: starting, ready, short of cores or lost."""

from collections.abc import Sequence

from paceline.controller.state.attempt import ends
from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import Cluster


class Clusters:
    """False for a pipeline that names none. `starting` has the moment at which each began to start."""

    def __init__(self, clusters: Sequence[Cluster]) -> None:
        self._start_ups = {cluster.name: cluster.start_up for cluster in clusters}
        self.names = list(self._start_ups)
        self.starting = dict.fromkeys(self.names, 0.0)
        self.lost: dict[str, str] = {}
        # While all the work waits for late inputs, no cluster has begun to start.
        self.deferred = False

    def __bool__(self) -> bool:
        return bool(self.names)

    def begin_starting(self, now: float) -> None:
        self.starting, self.deferred = dict.fromkeys(self.starting, now), False

    def lose(self, name: str, reason: str) -> None:
        self.starting.pop(name, None)
        self.lost.setdefault(name, reason)

    def opens(self, name: str, now: float) -> tuple[float, float]:
        """When it will be ready, usually and at worst. One that is overdue may take as long again."""
        if self.is_overdue(name, now):
            return (2 * now - self.starting[name],) * 2
        if name not in self.starting or not (start_up := self._start_ups[name]):
            return now, now
        return ends(now if self.deferred else self.starting[name], start_up.average, start_up.worst, now)

    def is_overdue(self, name: str, now: float) -> bool:
        start_up = self._start_ups[name]
        is_starting = name in self.starting and not self.deferred
        return is_starting and now > self.starting[name] + (start_up.worst if start_up else 0.0) + TOLERANCE

    def start_ups(self) -> list[tuple[float, float]]:
        """For each that is starting: when it began, and when it is due at worst."""
        timings = ((since, self._start_ups[name]) for name, since in self.starting.items())
        return (
            []
            if self.deferred
            else [(since, since + (each.worst if each else 0.0)) for since, each in timings]
        )
