"""Turns what happens into journal records, and passes them on."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from paceline.controller.messages import Settle, Warn
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.secrets import redact
from paceline.dsl.selection import with_descendants
from paceline.failures import cause_of
from paceline.store.journal.records import ApplicationSettled, Notice, Record
from paceline.store.journal.redaction import without_secrets
from paceline.store.run_store import RunStore
from paceline.system.clock import Clock

_FREE_TEXT = ("error", "reason", "detail", "message")
# In characters. An attempt's log has the whole of its error.
_LONGEST_TEXT = 20_000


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
        self.has_failure = False

    def record(self, record: Record) -> None:
        texts = {name: text for name in _FREE_TEXT if (text := getattr(record, name, None))}
        shortened: dict[str, Any] = {name: self._shortened(texts[name]) for name in texts}
        record = replace(record, **shortened)
        try:
            self._store.append(record)
        except OSError as error:
            self.journal_error = f"cannot write the journal in {self._store.folder}: {error.strerror}"
        self._listener(without_secrets(record, self._secrets))

    def notice(self, kind: str, message: str) -> None:
        self.record(Notice(self._clock.now(), kind, message))

    def note(self, instruction: Settle | Warn) -> None:
        if isinstance(instruction, Warn):
            self.record(
                Notice(self._clock.now(), instruction.kind, instruction.message, instruction.applications)
            )
            return
        application = self._pipeline.by_id[instruction.application]
        self.has_failure |= instruction.status == "failed"
        has_outputs = instruction.status in ("succeeded", "reused")
        settled = ApplicationSettled(
            self._clock.now(),
            application.id,
            instruction.status,
            instruction.level,
            # The stored form of a skip has its cause as the reason, and the words as the detail.
            instruction.cause or instruction.reason,
            instruction.reason if instruction.cause else "",
            tuple(output.location for output in application.outputs) if has_outputs else (),
            self._store.shares_read(application) if instruction.status == "reused" else (),
        )
        self.record(self._as_stale(settled) if instruction.stale else settled)

    def _as_stale(self, settled: ApplicationSettled) -> ApplicationSettled:
        name = settled.application
        stale, later = self._store.left.offered[name], with_descendants(self._pipeline, {name}) - {name}
        followers = tuple(each for each in self._pipeline.by_id if each in later)
        return replace(
            settled,
            status="stale",
            outputs=stale.locations,
            shares=stale.stored.shares,
            made_in=stale.stored.run,
            age=stale.age,
            followers=followers,
        )

    def summary(self, error: str) -> str:
        """One line."""
        return cause_of(redact(error, self._secrets))  # first, since the line may be cut within a secret

    def keep_whole(self, error: str, log: str) -> None:
        """For an error that the script did not print itself, if the journal will not have all of it."""
        if len(error) > _LONGEST_TEXT:
            with contextlib.suppress(OSError), open(log, "a", errors="replace") as file:
                print(f"paceline: {error}", file=file)

    def _shortened(self, text: str) -> str:
        if len(text) > _LONGEST_TEXT:
            text = redact(text, self._secrets)  # first, since half of a secret would not be recognised
        if (excess := len(text) - _LONGEST_TEXT) <= 0:
            return text
        half = _LONGEST_TEXT // 2
        return f"{text[:half]} [... {excess:,} characters are left out ...] {text[-half:]}"
