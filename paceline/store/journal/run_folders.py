"""The folders of runs: their names, whether their run is alive, and how long they are kept."""

import fcntl
import os
import re
import secrets
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from paceline.dsl.errors import PipelineError
from paceline.store.journal.entries import Entry
from paceline.store.journal.file import Journal
from paceline.store.journal.records import RunOpened
from paceline.store.state import safe_name

KEPT_RUNS = 200

_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")


def new_run_id() -> str:
    """The time in UTC, its microseconds and a random tail, so ids sort by time."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond:05x}{secrets.token_hex(2)}"


@dataclass(frozen=True)
class RunFolder:
    state: Path
    run: str

    def __post_init__(self) -> None:
        if not _RUN_ID.fullmatch(self.run):
            raise PipelineError(f"{self.run!r} is not a run id; `paceline runs` lists them")

    @property
    def path(self) -> Path:
        return self.state / "runs" / self.run

    @property
    def scratch(self) -> Path:
        """Exists until everything that the run left, here and beside its outputs, is cleaned up."""
        return self.path / "scratch"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def liveness_lock(self) -> Path:
        return self.path / "alive.lock"

    @property
    def repair_lock(self) -> Path:
        return self.path / "repair.lock"

    @property
    def is_own(self) -> bool:
        """A folder given as --state may have a `runs` folder with the user's data in it."""
        return self.repair_lock.is_file() and not self.path.is_symlink()

    def journal(self) -> Journal:
        return Journal(self.path / "journal.msgpack")

    def pending_result(self, application: str, attempt: int) -> Path:
        return self.scratch / f"{attempt_name(application, attempt)}.result"

    def create(self) -> int:
        """Returns a descriptor: the run is alive while any process has it open."""
        for folder in (self.path, self.scratch, self.logs):
            folder.mkdir(mode=0o700)
        self.repair_lock.touch(0o600)
        descriptor = os.open(self.liveness_lock, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return descriptor

    def is_alive(self) -> bool:
        try:
            with self.liveness_lock.open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            return False
        return False

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def attempt_name(application: str, attempt: int) -> str:
    return f"{safe_name(application)}.{attempt}"


def run_folders(state: Path) -> list[RunFolder]:
    """Oldest first."""
    runs = state / "runs"
    names = os.listdir(runs) if runs.is_dir() else []
    return [
        RunFolder(state, name) for name in sorted(names) if _RUN_ID.fullmatch(name) and (runs / name).is_dir()
    ]


def resume_chain(state: Path, run: str | None) -> dict[str, list[Entry]]:
    """The journals of a run and of those that it resumed, newest first, as far back as they are kept."""
    journals: dict[str, list[Entry]] = {}
    while run is not None and run not in journals:
        entries = journals[run] = RunFolder(state, run).journal().entries()
        run = entries[0].resumes if entries and isinstance(entries[0], RunOpened) else None
    return journals


def prune(state: Path, keep: Collection[str]) -> None:
    for folder in run_folders(state)[:-KEPT_RUNS]:
        if folder.run not in keep and folder.is_own and not folder.is_alive() and not folder.scratch.exists():
            folder.remove()
