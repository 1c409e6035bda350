"""Runs the pipeline's `on-event` command."""

import contextlib
import json
import math
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait

from paceline.api.result import Result
from paceline.dsl.pipeline import Pipeline
from paceline.store.journal.records import ApplicationSettled, Notice, Record
from paceline.system.processes import ProcessId, wait_until
from paceline.system.signals import Interrupted, Signals
from paceline.wording import counted

EVENT_VERSION = 1
# For one event, and for all those that are still queued when the run ends.
_LIMIT = 30.0
# For telling of a run that a signal has cancelled.
_GRACE = 10.0


class Hook:
    """Events are sent in order and beside the run, so that a slow command costs the deadline nothing."""

    def __init__(self, pipeline: Pipeline, run: str, parameters: Mapping[str, str]) -> None:
        self._command = pipeline.settings.on_event
        self._folder = pipeline.folder
        self._about = {"run": run, "parameters": dict(parameters)}
        self._sender = ThreadPoolExecutor(max_workers=1)
        self._queued: list[Future[None]] = []
        self._abandoned = threading.Event()

    def notice(self, record: Record) -> None:
        if isinstance(record, Notice) and record.kind == "likely-miss":
            self._send(
                "likely-miss", record.at, message=record.message, applications=list(record.applications)
            )
        elif isinstance(record, ApplicationSettled) and record.status == "failed":
            self._send(
                "failure", record.at, application=record.application, message=record.detail or record.reason
            )

    def end(self, result: Result, signals: Signals) -> None:
        """Earlier events give way to `end`, whose result tells all that they would."""
        if not self._command:
            return
        grace = _GRACE if signals.received else 0.0
        with contextlib.suppress(Interrupted), signals.interruptible(grace):
            for each in result.stale:  # Not sooner, since an improvement may refresh it.
                message = next(one.reason for one in result.applications if one.id == each.application)
                self._send(
                    "stale",
                    result.elapsed,
                    application=each.application,
                    message=message,
                    stale=each.to_dict(),
                )
            self._drain(grace / 2 or _LIMIT)
            self._abandon()
            self._send("end", result.elapsed, result=result.to_dict())
            self._drain(math.inf)
        self._abandon()
        self._sender.shutdown()

    def _send(self, event: str, at: float, **details: object) -> None:
        if self._command:
            document = {"version": EVENT_VERSION, "event": event, **self._about, "at": at, **details}
            self._queued.append(self._sender.submit(self._call, json.dumps(document) + "\n"))

    def _drain(self, limit: float) -> None:
        # Polled: Python does not see a signal that comes just before a thread blocks, until it wakes.
        wait_until(lambda: all(each.done() for each in self._queued), limit)

    def _abandon(self) -> None:
        if unsent := sum(each.cancel() for each in self._queued):
            _complain(f"was too slow, and was not told of {counted(unsent, 'event')}")
        self._abandoned.set()
        wait([each for each in self._queued if not each.cancelled()])
        self._queued.clear()
        self._abandoned.clear()

    def _call(self, document: str) -> None:
        try:
            # Its output goes to standard error, since --json owns standard output.
            process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=2, cwd=self._folder)
        except OSError as error:
            _complain(f"could not start: {error.strerror}")
            return
        command, began = ProcessId.of(process.pid), time.monotonic()
        # In a thread, since the command need not read all of it.
        threading.Thread(target=process.communicate, args=(document.encode(),), daemon=True).start()
        wait_until(lambda: process.poll() is not None or self._abandoned.is_set(), _LIMIT)
        if process.returncode is None:
            command.kill_tree()
            _complain(f"was stopped after {time.monotonic() - began:.0f} s")
        elif process.returncode:
            _complain(f"exited with status {process.returncode}")


def _complain(trouble: str) -> None:
    print(f"Warning: the on-event command {trouble}.", file=sys.stderr)
