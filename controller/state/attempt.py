"""One running attempt, and when it is expected to end."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.workload import Option

# What has passed its worst time is expected to need this much of its time so far again, usually and at worst.
OVERRUN_USUAL = 0.1
OVERRUN_WORST = 0.5
# A script cannot stop on the dot: it may pass its allowance by this share of it without remark.
ALLOWANCE_GRACE = 0.05
# The seconds that an early consumer may take to publish, once it is let, without remark.
PUBLISHING_GRACE = 5.0


@dataclass
class RunningAttempt:
    """`option` holds the times as they were given for the session's size, whatever the cluster's pace.

    Before `excused_until` it is not overrunning. An `early` one started while a parent ran, is hindered until
    that parent's attempt succeeds, and is `void` if it fails. With `session_lost`, its memory ports are
    gone.
    """

    option: Option
    began: float
    reason: str
    unhindered_from: float
    early: bool = False
    void: bool = False
    session_lost: bool = False
    under_way_from: float = math.inf
    allowance: float = -math.inf
    excused_until: float = -math.inf
    killed_for: Literal["timeout", "deadline", "abort", "upstream"] | None = None
    kill_reason: str = ""
    reported_overrun: bool = False

    @property
    def floor_end(self) -> float:
        """Its end at worst, if it takes no more rounds than it must."""
        return self.began + self.option.worst

    @property
    def worst_end(self) -> float:
        return max(self.floor_end, self.allowance)

    @property
    def due(self) -> float:
        """The last moment at which it is not overrunning."""
        return max(self.worst_end, self.excused_until, self.unhindered_from)

    @property
    def timeout_counts_from(self) -> float:
        return max(self.under_way_from, self.unhindered_from)

    def overruns(self, now: float) -> bool:
        return now > self.due + TOLERANCE

    def allow(self, until: float) -> None:
        """A shorter allowance leaves the excuse as it is: a round may have begun under the longer."""
        self.allowance = until
        self.excused_until = max(self.excused_until, until + ALLOWANCE_GRACE * (until - self.began))

    def release(self, now: float, handover: float) -> None:
        """Its producers have succeeded. Whatever it spent past its worst time is put down to waiting."""
        self.unhindered_from = now
        self.began = max(self.began, now + handover - self.option.worst)
        self.excused_until = max(self.excused_until, now + PUBLISHING_GRACE)

    def stretch(self, now: float, factor: float) -> None:
        """What it has still to do takes `factor` times as long."""
        elapsed = max(now - self.began, 0.0)
        average, worst = (
            seconds + max(seconds - elapsed, 0.0) * (factor - 1)
            for seconds in (self.option.average, self.option.worst)
        )
        self.option = replace(self.option, average=average, worst=worst)


def ends(began: float, average: float, worst: float, now: float) -> tuple[float, float]:
    """When something that is still going will end, usually and at worst."""
    elapsed = now - began
    if elapsed > worst + TOLERANCE:
        return now + elapsed * OVERRUN_USUAL, now + elapsed * OVERRUN_WORST
    latest = max(began + worst, now)
    return (began + average if elapsed <= average else (now + latest) / 2), latest
