"""Where Spark sessions come from. Imports no Ray.

The `paceline` process chooses a provider and asks it for the size, to plan with. A run's coordinator gets a
pickled copy, and starts sessions with it.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from paceline.actors.cluster import jobs
from paceline.actors.session.master.sizing import size_on_master, survey_workers
from paceline.actors.session.process import SessionProcess
from paceline.actors.session.sizing import Node, SessionSize, size_session, this_machine
from paceline.actors.session.spec import Cluster, SessionInfo, SessionSpec, Tell
from paceline.actors.session.warm import WarmSession
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import SparkSettings

_SURVEY = jobs.RayJob[str, list[Node] | PipelineError]("paceline.actors.cluster.survey")


class SessionProvider(Protocol):
    """`cluster` is the Ray that the run joins; with None it embeds one."""

    settings: SparkSettings
    cluster: Cluster | None
    is_warm: bool

    def offer(self) -> Sequence[Node]:
        """Ray's nodes. The answer never changes. Raises PipelineError."""

    def size(self) -> SessionSize:
        """Of every session that it starts, whether or not that fits."""

    def workers(self) -> Sequence[Node]:
        """Those of a standalone master, and otherwise none. The answer never changes."""

    def executor_environ(self, environ: Mapping[str, str]) -> Mapping[str, str]:
        """The part of the caller's environment that the executors should have, and lack."""

    def prepare(self, log: Path) -> None:
        """Gives the next `start` a head start. Ray need not be up."""

    def start(self, spec: SessionSpec, log: Path, tell: Tell) -> SessionInfo:
        """Blocks until executors have registered. The one before must be dead. Raises `SessionFailed`.

        `tell` hears of a wait in the cluster's queue.
        """

    def close(self) -> None:
        """Ends what it started."""


class ColdProvider:
    """New sessions, on the settings' master or else on Ray: the cluster at `address`, or an embedded one."""

    is_warm = False

    def __init__(self, folder: str, settings: SparkSettings, address: str | None) -> None:
        self.settings = settings
        self.cluster = Cluster(address, embedded=False) if address else None
        self._folder = folder
        self._nodes: Sequence[Node] | None = None
        self._workers: Sequence[Node] | None = None
        self._process: SessionProcess | None = None
        self._session: SessionInfo | None = None

    def offer(self) -> Sequence[Node]:
        if self._nodes is None:
            self._nodes = survey(self.cluster.address) if self.cluster else [this_machine()]
        return self._nodes

    def workers(self) -> Sequence[Node]:
        if self._workers is None:
            self._workers = survey_workers(self.settings)
        return self._workers

    def size(self) -> SessionSize:
        if self.settings.master:
            return size_on_master(self.settings, self.workers())
        return size_session(self.settings, self.offer(), embedded=self.cluster is None)

    def executor_environ(self, environ: Mapping[str, str]) -> Mapping[str, str]:
        return {}

    def prepare(self, log: Path) -> None:
        if self._process is None or self._session:
            self._process, self._session = SessionProcess(self._folder, log, self.settings.master), None

    def start(self, spec: SessionSpec, log: Path, tell: Tell) -> SessionInfo:
        self.prepare(log)
        assert self._process
        self._process.request(spec)
        self._session = self._process.answer(SessionInfo, tell)
        return self._session

    def close(self) -> None:
        if self._process:
            leaves_traces = self.cluster or self.settings.conf.get("spark.eventLog.enabled") == "true"
            is_up = self._session and self._session.process.is_running()
            # A master's queue holds the application even before the session is up.
            self._process.stop(orderly=self.settings.is_remote or bool(leaves_traces and is_up))


class WarmProvider(ColdProvider):
    """Lends the session of `paceline up`, and never ends it. If it dies, the next is started on its Ray."""

    is_warm = True

    def __init__(self, folder: str, warm: WarmSession) -> None:
        super().__init__(folder, warm.spec.spark, None)
        self.cluster = warm.cluster
        self._nodes = warm.nodes
        self._warm = warm
        self._lent = False

    def size(self) -> SessionSize:
        return self._warm.info.size

    def executor_environ(self, environ: Mapping[str, str]) -> Mapping[str, str]:
        """Executors on this machine would have inherited it all from a cold start."""
        inherited = self._warm.spec.environ
        changed = {name: value for name, value in environ.items() if inherited.get(name) != value}
        is_here = not self.settings.is_remote if self.settings.master else self._warm.cluster.embedded
        return changed if is_here else {}

    def prepare(self, log: Path) -> None:
        if self._lent:
            super().prepare(log)

    def start(self, spec: SessionSpec, log: Path, tell: Tell) -> SessionInfo:
        if self._lent:
            return super().start(spec, log, tell)
        self._lent = True
        return self._warm.info


def survey(address: str) -> list[Node]:
    with _SURVEY.asking(address) as channel:
        channel.send(address)
        return jobs.receive(channel, jobs.JOIN_LIMIT)
