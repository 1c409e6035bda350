"""What the `paceline` process hands to the run's driver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from paceline.actors.session.spec import Cluster, SessionInfo, shares_spark
from paceline.controller.messages import RunBegan
from paceline.controller.timing import Conditions
from paceline.controller.workload import Workload
from paceline.dsl.pipeline import Application, Pipeline, SparkSettings
from paceline.store.run_store import RunStore
from paceline.system.clock import Clock


@dataclass(frozen=True)
class Progress:
    """For a live view, never journalled. `tasks` are each application's finished and total Spark tasks."""

    at: float
    predicted_end: float | None
    tasks: Mapping[str, tuple[int, int]]


@dataclass(frozen=True)
class RunRequest:
    """A run has one workload. A profile has one for each pass over the graph, and publishes nothing.

    `replan` gives the workloads again when the session turns out to have another size than was assumed.
    `endings` are the seconds to keep for what each application does after its last round.
    `first` needs nothing and is likely to start first.
    With no `cluster`, Ray is embedded. `session` is a warm one to borrow. `executor_environ` is the part of
    the caller's environment that its executors lack.
    """

    pipeline: Pipeline
    store: RunStore
    clock: Clock
    began: RunBegan
    selected: frozenset[str]
    workloads: tuple[Workload, ...]
    replan: Callable[[Conditions], tuple[Workload, ...]]
    conditions: Conditions
    spark: SparkSettings = field(repr=False)
    environ: Mapping[str, str] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    endings: Mapping[str, float] = field(default_factory=dict)
    first: str | None = None
    profiling: bool = False
    cluster: Cluster | None = None
    session: SessionInfo | None = None
    executor_environ: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def applications(self) -> list[Application]:
        return [each for each in self.pipeline.applications if each.id in self.selected]

    @property
    def shares_spark(self) -> bool:
        return any(map(shares_spark, self.applications))


def driver_log(store: RunStore) -> Path:
    return store.folder / "driver.log"


def session_log(store: RunStore) -> Path:
    return store.folder / "spark.log"
