"""The executors that a simulation or a plan holds, what they cost, and what other deadlines would."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, time, timedelta
from typing import Any

from paceline.controller import forecast, wording
from paceline.controller.simulation import Trace
from paceline.controller.sizing.meter import Spending
from paceline.controller.sizing.workload import prices_of
from paceline.controller.timing import Timing
from paceline.controller.workload import Workload
from paceline.dsl.pipeline import Settings

# About how many deadlines are tried. Each plays the whole run, so a large graph gets fewer.
_MOST_POINTS, _FEWEST_POINTS, _TASKS_IN_ALL = 8, 2, 400
_ROUND_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 28800, 86400)
# The last deadline leaves the fewest executors this many times their worst time.
_ROOM = 1.1


@dataclass(frozen=True)
class CostPoint:
    """A run at average times under one deadline, in seconds and as a `label`.

    `executors` is the most that it holds, and `quality` its share of the best total value.
    """

    deadline: float
    label: str
    executors: int
    executor_seconds: float
    cost: float | None
    quality: float
    is_asked: bool


@dataclass(frozen=True)
class PlannedSizes:
    """The range that the controller chooses from, and cost against deadline, the shortest first."""

    fewest: int
    most: int
    time_to_add: Timing
    curve: tuple[CostPoint, ...]

    def to_dict(self) -> dict[str, Any]:
        time_to_add = {name: getattr(self.time_to_add, name) for name in ("average", "worst", "source")}
        return {**asdict(self), "time_to_add": time_to_add, "curve": [*map(asdict, self.curve)]}


def spending_of(settings: Settings, trace: Trace, shutdown: float, executors: int | None) -> Spending | None:
    """`executors` is the size of a session that keeps it. None unless there is a range or a price."""
    if not (settings.spark.executor_range or (settings.price_per_executor_hour and executors)):
        return None
    elapsed = trace.elapsed + shutdown if trace.spans else 0.0
    if trace.executor_seconds is None:
        used = (executors or 0) * elapsed
    else:
        used = trace.executor_seconds + (trace.sizes[-1].executors * shutdown if trace.sizes else 0.0)
    cost = prices_of(settings).of(elapsed, used) if settings.price_per_executor_hour else None
    return Spending(tuple(trace.sizes), used, cost)


def planned_sizes(settings: Settings, asked: float | None, whole: Workload, now: datetime) -> PlannedSizes:
    """`whole` has every level, and no budget."""
    assert whole.sizing
    is_by_clock = isinstance(settings.deadline, time | datetime)
    best = sum(max(task.values) for task in whole.tasks if task.selected)
    points: list[CostPoint] = []
    for deadline in _deadlines(whole, asked):
        trace = forecast.at_average_times(
            replace(whole, deadline=deadline - whole.shutdown, on_miss="finish")
        )
        spending = spending_of(settings, trace, whole.shutdown, None)
        assert spending
        if trace.sizes and trace.elapsed + whole.shutdown <= deadline:
            points.append(
                CostPoint(
                    deadline,
                    _clock_time(now, deadline, asked) if is_by_clock else wording.duration(deadline),
                    max(each.executors for each in trace.sizes),
                    spending.executor_seconds,
                    spending.cost,
                    trace.value(whole) / best if best else 1.0,
                    deadline == asked,
                )
            )
    return PlannedSizes(
        whole.sizing.sizes[0], whole.sizing.sizes[-1], whole.sizing.time_to_add, tuple(points)
    )


def _deadlines(whole: Workload, asked: float | None) -> Iterator[float]:
    """From the shortest promise to where the fewest executors are enough, in round steps from `asked`."""
    assert whole.sizing
    fewest = whole.sizing.sizes[0]
    small = replace(whole, deadline=None, sizing=replace(whole.sizing, sizes=(fewest,), ceiling=fewest))
    shortest = forecast.shortest_promise(whole)
    if (
        not shortest
        or len(whole.tasks) > forecast.LARGEST_PLAYED
        or not all(task.timed for task in whole.tasks if task.selected)
    ):
        return
    shortest += whole.shutdown
    longest = max(_ROOM * (forecast.time_at_best(small) + whole.shutdown), _ROOM * shortest)
    count = max(min(_TASKS_IN_ALL // len(whole.tasks), _MOST_POINTS), _FEWEST_POINTS)
    # Cost falls fastest at the short end, so the steps grow.
    ratio, origin = (longest / shortest) ** (1 / (count - 1)), asked or 0.0
    found = {asked} if asked and asked > 0 else set()
    for deadline in (shortest * ratio**index for index in range(count)):
        step = max((each for each in _ROUND_STEPS if each <= deadline * (ratio - 1)), default=1)
        found.add(origin + math.ceil((deadline - origin) / step) * step)
    yield from sorted(found)


def _clock_time(now: datetime, seconds: float, asked: float | None) -> str:
    at, due = (
        datetime.fromtimestamp(round(now.timestamp() + each), now.tzinfo) for each in (seconds, asked or 0.0)
    )
    days = (at.date() - due.date()) // timedelta(days=1)
    return f"{at:%H:%M:%S}".removesuffix(":00") + (f" {days:+}d" if days else "")
