"""Chooses what starts now, and at what level. No start is made that the certificate cannot cover."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from paceline.controller import wording
from paceline.controller.policies.base import Intent, Policy, shed
from paceline.controller.policies.best import Best
from paceline.controller.policies.jaber2017 import Published
from paceline.controller.schedule.certificate import Certificate
from paceline.controller.schedule.schedules import longest_path_first, path_lengths
from paceline.controller.schedule.slack import with_shares
from paceline.controller.state.remaining import Outlook
from paceline.controller.workload import Option, Workload

# How many ready tasks may be turned down at one event before only the certificate's own are tried.
PATIENCE = 3


@dataclass(frozen=True)
class Choice:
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
        return Published("safe")  # Never asked: each task has one level open to it.
    return (
        Best(len(workload.tasks), workload.deadline)
        if workload.policy == "best"
        else Published(workload.policy)
    )


class Dispatcher:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._policy: Policy = _policy_of(workload)
        self.certificate = Certificate()

    def certify(self, outlook: Outlook) -> bool:
        """Search for the first certificate. Whether it fits is whether the promise holds."""
        if outlook.optional and self.certificate.search(outlook):
            return True
        return self.certificate.search(outlook.required())

    def decide(self, outlook: Outlook, *, may_start: bool, untimed: Sequence[str]) -> Decision:
        if not self._workload.paced:
            return self._unpaced(outlook, may_start)
        limit = wording.limit(self._workload)
        required = outlook.required()
        if not self._covers(outlook, required):
            if may_start and not untimed and (starts := self._quicker_than_lowest(required)):
                return Decision(starts, required.pending)
            order = longest_path_first(required, required.usual, required.usual.fallback)
            if outlook.slots == 1:
                order = list(required.pending)
            return self._hurry(required, order, may_start, f"even the lowest levels may not meet {limit}")
        if untimed:
            kept = outlook.without(shed(outlook, self.certificate, ()))
            why = f"there are no times for {wording.names(untimed)}, so none of {limit} can be spared"
            return self._hurry(kept, self._by_path(kept), may_start, why)
        outlook = with_shares(outlook, self.certificate)
        intent = self._policy.intend(outlook, self.certificate)
        return Decision(list(self._starts(outlook, intent)) if may_start else [], intent.order)

    def _covers(self, outlook: Outlook, required: Outlook) -> bool:
        # Trying the whole first keeps the optional tasks' places in an order that already fits.
        return (bool(outlook.optional) and self.certificate.cover(outlook)) or self.certificate.cover(
            required
        )

    def _quicker_than_lowest(self, outlook: Outlook) -> list[Choice]:
        """Where a higher level takes less time than the lowest, it may fit though the lowest does not."""
        dips = (
            task
            for task in filter(outlook.can_start, outlook.pending)
            if any(option.worst < outlook.worst.fallback[task] for option in outlook.options[task])
        )
        intent = Intent(outlook.pending)
        if not (found := self._first_covered(outlook, intent, islice(dips, PATIENCE), set())):
            return []
        first = Choice(found[0], found[1].level, self._reason(outlook, *found))
        return [first, *self._starts(outlook.starting(*found), intent)]

    def _unpaced(self, outlook: Outlook, may_start: bool) -> Decision:
        policy = self._workload.policy
        why = f"the policy is {policy}" if policy.startswith("fixed") else "there is no deadline"
        return self._hurry(outlook, self._by_path(outlook), may_start, why)

    def _by_path(self, outlook: Outlook) -> list[int]:
        # A task with no times still counts for something, so that depth decides among such tasks.
        known = zip(outlook.tasks, outlook.usual.fallback, strict=True)
        lengths = path_lengths(outlook, [seconds if task.timed else 1.0 for task, seconds in known])
        return sorted(outlook.pending, key=lambda task: -lengths[task])

    def _hurry(self, outlook: Outlook, order: Sequence[int], may_start: bool, why: str) -> Decision:
        """Fill every slot, at the fallback levels."""
        starts = []
        early = [task for task in order if task in outlook.early]
        for position, task in enumerate([*order, *early] if may_start else ()):
            if outlook.can_start(task) if position < len(order) else outlook.can_start_early(task):
                option = outlook.options[task][0]
                starts.append(
                    Choice(task, option.level, f"{wording.level(outlook.tasks[task], option.level)}: {why}")
                )
                outlook = outlook.starting(task, option)
        return Decision(starts, order)

    def _starts(self, outlook: Outlook, intent: Intent) -> Iterator[Choice]:
        refused = set(intent.waiting)
        while len(outlook.usual.ends) < outlook.slots:
            ready = (task for task in intent.order if outlook.can_start(task))
            untried = (task for task in ready if task not in refused and task not in outlook.usual.ends)
            found = self._first_covered(outlook, intent, islice(untried, PATIENCE), refused)
            if not (found := found or self._overdue(outlook, intent) or self._early(outlook, intent)):
                return
            task, option = found
            yield Choice(task, option.level, self._reason(outlook, task, option))
            outlook = outlook.starting(task, option)

    def _first_covered(
        self, outlook: Outlook, intent: Intent, tasks: Iterable[int], refused: set[int]
    ) -> tuple[int, Option] | None:
        for task in tasks:
            for option in self._policy.preferences(outlook, self.certificate, task):
                if self.certificate.cover(
                    outlook.starting(task, option).without(intent.uncovered), intent.hint
                ):
                    return task, option
            refused.add(task)
        return None

    def _overdue(self, outlook: Outlook, intent: Intent) -> tuple[int, Option] | None:
        """A start that the certificate counts on, whatever the policy would like."""
        covered = outlook.without(intent.uncovered)
        if intent.waiting and self.certificate.covers_waiting(covered, intent.hint):
            return None
        task = self.certificate.due(covered)
        if task is None:
            return None
        return self._first_covered(outlook, intent, [task], set()) or (task, outlook.options[task][0])

    def _early(self, outlook: Outlook, intent: Intent) -> tuple[int, Option] | None:
        """A consumer of early outputs, for a slot that nothing else wants now."""
        tasks = filter(outlook.can_start_early, intent.order if outlook.early else ())
        return self._first_covered(outlook, intent, islice(tasks, PATIENCE), set())

    def _reason(self, outlook: Outlook, task: int, option: Option) -> str:
        options = outlook.options[task]
        if len(outlook.tasks[task].values) == 1:
            why = ""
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
        return (
            f"{wording.level(outlook.tasks[task], option.level)}{why}; at worst the run can still end at "
            f"{wording.end(self._workload, self.certificate.end)}, within {wording.limit(self._workload)}"
        )
