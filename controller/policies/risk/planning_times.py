"""Puts quantiles in the place of measured worst times, for the certificate and the search to plan with.

Many times seldom all run long together, so the fallback levels get a lower quantile than a level that is
chosen. Times that the user states are left as they are.
"""

from collections.abc import Sequence
from dataclasses import replace

from paceline.controller.state.remaining import RemainingWork
from paceline.controller.workload import Option

# An attempt that can be given up is planned to go on in this share of its runs, if it is not watched.
KEPT_SHARE = 0.5
# If it is watched: that share, and the part of its average time after which the others are given up.
KEPT_SHARE_WATCHED, NOTICED_AFTER = 0.8, 0.35


class PlanningTimes:
    def __init__(self, restart: float) -> None:
        self._restart = restart
        self._made: dict[tuple[int, float, float], tuple[Sequence[Option], Sequence[Option]]] = {}

    def applied(self, remaining: RemainingWork, fallback_share: float, chosen_share: float) -> RemainingWork:
        options, usual, worst = list(remaining.options), remaining.usual, remaining.worst
        averages, worsts = list(usual.fallback), list(worst.fallback)
        for task in remaining.pending:
            key = (task, fallback_share, chosen_share)
            if key not in self._made or self._made[key][0] is not options[task]:
                made = self._options(options[task], remaining.tasks[task].interruptible, *key[1:])
                self._made[key] = options[task], made
            options[task] = self._made[key][1]
            averages[task], worsts[task] = options[task][0].average, options[task][0].worst
        ends = {task: each.quantile(fallback_share) for task, each in remaining.running.items()}
        usual_ends = {task: min(usual.ends[task], end) for task, end in ends.items()}
        return replace(
            remaining,
            options=options,
            usual=replace(usual, fallback=averages, ends={**usual.ends, **usual_ends}),
            worst=replace(worst, fallback=worsts, ends={**worst.ends, **ends}),
        )

    def _options(
        self, options: Sequence[Option], interruptible: bool, fallback_share: float, chosen_share: float
    ) -> Sequence[Option]:
        fallback = options[0]
        if fallback.distribution is None:
            return options
        made = [_bounded(fallback, fallback.distribution.quantile(fallback_share))]
        rerun = self._restart + fallback.distribution.quantile(chosen_share)
        for option in options[1:]:
            assert option.distribution
            seconds = option.distribution.quantile(chosen_share)
            if interruptible and option.level > fallback.level:
                kept = option.distribution.quantile(KEPT_SHARE_WATCHED if option.watched else KEPT_SHARE)
                stop = NOTICED_AFTER * option.average if option.watched else kept
                seconds = min(seconds, max(kept, stop + rerun))
            made.append(_bounded(option, seconds))
        return tuple(made)


def _bounded(option: Option, worst: float) -> Option:
    return replace(option, average=min(option.average, worst), worst=worst)
