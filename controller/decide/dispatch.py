"""Chooses what starts now, and at what level. No start is made that the certificate cannot cover."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, islice

from paceline.controller import wording
from paceline.controller.decide.path_order import PathOrder
from paceline.controller.decide.rescue import likely_end
from paceline.controller.decide.untimed import Reserve, unbounded
from paceline.controller.placement.transfers import without_futile
from paceline.controller.policies.base import Intent, Policy, shed
from paceline.controller.policies.best import Best
from paceline.controller.policies.chain import ChainSolver
from paceline.controller.policies.jaber2017 import Jaber2017
from paceline.controller.policies.risk.policy import AtRisk
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import RUN, by_deadline, ends_in, longest_path_first
from paceline.controller.schedule.slack import level_in_slack, with_shares
from paceline.controller.state.remaining import RemainingWork, with_descendants
from paceline.controller.workload import LEFT, Option, Workload

# How many ready tasks may be turned down at one event before only the certificate's own are tried.
PATIENCE = 3


@dataclass(frozen=True)
class Choice:
    """Whatever pending work the task still waits for is to be dropped first."""

    task: int
    level: int
    reason: str


@dataclass(frozen=True)
class Decision:
    """`wanted` lists the pending tasks that are meant to run, in about the order they will start."""

    starts: Sequence[Choice]
    wanted: Sequence[int]


def _policy_of(workload: Workload) -> Policy:
    if workload.deadline is None or not workload.paced:
        return Jaber2017("safe")  # Never asked: each task has one level open to it.
    return (
        Best(ChainSolver(len(workload.tasks), workload.deadline))
        if workload.policy == "best"
        else Jaber2017(workload.policy)
    )


class Dispatcher:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._policy = self._by_worst_case = _policy_of(workload)
        self.at_risk = AtRisk(workload) if workload.takes_risk else None
        self.certificate = Certificate()
        self._reserve = Reserve()
        self._path_order = PathOrder()
        self._untimed: Sequence[str] = ()

    def certify(self, remaining: RemainingWork) -> bool:
        """Search for the first certificate. Whether it fits is whether the promise holds."""
        if remaining.optional and self.certificate.search(remaining):
            return True
        return self.certificate.search(remaining.required())

    def is_within_risk(self, required: RemainingWork) -> bool:
        """Whether the lowest levels are safe enough, since measured times seldom all run long together."""
        if not (self.at_risk and required.has_measured_times()):
            return False
        return self.at_risk.least_chance(required, self.certificate) <= self._workload.risk

    def decide(self, remaining: RemainingWork, *, may_start: bool) -> Decision:
        if not self._workload.paced:
            return self._unpaced(remaining, may_start)
        if remaining.pools and not (remaining := without_futile(remaining, self.certificate)).pending:
            return Decision([], [])
        left = unbounded(remaining, (*remaining.usual.ends, *remaining.pending))
        untimed = self._untimed = [remaining.tasks[task].id for task in left]
        if self.at_risk and (view := self.at_risk.planning_view(remaining, self.certificate)):
            self._policy = self.at_risk
            return self._as_intended(view, may_start)
        self._policy = self._by_worst_case
        limit = wording.limit(self._workload)
        required = remaining.required()
        if not self._covers(remaining, required):
            if may_start and not untimed and (starts := self._quicker_than_lowest(required)):
                return Decision(starts, required.pending)
            order = longest_path_first(required, required.usual, required.usual.fallback)
            if remaining.slots == 1:
                order = list(required.pending)
            order = by_deadline(required, order)
            late = wording.lateness(self._workload)
            why = "no time is left" if late else f"even the lowest levels may not meet {limit}"
            is_choosy = self._workload.policy == "best" and not untimed and remaining.slots > 1
            is_choosy = is_choosy and may_start and required.fits(likely_end(required, self.certificate))
            return self._hurry(required, order, may_start, why, use_slack=is_choosy)
        if untimed and all(len(remaining.options[task]) == 1 for task in remaining.pending):
            kept = remaining.without(shed(remaining, self.certificate, ()))
            return self._by_path(kept, may_start, f"there are no times for {wording.names(untimed)}")
        return self._as_intended(with_shares(remaining, self.certificate), may_start)

    def _as_intended(self, remaining: RemainingWork, may_start: bool) -> Decision:
        if untimed := self._untimed:
            remaining = self._reserve.applied(remaining, self.certificate)
        intent = self._policy.intend(remaining, self.certificate)
        if remaining.awaiting or untimed:  # No slot is kept idle for what may come at any time, or never.
            intent = replace(intent, waiting=())
        if rushed := remaining.rushed:
            order = sorted(intent.order, key=lambda task: task not in rushed)
            intent = replace(intent, order=order, waiting=set(intent.waiting) - rushed.keys())
        return Decision(list(self._starts(remaining, intent)) if may_start else [], intent.order)

    def _covers(self, remaining: RemainingWork, required: RemainingWork) -> bool:
        # Trying the whole first keeps the optional tasks' places in an order that already fits.
        return (bool(remaining.optional) and self.certificate.cover(remaining)) or self.certificate.cover(
            required
        )

    def _quicker_than_lowest(self, remaining: RemainingWork) -> list[Choice]:
        """Where a higher level takes less time than the lowest, it may fit though the lowest does not."""
        dips = (
            task
            for task in filter(remaining.can_start, remaining.unblocked(remaining.pending))
            if any(option.worst < remaining.worst.fallback[task] for option in remaining.options[task])
        )
        intent = Intent(remaining.pending)
        if not (found := self._first_covered(remaining, intent, islice(dips, PATIENCE), set())):
            return []
        first = Choice(found[0], found[1].level, self._reason(remaining, *found))
        return [first, *self._starts(remaining.starting(*found), intent)]

    def _unpaced(self, remaining: RemainingWork, may_start: bool) -> Decision:
        policy = self._workload.policy
        why = f"the policy is {policy}" if policy.startswith("fixed") else "there is no deadline"
        return self._by_path(remaining, may_start, why)

    def _by_path(self, remaining: RemainingWork, may_start: bool, why: str) -> Decision:
        decision = self._hurry(remaining, self._path_order.of(remaining), may_start, why)
        self._path_order.note_starts(choice.task for choice in decision.starts)
        return decision

    def _hurry(
        self,
        remaining: RemainingWork,
        order: Sequence[int],
        may_start: bool,
        why: str,
        *,
        use_slack: bool = False,
    ) -> Decision:
        """Fill every slot, at the fallback levels, or with `use_slack` at any that adds no risk.

        A slot stays idle only where that keeps the promise for an application's deadline.
        """
        starts = []
        guarded = may_start and self._workload.paced and bool(remaining.due) and self._keeps_due(remaining)

        def start(task: int, option: Option) -> RemainingWork:
            reason = (
                f": {why}" if option is remaining.options[task][0] else " delays nothing that may be late"
            )
            if not self._workload.limits(remaining.tasks[task]):
                reason = ": it has no deadline"
            reason = wording.level(remaining.tasks[task], option.level) + reason
            starts.append(Choice(task, option.level, why if option.level == LEFT else reason))
            return remaining.starting(task, option)

        early = [task for task in order if task in remaining.early] if remaining.early else []
        turns = chain(
            ((task, False) for task in remaining.unblocked(order)), ((task, True) for task in early)
        )
        for task, is_early in turns if may_start else ():
            if len(remaining.usual.ends) >= remaining.slots:
                break
            if remaining.can_start_early(task) if is_early else remaining.can_start(task):
                option = remaining.options[task][0]
                if use_slack and not is_early:
                    option = level_in_slack(remaining, order, task)
                if not guarded or self._keeps_due(remaining.starting(task, option)):
                    remaining = start(task, option)
        while guarded and (due := self._cannot_wait(remaining, remaining)) is not None:
            remaining = start(due, remaining.options[due][0])
        return Decision(starts, order)

    def _keeps_due(self, remaining: RemainingWork) -> bool:
        return self.certificate.cover(remaining.without_run_deadline())

    def _cannot_wait(
        self, remaining: RemainingWork, covered: RemainingWork, intent: Intent | None = None
    ) -> int | None:
        task = self._due(remaining, covered, intent) if intent else self.certificate.due(covered)
        if task is None and remaining.awaiting and not (remaining.usual.ends or remaining.may_idle):
            return next(filter(remaining.can_start, covered.pending), None)
        return task

    def _starts(self, remaining: RemainingWork, intent: Intent) -> Iterator[Choice]:
        refused = set(intent.waiting)
        unwanted = remaining.optional.difference(intent.order) if remaining.ordering else ()
        while len(remaining.usual.ends) < remaining.slots:
            wanted = remaining.without(unwanted)
            ready = filter(wanted.can_start, wanted.unblocked(intent.order))
            untried = (task for task in ready if task not in refused and task not in remaining.usual.ends)
            found = self._first_covered(remaining, intent, islice(untried, PATIENCE), refused)
            if not (found := found or self._overdue(remaining, intent) or self._early(remaining, intent)):
                return
            task, option = found
            yield Choice(task, option.level, self._reason(remaining, task, option))
            dropped = remaining.ahead_of(task)
            refused |= with_descendants(remaining.tasks, dropped)
            remaining = remaining.without(dropped).starting(task, option)

    def _first_covered(
        self, remaining: RemainingWork, intent: Intent, tasks: Iterable[int], refused: set[int]
    ) -> tuple[int, Option] | None:
        for task in tasks:
            left = remaining.without(remaining.ahead_of(task))
            for option in self._policy.preferences(left, self.certificate, task):
                if self.certificate.cover(left.starting(task, option).without(intent.uncovered), intent.hint):
                    return task, option
            refused.add(task)
        return None

    def _overdue(self, remaining: RemainingWork, intent: Intent) -> tuple[int, Option] | None:
        """A start that the certificate counts on, whatever the policy would like."""
        covered = remaining.without(intent.uncovered)
        if intent.waiting and self.certificate.covers_waiting(covered, intent.hint):
            return None
        if (task := self._cannot_wait(remaining, covered, intent)) is None:
            return None
        return self._first_covered(remaining, intent, [task], set()) or (task, remaining.options[task][0])

    def _due(self, remaining: RemainingWork, covered: RemainingWork, intent: Intent) -> int | None:
        """Wanted optional work that a task waits for is not dropped while there is room for both."""
        uncovered = set(intent.uncovered)
        while (task := self.certificate.due(covered)) is not None:
            if not (ahead := remaining.ahead_of(task) & uncovered) or ahead.isdisjoint(intent.order):
                break
            for spared in (uncovered.intersection(intent.order), ahead.intersection(intent.order)):
                if self.certificate.cover(covered := remaining.without(uncovered - spared), intent.hint):
                    uncovered -= spared
                    break
            else:
                break
        return task

    def _early(self, remaining: RemainingWork, intent: Intent) -> tuple[int, Option] | None:
        """A consumer of early outputs, for a slot that nothing else wants now."""
        tasks = filter(remaining.can_start_early, intent.order if remaining.early else ())
        return self._first_covered(remaining, intent, islice(tasks, PATIENCE), set())

    def _why_left(self, remaining: RemainingWork, task: int) -> str:
        limit = wording.limit(self._workload)
        starts = (remaining.starting(task, each).required() for each in remaining.options[task][1:2])
        if any(map(copy(self.certificate).cover, starts)):
            return f"the time within {limit} is worth more to the rest of the run"
        return f"there is no room for it within {limit}"

    def _reason(self, remaining: RemainingWork, task: int, option: Option) -> str:
        if option.level == LEFT:
            return self._why_left(remaining, task)
        options = [each for each in remaining.options[task] if each.level != LEFT]
        if len(remaining.tasks[task].values) == 1:
            why = ""
        elif not remaining.tasks[task].timed:
            why = ", since it has no times"
        elif len(options) == 1:
            why = " is the only one open to it"
        elif option.level == max(each.level for each in options):
            why = " fits"
        elif option.value >= max(each.value for each in options):
            why = " is worth as much as any higher one"
        elif option.level == min(each.level for each in options):
            why = " leaves the time that a higher one would take to the rest of the run"
        else:
            why = f" {self._policy.rationale}"
        chance = self.at_risk.take(task, option) if self.at_risk and self._policy is self.at_risk else None
        level = wording.level(remaining.tasks[task], option.level)
        if not self._workload.limits(remaining.tasks[task]):
            return f"{level}: it has no deadline"
        if task in remaining.rushed:
            late = remaining.tasks[remaining.rushed[task]]
            return f"{level}: even the lowest levels may not meet {wording.own_limit([late])}"
        if self._untimed:
            kept = f"time is kept for {wording.names(self._untimed)}, with no times to go on"
            return f"{level}{why}; {kept}"
        if self._policy is self.at_risk:
            risk = wording.risk(self._workload, chance)
            return f"{level}{why}{risk}"
        return f"{level}{why}{self._at_worst(remaining, task, option)}"

    def _at_worst(self, remaining: RemainingWork, task: int, option: Option) -> str:
        """How the start leaves the soonest deadline that bears on it."""
        workload, end = self._workload, self.certificate.end
        if remaining.due:
            started = remaining.starting(task, option).required()
            ends = ends_in(started, started.worst, self.certificate.order(started))
            end, served = ends[RUN], remaining.tasks[task].serves
            if served is not None and served in ends and served in remaining.leads:
                due = remaining.tasks[served]
                return (
                    f"; at worst {due.id} can still end at {wording.end(workload, ends[served])}, "
                    f"within its deadline of {wording.duration(due.deadline or 0.0)}"
                )
        if workload.run_deadline is None:
            return ""
        limit = wording.run_limit(workload)
        return f"; at worst the run can still end at {wording.end(workload, end)}, within {limit}"
