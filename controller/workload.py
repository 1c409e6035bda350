"""Everything that the controller needs of a pipeline, as plain numbers."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Literal

from paceline.controller.distribution import Distribution
from paceline.controller.estimation.estimator import Estimator
from paceline.controller.estimation.settings import axis_of, setting_of
from paceline.controller.sizing.scaling import SECONDS_PER_HOUR as SECONDS_PER_HOUR
from paceline.controller.sizing.scaling import Scaling, Sizing
from paceline.controller.slots import transfer_pool
from paceline.controller.timing import Timing, Worth
from paceline.dsl import repeating
from paceline.dsl.pipeline import DEFAULT_RISK, Application, Edge, Pipeline, Settings

# With no deadline of its own, a run plans for this many times its applications' last and all its work.
_HORIZON_FACTOR = 4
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
        return self.deadline is not None and _fixed_level(self.policy) is None

    @cached_property
    def improves(self) -> bool:
        """Whether time that is left over may go on further passes."""
        may_gain = (each for each in self.tasks if each.values[1:] or each.stale_level)
        return self.improve and self.paced and any(each.repeatable for each in may_gain)

    @property
    def takes_risk(self) -> bool:
        """Whether measured times are held to the `risk`, and not to their worst case."""
        return self.paced and self.policy == "best" and self.risk > 0


def build_workload(
    pipeline: Pipeline,
    *,
    timings: Mapping[str, Sequence[Timing] | None],
    slots: int,
    deadline: float | None,
    start_up: Timing | None,
    handover: float = 0.0,
    stored: Mapping[str, int] = MappingProxyType({}),
    selected: frozenset[str] | None = None,
    upgrade: bool = True,
    worths: Mapping[str, Worth] = MappingProxyType({}),
    awaited: Mapping[str, str] = MappingProxyType({}),
    with_effects: Collection[str] = (),
    estimator: Estimator | None = None,
    deadlines: Mapping[str, float] = MappingProxyType({}),
    executors: int = 0,
) -> Workload:
    """`handover` is added to times given in the file; learned times include it already.

    `deadlines` are those of single applications, by id.
    `executors` is the most that the budget may have to pay for.
    """
    settings = pipeline.settings
    limit = min(
        (each for each in (deadline, _affordable(settings, executors)) if each is not None), default=None
    )
    position = {application.id: index for index, application in enumerate(pipeline.applications)}
    children: dict[str, list[int]] = {name: [] for name in position}
    for application in pipeline.applications:
        for name in application.upstream:
            children[name].append(position[application.id])
    learners = Counter(
        each.entry for each in pipeline.applications if not (has_given_times(each) or each.elastic)
    )

    deadlines = {name: at for name, at in deadlines.items() if selected is None or name in selected}
    served = _served(pipeline, deadlines, selected)

    def task_for(application: Application) -> Task:
        limited = limit is not None or application.id in served
        if worth := worths.get(application.id):
            application = replace(application, value=worth.values)
        if application.kind == "transfer":
            application = replace(application, value=(0.0,))
        times = timings.get(application.id)
        if application.elastic and deadlines and not limited:  # Its rounds go on to their ceiling.
            application, times = replace(application, elastic=False), None
        options = _options(application, times, handover)
        kept = next((option for option in options if option.level == stored.get(application.id)), None)
        edges = (port for port in application.inputs if isinstance(port, Edge))
        return Task(
            id=application.id,
            parents=tuple(position[name] for name in application.upstream),
            children=tuple(children[application.id]),
            options=_permitted(options, settings.policy, limited, times is not None),
            values=application.value,
            timed=times is not None,
            optional=application.optional,
            interruptible=application.interruptible,
            appends=application.appends,
            locks=application.locks,
            retries=application.retries,
            timeout=application.timeout,
            stored=kept.level if kept else None,
            selected=selected is None or application.id in selected,
            elastic=application.elastic,
            early_ports={position[name]: ports for name, ports in _early_ports(application).items()},
            memory_parents=tuple(position[name] for name in pipeline.memory_producers(application)),
            value_source=worth.source if worth else "",
            memory_inputs=tuple(
                (position[edge.producer], edge.port)
                for edge in edges
                if pipeline.source_of(edge).kind == "memory"
            ),
            memory_outputs=application.memory_ports,
            stored_times=(kept.average, kept.worst) if kept else (0.0, 0.0),
            stands_alone=application.appends and application.day is not None,
            in_session=application.uses_spark and not application.isolated,
            waits_for=tuple(position[name] for name in application.waits_for),
            awaits=awaited.get(application.id, ""),
            retry_delay=application.retry_delay,
            learns_with=application.entry if learners[application.entry] > 1 else "",
            is_transfer=application.kind == "transfer",
            repeatable=repeating.runs_once_because(pipeline.by_id[application.id]) is None,
            has_effects=application.repeatable is False or application.id in with_effects,
            reads_published=tuple(
                position[name] for name in repeating.reads_published(pipeline, application)
            ),
            work=_work(application),
            deadline=deadlines.get(application.id),
            serves=position[served[application.id]] if application.id in served else None,
        )

    tasks = tuple(map(task_for, pipeline.applications))
    horizon = _horizon(tasks) if limit is None and deadlines else None
    return Workload(
        tasks=tasks,
        slots=slots,
        policy=settings.policy,
        deadline=horizon or limit,
        bound="none" if horizon else "deadline" if limit == deadline else "budget",
        on_miss=settings.on_miss,
        start_up=start_up,
        upgrade=upgrade and not pipeline.backfill,
        handover=handover,
        risk=settings.risk,
        estimator=estimator if any(task.learns_with for task in tasks) else None,
        improve=repeating.improves(pipeline),
    )


def with_times(task: Task, times: Sequence[Timing], policy: str, cluster: str = "") -> Task:
    """For a task of a paced workload whose times are learned."""
    levels = range(min(option.level for option in task.options), len(task.values) + 1)
    options = [_option(level, task.values[level - 1], times[level - 1], 0.0) for level in levels]
    options = [replace(option, watched=task.option_at(option.level).watched) for option in options]
    permitted = _permitted(options, policy, limited=True, timed=True)
    sites = (
        replace(each, options=permitted, timed=True) if each.cluster == cluster else each
        for each in task.sites
    )
    task = replace(task, sites=tuple(sites))
    return replace(task, options=permitted, timed=True) if cluster == task.cluster else task


def has_given_times(application: Application) -> bool:
    """On each of its clusters."""
    versions = map(application.on, application.clusters) if application.cluster_times else (application,)
    return all((each.average, each.worst, each.samples) != (None, None, None) for each in versions)


def _served(
    pipeline: Pipeline, deadlines: Mapping[str, float], selected: frozenset[str] | None
) -> dict[str, str]:
    served = {name: name for name in deadlines}
    for application in reversed(pipeline.applications) if deadlines else ():
        if (due := served.get(application.id)) and (selected is None or application.id in selected):
            for name in application.predecessors:
                served[name] = min(served.get(name, due), due, key=deadlines.__getitem__)
    return served


def _horizon(tasks: Sequence[Task]) -> float:
    work = sum(max(option.worst for option in task.options) for task in tasks)
    return _HORIZON_FACTOR * (max(SECONDS_PER_HOUR, *(task.deadline or 0.0 for task in tasks)) + work)


def _early_ports(application: Application) -> dict[str, frozenset[int]]:
    """Only work that can be taken back may rest on an attempt that may yet fail.

    With no outputs, an application is run for an effect that Paceline cannot hold back.
    """
    if not application.outputs or any(output.write != "staged" for output in application.outputs):
        return {}
    ports: dict[str, frozenset[int]] = {}
    for port in application.inputs:
        if isinstance(port, Edge) and port.producer not in application.after:
            ports[port.producer] = ports.get(port.producer, frozenset()) | {port.port}
    return ports


def _work(application: Application) -> tuple[float, ...]:
    settings = [setting_of(application, level) for level in range(1, application.level_count + 1)]
    return tuple(map(axis_of(settings, ()).work.__getitem__, settings))


def _fixed_level(policy: str) -> int | None:
    name, _, level = policy.partition(":")
    return int(level) if name == "fixed" else None


def _affordable(settings: Settings, executors: int) -> float | None:
    price = (settings.price_per_hour or 0.0) + executors * (settings.price_per_executor_hour or 0.0)
    return settings.budget * SECONDS_PER_HOUR / price if settings.budget is not None and price else None


def _options(application: Application, times: Sequence[Timing] | None, handover: float) -> list[Option]:
    levels = range(application.min_level, application.level_count + 1)
    if times is None:
        # An elastic one goes on until its timeout is near, so that says nothing of its floor.
        timeout = None if application.elastic else application.timeout
        worst, source = (
            (0.0, "no times") if timeout is None else (timeout + handover, "no times but its timeout")
        )
        return [Option(level, application.value[level - 1], 0.0, worst, source=source) for level in levels]
    extra = handover if has_given_times(application) else 0.0
    return [_option(level, application.value[level - 1], times[level - 1], extra) for level in levels]


def _option(level: int, value: float, timing: Timing, extra: float) -> Option:
    worst = max(timing.worst, timing.average)
    spread = tuple(min(seconds, worst) + extra for seconds in timing.spread)
    distribution = timing.distribution and timing.distribution.scaled(1.0, extra)
    return Option(level, value, timing.average + extra, worst + extra, spread, timing.source, distribution)


def _permitted(options: list[Option], policy: str, limited: bool, timed: bool) -> tuple[Option, ...]:
    if (fixed := _fixed_level(policy)) is not None:
        return (min(options, key=lambda option: abs(option.level - fixed)),)
    if not limited:
        return (options[-1],)
    if not timed:
        return (options[0],)
    if policy == "best":
        # Time does not always rise with the level, and `best` falls back on whichever is quickest.
        return tuple(sorted(options, key=lambda option: option.worst))
    return tuple(options)
