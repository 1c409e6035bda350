"""What a run is to do, and what the `paceline` process and the run's coordinator say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from paceline.actors.session.provider import SessionProvider
from paceline.actors.session.spec import shares_spark
from paceline.controller.messages import Finish, RunBegan
from paceline.controller.progress.earlier import Shapes
from paceline.controller.timing import Conditions, Observation, StartUp
from paceline.controller.workload import Workload
from paceline.dsl.clusters.view import as_seen_from
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.journal.records import Record
from paceline.store.run_store import RunStore
from paceline.system.clock import Clock


@dataclass(frozen=True)
class Job:
    """What the user asked for. `deadline` is seconds on `clock`. A profile gives the level of each pass.

    `lost` says, by name, why each cluster that is already known to be down cannot be used.
    """

    pipeline: Pipeline
    state: Path
    clock: Clock
    deadline: float | None
    selected: frozenset[str]
    address: str | None = None
    force: bool = False
    overwrite: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    resumes: str | None = None
    warnings: tuple[str, ...] = ()
    profile_levels: tuple[int, ...] = ()
    deadlines: Mapping[str, float] = field(default_factory=dict)  # of applications, by id
    lost: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RunRequest:
    """A job that is admitted and planned. A run has one workload; a profile has one for each pass.

    `pending` are the applications that may run. `first` needs nothing and is likely to start first.
    `endings` are the seconds to keep for what each application does after its last round.
    `providers` are those of the named clusters, if any, and `provider` then gives only Ray.
    """

    job: Job
    store: RunStore
    provider: SessionProvider = field(repr=False)
    began: RunBegan
    workloads: tuple[Workload, ...]
    conditions: Conditions
    pending: frozenset[str]
    environ: Mapping[str, str] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    endings: Mapping[str, float] = field(default_factory=dict)
    first: str | None = None
    shapes: Shapes = field(default_factory=dict, repr=False)
    providers: Mapping[str, SessionProvider] = field(default_factory=dict, repr=False)
    cluster: str = ""
    functions_in_jvm: frozenset[str] = frozenset()

    def on_cluster(self, name: str) -> "RunRequest":
        """The part of the run that may happen on one of the named clusters."""
        job = replace(self.job, pipeline=as_seen_from(self.pipeline, name))
        return replace(self, job=job, provider=self.providers.get(name, self.provider), cluster=name)

    @property
    def pipeline(self) -> Pipeline:
        return self.job.pipeline

    @property
    def clock(self) -> Clock:
        return self.job.clock

    @property
    def profiling(self) -> bool:
        return bool(self.job.profile_levels)

    @property
    def applications(self) -> list[Application]:
        """Those that may run on `cluster`. With named clusters, none runs on the one called ""."""
        return [
            each
            for each in self.pipeline.applications
            if each.id in self.pending and each.runs_on(self.cluster)
        ]

    @property
    def session_log(self) -> Path:
        return self.store.folder / (f"spark-{self.cluster}.log" if self.cluster else "spark.log")

    @property
    def shares_spark(self) -> bool:
        return any(map(shares_spark, self.applications))

    @property
    def executor_environ(self) -> Mapping[str, str]:
        return self.provider.executor_environ(self.environ)


@dataclass(frozen=True)
class Cancel:
    reason: str


@dataclass(frozen=True)
class Progress:
    """For a live view, never journalled. `tasks` are each application's finished and total Spark tasks.

    `fractions` are from `app.progress`, and `ends` are the instants that progress foretells.
    """

    at: float
    predicted_end: float | None
    tasks: Mapping[str, tuple[int, int]]
    fractions: Mapping[str, float] = field(default_factory=dict)
    ends: Mapping[str, float] = field(default_factory=dict)


# The coordinator receives one request and perhaps a `Cancel`. It sends news, and last one verdict.
Command = RunRequest | Cancel
News = Record | Observation | StartUp | Progress
Verdict = Finish | PipelineError


def coordinator_log(store: RunStore) -> Path:
    return store.folder / "driver.log"
