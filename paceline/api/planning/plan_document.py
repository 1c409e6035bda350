"""What `plan` says of a coming run. Times are seconds from the call, start-up and shutdown included."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from paceline.api.planning.costs import PlannedSizes, spending_of
from paceline.api.planning.stale import about
from paceline.api.result import DayResult, ImprovementResult
from paceline.controller import forecast, simulation, wording
from paceline.controller.messages import BeginPass, EndPass, Settle
from paceline.controller.sizing.executors import at_size
from paceline.controller.sizing.meter import Spending
from paceline.controller.state.remaining import TOLERANCE
from paceline.controller.timing import Conditions, Timing
from paceline.controller.workload import Cluster, Task, Workload
from paceline.dsl.copying import replace
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.repeating import runs_once_because
from paceline.store.journal.records import ShareRead
from paceline.store.reuse.assessment import Verdict

PLAN_VERSION = 1
_ACTIONS = {"succeeded": "run", "reused": "reuse", "dropped": "drop", "failed": "fail", "cancelled": "cancel"}


@dataclass(frozen=True)
class PlannedApplication:
    """`why` it will or will not run, the `reason` for its level, and the `source` of its times.

    `value` is what its level is worth. `value_source` is given where the file names a metric.
    `awaits` names its inputs that have not arrived; the plan takes them to come at once. With them by
    `latest_arrival`, it still fits the deadline at worst. `runs_once` is why no improvement repeats it.
    Where the session's size changes, its times are those on the `executors` that it ends with.
    `promised` is for a `deadline` of its own, and is None if it may be dropped.
    `cluster` is where it runs, or a transfer copies to.
    `stale_ok` says at which result it may be left, or why it may not.
    `functions` says where its Python functions will run and why, if the file has that key.
    """

    id: str
    action: str
    why: str
    level: int | None
    levels: int
    reason: str = ""
    start: float | None = None
    end: float | None = None
    average: float | None = None
    worst: float | None = None
    source: str | None = None
    value: float | None = None
    value_source: str | None = None
    awaits: str | None = None
    latest_arrival: float | None = None
    runs_once: str | None = None
    executors: int | None = None
    deadline: float | None = None
    promised: bool | None = None
    cluster: str | None = None
    sampled_inputs: list[ShareRead] = field(default_factory=list)
    stale_ok: str | None = None
    functions: str | None = None


@dataclass(frozen=True)
class Plan:
    """`status` and `elapsed` are those of a run at average times. None is unknown, or does not apply.

    `deadline` is the tighter of the deadline and what the budget buys, and `bound` says which.
    `risk` is the chance of a miss that the run may take on measured times, whatever is `promised`.
    If the run `improves`, time that is left over goes on further passes: `improvements` are those foreseen.
    """

    status: str
    policy: str
    slots: int
    deadline: float | None
    bound: str | None
    elapsed: float
    promised: bool | None
    chance: float | None
    shortest_deadline: float | None
    top_quality_deadline: float | None
    start_up: Timing | None
    shutdown: float
    critical_path: tuple[str, ...]
    warnings: tuple[str, ...]
    applications: tuple[PlannedApplication, ...]
    conditions: Conditions = field(default_factory=Conditions, repr=False)
    parameters: dict[str, str] = field(default_factory=dict)
    days: tuple[DayResult, ...] = ()
    improves: bool = False
    improvements: tuple[ImprovementResult, ...] = ()
    clusters: tuple[Cluster, ...] = ()
    risk: float | None = None
    spending: Spending | None = None
    sizes: PlannedSizes | None = None

    def to_dict(self) -> dict[str, Any]:
        # `asdict` copies each value deeply, which is slow for thousands of applications.
        brief = asdict(replace(self, applications=(), conditions=Conditions(), critical_path=()))
        document: dict[str, Any] = {
            name: list(each) if isinstance(each, tuple) else each for name, each in brief.items()
        }
        document["critical_path"] = list(self.critical_path)
        document["applications"] = [
            asdict(each) if each.sampled_inputs else vars(each) | {"sampled_inputs": []}
            for each in self.applications
        ]
        del document["conditions"]
        document["improvements"] = [each.to_dict() for each in self.improvements]
        del document["spending"], document["sizes"]
        document |= {"spending": self.spending.to_dict()} if self.spending else {}
        document |= {"sizes": self.sizes.to_dict()} if self.sizes else {}
        if not self.days:
            del document["days"]
        if not self.clusters:
            del document["clusters"]
        for each in filter(None, (one["start_up"] for one in (document, *document.get("clusters", ())))):
            del each["spread"], each["distribution"]
        return {"version": PLAN_VERSION, **document}


def risk_of(plan: Plan) -> str:
    """In words, for a plan that has a `risk`."""
    unknown = ", if the applications with no times take none" if plan.shortest_deadline is None else ""
    return f"up to {wording.percent(plan.risk or 0.0)}{unknown}"


def improvements_of(trace: simulation.Trace) -> tuple[ImprovementResult, ...]:
    beginnings = ((at, each) for at, each in trace.passes if isinstance(each, BeginPass))
    ends = ((at, each) for at, each in trace.passes if isinstance(each, EndPass))
    levels = {(span.pass_number, span.application): span.level for span in trace.spans}
    return tuple(
        ImprovementResult(
            begin.number,
            start,
            at,
            begin.applications,
            {name: levels[end.number, name] for name in end.publish},
            end.reason,
        )
        for (start, begin), (at, end) in zip(beginnings, ends, strict=True)
    )


def plan_of(
    pipeline: Pipeline,
    asked: Workload,
    with_every_level: Workload,
    verdicts: Mapping[str, Verdict],
    executors: int | None = None,
) -> Plan:
    shutdown, deadline = asked.shutdown, asked.run_deadline
    workload = asked if asked.deadline is None else replace(asked, deadline=asked.deadline - shutdown)
    promises = forecast.promised_deadlines(workload) if workload.has_application_deadlines else {}
    trace = forecast.at_average_times(workload)
    shortest = forecast.shortest_promise(with_every_level)
    top = forecast.top_quality_deadline(with_every_level, shortest)
    promised = chance = None
    if deadline is not None:
        promised = shortest is not None and (shortest + shutdown if shortest else 0.0) <= deadline + TOLERANCE
        promised = promised and promises.get(None, True)
        chance = None if shortest is None else forecast.chance_of_meeting(workload, shortest)
    last = trace.standing
    warnings = [warning.message for _, warning in trace.warnings]
    latest = forecast.latest_arrivals(workload)
    return Plan(
        status=trace.finish.status,
        policy=workload.policy,
        slots=workload.slots,
        deadline=deadline,
        bound=None if deadline is None else workload.bound,
        elapsed=trace.elapsed + shutdown if trace.spans else 0.0,
        promised=promised,
        chance=chance,
        risk=forecast.risk_taken(workload, chance),
        shortest_deadline=shortest and shortest + shutdown,
        top_quality_deadline=top and top + shutdown,
        start_up=forecast.start_up_of(workload) if trace.spans or shortest else None,
        shutdown=shutdown,
        clusters=workload.clusters,
        critical_path=tuple(forecast.critical_path(workload, trace)),
        warnings=tuple(warnings),
        improves=workload.improves,
        spending=spending_of(pipeline.settings, trace, shutdown, executors),
        improvements=improvements_of(trace),
        applications=tuple(
            replace(
                _planned(task, trace.settled[task.id], last.get(task.id), verdicts[task.id]),
                awaits=task.awaits or None,
                deadline=task.deadline,
                promised=promises.get(task.id),
                latest_arrival=latest.get(task.id),
                runs_once=runs_once_because(pipeline.by_id[task.id]),
                stale_ok=_stale_ok(verdicts[task.id]),
            )
            for task in workload.tasks
        ),
    )


def _stale_ok(verdict: Verdict) -> str | None:
    if verdict.stale:
        return f"may be left as {about(verdict.stale)}"
    return f"cannot be left stale: {verdict.not_stale}" if verdict.not_stale else None


def _planned(
    task: Task, settle: Settle, span: simulation.Span | None, verdict: Verdict
) -> PlannedApplication:
    action = _ACTIONS.get(settle.cause or settle.status, "skip")
    value = task.values[settle.level - 1] if settle.level else None
    planned = PlannedApplication(
        task.id,
        action,
        settle.reason,
        settle.level,
        len(task.values),
        value=value,
        value_source=task.value_source or None,
    )
    if settle.stale:
        return replace(planned, action="stale", reason=settle.reason, value=max(task.stale_value, 0.0))
    if settle.status == "reused":
        return replace(planned, why=verdict.reason if verdict.level else settle.reason, reason=settle.reason)
    if settle.status == "succeeded":
        stands = f"it is stored at level {verdict.level}, but " + (
            "a mem: port is needed" if span and span.refill else "it or something upstream can be improved"
        )
        planned = replace(
            planned, why=verdict.reason if verdict.level is None else stands, reason=settle.reason
        )
    if span is None:
        return planned
    task = task.on(span.cluster)
    option = task.option_at(span.level)
    planned = replace(planned, start=span.start, source=option.source, cluster=span.cluster or None)
    if span.executors and task.scaling:
        option, planned = at_size(task, option, span.executors), replace(planned, executors=span.executors)
    if task.timed:
        return replace(planned, end=span.end, average=option.average, worst=option.worst)
    planned = replace(planned, worst=option.worst if task.bounded else None)
    return replace(planned, end=span.end) if task.elastic and span.end > span.start else planned
