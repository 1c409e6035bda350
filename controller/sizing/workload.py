"""Gives a workload its sizes, and fits them to its budget."""

from collections.abc import Mapping
from dataclasses import replace

from paceline.controller.estimation.start_up import estimate_start_up
from paceline.controller.schedule.schedules import fallback_end, longest_path_first
from paceline.controller.sizing.phases import at_best
from paceline.controller.sizing.scaling import Prices, Scaling, Sizing
from paceline.controller.state.outcomes import Outcomes
from paceline.controller.state.remaining import RemainingWork, Scenario
from paceline.controller.state.run_state import RunState
from paceline.controller.timing import ADDED_EXECUTOR, Conditions, History, Timing
from paceline.controller.workload import Workload
from paceline.dsl.pipeline import ExecutorRange, Pipeline, Settings

MOST_SIZES = 24
_ASSUMED_TIME_TO_ADD = Timing(30.0, 60.0, "assumed: no executor has been added yet")


def sizes_of(pipeline: Pipeline) -> tuple[int, ...]:
    """Smallest first. A wide range is thinned towards its top, and keeps the sizes that have stated times."""
    spark = pipeline.settings.spark
    assert spark.executors
    if (bounds := spark.executor_range) is None:
        return (spark.executors,)
    least, most = spark.executors, bounds.most
    if (most - least) / bounds.step < MOST_SIZES:
        return tuple(sorted({*range(least, most, bounds.step), most}))
    stated = {size for each in pipeline.applications for size in each.size_times if least < size < most}
    count = max(MOST_SIZES - len(stated), 2)
    spread = (least * (most / least) ** (at / count) for at in range(count))
    on_steps = {least + (round(size) - least) // bounds.step * bounds.step for size in (*spread, *stated)}
    return tuple(sorted({*on_steps, most}))


def prices_of(settings: Settings) -> Prices:
    return Prices(settings.price_per_hour or 0.0, settings.price_per_executor_hour or 0.0)


def with_sizes(
    workload: Workload,
    pipeline: Pipeline,
    scalings: Mapping[str, tuple[Scaling, ...]],
    history: History,
    conditions: Conditions,
) -> Workload:
    """For a pipeline whose `executors` are a range."""
    sizes, bounds = sizes_of(pipeline), pipeline.settings.spark.executor_range
    assert bounds
    at_once = sizes[-1] if conditions.executors is None else max(conditions.executors, sizes[0])
    sizing = Sizing(sizes, sizes[-1], at_once, _time_to_add(bounds, history), prices_of(pipeline.settings))
    tasks = tuple(replace(task, scaling=scalings.get(task.id, ())) for task in workload.tasks)
    return replace(workload, tasks=tasks, sizing=sizing)


def within_budget(workload: Workload, deadline: float | None, settings: Settings) -> Workload:
    """Picks the most executors to hold, and shortens the `deadline` to what the budget buys of those.

    The budget then holds whatever sizes the run takes. Its deadline is not yet cut by its shutdown.
    """
    sizing, budget = workload.sizing, settings.budget
    if sizing is None or budget is None or not sizing.prices.per_executor_hour:
        return workload

    def limited(ceiling: int) -> Workload:
        bought = budget / sizing.prices.of(1.0, ceiling)
        is_bound = deadline is None or bought < deadline
        return replace(
            workload,
            deadline=bought if is_bound else deadline,
            bound="budget" if is_bound else "deadline",
            sizing=replace(sizing, ceiling=ceiling, budget=budget),
        )

    # The largest first, so that a tie leaves the most room to grow.
    return max(map(limited, reversed(sizing.sizes)), key=_merit)


def _merit(workload: Workload) -> tuple[bool, bool, bool, float]:
    """The promise comes first, then the best levels, then the user's own deadline, then room to spare."""
    assert workload.deadline is not None
    state = RunState(replace(workload, upgrade=False))
    for _ in Outcomes(state).settle_what_need_not_run(0.0):
        pass
    remaining, limit = state.remaining(0.0), workload.deadline - workload.shutdown
    required, best = remaining.required(), at_best(remaining)
    lowest, top = _end(required, required.worst), _end(best, best.worst)
    room = limit / (top if top <= limit else _end(best, best.usual))
    return lowest <= limit, top <= limit, top <= limit and workload.bound == "deadline", round(room, 6)


def _end(remaining: RemainingWork, scenario: Scenario) -> float:
    order = longest_path_first(remaining, scenario, scenario.fallback)
    return max(fallback_end(remaining, scenario, order), 1e-3)


def _time_to_add(bounds: ExecutorRange, history: History) -> Timing:
    if bounds.time_to_add is not None:
        return Timing(bounds.time_to_add, bounds.time_to_add, "given in the file")
    if not any(each.cluster == ADDED_EXECUTOR for each in history.start_ups):
        return _ASSUMED_TIME_TO_ADD
    learned = estimate_start_up(history, False, ADDED_EXECUTOR)
    return replace(learned, source=learned.source.replace("start-up", "addition"))
