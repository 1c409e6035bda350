"""What a script's process finds out for its actor: the modules that it ran, and why it failed.

Each is appended to a file at once, since the process may end at any moment. An isolated script may run
under the user's own Python, so this uses the standard library alone.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import site
import sys
import sysconfig
import traceback
from typing import Any

MOST_ERROR_CHARACTERS = 8000
_MOST_LINE_CHARACTERS = 1000
_FILE = "findings.jsonl"
_PACKAGES = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


class Findings:
    def __init__(self, scratch: str) -> None:
        self.path = os.path.join(scratch, _FILE)

    def add(self, kind: str, text: str) -> None:
        with open(self.path, "a") as file:
            file.write(json.dumps([kind, text]) + "\n")

    def all(self, kind: str) -> list[str]:
        if not os.path.exists(self.path):
            return []
        with open(self.path) as file:
            found = [json.loads(line) for line in file if line.endswith("]\n")]
        return list(dict.fromkeys(text for each, text in found if each == kind))

    def error(self) -> str | None:
        return next(iter(self.all("error")), None)

    def watch(self) -> None:
        """Call in the script's process, just before the script."""
        self._watch_modules()
        atexit.register(self._note_uncaught_exception, os.getpid())

    def _watch_modules(self) -> None:
        folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
        not_local = ("<", _PACKAGES, *folders, *site.getsitepackages(), site.getusersitepackages())
        seen: set[str] = set()

        def audit(event: str, details: tuple[Any, ...]) -> None:
            if event != "exec" and event != "import":
                return
            with contextlib.suppress(Exception):  # nothing here may disturb the script
                file = details[0].co_filename if event == "exec" else details[1]
                if file and file not in seen and not file.startswith(not_local):
                    seen.add(file)
                    self.add("module", os.path.abspath(file))

        sys.addaudithook(audit)

    def _note_uncaught_exception(self, process: int) -> None:
        error = getattr(sys, "last_value", None)
        if error is not None and os.getpid() == process:  # a forked child runs exit handlers too
            self.add("error", described(error))


def described(error: BaseException) -> str:
    """Its traceback, without Paceline's frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_PACKAGES)]
    return shortened("".join(report.format()).rstrip())


def shortened(text: str) -> str:
    """The log has all of it. Both ends are kept: Python gives the cause last, and Java gives it first."""
    lines = [
        line if len(line) <= _MOST_LINE_CHARACTERS else f"{line[:_MOST_LINE_CHARACTERS]} [...]"
        for line in text.splitlines()
    ]
    text = "\n".join(lines)
    if len(text) <= MOST_ERROR_CHARACTERS:
        return text
    head = text[: MOST_ERROR_CHARACTERS * 3 // 4].rpartition("\n")[0]
    tail = text[-MOST_ERROR_CHARACTERS // 5 :].partition("\n")[2]
    return f"{head}\n[... the log has the whole text ...]\n{tail}"
