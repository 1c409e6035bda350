"""`best`, held to a risk of a miss and not to the worst case."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from paceline.controller.distribution import Distribution
from paceline.controller.policies.base import Intent
from paceline.controller.policies.best import TASKS_PER_EVENT, Best, chain_of, is_series, link_of
from paceline.controller.policies.chain import Link
from paceline.controller.policies.risk.chain import RiskSolver
from paceline.controller.policies.risk.planning_times import PlanningTimes
from paceline.controller.policies.risk.sampling import QUANTILES, Sampler
from paceline.controller.policies.risk.stopping import stopping_rules
from paceline.controller.policies.risk.valuation import (
    HOPELESS,
    Expectations,
    Outlook,
    Valuation,
    quicker_levels,
    risk_limit,
    shortfall,
)
from paceline.controller.schedule.certificate import Certificate, arranged
from paceline.controller.state.attempt import RunningAttempt
from paceline.controller.state.remaining import TOLERANCE, RemainingWork
from paceline.controller.workload import Option, Workload

# One start on a graph may add this share of the risk that the run has left.
SHARE_OF_A_START = 0.9
# So small a share of the risk needs no second thought.
NEGLIGIBLE = 0.02
# Work is not thrown away, nor an alarm set, for less than this share of the task's value.
LEAST_GAIN = 0.005


@dataclass(frozen=True)
class Review:
    """Of a running attempt: whether to `stop` it now, and else when to look again, if ever."""

    stop: bool = False
    again: float | None = None


class AtRisk:
    rationale = Best.rationale

    def __init__(self, workload: Workload) -> None:
        count, whole = len(workload.tasks), sum(max(task.values) for task in workload.tasks)
        self._risk = workload.risk
        self._restart = workload.restart
        # A miss costs all that the run can be worth, so a high risk is taken only where it pays.
        self._valuation = Valuation(whole, workload.restart)
        self._solver = RiskSolver(count, workload.deadline or 0.0, workload.risk, self._valuation)
        self._best = Best(self._solver)
        self._sampler = Sampler(count)
        self._times = PlanningTimes(workload.restart)
        self._in_series = False
        self._shares: tuple[float, float] | None = None
        self._savings = 0
        self._intent = Intent(())
        self._chances: dict[tuple[int, int], tuple[float, float]] = {}
        self._spent = 0.0
        self._priced: Sequence[Sequence[Option]] | None = None
        # Whatever ends by this moment leaves room for the rest, in every one of the latest draws.
        self._safe_until = -math.inf

    def least_chance(self, required: RemainingWork, certificate: Certificate) -> float:
        """Of a miss, at the fallback levels."""
        return self._sampler.ends(required, certificate.order(required)).chance_after(required.deadline)

    def planning_view(self, remaining: RemainingWork, certificate: Certificate) -> RemainingWork | None:
        """The remaining work with the times to plan by, its required part covered by the certificate.

        None if the worst case is to decide: no time is measured, or a miss is all but certain. It also
        decides where some task takes whatever time is spare, for as long as any is.
        """
        safe_until, self._safe_until = self._safe_until, -math.inf
        if not remaining.has_measured_times():
            return None
        left = (
            (remaining.tasks[task], remaining.worst.fallback[task])
            for task in (*remaining.usual.ends, *remaining.pending)
        )
        is_open_ended = any(task.elastic or not (task.timed or worst) for task, worst in left)
        if is_open_ended and certificate.cover(remaining.required()):
            return None
        self._in_series, self._chances = is_series(remaining), {}
        self._savings += TASKS_PER_EVENT
        if self._in_series:  # The solver weighs every risk itself.
            return self._covered(remaining, certificate, (0.0, 0.0))
        shares = self._shares if self._savings < len(remaining.pending) else None
        if shares and (view := self._covered(remaining, certificate, shares)):
            self._safe_until = safe_until
            return view
        self._savings = 0
        self._shares = self._fitting_shares(remaining.required(), certificate)
        return self._shares and self._covered(remaining, certificate, self._shares)

    def intend(self, remaining: RemainingWork, certificate: Certificate) -> Intent:
        self._intent = self._best.intend(remaining, certificate)
        return self._intent

    def preferences(self, remaining: RemainingWork, certificate: Certificate, task: int) -> Iterator[Option]:
        if not self._in_series:
            yield from self._within_risk(remaining, certificate, task)
            return
        later, options = [each for each in remaining.pending if each != task], remaining.options
        # The price is set at the first start, and again only if the times of what follows have changed.
        if self._priced is None or any(self._priced[each] is not options[each] for each in later):
            order = [task, *(each for each in arranged(remaining, self._best.series) if each != task)]
            left = remaining.deadline - remaining.usual.opens
            self._solver.hold_to(self._risk - self._spent, chain_of(remaining, order), left)
            self._priced = options
        for option in self._best.preferences(remaining, certificate, task):
            self._chances[task, option.level] = self._solver.chances[option.level], 0.0
            yield option

    def take(self, task: int, option: Option) -> float | None:
        """Call for each start. Tells the run's chance of a miss, if that was worked out."""
        chance, added = self._chances.get((task, option.level), (None, 0.0))
        self._spent += added
        return chance

    def review(
        self,
        remaining: RemainingWork,
        certificate: Certificate,
        task: int,
        attempt: RunningAttempt,
        now: float,
        *,
        optional: bool,
    ) -> Review:
        """Whether to give up an interruptible attempt, counting the chance to do so later."""
        lower = quicker_levels(remaining.options[task], attempt.option)
        whole = attempt.distribution(now)
        if (
            whole is None
            or not (lower or optional)
            or attempt.began + self._longest(whole) <= self._safe_until
        ):
            return Review()
        rest, dropped = self._outlooks(remaining, certificate, task, optional)
        valuation = self._solver.valuation
        if attempt.will_overrun(now):
            lower = [_slowed(option, attempt.slowdown(now)) for option in lower]
        rerun = valuation.rerun(lower, rest, dropped)
        assert rerun
        option, heard = attempt.option, attempt.forecast(now) is not None
        at_once = rerun(np.array([remaining.deadline - now - self._restart]))
        score, least = valuation.score(at_once)[0], LEAST_GAIN * option.value + TOLERANCE
        left = remaining.deadline - attempt.began
        if shortfall(valuation, whole, rest, left, score - option.value) <= least:
            return Review()  # Even to know its time now would gain nothing.
        rules = stopping_rules(whole, option.average, option.watched or heard, now - attempt.began, heard)
        scores = (
            rules.chances
            @ valuation.score(valuation.fates(rules, option.value, rest, np.array([left]), rerun))[:, 0]
        )
        if score > scores[0] + least and score >= scores.max() - TOLERANCE and at_once[0].imag < HOPELESS:
            return Review(stop=True)
        if scores.max() <= scores[0] + least:
            return Review()
        return Review(again=attempt.began + float(rules.moments[rules.moment_of[scores.argmax()]]))

    def _longest(self, distribution: Distribution) -> float:
        return distribution.quantile(1 - NEGLIGIBLE * self._risk)

    def _is_safe(self, remaining: RemainingWork, option: Option) -> bool:
        """Early in a large run most starts are, which saves playing the draws for each."""
        seconds = self._longest(option.distribution) if option.distribution else option.worst
        ends = (*remaining.worst.ends.values(), *map(self._longest, remaining.running.values()))
        return max((remaining.worst.opens + seconds, *ends)) <= self._safe_until

    def _outlooks(
        self, remaining: RemainingWork, certificate: Certificate, task: int, optional: bool
    ) -> tuple[Outlook, Outlook | None]:
        """For what follows a running task, and for what follows if that is dropped, should it be optional."""
        if len(remaining.usual.ends) == 1 and (not remaining.pending or is_series(remaining)):
            view = self._times.applied(remaining, 0.0, 0.0)
            rest = self._solver.outlook(chain_of(view, arranged(view, self._best.series)))
            rest = rest.needing(remaining.leads.get(task, 0.0))
            kept = view.without_descendants(task) if optional else view
            return rest, self._solver.outlook(
                chain_of(kept, arranged(kept, self._best.series))
            ) if optional else None
        required = remaining.required()
        rest = self._sampler.outlook(required, certificate.order(required), task)
        return rest, rest if optional else None

    def _covered(
        self, remaining: RemainingWork, certificate: Certificate, shares: tuple[float, float]
    ) -> RemainingWork | None:
        view = self._times.applied(remaining, *shares)
        return (
            view
            if (view.optional and certificate.cover(view)) or certificate.cover(view.required())
            else None
        )

    def _fitting_shares(
        self, required: RemainingWork, certificate: Certificate
    ) -> tuple[float, float] | None:
        """The quantile at which the fallback levels end as late as the risk allows, and one time's own."""
        ends = self._sampler.ends(required, certificate.order(required))
        floor = ends.chance_after(required.deadline)
        if not required.leads:
            self._safe_until = required.worst.opens + required.deadline - float(ends.drawn.max())
        if floor >= HOPELESS:
            return None
        share = 1 - float(risk_limit(self._risk, floor))
        end = min(float(np.quantile(ends.drawn, share)), required.deadline) + TOLERANCE
        # Where a stated time decides the end, every quantile fits.
        own = max(int(np.searchsorted(QUANTILES, 1 - self._risk + TOLERANCE)) - 1, 0)
        pooled = max(int(np.searchsorted(ends.at_quantiles, end)) - 1, 0)
        return QUANTILES[min(pooled, own)], QUANTILES[own]

    def _within_risk(self, remaining: RemainingWork, certificate: Certificate, task: int) -> Iterator[Option]:
        """Those of the plan's preferences that the draws bear out, the best first."""
        fallback, is_optional = remaining.options[task][0], task in remaining.optional
        link, floor = link_of(remaining, task), None
        scores: dict[Option, float] = {}
        for option in self._best.preferences(remaining, certificate, task):
            if option is fallback and not is_optional:
                continue
            expectation = self._of_start(remaining, certificate, task, link, option)
            chance = float(expectation[0].imag)
            if floor is None and chance > NEGLIGIBLE * self._risk:
                floor = self._floor(remaining, certificate, task, link)
            added = max(chance - floor, 0.0) if floor is not None else 0.0
            if added <= SHARE_OF_A_START * (self._risk - self._spent):
                self._chances[task, option.level] = chance, added
                scores[option] = float(self._valuation.score(expectation)[0])
            if added <= NEGLIGIBLE * self._risk and option in scores:
                break
        least = np.array([(0.0 if is_optional else fallback.value) + 1j * (floor or 0.0)])
        worthwhile = (
            option for option in scores if scores[option] >= self._valuation.score(least)[0] - TOLERANCE
        )
        yield from sorted(worthwhile, key=lambda option: -scores[option])
        if not is_optional:
            if floor is not None:
                self._chances[task, fallback.level] = floor, 0.0
            yield fallback

    def _floor(self, remaining: RemainingWork, certificate: Certificate, task: int, link: Link) -> float:
        if task not in remaining.optional:
            return float(self._of_start(remaining, certificate, task, link, link.options[0])[0].imag)
        return self.least_chance(remaining.required(), certificate)

    def _of_start(
        self, remaining: RemainingWork, certificate: Certificate, task: int, link: Link, option: Option
    ) -> Expectations:
        if self._is_safe(remaining, option):
            return np.array([option.value], dtype=complex)
        started, trial = remaining.starting(task, option).required(), copy(certificate)
        trial.cover(started, self._intent.hint)
        rest = self._sampler.outlook(started, trial.order(started), task)
        lower = quicker_levels(link.options, option)
        rerun = (
            self._valuation.rerun(lower, rest, rest if link.drop else None) if link.interruptible else None
        )
        return self._valuation.of_start(
            option, rest, np.array([remaining.deadline - remaining.worst.opens]), rerun
        )


def _slowed(option: Option, factor: float) -> Option:
    return replace(option, distribution=option.distribution and option.distribution.scaled(factor))
