"""Carries out a run, a resume or a profile: from claiming the outputs to closing the journal."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from paceline.actors.run import launch
from paceline.actors.run.recorder import Recorder
from paceline.actors.run.request import Job, News, Progress, RunRequest, coordinator_log
from paceline.actors.session.provider import SessionProvider
from paceline.actors.session.sizing import require_room
from paceline.api.clusters import (
    reaching_folders,
    require_a_cluster_for_each,
    survey_clusters,
    without_lost_storage,
)
from paceline.api.functions import fetch_graalpy, function_choices
from paceline.api.hooks import Hook
from paceline.api.job import endings_of, opening_of, pricing_of, shapes_of, workloads_of
from paceline.api.planning.sampling import require_samples
from paceline.api.planning.stale import with_stale
from paceline.api.report_data import keep_log_ends, keep_outline
from paceline.api.result import Result
from paceline.api.runs import result_of
from paceline.api.sessions import conditions_for, lack_of_room_to_grow, provider_for
from paceline.controller.core import Controller
from paceline.controller.decide.opening import may_run
from paceline.controller.messages import Finish, Instruction, Prepare, RunBegan, Settle, Warn
from paceline.controller.timing import Observation, StartUp
from paceline.dsl.errors import PipelineError
from paceline.dsl.secrets import redact, require_environment, secret_values
from paceline.store.backends.s3.settings import s3_secrets
from paceline.store.history import add_to_history
from paceline.store.history_owners import with_owners
from paceline.store.journal.recorded_run import RecordedRun
from paceline.store.journal.records import Record, RunEnded, RunOpened
from paceline.store.journal.redaction import without_secrets
from paceline.store.reuse.assessment import Verdict
from paceline.store.reuse.conditions import without_late_sizes
from paceline.store.reuse.outages import refuse_blind_reruns
from paceline.store.reuse.staleness import assess_with_stale
from paceline.store.run_store import RunStore
from paceline.system.clock import instant
from paceline.system.signals import Interrupted, Signals, noting_signals

Listener = Callable[[Record | Progress], None]

# After a signal, in seconds: for work that has become pointless, and for putting the outputs in order.
_WAITING_GRACE = 0.5
_CLEAN_UP_GRACE = 30.0
_NOTICEABLE_SLEEP = 1.0


def execute(job: Job, listener: Listener | None = None) -> Result:
    opened = opening_of(job)
    with noting_signals() as signals, reaching_folders(job.pipeline, job.address):
        try:
            require_environment(job.pipeline, os.environ)
            with signals.interruptible(_WAITING_GRACE):
                job = without_lost_storage(job)
                opened = replace(
                    opened, selected=tuple(name for name in opened.applications if name in job.selected)
                )
                store = RunStore.open(
                    job.pipeline, job.state, opened, environ=dict(os.environ), overwrite=job.overwrite
                )
        except PipelineError as error:
            _tell_of_no_run(job, opened, Finish("failed", str(error)), signals)
            raise
        except Interrupted:
            return _tell_of_no_run(job, opened, Finish("cancelled", signals.reason), signals)
        return _Execution(job, opened, store, listener, signals).carry_out()


@contextlib.contextmanager
def announcing_refusal(unchecked: Callable[[], Job]) -> Iterator[None]:
    """For the checks that come before `execute`, such as that the inputs are there.

    If the job can be made without them, it was refused and not mistyped, and `on-event` hears of it.
    """
    try:
        yield
    except PipelineError as error:
        with contextlib.suppress(PipelineError), noting_signals() as signals:
            job = unchecked()
            _tell_of_no_run(job, opening_of(job), Finish("failed", str(error)), signals)
        raise


def _tell_of_no_run(job: Job, opened: RunOpened, finish: Finish, signals: Signals) -> Result:
    """It was never admitted, and has no journal."""
    secrets = secret_values(job.pipeline, os.environ)
    opened, reason = without_secrets(opened, secrets), redact(finish.reason, secrets)
    result = result_of(RecordedRun([opened, RunEnded(job.clock.now(), finish.status, reason)]))
    Hook(job.pipeline, opened.run, result.parameters).end(result, signals)
    return result


def _time_asleep() -> float:
    """Since the machine started: one of these clocks stops while it sleeps."""
    return instant() - time.monotonic()


class _Execution:
    def __init__(
        self, job: Job, opened: RunOpened, store: RunStore, listener: Listener | None, signals: Signals
    ) -> None:
        self._job = job
        self._store = store
        self._listener = listener
        self._signals = signals
        self._environ = dict(os.environ)
        self._secrets = secret_values(job.pipeline, self._environ) | s3_secrets(job.pipeline, self._environ)
        self._records: list[Record] = []
        self._measured: list[Observation | StartUp] = []
        self._asleep_before = _time_asleep()
        opened = without_secrets(opened, self._secrets)
        self._hook = Hook(job.pipeline, opened.run, result_of(RecordedRun([opened])).parameters)
        self._recorder = Recorder(job.pipeline, store, job.clock, self._secrets, self._hear)
        self._hear(opened)

    def carry_out(self) -> Result:
        try:
            finish = self._conclude()
            self._remember_times()
            self._recorder.record(RunEnded(self._job.clock.now(), finish.status, finish.reason))
        except PipelineError as error:
            self._recorder.record(RunEnded(self._job.clock.now(), "failed", str(error)))
            raise PipelineError(redact(str(error), self._secrets)) from None
        finally:
            with self._unless_interrupted(_CLEAN_UP_GRACE):  # the next run does what is left
                self._store.close()
                keep_log_ends(self._store.folder, self._secrets, self._environ)
            result = result_of(RecordedRun(self._records))
            self._hook.end(result, self._signals)
        return result

    def _conclude(self) -> Finish:
        for warning in self._job.warnings:
            self._recorder.notice("pipeline", warning)
        with provider_for(self._job, functools.partial(self._recorder.notice, "cold-start")) as provider:
            with self._unless_interrupted(_WAITING_GRACE):
                request, first_answer = self._plan(provider)
            if self._signals.received:
                return Finish("cancelled", self._signals.reason)
            if isinstance(finish := first_answer[-1] if first_answer else None, Finish):
                for instruction in first_answer:
                    if isinstance(instruction, Settle | Warn):
                        self._recorder.note(instruction)
                return finish
            if request.shares_spark:
                require_room(provider.size(), provider.offer())
                for warning in lack_of_room_to_grow(provider):
                    self._recorder.notice("executors", warning)
                if request.functions_in_jvm & request.pending:
                    with self._unless_interrupted(_WAITING_GRACE):
                        fetch_graalpy(self._job.pipeline, self._recorder.notice)
            return self._drive(request)

    def _plan(self, provider: SessionProvider) -> tuple[RunRequest, list[Instruction]]:
        """With what the controller will say first, which may be that there is nothing to start."""
        job = self._job
        verdicts = self._verdicts()
        require_samples(job.pipeline, verdicts, job.selected)
        stored = {name: verdict.level for name, verdict in verdicts.items() if verdict.level}
        awaited = {name: verdict.awaits for name, verdict in verdicts.items() if verdict.awaits}
        survey = survey_clusters(job, provider, stored)
        require_a_cluster_for_each(job, survey, stored)
        job = replace(job, lost=survey.lost)
        conditions = without_late_sizes(conditions_for(job, provider, stored, survey), job.pipeline, awaited)
        with_effects = {name for name, verdict in verdicts.items() if verdict.effect}
        workloads = workloads_of(job, stored, conditions, awaited, with_effects)
        workloads = tuple(with_stale(each, job.pipeline, verdicts) for each in workloads)
        self._store.left.offered = {name: each.stale for name, each in verdicts.items() if each.stale}
        keep_outline(self._store.folder, job.pipeline, workloads[0], self._secrets)
        if priced := pricing_of(job, workloads[0], conditions):
            self._recorder.record(priced)
        began = RunBegan(job.clock.now())
        answer = Controller(workloads[0]).handle(began)
        if (
            any(isinstance(each, Warn) and each.kind == "likely-miss" for each in answer)
            and not job.pipeline.backfill
        ):
            for name in (name for name, each in verdicts.items() if each.not_stale):
                self._recorder.notice("reuse", f"{name} cannot be left stale: {verdicts[name].not_stale}")
        prepared = (each.application for each in answer if isinstance(each, Prepare))
        request = RunRequest(
            job,
            self._store,
            provider,
            began,
            workloads,
            conditions,
            may_run(workloads[0], answer),
            self._environ,
            self._secrets,
            endings=endings_of(job, conditions),
            shapes=shapes_of(job, conditions),
            providers=survey.providers,
            functions_in_jvm=frozenset(
                name
                for name, each in function_choices(job.pipeline, job.state, conditions).items()
                if each.in_jvm
            ),
            first=next((name for name in prepared if not job.pipeline.by_id[name].upstream), None),
        )
        return request, answer

    def _verdicts(self) -> Mapping[str, Verdict]:
        job = self._job
        verdicts = assess_with_stale(
            job.pipeline,
            job.state,
            self._environ,
            time.time() - job.clock.now(),
            force=job.force or bool(job.profile_levels),
            resuming=job.resumes,
            selected=job.selected,
        )
        refuse_blind_reruns(job.pipeline, verdicts, job.selected)
        for verdict in () if job.profile_levels else verdicts.values():
            if verdict.warning:
                self._recorder.notice("reuse", verdict.warning)
        return verdicts

    def _drive(self, request: RunRequest) -> Finish:
        verdict = launch.coordinate(request, self._signals, self._receive)
        if isinstance(verdict, PipelineError):
            raise verdict
        if verdict:
            return verdict
        with self._unless_interrupted(_CLEAN_UP_GRACE):
            launch.await_orphans(self._store)
            self._store.repair()
        self._records = self._store.records()
        if self._signals.received:
            return Finish("cancelled", self._signals.reason)
        return Finish("failed", f"the run's coordinator died; see {coordinator_log(self._store)}")

    def _receive(self, message: News) -> None:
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
        start_ups = [each for each in self._measured if isinstance(each, StartUp)]
        if not self._measured:
            return
        if _time_asleep() - self._asleep_before > _NOTICEABLE_SLEEP:
            self._recorder.notice(
                "history", "The machine slept during this run, so its times are not stored."
            )
            return
        try:
            with self._unless_interrupted(_WAITING_GRACE):
                state = self._job.state
                add_to_history(state, with_owners(observations, self._job.pipeline, state), *start_ups)
        except (OSError, PipelineError) as error:
            self._recorder.notice("history", f"This run's times could not be stored: {error}")

    @contextlib.contextmanager
    def _unless_interrupted(self, grace: float) -> Iterator[None]:
        with contextlib.suppress(Interrupted), self._signals.interruptible(grace):
            yield
