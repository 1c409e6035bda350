"""Who is writing which output. A claim lies beside the outputs, so runs of any state folder see it.

A run first writes its claims and then reads the others', and withdraws on a conflict. Of two that race, at
least one sees the other. A claim counts for as long as its run is alive, so it needs no descriptor.
"""

import os
import socket
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import psutil

from paceline.store.backends.base import StoragePath
from paceline.store.journal.run_folders import RunFolder
from paceline.store.packing import pack_document, read_document

_PREFIX = ".claim-"


@dataclass(frozen=True)
class Claim:
    """`names` are the outputs that the run holds in the folder above the side folder."""

    FORMAT: ClassVar[str] = "paceline-claim"
    VERSION: ClassVar[int] = 1

    run: str
    state: str
    host: str
    pid: int
    process_started_at: float
    names: tuple[str, ...]

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(self.state), self.run)

    @property
    def is_visible(self) -> bool:
        """False if its state folder is gone, is another user's, or is on another machine's disk."""
        return os.access(self.folder.liveness_lock, os.R_OK)

    def is_held(self) -> bool:
        if self.is_visible:
            return self.folder.is_alive()
        if self.host != socket.gethostname():
            return True
        try:
            process = psutil.Process(self.pid)
            is_same = abs(process.create_time() - self.process_started_at) < 2
            return is_same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def describe(self, side: StoragePath) -> str:
        holder = f"run {self.run} (process {self.pid} on {self.host}, state folder {self.state})"
        if self.is_visible or self.host == socket.gethostname():
            return holder
        return f"{holder}; if that run is over, delete {claim_path(side, self.run)}"


def claim_path(side: StoragePath, run: str) -> StoragePath:
    return side / f"{_PREFIX}{run}"


def staging_folder(side: StoragePath, run: str) -> StoragePath:
    return side / f".staging-{run}"


def write_claim(side: StoragePath, folder: RunFolder, names: Collection[str]) -> None:
    started_at = psutil.Process().create_time()
    claim = Claim(folder.run, str(folder.state), socket.gethostname(), os.getpid(), started_at, tuple(names))
    claim_path(side, folder.run).create(pack_document(claim))


def has_claim(side: StoragePath, run: str) -> bool:
    return claim_path(side, run).exists()


def claims_in(side: StoragePath) -> Iterator[Claim]:
    for path in side.children(_PREFIX):
        with suppress(PermissionError):
            if claim := read_document(Claim, path):
                yield claim


def is_held_by_original(side: StoragePath, folder: RunFolder) -> bool:
    """Whether `folder` only looks dead, because it is a copy, or was moved, while its run goes on."""
    claim = read_document(Claim, claim_path(side, folder.run))
    return claim is not None and claim.folder != folder and claim.is_held()


def release(side: StoragePath, run: str) -> bool:
    """Whether the claim is gone."""
    gone = claim_path(side, run).tidy()
    side.remove_if_empty()
    return gone


def remove_leftovers(side: StoragePath) -> None:
    """Half-written side files, and staging with no claim: a killed attempt may write on after its run."""
    for staging in side.children(".staging-"):
        if not has_claim(side, staging.name.removeprefix(".staging-")):
            staging.tidy()
    side.remove_partial_files()
