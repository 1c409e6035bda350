"""The stored result of an application's last success: what made it, and what it left."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from paceline.store.journal.records import ShareRead
from paceline.store.packing import read_document, sync, write_document
from paceline.store.state import digest

# Goes up when a result's `settings` come to cover more: see old_results.py.
SETTINGS_VERSION = 2

_SALT_BYTES = 16


@dataclass(frozen=True)
class StoredResult:
    """`setting`, `settings`, `code` and `inputs` are fingerprints, taken before the script began.

    `upstream` has the `token` that each upstream application's result had then. `outputs` has a fingerprint
    for each port that is replaced whole; `appended` has, by port number, the sizes of the files that
    an append or an update wrote, and `neighbours` a file that it found in each of their folders.
    `parameters` are masked as for display, and tell a backfill which day the result is of.
    An append's `lineage` and `origin` tell it whether other rows of that day were meant: see fingerprints.py.
    `removed` has the files that it deleted or cut short, and `left` a fingerprint of all that was then there.
    If it `had_effect`, it was seen to do something outside its staged outputs.
    `made_at` is the Unix time at which its attempt began, and `today` that run's `{today}`.
    If an append rests `on_stale` applications, `sources` has fingerprints of the direct inputs above it.
    """

    FORMAT: ClassVar[str] = "paceline-result"
    VERSION: ClassVar[int] = 1

    application: str
    run: str
    attempt: int
    level: int
    salt: bytes
    setting: str
    settings: Mapping[str, str]
    code: Mapping[str, str]
    inputs: tuple[str | None, ...]
    upstream: Mapping[str, str | None]
    outputs: tuple[str | None, ...] = ()
    appended: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    neighbours: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    removed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    left: Mapping[str, str] = field(default_factory=dict)
    reusable: bool = True
    settings_version: int = 1
    parameters: Mapping[str, str] = field(default_factory=dict)
    in_backfill: bool = False
    lineage: str = ""
    origin: str = ""
    had_effect: bool = False
    shares: tuple[ShareRead, ...] = ()
    made_at: float = 0.0
    today: str = ""
    on_stale: tuple[str, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)

    @property
    def token(self) -> str:
        return f"{self.run}/{self.attempt}"


@dataclass(frozen=True)
class StaleResult:
    """A result that may be used though it is out of date. If it is `pinned`, it must be.

    If it `is_moved`, its `locations` are those of an earlier date. So were the inputs at `dated_inputs`.
    """

    stored: StoredResult
    level: int
    age: float
    locations: tuple[str, ...]
    is_moved: bool
    dated_inputs: frozenset[int]
    pinned: bool = False


@dataclass(frozen=True)
class Salt:
    """One for a state folder, so that a secret is hashed once however many applications use it."""

    FORMAT: ClassVar[str] = "paceline-salt"
    VERSION: ClassVar[int] = 1

    salt: bytes


def result_path(state: Path, key: str) -> Path:
    return state / "results" / f"{key}.msgpack"


def read_result(state: Path, key: str) -> StoredResult | None:
    return read_document(StoredResult, result_path(state, key))


def results_by_key(state: Path) -> Iterator[tuple[str, StoredResult]]:
    for path in (state / "results").glob("*.msgpack"):
        if result := read_document(StoredResult, path):
            yield path.stem, result


def make_way_for(new: StoredResult, state: Path, key: str) -> None:
    """Empty the key. The result of another day's append is kept under a key of its own, for a backfill."""
    old = read_result(state, key) if new.lineage else None
    if old and old.lineage and (old.lineage, old.parameters) != (new.lineage, new.parameters):
        aside = digest(repr((old.lineage, sorted(old.parameters.items()))))
        result_path(state, key).replace(result_path(state, aside))
    forget_result(state, key)


def forget_result(state: Path, key: str) -> None:
    result_path(state, key).unlink(missing_ok=True)
    sync(state / "results")


def salt_of(state: Path) -> bytes:
    path = state / "results" / "salt.msgpack"
    stored = read_document(Salt, path)
    if stored is None:
        stored = Salt(secrets.token_bytes(_SALT_BYTES))
        write_document(stored, path)
    return stored.salt
