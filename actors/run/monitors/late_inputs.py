"""Looks out for the inputs that had not arrived when the run was planned. It needs no actor and no slot."""

import asyncio
import math
import time
from collections.abc import Mapping
from functools import partial

from paceline.actors.run.context import RunContext
from paceline.actors.run.controller_link import ControllerLink
from paceline.controller import wording
from paceline.controller.messages import InputsArrived, InputsOverdue
from paceline.controller.state.remaining import with_descendants
from paceline.controller.workload import Workload
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import DirectInput, Wait
from paceline.store.arrivals import STILL_CHANGING, Arrivals, described, waited_inputs
from paceline.store.backends.registry import Storages
from paceline.store.journal.records import InputAwaited
from paceline.store.reuse.assessment import Verdict
from paceline.store.reuse.outages import blind_reruns
from paceline.store.reuse.staleness import assess_with_stale

# In seconds. Each look at S3 is a request that is paid for.
_PAUSE = 1.0
_REMOTE_PAUSE = 5.0
# A large folder takes long to list, so each pause is at least this many times the last look.
_REST = 5
_LONGEST_PAUSE = 60.0


class LateInputs:
    def __init__(self, context: RunContext, workload: Workload, link: ControllerLink) -> None:
        self._request = request = context.request
        self._in_thread = context.backend.in_thread
        self._recorder = context.recorder
        self._clock = request.clock
        self._workload = workload
        self._link = link
        self._storages = Storages.of(request.pipeline, request.environ)
        self._arrivals = Arrivals(self._storages)
        self._awaited = {
            task.id: waited_inputs(request.pipeline.by_id[task.id]) for task in workload.tasks if task.awaits
        }
        self._held_up_since: dict[str, float] = {}
        self._deadlines = {
            task.id: _deadline_of(workload, index) for index, task in enumerate(workload.tasks) if task.awaits
        }

    def __bool__(self) -> bool:
        return bool(self._awaited)

    def hold_up(self, application: str) -> None:
        """From now on it waits for nothing else, so the limits on its waits count."""
        self._held_up_since[application] = self._clock.now()

    def forget(self, application: str) -> None:
        self._awaited.pop(application, None)

    async def watch(self) -> None:
        for task in self._workload.tasks:
            if task.id in self._awaited:
                limit = self._in_words(task.id, next(iter(self._awaited[task.id].values())))
                message = f"it waits for {task.awaits}" + (limit if len(self._awaited[task.id]) == 1 else "")
                self._recorder.record(InputAwaited(self._clock.now(), task.id, message))
        while self._awaited:
            ports = list({port: None for each in self._awaited.values() for port in each})
            began = self._clock.now()
            absent = await self._in_thread(partial(self._look, ports))
            rest = min(_REST * (self._clock.now() - began), _LONGEST_PAUSE)
            for name, waits in list(self._awaited.items()):
                self._give_up_if_overdue(name, waits, absent, began)
            if arrived := [name for name, waits in self._awaited.items() if absent.keys().isdisjoint(waits)]:
                await self._announce(arrived)
            is_remote = any((path := self._storages.named_by(port)) and not path.local for port in ports)
            await asyncio.sleep(max(_REMOTE_PAUSE if is_remote else _PAUSE, rest))

    def _look(self, ports: list[DirectInput]) -> dict[DirectInput, str]:
        return {
            port: why for port in ports if (why := self._arrivals.absent_because(port, self._clock.now()))
        }

    def _give_up_if_overdue(
        self, name: str, waits: dict[DirectInput, Wait], absent: dict[DirectInput, str], looked_at: float
    ) -> None:
        since, deadline = self._held_up_since.get(name, math.inf), self._deadlines[name]
        for port, wait in waits.items():
            if wait.limit is not None:
                until, limit = since + wait.limit, wording.duration(wait.limit)
            elif deadline is not None:
                until, limit = max(since, deadline[0]), deadline[1]
            else:
                continue
            # What came in time may still prove that it is whole.
            grace = wait.quiet + _REMOTE_PAUSE if absent.get(port) == STILL_CHANGING else 0.0
            if port in absent and looked_at >= until + grace:
                self.forget(name)
                reason = f"{described(port)} did not arrive within {limit}: it {absent[port]}"
                if self._request.pipeline.backfill:
                    reason = f"{described(port)} {absent[port]}, and a backfill does not wait for it"
                self._link.report(InputsOverdue(0.0, name, reason))
                return

    async def _announce(self, arrived: list[str]) -> None:
        verdicts = await self._in_thread(partial(self._verdicts, arrived))
        stored = {name: level for name, each in verdicts.items() if (level := each.level or each.unchanged)}
        job = self._request.job
        refusals = blind_reruns(job.pipeline, verdicts, job.selected) if verdicts else {}
        for name in filter(self._awaited.__contains__, arrived):
            inputs = ", ".join(map(described, self._awaited.pop(name)))
            self._recorder.record(InputAwaited(self._clock.now(), name, f"{inputs} arrived", arrived=True))
            refusal = refusals.get(name)
            self._link.report(
                InputsOverdue(0.0, name, refusal) if refusal else InputsArrived(0.0, name, stored)
            )

    def _verdicts(self, arrived: list[str]) -> Mapping[str, Verdict]:
        """What came may be just what a stored result was made from, and must not be appended again."""
        request, job = self._request, self._request.job
        try:
            if request.profiling or not any(request.store.has_result(job.pipeline.by_id[n]) for n in arrived):
                return {}
            return assess_with_stale(
                job.pipeline,
                job.state,
                request.environ,
                time.time() - self._clock.now(),
                force=job.force,
                resuming=job.resumes,
                selected=job.selected,
                arrived=arrived,
            )
        except (OSError, PipelineError):  # the attempt meets the same fault, and reports it
            return {}

    def _in_words(self, name: str, wait: Wait) -> str:
        if self._request.pipeline.backfill:
            return ", until its turn at most"
        if wait.limit is not None:
            return f", for at most {wording.duration(wait.limit)}"
        return ", with no limit" if self._deadlines[name] is None else ", until the deadline at most"


def _deadline_of(workload: Workload, index: int) -> tuple[float, str] | None:
    """The end of a wait with no limit, and its name: the task's own deadline, or else the run's.

    With neither, it is the last deadline of those that need the task.
    """
    tasks, run = workload.tasks, workload.run_deadline
    needing = (
        [index] if run is not None or tasks[index].deadline is not None else with_descendants(tasks, [index])
    )
    own = [
        (at - workload.shutdown, wording.own_limit([tasks[each]]))
        for each in needing
        if (at := tasks[each].deadline) is not None
    ]
    limits = [max(own)] if own else []
    return min([*limits, *([] if run is None else [(run, wording.run_limit(workload))])], default=None)
