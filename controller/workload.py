"""Everything that the controller needs of a pipeline, as plain numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from paceline.controller.distribution import Distribution
from paceline.controller.estimation.estimator import Estimator
from paceline.controller.sizing.scaling import Scaling, Sizing
from paceline.controller.slots import transfer_pool
from paceline.controller.timing import Timing
from paceline.dsl.pipeline import DEFAULT_RISK

# In place of a level: the application does not run, and its outputs stay as they are.
LEFT = 0


@dataclass(frozen=True, slots=True)
class Option:
    """One level at which an application may run. `average` and `spread` never exceed `worst`.

    The `distribution` does. It is None for times that the user states, whose `worst` is taken as a bound.
    If it is `watched`, an attempt's progress is expected to foretell its end.
    """

    level: int
    value: float
    average: float
    worst: float
    spread: tuple[float, ...] = ()
    source: str = ""
    distribution: Distribution | None = field(default=None, repr=False)
    watched: bool = False


@dataclass(frozen=True, slots=True)
class Site:
    """A task on one of its clusters: its times there, and the positions of the transfers that it needs."""

    cluster: str
    options: tuple[Option, ...]
    timed: bool
    stored_times: tuple[float, float]
    transfers: tuple[int, ...]


@dataclass(frozen=True)
class Cluster:
    name: str
    slots: int
    start_up: Timing | None


@dataclass(frozen=True, slots=True)
class Task:
    """One application. `parents` and `children` are positions in `Workload.tasks`.

    `options[0]` is the level to fall back on. A task that is not `timed` counts as taking no time,
    and at worst its `timeout`. Tasks with the same `learns_with` learn their times from each other.
    The times of an `elastic` one are those of its floor of rounds. `early_ports` has, for each parent that
    need not have ended, the ports that must be ready instead.

    `memory_inputs` are pairs of a parent and a port. `stored_times` are the average and the worst at the
    stored level, which need not be among `options`. `in_session` is for the shared Spark session.
    `waits_for` must have ended first, however they ended; they are not among `parents`.
    `awaits` names the inputs that had not arrived when the run was planned.
    If it `stands_alone`, its stored result is kept even where a parent runs.
    An improvement may run it again if it is `repeatable`, but it cannot give it the outputs of those in
    `reads_published`. `work` is how much each level has to do, in any unit.
    If it `has_effects`, an upgrade does not repeat it either.
    `deadline` is its own, as the user gave it. It `serves` the task with the soonest deadline that cannot
    end before it, which may be itself.

    With a `stale_level` it may be left as it is, which is worth `stale_value`; if `stale_pinned`, it must be.
    `stale_about` describes that old result, which an attempt spoils if it `writes_in_place`.
    `unchanged` is the level of a stored result that stands if the stale ones before it are left.
    Where the session's size may change, its times are for the largest, and `scaling` has one for each level.

    Only where clusters are named does it have `sites`, and its times are then those on `cluster`. A
    transfer's `cluster` is the one that it copies to, and it is not among the `parents` of its readers.
    """

    id: str
    parents: tuple[int, ...]
    children: tuple[int, ...]
    options: tuple[Option, ...]
    values: tuple[float, ...]
    timed: bool
    optional: bool
    interruptible: bool
    appends: bool
    locks: tuple[str, ...]
    retries: int
    timeout: float | None
    stored: int | None
    selected: bool
    elastic: bool = False
    early_ports: Mapping[int, frozenset[int]] = field(default_factory=dict, hash=False)
    memory_parents: tuple[int, ...] = ()
    value_source: str = ""
    memory_inputs: tuple[tuple[int, int], ...] = ()
    memory_outputs: tuple[int, ...] = ()
    stored_times: tuple[float, float] = (0.0, 0.0)
    in_session: bool = True
    waits_for: tuple[int, ...] = ()
    awaits: str = ""
    retry_delay: float | None = None
    stands_alone: bool = False
    repeatable: bool = False
    has_effects: bool = False
    reads_published: tuple[int, ...] = ()
    work: tuple[float, ...] = ()
    learns_with: str = ""
    cluster: str = ""
    sites: tuple[Site, ...] = ()
    is_transfer: bool = False
    deadline: float | None = None
    serves: int | None = None
    stale_level: int | None = None
    stale_value: float = 0.0
    stale_pinned: bool = False
    stale_about: str = ""
    writes_in_place: bool = False
    unchanged: int | None = None
    scaling: tuple[Scaling, ...] = ()

    def value_at(self, level: int) -> float:
        return self.stale_value if level == LEFT else self.values[level - 1]

    @property
    def pool(self) -> str:
        """The name of the slots that it takes one of."""
        return transfer_pool(self.cluster) if self.is_transfer else self.cluster

    def site_on(self, cluster: str) -> Site:
        return next(site for site in self.sites if site.cluster == cluster)

    def on(self, cluster: str) -> "Task":
        if cluster == self.cluster:
            return self
        site = self.site_on(cluster)
        return replace(
            self, cluster=cluster, options=site.options, timed=site.timed, stored_times=site.stored_times
        )

    @property
    def bounded(self) -> bool:
        """Whether it has a worst time."""
        return self.timed or self.options[0].worst > 0

    def option_at(self, level: int) -> Option:
        """For one of its options, or for the stored level."""
        permitted = next((option for option in self.options if option.level == level), None)
        source = self.options[0].source
        return permitted or Option(level, self.values[level - 1], *self.stored_times, source=source)


@dataclass(frozen=True)
class Workload:
    """`tasks` is in dependency order. `deadline` is the effective limit, and `bound` says what set it.

    Where only applications have deadlines, the `bound` is "none", and `deadline` is too far off to matter.

    `restart` is the time from an order to kill until the next attempt can start. `shutdown` is what
    the caller has taken off the deadline; messages add it back, to speak in the user's own figures.
    `handover` is what an early consumer still needs once its producers have ended. `risk` is the chance of
    a miss that `best` may take where times are measured. With an `estimator`, times are revised as copies
    and days end.
    """

    tasks: tuple[Task, ...]
    slots: int
    policy: str
    deadline: float | None
    bound: Literal["deadline", "budget", "none"]
    on_miss: Literal["finish", "stop"]
    start_up: Timing | None
    upgrade: bool
    restart: float = 0.0
    shutdown: float = 0.0
    handover: float = 0.0
    risk: float = DEFAULT_RISK
    estimator: Estimator | None = field(default=None, compare=False, repr=False)
    clusters: tuple[Cluster, ...] = ()
    improve: bool = False
    sizing: Sizing | None = None

    @property
    def run_deadline(self) -> float | None:
        return None if self.bound == "none" else self.deadline

    @cached_property
    def has_application_deadlines(self) -> bool:
        return any(task.deadline is not None for task in self.tasks)

    def limits(self, task: Task) -> bool:
        """Whether any deadline bears on it."""
        return self.run_deadline is not None or task.serves is not None

    def for_the_run_alone(self) -> "Workload":
        """Without the deadlines of its applications."""
        if not self.has_application_deadlines:
            return self
        tasks = tuple(replace(task, deadline=None, serves=None) for task in self.tasks)
        return replace(
            self,
            tasks=tasks,
            deadline=self.run_deadline,
            bound=self.bound if self.bound != "none" else "deadline",
        )

    @property
    def paced(self) -> bool:
        """Whether the controller may lower levels and drop work to keep the deadline."""
        return self.deadline is not None and fixed_level(self.policy) is None

    @cached_property
    def improves(self) -> bool:
        """Whether time that is left over may go on further passes."""
        may_gain = (each for each in self.tasks if each.values[1:] or each.stale_level)
        return self.improve and self.paced and any(each.repeatable for each in may_gain)

    @property
    def takes_risk(self) -> bool:
        """Whether measured times are held to the `risk`, and not to their worst case."""
        return self.paced and self.policy == "best" and self.risk > 0


def fixed_level(policy: str) -> int | None:
    name, _, level = policy.partition(":")
    return int(level) if name == "fixed" else None
