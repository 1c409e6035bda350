"""Turns what happens into journal records, and passes them on."""

import re
from collections.abc import Callable

from paceline.controller.messages import Settle, Warn
from paceline.dsl.pipeline import Pipeline
from paceline.store.journal.records import ApplicationSettled, Notice, Record
from paceline.store.journal.redaction import without_secrets
from paceline.store.run_store import RunStore
from paceline.system.clock import Clock

_CHAINED = re.compile(r"^(?:During handling of the above|The above exception was).*$", re.MULTILINE)


class Recorder:
    """A journal that cannot be written does not stop the records: `journal_error` then says why."""

    def __init__(
        self,
        pipeline: Pipeline,
        store: RunStore,
        clock: Clock,
        secrets: frozenset[str],
        listener: Callable[[Record], None],
    ) -> None:
        self._pipeline = pipeline
        self._store = store
        self._clock = clock
        self._secrets = secrets
        self._listener = listener
        self.journal_error: str | None = None

    def record(self, record: Record) -> None:
        try:
            self._store.append(record)
        except OSError as error:
            self.journal_error = f"cannot write the journal in {self._store.folder}: {error.strerror}"
        self._listener(without_secrets(record, self._secrets))

    def notice(self, kind: str, message: str) -> None:
        self.record(Notice(self._clock.now(), kind, message))

    def note(self, instruction: Settle | Warn) -> None:
        if isinstance(instruction, Warn):
            self.notice(instruction.kind, instruction.message)
            return
        application = self._pipeline.by_id[instruction.application]
        has_outputs = instruction.status in ("succeeded", "reused")
        self.record(
            ApplicationSettled(
                self._clock.now(),
                application.id,
                instruction.status,
                instruction.level,
                instruction.reason,
                instruction.detail,
                tuple(output.location for output in application.outputs) if has_outputs else (),
            )
        )


def error_summary(error: str) -> str:
    """The line that names the exception which ended a script, or else the first."""
    chain = _CHAINED.split(error)
    # A cause that was never raised has one line, and no traceback.
    if error.startswith("Traceback") or "\n" not in chain[0].strip():
        error = chain[-1]
    lines = [line for line in error.splitlines() if line.strip()]
    said = (line for line in lines if not line[0].isspace() and not line.startswith("Traceback"))
    return next(said, error)
