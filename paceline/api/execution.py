"""Carries out a run, a resume or a profile: from claiming the outputs to closing the journal."""

import contextlib
import functools
import os
from collections.abc import Callable
from dataclasses import replace

from paceline.actors.run import launch
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import Progress, RunRequest, driver_log
from paceline.actors.session import warm
from paceline.actors.session.java import java_environment
from paceline.actors.session.sizing import expected_cores
from paceline.actors.session.spec import Cluster, session_settings
from paceline.api.hooks import Hook
from paceline.api.job import Job, endings_of, opening_of
from paceline.api.report_data import keep_log_ends, outlined_workloads
from paceline.api.result import Result
from paceline.api.runs import result_of
from paceline.controller.core import Controller
from paceline.controller.messages import Finish, Prepare, RunBegan, Settle, Warn
from paceline.controller.timing import Observation, StartUp
from paceline.dsl.errors import PipelineError
from paceline.dsl.secrets import redact, require_environment, secret_values
from paceline.store.history import add_to_history
from paceline.store.journal.records import Record, RunEnded
from paceline.store.reuse.assessment import assess
from paceline.store.reuse.conditions import conditions_of
from paceline.store.run_store import RunStore

Listener = Callable[[Record | Progress], None]


def execute(job: Job, listener: Listener | None = None) -> Result:
    require_environment(job.pipeline, os.environ)
    with launch.noting_signals() as signals:
        return _Execution(job, listener, signals).carry_out()


class _Execution:
    def __init__(self, job: Job, listener: Listener | None, signals: list[str]) -> None:
        self._job = job
        self._listener = listener
        self._signals = signals
        self._environ = dict(os.environ)
        self._secrets = secret_values(job.pipeline, self._environ)
        self._spark = session_settings(job.pipeline)
        self._address = launch.ray_address(job.address)
        self._records: list[Record] = []
        self._measured: list[Observation | StartUp] = []
        opened = opening_of(job)
        self._hook = Hook(job.pipeline, opened.run)
        self._store = RunStore.open(
            job.pipeline, job.state, opened, environ=self._environ, overwrite=job.overwrite
        )
        self._recorder = Recorder(job.pipeline, self._store, job.clock, self._secrets, self._hear)
        self._hear(opened)

    def carry_out(self) -> Result:
        try:
            with warm.lease(self._job.state) as kept:
                finish = self._conclude(self._usable(kept))
            self._remember_times()
            self._recorder.record(RunEnded(self._job.clock.now(), finish.status, finish.reason))
        except PipelineError as error:
            self._recorder.record(RunEnded(self._job.clock.now(), "failed", str(error)))
            raise PipelineError(redact(str(error), self._secrets)) from None
        finally:
            self._store.close()
            keep_log_ends(self._store.folder, self._secrets, self._environ)
            result = result_of(self._records)
            self._hook.end(result)
        return result

    def _usable(self, kept: warm.WarmSession | None) -> warm.WarmSession | None:
        mismatch = kept and kept.mismatch(self._spark, self._address)
        if mismatch:
            self._recorder.notice("cold-start", f"The warm session is not used: {mismatch}.")
        return None if mismatch else kept

    def _conclude(self, kept: warm.WarmSession | None) -> Finish:
        job = self._job
        cores = kept.info.cores if kept else expected_cores(self._spark)
        conditions = conditions_of(job.pipeline, cores=cores, warm=kept is not None)
        stored = {} if job.profile_levels else self._stored_levels()
        replan = functools.partial(outlined_workloads, job, stored, self._store.folder, self._secrets)
        workloads = replan(conditions)
        began = RunBegan(job.clock.now())
        first_answer = Controller(workloads[0]).handle(began)
        if isinstance(finish := first_answer[-1] if first_answer else None, Finish):
            for instruction in first_answer:
                if isinstance(instruction, Settle | Warn):
                    self._recorder.note(instruction)
            return finish
        prepared = (each.application for each in first_answer if isinstance(each, Prepare))
        request = RunRequest(
            job.pipeline,
            self._store,
            job.clock,
            began,
            job.selected,
            workloads,
            replan,
            conditions,
            self._spark,
            self._environ,
            self._secrets,
            endings=endings_of(job),
            first=next((name for name in prepared if not job.pipeline.by_id[name].upstream), None),
            profiling=bool(job.profile_levels),
            cluster=Cluster(self._address, embedded=False) if self._address else None,
        )
        return self._drive(_borrowing(request, kept) if kept else request)

    def _stored_levels(self) -> dict[str, int]:
        job = self._job
        verdicts = assess(
            job.pipeline,
            job.state,
            self._environ,
            force=job.force,
            resuming=job.resumes,
            selected=job.selected,
        )
        return {name: verdict.level for name, verdict in verdicts.items() if verdict.level}

    def _drive(self, request: RunRequest) -> Finish:
        uses_spark = any(each.kind != "command" for each in request.applications)
        java = java_environment(self._environ) if uses_spark else {}
        verdict = launch.drive(request, java, self._signals, self._receive)
        if isinstance(verdict, PipelineError):
            raise verdict
        if verdict:
            return verdict
        self._store.repair()
        self._records = self._store.records()
        if self._signals:
            return Finish("cancelled", launch.interrupted_by(self._signals))
        return Finish("failed", f"the run's driver process died; see {driver_log(self._store)}")

    def _receive(self, message: Record | Observation | StartUp | Progress) -> None:
        if isinstance(message, Observation | StartUp):
            self._measured.append(message)
        elif isinstance(message, Progress):
            self._show(message)
        else:
            self._hear(message)

    def _hear(self, record: Record) -> None:
        self._records.append(record)
        self._hook.notice(record)
        self._show(record)

    def _show(self, news: Record | Progress) -> None:
        if self._listener:
            with contextlib.suppress(OSError):  # a closed terminal or pipe must not end the run
                self._listener(news)

    def _remember_times(self) -> None:
        observations = [each for each in self._measured if isinstance(each, Observation)]
        start_up = next((each for each in self._measured if isinstance(each, StartUp)), None)
        try:
            if self._measured:
                add_to_history(self._job.state, observations, start_up)
        except (OSError, PipelineError) as error:
            self._recorder.notice("history", f"This run's times could not be stored: {error}")


def _borrowing(request: RunRequest, kept: warm.WarmSession) -> RunRequest:
    """Executors on this machine get the caller's environment, as they would from a cold start."""
    inherited = kept.order.environ
    news = {name: value for name, value in request.environ.items() if inherited.get(name) != value}
    return replace(
        request,
        cluster=kept.cluster,
        session=kept.info,
        executor_environ=news if kept.cluster.embedded else {},
    )
