"""The ends of a run's logs, masked while its secrets are still known. Reports never read the logs."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from paceline.dsl.secrets import redact
from paceline.store.packing import read_document, write_document

KEPT_LINES = 40
KEPT_BYTES = 6000

_FILE = "log-ends.msgpack"
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


@dataclass(frozen=True)
class LogEnds:
    """By the name of the log's file."""

    FORMAT: ClassVar[str] = "paceline-log-ends"
    VERSION: ClassVar[int] = 1

    ends: Mapping[str, str]


def save_log_ends(run_folder: Path, secrets: frozenset[str]) -> None:
    if ends := {log.name: masked_end(log, secrets) for log in (run_folder / "logs").glob("*.log")}:
        write_document(LogEnds(ends), run_folder / _FILE)


def read_log_ends(run_folder: Path) -> Mapping[str, str]:
    stored = read_document(LogEnds, run_folder / _FILE)
    return stored.ends if stored else {}


def masked_end(log: Path, secrets: frozenset[str]) -> str:
    """A secret that the cut would split, and so hide from masking, is masked or left out whole."""
    margin = max((len(ascii(secret)) for secret in secrets), default=0)
    with log.open("rb") as file:
        start = file.seek(max(0, log.stat().st_size - KEPT_BYTES - margin))
        text = _TERMINAL_CODE.sub("", os.fsdecode(file.read(KEPT_BYTES + margin)))
    masked = redact(text, secrets)
    if start:
        # Only the margin can hold a piece of a secret. One that crosses its end is where the two differ.
        shared = os.path.commonprefix([masked, redact(text[:margin], secrets)])  # noqa: RUF071, not paths
        masked = masked[len(shared) :]
    return "\n".join(masked.rstrip().splitlines()[-KEPT_LINES:])
