"""One running attempt, and when it is expected to end."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from paceline.controller.distribution import Distribution
from paceline.controller.progress.time_left import Forecast, TimeLeft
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
    _forecast: Forecast | None = None
    _revised: Distribution | None = None

    def __post_init__(self) -> None:
        self.started = self.began  # `release` moves only the latter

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

    def hear(self, left: TimeLeft | None, now: float) -> None:
        """The progress of an early one does not show its wait for its producers."""
        self._forecast = Forecast.after(now - self.began, left) if left and not self.early else None
        self._revised = None

    def foresee(self, forecast: Forecast) -> None:
        """In the place of what was heard, where the session's size has changed what that means."""
        self._forecast, self._revised = forecast, None

    def forecast(self, now: float) -> Forecast | None:
        """What its progress last said of its whole time, unless that has proved too short."""
        return self._forecast if self._forecast and now - self.began <= self._forecast.most else None

    def will_overrun(self, now: float) -> bool:
        forecast = self.forecast(now)
        return forecast is not None and self.began + forecast.least > self.due + TOLERANCE

    def slowdown(self, now: float) -> float:
        """How many times its average it is likely to take, as far as its progress shows."""
        forecast = self.forecast(now)
        return max(forecast.likely / self.option.average, 1.0) if forecast and self.option.average else 1.0

    def distribution(self, now: float) -> Distribution | None:
        """Its whole time, given how long it has run and its progress. None if nothing can be said."""
        whole = self.option.distribution
        if forecast := self.forecast(now):
            # Earlier runs are no guide to one that is clearly unlike them.
            self._revised = self._revised or forecast.revise(None if self.will_overrun(now) else whole)
            whole = self._revised
        return whole and whole.beyond(now - self.began)

    def revised_ends(self, usual: float, worst: float, now: float) -> tuple[float, float]:
        """Progress moves these only where it rules them out. `worst` never falls: a promise rests on it."""
        if not (forecast := self.forecast(now)):
            return usual, worst
        least, likely, most = (self.began + each for each in (forecast.least, forecast.likely, forecast.most))
        likely = likely if likely >= now else (now + most) / 2
        if self.will_overrun(now):
            return likely, most
        return usual if least <= usual <= most else min(likely, worst), worst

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
        whole = self.option.distribution and self.option.distribution.beyond(elapsed)
        distribution = whole and whole.scaled(factor, elapsed * (1 - factor))
        self.option = replace(self.option, average=average, worst=worst, distribution=distribution)
        self.hear(None, now)


def ends(began: float, average: float, worst: float, now: float) -> tuple[float, float]:
    """When something that is still going will end, usually and at worst."""
    elapsed = now - began
    if elapsed > worst + TOLERANCE:
        return now + elapsed * OVERRUN_USUAL, now + elapsed * OVERRUN_WORST
    latest = max(began + worst, now)
    return (began + average if elapsed <= average else (now + latest) / 2), latest
