"""One run's hold on storage: its folder, its journal and its claims on outputs."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.selection import require_memory_producers
from paceline.store.backends.registry import Storages, endpoints_of
from paceline.store.journal.entries import Entry, FoldersClaimed
from paceline.store.journal.records import Record, RunEnded, RunOpened
from paceline.store.journal.redaction import without_secrets
from paceline.store.journal.run_folders import (
    RunFolder,
    attempt_name,
    prune,
    resume_chain,
)
from paceline.store.outputs import recovery
from paceline.store.outputs.admission import Admission, require_reachable
from paceline.store.packing import exclusively, sync
from paceline.store.reuse.assessment import assess
from paceline.store.reuse.fingerprints import Fingerprints
from paceline.store.state import make_private, prepare_state


@contextmanager
def failing_as(error_type: type[Exception], action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise error_type(f"cannot {action}: {error.strerror or error}{place}") from error
    except PipelineError as error:  # such as a rendered file that has gone bad since loading
        if error_type is PipelineError:
            raise
        raise error_type(f"cannot {action}: {error}") from error


class RunHold:
    """Made by `open`. The run is alive for as long as any process has `lock_fd` open."""

    lock_fd: int

    def __init__(
        self,
        fingerprints: Fingerprints,
        storages: Storages,
        folder: RunFolder,
        opened: RunOpened,
        overwrite: bool,
    ) -> None:
        self.run = folder.run
        self.folder = folder.path
        self._fingerprints = fingerprints
        self._storages = storages
        self._run_folder = folder
        self._journal = folder.journal()
        self._started_at = opened.started_at
        self._overwrite = overwrite
        self._closes_lock = True

    def __getstate__(self) -> dict[str, Any]:
        # In a copy the number may name some other file. The child's hold ends when it exits.
        return self.__dict__ | {"_closes_lock": False}

    @classmethod
    def open(
        cls,
        pipeline: Pipeline,
        state: Path,
        opened: RunOpened,
        *,
        environ: Mapping[str, str],
        overwrite: bool = False,
    ) -> Self:
        """Raises PipelineError with every reason that the run may not begin, and then leaves no run."""
        folder = RunFolder(state.absolute(), opened.run)
        storages = Storages.of(pipeline, environ)
        require_memory_producers(pipeline, opened.selected)
        require_reachable(pipeline, storages, opened.selected)
        with failing_as(PipelineError, f"use the state folder {state}"):
            prepare_state(folder.state)
            # Under this lock a folder that is being made cannot be taken for a dead run's.
            with exclusively(folder.state / "runs" / ".lock"):
                if opened.resumes and not RunFolder(folder.state, opened.resumes).journal().path.exists():
                    raise PipelineError(
                        f"run {opened.resumes} has just been removed, so it cannot be resumed"
                    )
                recovery.clean_up_dead_runs(folder.state, storages)
                store = cls(Fingerprints(pipeline, environ), storages, folder, opened, overwrite)
                store.lock_fd = folder.create()
        force = bool(opened.options.get("force"))
        verdicts = partial(
            assess, pipeline, state, environ, force=force, resuming=opened.resumes, selected=opened.selected
        )
        admission = Admission(pipeline, storages, folder, opened)
        try:
            with failing_as(PipelineError, "begin the run"):
                admission.enter(overwrite=overwrite, verdicts=verdicts)
                store._write(opened)
                claimed = FoldersClaimed(tuple(map(str, admission.sides)), endpoints_of(admission.sides))
                store._write(claimed, durable=True)
                sync(folder.path)
                sync(folder.path.parent)
                prune(folder.state, keep=resume_chain(folder.state, opened.run))
        except BaseException:
            admission.withdraw()
            folder.remove()
            os.close(store.lock_fd)
            raise
        return store

    def append(self, record: Record) -> None:
        """After an OSError the journal is as it was."""
        self._write(record, durable=isinstance(record, RunEnded))

    def records(self) -> list[Record]:
        return self._journal.records()

    @property
    def storages(self) -> Storages:
        return self._storages

    def log_path(self, application_id: str, attempt: int) -> Path:
        path = self._run_folder.logs / f"{attempt_name(application_id, attempt)}.log"
        with suppress(OSError):  # made here only so that it is private
            path.touch(0o600)
        return path

    def scratch(self, application_id: str, attempt: int) -> Path:
        return make_private(self._run_folder.scratch / attempt_name(application_id, attempt))

    def repair(self) -> None:
        """Once the child is dead: finish what it was publishing, and settle what it published."""
        with suppress(OSError):  # `close`, and then the next run, try again
            recovery.repair(self._run_folder, self._storages)

    def close(self) -> None:
        """Remove staging and scratch and release the claims. What cannot be done is left to the next run."""
        with suppress(OSError):
            recovery.clean_up(self._run_folder, self._storages)
        if self._closes_lock:
            self._closes_lock = False
            os.close(self.lock_fd)

    def _write(self, entry: Entry, *, durable: bool = False) -> None:
        self._journal.append(without_secrets(entry, self._fingerprints.secrets), durable=durable)
