"""The times that a caller of `simulate` says the applications would really take."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from paceline.actors.session.spec import shares_spark
from paceline.controller import simulation
from paceline.controller.sizing.executors import scaling_of
from paceline.controller.sizing.scaling import interpolated
from paceline.controller.workload import Workload
from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.parse.limits import MAX_NUMBER
from paceline.dsl.pipeline import Application, Pipeline
from paceline.dsl.schema.findings import Findings
from paceline.wording import counted

Seconds = Iterable[float] | float
ActualTimes = Mapping[str, Seconds | Mapping[int, Seconds]]
# By application and by the number of executors, which is 0 where none is named: the seconds at each level.
Stated = dict[str, dict[int, list[float]]]


def stated_times(pipeline: Pipeline, actual: object) -> Stated:
    if isinstance(actual, str) and actual in ("average", "worst"):
        return {}
    if not isinstance(actual, Mapping):
        raise PipelineError(f'actual: expected "average", "worst" or seconds by application, not {actual!r}')
    stated, faults = {}, []
    for name, given in actual.items():
        try:
            if name not in pipeline.by_id:
                raise ValueError(f"unknown application{Findings().suggest(str(name), pipeline.by_id)}")
            stated[name] = _by_size(pipeline, pipeline.by_id[name], given)
        except ValueError as error:
            faults.append(Fault(str(error), place=f"actual.{name}"))
    if faults:
        raise PipelineError(faults)
    return stated


def as_stated(
    stated: Stated, pipeline: Pipeline, workload: Workload, otherwise: simulation.Actual
) -> simulation.Actual:
    """A time for one size, by default the fewest executors, scales as the controller believes."""
    tasks, fewest = {task.id: task for task in workload.tasks}, pipeline.settings.spark.executors or 1

    def seconds(name: str, level: int, cluster: str = "", executors: int | None = None) -> float:
        if name not in stated:
            return otherwise(name, level, cluster, executors)
        sizes, times = list(stated[name]), [each[level - 1] for each in stated[name].values()]
        if len(sizes) > 1:
            return interpolated(sizes, times, executors or fewest)
        scaling = scaling_of(tasks[name], level)
        return times[0] * scaling.at(executors) / scaling.at(sizes[0] or fewest) if executors else times[0]

    return seconds


def _by_size(pipeline: Pipeline, application: Application, given: object) -> dict[int, list[float]]:
    if not (given and isinstance(given, Mapping)):
        return {0: _by_level(application, given)}
    if not all(re.fullmatch("[1-9][0-9]{0,8}", str(size)) for size in given):
        raise ValueError(f"expected seconds, or seconds by the number of executors, not {given!r}")
    if not (pipeline.settings.spark.executors and shares_spark(application)) or pipeline.settings.clusters:
        raise ValueError("times by size are for an application in one shared session that states `executors`")
    return {int(size): _by_level(application, given[size]) for size in sorted(given, key=int)}


def _by_level(application: Application, given: object) -> list[float]:
    times: list[Any] = [given]
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        times = list(given)
    if not all(map(_is_seconds, times)):
        raise ValueError(f"expected seconds from 0 to {MAX_NUMBER:g}, not {given!r}")
    if len(times) != application.level_count:
        levels = counted(application.level_count, "level")
        raise ValueError(f"expected one time for each of {levels}, not {len(times)}")
    return list(map(float, times))


def _is_seconds(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not value < 0 and value <= MAX_NUMBER
