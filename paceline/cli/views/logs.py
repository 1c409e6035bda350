"""What `logs` prints. A log may be larger than memory, so it passes through in pieces."""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from paceline.store.journal.records import AttemptStarted

_PIECE = 2**18

Logs = Sequence[tuple[AttemptStarted, Path]]


def print_logs(run: str, logs: Logs) -> None:
    if not logs:
        print(f"No application started in run {run}.", file=sys.stderr)
    for attempt, path in logs:
        print(f"==> {attempt.application}, attempt {attempt.attempt}: {path} <==", flush=True)
        if path.is_file():
            sys.stdout.writelines(_pieces(path))


def print_logs_as_json(run: str, logs: Logs) -> None:
    """The document is laid out with no text, and each log is then written where its text belongs."""
    entries = [
        {"application": attempt.application, "attempt": attempt.attempt, "path": str(path), "text": None}
        for attempt, path in logs
    ]
    # A quote inside a string is escaped, so this finds only the keys.
    *before_each, last = json.dumps({"version": 1, "run": run, "logs": entries}, indent=2).split(
        '"text": null'
    )
    for before, (_, path) in zip(before_each, logs, strict=True):
        sys.stdout.write(f'{before}"text": ')
        sys.stdout.writelines(_json_string(path) if path.is_file() else ["null"])
    print(last, flush=True)


def _json_string(path: Path) -> Iterator[str]:
    yield '"'
    yield from (json.dumps(piece)[1:-1] for piece in _pieces(path))
    yield '"'


def _pieces(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", errors="replace") as log:
        yield from iter(lambda: log.read(_PIECE), "")
