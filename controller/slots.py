"""How many applications may run at once."""

from paceline.controller.timing import Conditions
from paceline.dsl.pipeline import Settings

FEWEST_DEFAULT_SLOTS = 2
MOST_DEFAULT_SLOTS = 8
# How many transfers may copy to one cluster at once. They take none of its own slots.
TRANSFER_SLOTS = 4


def slots_of(settings: Settings, conditions: Conditions, cluster: str = "") -> int:
    """On one named cluster, or on the only one."""
    by_default = min(max(conditions.on(cluster).cores or 0, FEWEST_DEFAULT_SLOTS), MOST_DEFAULT_SLOTS)
    if not cluster:
        return settings.slots or by_default
    own = settings.clusters[cluster].slots or by_default
    return min(own, settings.slots or own)


def transfer_pool(cluster: str) -> str:
    return f"to {cluster}"
