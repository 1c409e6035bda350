"""`safe`, `simple` and `mixed` (Jaber et al., CLOSER 2017), with each sum widened to a schedule.

On a chain a schedule's length is the sum of its times, so there these are the published formulas.
The term that all three share, the worst case of this level and then of the lowest, is the certificate.
"""

from collections.abc import Iterator

from paceline.controller.policies.base import Intent, shed
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.graph import lay_out
from paceline.controller.schedule.schedules import play
from paceline.controller.state.remaining import RemainingWork
from paceline.controller.workload import Option

_TESTS = {
    "safe": "leaves time for the rest at their lowest levels",
    "simple": "the rest could also run at, on average",
    "mixed": "the rest could also run at, with room for any of them to take its worst time",
}


class Jaber2017:
    def __init__(self, name: str) -> None:
        self.rationale = f"is the highest that {_TESTS[name]} (policy {name})"
        self._name = name
        self._left_out: frozenset[int] = frozenset()

    def intend(self, remaining: RemainingWork, certificate: Certificate) -> Intent:
        self._left_out = shed(remaining, certificate, self._left_out)
        return Intent(certificate.order(remaining.without(self._left_out)), self._left_out)

    def preferences(self, remaining: RemainingWork, certificate: Certificate, task: int) -> Iterator[Option]:
        kept = remaining.without(self._left_out)
        lowest, *higher = remaining.options[task]
        for option in reversed(higher):
            if self._name == "safe" or self._sustains(kept.starting(task, option), certificate, option.level):
                yield option
        yield lowest

    def _sustains(self, remaining: RemainingWork, certificate: Certificate, level: int) -> bool:
        """Whether everything pending could run at this level too, or at its nearest."""
        order = certificate.order(remaining)
        averages, worsts = [0.0] * len(remaining.tasks), [0.0] * len(remaining.tasks)
        for task in order:
            options = remaining.options[task]
            nearest = options[min(max(level - options[0].level, 0), len(options) - 1)]
            averages[task], worsts[task] = nearest.average, nearest.worst
        if not remaining.fits(play(remaining, remaining.usual, order, averages)[0]):
            return False
        if self._name == "simple":
            return True
        network, starts = lay_out(remaining, remaining.usual, order, averages)
        tails = network.tails(remaining.worst.fallback)
        return remaining.fits(max((starts[task] + worsts[task] + tails[task] for task in order), default=0.0))
