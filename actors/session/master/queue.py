"""A session's wait for a master's executors: what the user is told of it, and when it is given up."""

from collections.abc import Callable

from paceline.actors.session.spec import Queued, SessionSpec
from paceline.controller.wording import duration
from paceline.system.clock import instant

# Even an idle cluster takes some seconds to start an executor.
USUAL_WAIT = 10.0
NO_EXECUTOR = "gave no executor in"


def waiting(order: SessionSpec, limit: float, why: str | None = None) -> str:
    return (
        f"Waiting for {order.settings.master} to give {order.size}, for up to {duration(round(limit))}"
        f"{f' ({why})' if why else ''}. The wait counts against the deadline."
    )


def given_up(order: SessionSpec, limit: float, why: str | None = None) -> str:
    holder = "the run's shared session or other work" if order.isolated else "other work"
    return (
        f"{order.settings.master} {NO_EXECUTOR} {duration(round(limit))}{f' ({why})' if why else ''}; "
        f"{holder} may be holding the cluster, or its hosts may be unable to reach this one "
        "(see spark.driver.host). `queue-timeout` sets how long to wait"
    )


class QueueWait:
    """The wait begins with the first call of `go_on`."""

    def __init__(self, order: SessionSpec, tell: Callable[[Queued], None]) -> None:
        self._order = order
        self._tell = tell
        self._began: float | None = None
        self._limit = 0.0
        self._told: set[str | None] = set()

    def go_on(self, why: str | None = None) -> None:
        """Raises TimeoutError once it has lasted too long. `why` is the cluster's own account."""
        if self._began is None:
            self._began, self._limit = instant(), self._order.queue_limit()
        waited = instant() - self._began
        if waited > self._limit:
            raise TimeoutError(given_up(self._order, self._limit, why))
        if waited > min(USUAL_WAIT, self._limit / 2) and why not in self._told:
            self._told.add(why)
            self._tell(Queued(waiting(self._order, self._limit, why), self._limit))
