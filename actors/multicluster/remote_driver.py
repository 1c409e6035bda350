"""A cluster's Spark driver and scripts, on one of its own nodes because only those see its folders.

That node need not see the state folder. Logs and the notes of an attempt's writes are kept in a temporary
folder there, and fetched. Every method but `is_alive` and `is_running` blocks.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from paceline.actors.backend import ActorLost, Process
from paceline.actors.messages import AttemptSpec, Outcome
from paceline.actors.multicluster import on_driver_node as there
from paceline.actors.multicluster.code import Call, unlike_code
from paceline.actors.runners.app_runtime import PROGRESS
from paceline.actors.session.client import Session
from paceline.actors.session.provider import SessionProvider
from paceline.actors.session.spec import SessionFailed, SessionInfo, SessionSpec, Tell
from paceline.actors.spark.host import Host, SessionGone
from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.outputs.write_notes import NOTES, RULES
from paceline.store.reuse.code import UNSEEN
from paceline.system.clock import Clock, instant


@dataclass
class _Log:
    """A log on the node, and how much of it has been fetched."""

    there: Path
    here: Path
    fetched: int = 0


class RemoteDriver:
    """`node` is Ray's id for the node that users know as `host`. `workdir` is there."""

    def __init__(
        self, call: Call, node: str, host: str, workdir: Path, spark_log: Path, *, uses_spark: bool
    ) -> None:
        self.call, self.node, self.host, self.workdir = call, node, host, workdir
        self.spark_log = workdir / "spark.log"
        self._pid = call(there.settle_in, workdir, uses_spark)
        before, reading, after = instant(), call(there.clock), instant()
        self._clock_lead = reading - (before + after) / 2
        self._spark_log = _Log(self.spark_log, spark_log)
        self._attempts: dict[str, _Log] = {}  # by the scratch folder here
        self._fetching = threading.Lock()
        self._session: _RemoteSession | None = None
        self._tell: Tell | None = None

    def require_code(self, pipeline: Pipeline, applications: Sequence[Application]) -> None:
        if faults := unlike_code(self.call, self.host, pipeline, applications):
            raise PipelineError(map(Fault, faults))

    def instant_there(self, here: float | None) -> float | None:
        return None if here is None else here + self._clock_lead

    def start_session(self, provider: SessionProvider, spec: SessionSpec, tell: Tell) -> Session:
        self._tell = tell
        try:
            self._session = _RemoteSession(
                self.call, self.call(there.start_session, provider, spec, self.spark_log)
            )
        except OSError as error:
            raise SessionFailed(f"Spark did not start: {error.strerror}") from error
        except SessionFailed as error:
            raise SessionFailed(str(error).replace(str(self.spark_log), str(self._spark_log.here))) from error
        finally:
            with contextlib.suppress(OSError):
                self.look()
        return self._session

    def look(self) -> None:
        """Brings the logs, and what is known of the session, up to date. An OSError if the node is lost."""
        if self._session:
            self._session.look()
        with self._fetching:
            for notice in self.call(there.take_notices, self.workdir):
                assert self._tell
                self._tell(*notice)
            self._fetch(self._spark_log)
            for scratch, log in self._attempts.items():
                self._fetch(log)
                with contextlib.suppress(OSError):  # a full disk here is no loss of the node
                    self._fetch_files(scratch, [PROGRESS])

    def send_out(self, pipeline: Pipeline, application: Application, spec: AttemptSpec) -> AttemptSpec:
        """The spec in the node's own terms. A file may have been edited here since the run began."""
        if application.kind != "transfer" and (
            faults := unlike_code(self.call, self.host, pipeline, [application])
        ):
            raise OSError(faults[0])
        scratch = self._scratch_there(spec.scratch)
        log = _Log(scratch.with_name(f"{scratch.name}.log"), Path(spec.log))
        self.call(
            there.make_scratch, scratch, log.there, there.read_files(Path(spec.scratch), (RULES, NOTES))
        )
        with self._fetching:
            self._attempts[spec.scratch] = log
        clock = Clock(spec.clock.origin + self._clock_lead)
        return replace(spec, driver_pid=self._pid, clock=clock, log=str(log.there), scratch=str(scratch))

    def bring_back(self, spec: AttemptSpec, outcome: Outcome) -> Outcome:
        """Once the script is over. Without the notes of its writes, nothing may be published."""
        try:
            with self._fetching:
                self._fetch(self._attempts.pop(spec.scratch))
                self._fetch_files(spec.scratch, [NOTES])
            used = self.call(
                there.digests,
                [each for each in outcome.modules if not Path(each).is_relative_to(self.workdir)],
            )
        except OSError as error:
            raise ActorLost(f"Its log could not be fetched: {error.strerror}.") from error
        ours = there.digests(used)
        modules = tuple(
            path if ours.get(path) == digest else f"{UNSEEN}{path}" for path, digest in used.items()
        )
        start, end, rounds_ended = (
            None if each is None else each - self._clock_lead
            for each in (outcome.start, outcome.end, outcome.notes.rounds_ended)
        )
        notes = replace(outcome.notes, rounds_ended=rounds_ended)
        return replace(outcome, start=start, end=end, modules=modules, notes=notes)

    def process(self, found_there: Process) -> Process:
        return _RemoteProcess(self.call, found_there)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.call(there.end_session, self.workdir)
            self.look()

    def _scratch_there(self, scratch: str) -> Path:
        return self.workdir / os.path.basename(scratch)

    def _fetch(self, log: _Log) -> None:
        while text := self.call(there.read_from, log.there, log.fetched):
            log.fetched += len(text)
            with (
                contextlib.suppress(OSError),
                open(log.here, "ab", opener=partial(os.open, mode=0o600)) as file,
            ):
                file.write(text)

    def _fetch_files(self, scratch: str, names: Iterable[str]) -> None:
        for name, content in self.call(there.read_files, self._scratch_there(scratch), list(names)).items():
            Path(scratch, name).write_bytes(content)


@dataclass(frozen=True)
class _RemoteProcess:
    call: Call
    process: Process

    def is_running(self) -> bool:
        """Asking could block. If it has died, its attempt is lost, and gets another for free."""
        return True

    def kill_tree(self) -> None:
        with contextlib.suppress(OSError):  # it went with its node, or ends itself when the agent does
            self.call(self.process.kill_tree)


class _RemoteSession(Session):
    def __init__(self, call: Call, info: SessionInfo) -> None:
        self.info = info
        self.host = cast(Host, _RemoteHost(call, info.pid))
        self._call = call
        self._is_alive = True

    def look(self) -> None:
        self._is_alive = self._is_alive and self._call(self.info.process.is_running)

    def is_alive(self) -> bool:
        return self._is_alive

    def kill(self) -> None:
        _RemoteProcess(self._call, self.info.process).kill_tree()


@dataclass(frozen=True)
class _RemoteHost:
    """Any method of `Host`. The driver listens only on its own node's loopback."""

    call: Call
    session: int

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def ask(*args: object) -> object:
            try:
                return self.call(there.ask_host, self.session, method, *args)
            except OSError as error:
                raise SessionGone(error.strerror) from error

        return ask
