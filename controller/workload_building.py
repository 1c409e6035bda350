"""Turns a pipeline and its times into the numbers that the controller works with."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from types import MappingProxyType

from paceline.controller.estimation.estimator import Estimator
from paceline.controller.estimation.settings import axis_of, setting_of
from paceline.controller.sizing.scaling import SECONDS_PER_HOUR
from paceline.controller.timing import Timing, Worth
from paceline.controller.workload import Option, Task, Workload, fixed_level
from paceline.dsl import repeating
from paceline.dsl.pipeline import Application, Edge, Pipeline, Settings

# With no deadline of its own, a run plans for this many times its applications' last and all its work.
_HORIZON_FACTOR = 4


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
    levels = range(1, application.level_count + 1)
    return _work_at(tuple(setting_of(application, level) for level in levels))


@lru_cache(maxsize=256)  # The applications of a large graph have few lists of levels between them.
def _work_at(settings: tuple[str, ...]) -> tuple[float, ...]:
    return tuple(map(axis_of(settings, ()).work.__getitem__, settings))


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
    if (fixed := fixed_level(policy)) is not None:
        return (min(options, key=lambda option: abs(option.level - fixed)),)
    if not limited:
        return (options[-1],)
    if not timed:
        return (options[0],)
    if policy == "best":
        # Time does not always rise with the level, and `best` falls back on whichever is quickest.
        return tuple(sorted(options, key=lambda option: option.worst))
    return tuple(options)
