"""Runs the pipeline's `on-event` command."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from paceline.api.result import Result
from paceline.dsl.pipeline import Pipeline
from paceline.store.journal.records import ApplicationSettled, Notice, Record

EVENT_VERSION = 1
_LIMIT = 30.0


class Hook:
    """Events are sent in order and beside the run, so that a slow command costs the deadline nothing."""

    def __init__(self, pipeline: Pipeline, run: str) -> None:
        self._command = pipeline.settings.on_event
        self._folder = pipeline.folder
        self._run = run
        self._sender = ThreadPoolExecutor(max_workers=1)

    def notice(self, record: Record) -> None:
        if isinstance(record, Notice) and record.kind == "likely-miss":
            self._send("likely-miss", record.at, message=record.message)
        elif isinstance(record, ApplicationSettled) and record.status == "failed":
            self._send(
                "failure", record.at, application=record.application, message=record.detail or record.reason
            )

    def end(self, result: Result) -> None:
        self._send("end", result.elapsed, result=result.to_dict())
        self._sender.shutdown()

    def _send(self, event: str, at: float, **details: Any) -> None:
        if self._command:
            document = {"version": EVENT_VERSION, "event": event, "run": self._run, "at": at, **details}
            self._sender.submit(self._call, json.dumps(document) + "\n")

    def _call(self, document: str) -> None:
        try:
            # Its output goes to standard error, since --json owns standard output.
            subprocess.run(
                self._command,
                input=document,
                text=True,
                stdout=2,
                cwd=self._folder,
                timeout=_LIMIT,
                check=True,
            )
        except subprocess.CalledProcessError as error:
            _complain(f"exited with status {error.returncode}")
        except subprocess.TimeoutExpired:
            _complain(f"was stopped after {_LIMIT:.0f} s")
        except OSError as error:
            _complain(f"could not start: {error.strerror}")


def _complain(trouble: str) -> None:
    print(f"Warning: the on-event command {trouble}.", file=sys.stderr)
