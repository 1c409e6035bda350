"""Adds executors to a RayDP session.

RayDP adds as many as a request exceeds those that have registered, and forgets those that are on their way.
So a request is made only for the ones that Ray does not know of either.
"""

import ray

from paceline.actors.spark.host import Host

_ACTOR_PREFIX = "raydp-executor-"


def add_missing_executors(session: Host) -> None:
    """An executor that waits for room shows Ray's autoscaler that a node is needed."""
    wanted, active = session.wanted_executors(), session.executors()
    if wanted > active:
        names = ray.util.list_named_actors()
        known = max(sum(name.startswith(_ACTOR_PREFIX) for name in names), active)
        if wanted > known:
            session.request_executors(active + wanted - known)
