"""Where each application stands: pending, running or settled."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from paceline.controller.decide.pace import Pace, stretched
from paceline.controller.distribution import Distribution
from paceline.controller.messages import ClusterLost, SessionLost, SessionReady, SessionResized, Settle
from paceline.controller.sizing.executors import Executors, at_size
from paceline.controller.slots import TRANSFER_SLOTS, transfer_pool
from paceline.controller.state.attempt import RunningAttempt, ends
from paceline.controller.state.clusters import Clusters
from paceline.controller.state.deadlines import Deadlines
from paceline.controller.state.early_starts import EarlyStarts
from paceline.controller.state.ordering import Ordering
from paceline.controller.state.remaining import RemainingWork, Scenario, with_descendants
from paceline.controller.state.running_ends import RunningEnds
from paceline.controller.workload import LEFT, Option, Workload

# A session with no cores at all is waiting for some; its times must stay finite.
LEAST_SHARE = 0.05


class RunState:
    """Tasks are known by position. `attempts` numbers the running attempt of each, or else its next.

    `finished` has the last good word of those that succeeded or were reused. While one is `refilling`, its
    entry in `tasks` has as children only those that wait for it. `filled` has the producers that have run
    in the present session, with the memory ports that they still hold. While `start_deferred`, all
    the work is behind those `awaiting` late inputs, and the session's start has not begun. Those `withheld`
    wait for the final result, and those that `may_rerun` in an improvement keep their memory inputs.

    Those `leavable` may still be left stale. Those `committed` will not run, each for its reason. `kept` are
    the finished tasks whose results this run has not replaced. On those, the levels in `unchanged` stand.

    A transfer's children are the pending tasks that wait for it. With none it is `idle`, and not pending.
    One that has failed for good is idle too, and has its error in `broken`.
    """

    def __init__(self, workload: Workload, attempts: list[int] | None = None) -> None:
        self.workload = workload
        self.tasks = tasks = [
            replace(each, children=()) if each.is_transfer else each for each in workload.tasks
        ]
        self.start_up = workload.start_up
        self.pending = dict.fromkeys(range(len(tasks)))
        self.running: dict[int, RunningAttempt] = {}
        self.attempts = attempts or [1] * len(tasks)
        self.prepared: set[int] = set()
        self.held: dict[int, float] = {}
        self.failures: Counter[int] = Counter()
        self.losses: Counter[int] = Counter()
        self.finished: dict[int, Settle] = {}
        self.filled: dict[int, set[int]] = {}
        self.refilling: set[int] = set()
        self.unfillable: set[int] = set()
        self.optional = {
            index
            for index, task in enumerate(tasks)
            if task.optional and workload.paced and workload.limits(task)
        }
        self.deadlines = Deadlines(workload)
        self.starting_since: float | None = 0.0
        self.awaiting = {index for index, task in enumerate(tasks) if task.awaits}
        self.withheld: set[int] = set()
        self.may_rerun: set[int] = set()
        self.start_deferred = bool(self.awaiting)
        self.parents = [list(task.parents) for task in tasks]
        self.ordering = Ordering(workload.tasks, self.parents)
        self._permitted: list[Sequence[Option]] = [task.options for task in tasks]
        self._pace = Pace()
        self._stretches: dict[str, float] = {}
        self.clusters = Clusters(workload.clusters if any(task.sites for task in tasks) else ())
        self.clusters.deferred = self.start_deferred
        self.transfers = frozenset(index for index, task in enumerate(tasks) if task.is_transfer)
        self.idle: set[int] = set()
        self.broken: dict[int, str] = {}
        self._arrived: set[int] = set()
        self._pools = {cluster.name: cluster.slots for cluster in workload.clusters}
        self._pools |= {transfer_pool(tasks[task].cluster): TRANSFER_SLOTS for task in self.transfers}
        # A limit that the pools keep anyway would only make orders look longer than they are.
        self._slots = len(tasks) + 1 if 0 < sum(self._pools.values()) <= workload.slots else workload.slots
        self._early = EarlyStarts(tasks, self.parents, self.running, self.attempts)
        self._options = list(self._permitted)
        self._averages = [options[0].average for options in self._options]
        self._worsts = [options[0].worst for options in self._options]
        self.leavable = {index for index, task in enumerate(tasks) if task.stale_level}
        self.unchanged = {index: task.unchanged for index, task in enumerate(tasks) if task.unchanged}
        self.committed: dict[int, str] = {}
        self.kept: set[int] = set()
        self.executors = workload.sizing and Executors(workload.sizing)
        for task in self.pending if self.executors else self.leavable:
            self.permit(task, self._permitted[task])

    def permit(self, task: int, options: Sequence[Option]) -> None:
        self._permitted[task] = options
        options = self.open_to(task)
        paced = tuple(
            self._pace.applied(self._sized(task, option), by_choice=option is not options[0])
            for option in options
        )
        self._options[task] = paced
        self._averages[task], self._worsts[task] = paced[0].average, paced[0].worst

    def _sized(self, task: int, option: Option) -> Option:
        if self.executors:
            return at_size(self.tasks[task], option, self.executors.basis)
        return stretched(option, self.stretch(task))

    def plan_for(self, executors: int) -> None:
        if self.executors and executors != self.executors.basis:
            self.executors.basis = executors
            for task in (*self.pending, *self.running):
                self.permit(task, self._permitted[task])

    def permitted(self, task: int) -> Sequence[Option]:
        return self._permitted[task]

    def open_to(self, task: int) -> Sequence[Option]:
        """The permitted levels, led by being left stale where that is weighed against them."""
        options, workload = self._permitted[task], self.workload
        is_weighed = task in self.leavable and workload.paced and workload.policy == "best"
        if not (task in self.committed or (is_weighed and self.tasks[task].timed)):
            return options
        no_time = options[0].distribution and Distribution.exactly(0.0)
        left = Option(LEFT, self.tasks[task].stale_value, 0.0, 0.0, distribution=no_time)
        return (
            (left,) if task in self.committed else (left, *(each for each in options if each.level != LEFT))
        )

    def recommit(self, committed: Mapping[int, str]) -> None:
        changed, self.committed = self.committed.keys() ^ committed.keys(), dict(committed)
        self.awaiting -= committed.keys()
        for task in changed:
            self.permit(task, self._permitted[task])
            if task not in committed and self.is_without_input(task):
                self.awaiting.add(task)

    def is_without_input(self, task: int) -> bool:
        return bool(self.tasks[task].awaits) and task not in self._arrived

    def is_unchanged(self, task: int, left: Collection[int] = ()) -> bool:
        """Whether its stored result stands, given that those `left` will not run either."""
        parents = (each for each in self.tasks[task].parents if self.tasks[each].selected)
        return task in self.unchanged and all(each in self.kept or each in left for each in parents)

    def stretch(self, task: int) -> float:
        """How many times as long it takes for the cores that its session has lost."""
        return self._stretches.get(self.tasks[task].pool, 1.0)

    def set_pace(self, pace: Pace) -> None:
        if pace != self._pace:
            self._pace = pace
            for task in (*self.pending, *self.running):
                self.permit(task, self._permitted[task])

    def _resize(self, share: float, now: float, cluster: str) -> None:
        before, after = self._stretches.get(cluster, 1.0), 1 / min(max(LEAST_SHARE, share), 1.0)
        self._stretches[cluster] = after
        for task, attempt in self.running.items():
            if self.tasks[task].pool == cluster:
                attempt.stretch(now, after / before)
        for task in (*self.pending, *self.running):
            self.permit(task, self._permitted[task])

    def offer(self, task: int, port: int) -> None:
        """A refill offers nothing: its files are not the ones that were published."""
        if task not in self.refilling and not self.running[task].session_lost:
            self._early.offer(task, port)

    def follow_session(
        self, event: SessionReady | SessionLost | SessionResized | ClusterLost, now: float
    ) -> None:
        match event:
            case SessionReady(cluster=""):
                self.starting_since, self.start_deferred = None, False
                if self.executors and self.executors.is_launched:
                    self.executors.open(now)
            case SessionReady():
                self.clusters.starting.pop(event.cluster, None)
            case SessionResized():
                self._resize(event.share, now, event.cluster)
            case SessionLost():
                self._lose_session(now, event.cluster)
            case ClusterLost():
                self.clusters.lose(event.cluster, event.reason)
                self._lose_session(now, event.cluster)

    def _lose_session(self, now: float, cluster: str) -> None:
        if self.executors:
            self.executors.lose(now)
        if not cluster:
            self.starting_since = now
        elif cluster not in self.clusters.lost:
            self.clusters.starting[cluster] = now
        for task in [each for each in self.filled if cluster in ("", self.tasks[each].cluster)]:
            del self.filled[task]
        for task, attempt in self.running.items():
            if self.tasks[task].in_session and cluster in ("", self.tasks[task].cluster):
                attempt.session_lost = True
                self._early.withdraw(task)

    def move(self, task: int, cluster: str) -> None:
        """The same levels stay open to it."""
        before, permitted = self.tasks[task], self._permitted[task]
        if cluster != before.cluster:
            self.tasks[task] = after = before.on(cluster)
            levels = {option.level for option in permitted}
            same = tuple(option for option in after.options if option.level in levels)
            if before.timed or after.timed:
                permitted = same if same and permitted is not before.options else after.options
            self.permit(task, permitted)

    def put_aside(self, transfer: int) -> None:
        del self.pending[transfer]
        self.idle.add(transfer)
        self.held.pop(transfer, None)
        self.awaiting.discard(transfer)

    def take_up(self, transfers: Sequence[int]) -> None:
        if transfers:
            self.idle.difference_update(transfers)
            self.pending = dict.fromkeys(sorted([*self.pending, *transfers]))
        for task in transfers:
            self.permit(task, self._permitted[task])
            if self.is_without_input(task):
                self.awaiting.add(task)

    def note_arrival(self, task: int) -> None:
        self._arrived.add(task)

    def waits_for_a_cluster(self) -> list[int]:
        starting = self.clusters.starting
        return [task for task in self.pending if self.tasks[task].pool in starting] if starting else []

    def reopen(self, task: int) -> None:
        """Puts a finished task back, to be refilled. That is worth nothing in itself."""
        level = self.finished[task].level
        assert level
        option = replace(self.workload.tasks[task].option_at(level), value=0.0)
        self.tasks[task] = replace(self.tasks[task], children=(), options=(option,))
        self.permit(task, (option,))
        self.refilling.add(task)
        self._put_back(task)

    def make_wait(self, consumers: Sequence[int], refill: int) -> None:
        """These, and no others, wait for the refill. It may be dropped only if each of them may."""
        before = self.tasks[refill].children
        if before != tuple(consumers):
            self._release_children(refill)
            self.tasks[refill] = replace(self.tasks[refill], children=tuple(consumers))
            for consumer in consumers:
                self.parents[consumer].append(refill)
        if consumers and self.optional.issuperset(consumers):
            self.optional.add(refill)
        else:
            self.optional.discard(refill)

    def early_consumers(self, task: int) -> list[int]:
        """The running tasks that rest on this one, directly or through each other."""
        if not any(child in self.running for child in self.tasks[task].children):
            return []
        return sorted(with_descendants(self.tasks, [task]).intersection(self.running) - {task})

    def release_consumers(self, task: int, now: float) -> None:
        """Call once the task has succeeded and is settled."""
        for child in self.tasks[task].children:
            if child in self.running and not self.parents[child]:
                self.running[child].release(now, self.workload.handover)

    def expire_back_offs(self, now: float) -> None:
        self.held = {task: until for task, until in self.held.items() if until > now}

    def start(self, task: int, level: int, now: float, reason: str) -> None:
        del self.pending[task]
        self.prepared.discard(task)
        if task in self.leavable and self.tasks[task].writes_in_place:
            self.leavable.remove(task)
            self.permit(task, self._permitted[task])
        option = next(option for option in self._permitted[task] if option.level == level)
        early = bool(self.parents[task])
        option = stretched(option, self.stretch(task))
        self.running[task] = RunningAttempt(option, now, reason, math.inf if early else now, early)
        if self.executors:
            self.executors.begin(task, self.tasks[task], self.running[task], now)
        self._early.note_start(task)

    def requeue(self, task: int, not_before: float) -> None:
        del self.running[task]
        self._early.withdraw(task)
        self._put_back(task)
        self.attempts[task] += 1
        self.held[task] = not_before

    def settle(self, task: int) -> None:
        self.pending.pop(task, None)
        if self.running.pop(task, None):
            self.attempts[task] += 1
        self.refilling.discard(task)
        self.held.pop(task, None)
        self.awaiting.discard(task)
        self.withheld.discard(task)
        self.leavable.discard(task)
        self.committed.pop(task, None)
        self.unchanged.pop(task, None)
        self._early.withdraw(task)
        self.prepared.discard(task)
        self._release_children(task)
        if task in self.transfers:
            self.idle.discard(task)
            self.tasks[task] = replace(self.tasks[task], children=())
        if self.ordering:
            self.ordering.settle(task, self.running, self.refilling)

    def untimed(self) -> list[str]:
        """Not the elastic ones, which take the time that they are given."""
        left = (self.tasks[task] for task in (*self.running, *self.pending) if task not in self.committed)
        return [task.id for task in left if not (task.timed or task.elastic)]

    def still_due(self) -> dict[int, float]:
        """A refill is not due: what it published stands."""
        left = (task for task in self.deadlines.due if task in self.pending or task in self.running)
        return {task: self.deadlines.due[task] for task in left if task not in self.finished}

    def still_hoped(self, remaining: RemainingWork) -> RemainingWork:
        """With the applications' deadlines as they were given, but none whose miss has been warned of."""
        if not self.deadlines:
            return remaining
        due = {task: at for task, at in self.still_due().items() if task not in self.deadlines.warned}
        return replace(remaining, due=due)

    def opens(self, now: float) -> tuple[float, float]:
        """When the session is up, usually and at worst."""
        if self.starting_since is None or not (start_up := self.start_up):
            return now, now
        return ends(
            now if self.start_deferred else self.starting_since, start_up.average, start_up.worst, now
        )

    def remaining(self, now: float, *, at_floor: bool = False) -> RemainingWork:
        """Changes nothing. A running elastic task ends with its allowance, unless `at_floor`."""
        held = {task: until for task, until in self.held.items() if until > now}
        held |= dict.fromkeys(self.awaiting | self.withheld, now)
        usual_opens, worst_opens = self.opens(now)
        if (executors := self.executors) and self.pending:
            usual_opens = executors.ready(executors.basis, usual_opens, worst=False)
            worst_opens = executors.ready(executors.basis, worst_opens, worst=True)
        usual, worst = RunningEnds(
            self.workload, self.running, self.parents, self.optional, self._pace, self._averages, self._worsts
        ).at(now, at_floor)
        usual_held, worst_held = self._with_start_ups(held, now) if self.clusters.starting else (held, held)
        due = {task: self.deadlines.put_off.get(task, moment) for task, moment in self.still_due().items()}
        options = self._options
        if rushed := self.deadlines.rushed:
            options = [
                each[:1] if task in rushed and task in self.pending else each
                for task, each in enumerate(options)
            ]
        return RemainingWork(
            due={task: moment for task, moment in due.items() if moment < math.inf},
            rushed=rushed,
            may_idle=now < self.deadlines.idle_until,
            tasks=self.tasks,
            slots=self._slots,
            deadline=math.inf if self.workload.deadline is None else self.workload.deadline,
            pending=list(self.pending),
            parents=self.parents,
            options=options,
            optional=frozenset(self.optional and self.optional.intersection(self.pending)),
            usual=Scenario(usual_opens, usual, self._averages, usual_held),
            worst=Scenario(worst_opens, worst, self._worsts, worst_held),
            early=self._early.possible(self.pending, self.ordering),
            handover=self.workload.handover,
            ordering=self.ordering,
            awaiting=frozenset(self.awaiting | self.withheld),
            pools=self._pools,
        )

    def measured_attempts(self) -> dict[int, RunningAttempt]:
        """Those whose end is for their own distribution to tell, and not for an allowance or a parent."""
        return {
            task: attempt
            for task, attempt in self.running.items()
            if attempt.option.distribution
            and not (attempt.killed_for or attempt.early or self.tasks[task].elastic)
        }

    def with_running_ends(self, remaining: RemainingWork, now: float) -> RemainingWork:
        """Apart from `remaining`, since few need the distributions and they take time to work out."""
        ends = {
            task: whole.scaled(1.0, attempt.began)
            for task, attempt in self.measured_attempts().items()
            if (whole := attempt.distribution(now))
        }
        return replace(remaining, running=ends) if ends else remaining

    def _with_start_ups(
        self, held: dict[int, float], now: float
    ) -> tuple[dict[int, float], dict[int, float]]:
        """What is held, usually and at worst, along with all that waits for its cluster to be ready."""
        opens = {name: self.clusters.opens(name, now) for name in self.clusters.starting}
        usual, worst = dict(held), dict(held)
        for task in self.waits_for_a_cluster():
            usual[task], worst[task] = (
                max(each, held.get(task, now)) for each in opens[self.tasks[task].cluster]
            )
        return usual, worst

    def _put_back(self, task: int) -> None:
        self.pending = dict.fromkeys(sorted([*self.pending, task]))

    def _release_children(self, task: int) -> None:
        for child in self.tasks[task].children:
            self.parents[child].remove(task)
