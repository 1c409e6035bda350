"""Notes what a script does at a staging path that would have gone otherwise with the old output there.

It may run under the user's own Python, so it imports nothing of Paceline. The files that it reads and
writes are described in paceline/store/outputs/write_notes.py.
"""

from __future__ import annotations

import contextlib
import functools
import genericpath
import glob
import importlib.util
import json
import os
import pathlib
import re
import sys
import threading
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

RULES = "write-rules.json"

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# Audit events, with the place of the path among their arguments.
_EVENTS = {
    "open": 0,
    "sqlite3.connect": 0,
    "shutil.rmtree": 0,
    "os.remove": 0,
    "os.rename": 1,
    "os.mkdir": 0,
    "os.listdir": 0,
    "os.scandir": 0,
    "os.symlink": 0,
}
_GLOBS = ("glob.glob", "pathlib.Path.glob", "pathlib.Path.rglob")
_COMMANDS = {"os.system": 0, "subprocess.Popen": 1}
_JAVA_PROBES = ("exists", "isDirectory", "isFile", "globStatus", "listStatus")
_NOT_FOUND = re.compile(
    r"(?:Path does not exist|path does not exist|Input Pattern):? (.*?)"
    r"(?: matches 0.*|\.(?: SQLSTATE: \w+)?)?$"
)


def watch(scratch: str) -> None:
    """Call this in the script's process, just before the script."""
    if not (rules := _rules_in(scratch)):
        return
    if marks := staging_marks(scratch):
        Watcher(scratch, marks).install()
    if rules["effects"] != "ignore" or rules["outdated"]:
        _module_at(os.path.join("..", "..", "spark"), "effects").watch(scratch)
    if rules.get("samples"):
        _module_at(os.path.join("..", "..", "spark"), "sample_guard").watch(scratch)


def staging_marks(scratch: str) -> list[str]:
    return [each["mark"] for each in _rules_in(scratch).get("staging", ())]


def _rules_in(scratch: str) -> Any:
    try:
        with open(os.path.join(scratch, RULES), encoding="utf-8") as file:
            return json.load(file)
    except FileNotFoundError:
        return {}


class Watcher:
    def __init__(self, scratch: str, marks: Sequence[str]) -> None:
        self._notes = os.path.join(scratch, "writes.jsonl")
        self._marks = marks
        self._probed: set[str] = set()
        self._has_written = False
        self._listing_now = threading.local()

    def install(self) -> None:
        sys.addaudithook(self._audit)
        # Python has no audit event for these.
        for name in ("exists", "isdir", "isfile"):
            probe = self._probing(getattr(os.path, name))
            setattr(os.path, name, probe)
            setattr(genericpath, name, probe)  # pickling finds a function by its home
        for name in ("exists", "is_dir", "is_file"):
            setattr(pathlib.Path, name, self._probing(getattr(pathlib.Path, name)))
        if "py4j" in sys.modules:
            self._watch_java()

    def note_if_staged(self, op: str, path: str) -> None:
        if staged := self._staged(path):
            self._note(op, staged)

    def note_failure(self, message: str) -> None:
        """Of a call to Java, which may be a read that found nothing."""
        missing = _NOT_FOUND.search(message.partition("\n")[0])
        if missing and (path := self._staged(missing[1])):
            self._note("read", re.sub(r"/[^/]*[*?][^\n]*$", "", path))

    def _staged(self, path: object) -> str | None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return None
        text = os.fsdecode(path)
        with contextlib.suppress(OSError):  # the working folder may be gone
            text = text if ":/" in text else os.path.abspath(text)
        return text if any(mark in text for mark in self._marks) else None

    def _note(self, op: str | None, path: str) -> None:
        if op:
            with open(self._notes, "a", encoding="utf-8") as file:
                file.write(json.dumps({"op": op, "path": path}) + "\n")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _COMMANDS:
            self._note_command(arguments[_COMMANDS[event]])
        elif event in _GLOBS:
            folders = [*map(str, arguments[:1]), *["**"] * event.endswith("rglob")]
            pattern = arguments[0] if event == "glob.glob" else os.path.join(*folders, str(arguments[1]))
            if path := self._staged(pattern):
                self._listing(event, path, sys._getframe(1))
        elif event in _EVENTS and (path := self._staged(arguments[_EVENTS[event]])):
            self._note_event(event, arguments, path, sys._getframe(1))

    def _note_event(self, event: str, arguments: tuple[Any, ...], path: str, caller: FrameType) -> None:
        if not self._has_written:
            self._has_written = True
            self._note("watched", path)
        if os.path.basename(path) == "_SUCCESS" and not os.path.lexists(path):
            is_made = event == "os.rename" or (event == "open" and arguments[2] & os.O_CREAT)
            self._note("marked" if is_made else None, path)
        if event in ("open", "sqlite3.connect"):
            # `touch` leaves no mark on what is there.
            if not os.path.lexists(path) and caller.f_code.co_name != "touch":
                self._note(_opening(arguments[2]) if event == "open" else "update", path)
        elif event == "os.mkdir":
            if path not in self._probed and _insists_on_a_new_folder(caller):
                self._note("replace", path)
        elif event in ("os.listdir", "os.scandir"):
            if not any("glob" in each.f_code.co_name for each in _standard_frames(caller)[:-1]):
                self._listing(event, path, caller)
        elif event == "os.symlink":
            self._note("link", os.path.abspath(os.fsdecode(arguments[1])))
        else:
            self._note("replace", path)

    def _note_command(self, command: Any) -> None:
        words = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
        with contextlib.suppress(TypeError):  # starting it will say what is wrong
            text = " ".join(map(os.fsdecode, words))
            if any(mark in text for mark in self._marks):
                self._note("command", text)

    def _listing(self, event: str, path: str, caller: FrameType) -> None:
        if not hasattr(self._listing_now, "path"):
            self._listing_now.path = path
            try:
                if _finds_nothing(event, path):
                    self._found_nothing(path, _standard_frames(caller)[-1])
            finally:
                del self._listing_now.path

    def _probing(self, ask: Callable[..., bool]) -> Callable[..., bool]:
        @functools.wraps(ask)
        def probe(*arguments: Any, **named: Any) -> bool:
            found = ask(*arguments, **named)
            if not found and arguments and (path := self._staged(arguments[0])) and not os.path.lexists(path):
                self._found_nothing(path, sys._getframe(1))
            return found

        return probe

    def _found_nothing(self, path: str, caller: FrameType) -> None:
        if not _is_the_users(caller.f_code.co_filename):
            return
        self._probed.add(path)
        try:
            notes = _meaning().notes_for(caller, path, _is_the_users, self._staged)
        except Exception:  # source that cannot be followed must not fail the script
            notes = [("read", path)]
        for op, each in notes:
            self._note(op, self._staged(each) or path)

    def _watch_java(self) -> None:
        """Hadoop's probes and `delete`, and a read by Spark that finds nothing."""
        from py4j.java_gateway import JavaObject
        from py4j.protocol import Py4JJavaError

        def watched(name: str) -> property:
            def call(target: Any, *arguments: Any) -> Any:
                is_path = arguments and isinstance(arguments[0], JavaObject)
                path, answer = is_path and self._staged(str(arguments[0])), None
                try:
                    answer = target.__getattr__(name)(*arguments)
                finally:  # `listStatus` raises where there is nothing
                    if path and name == "delete":
                        self._note("replace", path)
                    elif path and not answer:
                        self._found_nothing(path, sys._getframe(1))
                return answer

            return property(lambda target: functools.partial(call, target))

        for name in (*_JAVA_PROBES, "delete"):
            setattr(JavaObject, name, watched(name))
        initialize = Py4JJavaError.__init__

        def noting(error: Any, message: str, java_exception: Any) -> None:
            initialize(error, message, java_exception)
            with contextlib.suppress(Exception):  # the error that is being raised matters more
                self.note_failure(java_exception.getMessage())

        Py4JJavaError.__init__ = noting


def _opening(flags: int) -> str | None:
    if flags & (os.O_TRUNC | os.O_EXCL):
        return None
    if flags & os.O_APPEND:
        return "append"
    return "update" if flags & (os.O_WRONLY | os.O_RDWR) else "read"


def _finds_nothing(event: str, path: str) -> bool:
    try:
        return not (next(glob.iglob(path, recursive=True), None) if event in _GLOBS else os.listdir(path))
    except OSError:
        return True


def _is_standard(file: str) -> bool:
    return file.startswith(("<frozen", _STANDARD_LIBRARY)) and "-packages" not in file


def _is_the_users(file: str) -> bool:
    return not (_is_standard(file) or "-packages" + os.sep in file or file == __file__)


def _standard_frames(frame: FrameType) -> list[FrameType]:
    """Those of the standard library, and last the one that called it."""
    frames = [frame]
    while _is_standard(frames[-1].f_code.co_filename) and frames[-1].f_back:
        frames.append(frames[-1].f_back)
    return frames


@functools.cache
def _meaning() -> Any:
    """Most scripts never need it."""
    return _module_at("", "probe_meaning")


def _module_at(folder: str, name: str) -> Any:
    file = os.path.normpath(os.path.join(os.path.dirname(__file__), folder, f"{name}.py"))
    spec: Any = importlib.util.spec_from_file_location(name, file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _insists_on_a_new_folder(frame: FrameType) -> bool:
    """Whether the script would have failed if the folder had been there."""
    caller = _standard_frames(frame)[-1]
    tolerant = caller is not frame and frame.f_locals.get("exist_ok")
    # A parent that is made on the way may well have been there.
    on_the_way = frame.f_back is not None and frame.f_back.f_code is frame.f_code
    if tolerant or on_the_way or not _is_the_users(caller.f_code.co_filename):
        return False
    return not _meaning().tolerates_failure(caller)
