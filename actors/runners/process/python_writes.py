"""Notes what a script does at a staging path that would have gone otherwise with the old output there.

It may run under the user's own Python, so it imports nothing of Paceline. The files that it reads and
writes are described in paceline/store/outputs/write_notes.py.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import genericpath
import json
import linecache
import os
import pathlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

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
_REMOVING_COMMAND = re.compile(r"(?:^|\s)-?rm(?:\s|$)")
_REMOVES = re.compile(r"rmtree|remove\w*|unlink|delete\w*|rmdir|rm|rename|move")
_READS = re.compile(r"read\w*|load\w*|open|parquet|csv|json|orc|text|textFile|table|sql")
_HARMLESS = re.compile(r"makedirs|mkdirs?|print|debug|info|warn\w*|error|format|join|dirname|str|Path|exit")
_NOT_FOUND = re.compile(
    r"(?:Path does not exist|path does not exist|Input Pattern):? (.*?)(?: matches 0.*|\.)?$"
)


def watch(scratch: str) -> None:
    """Call this in the script's process, just before the script."""
    try:
        with open(os.path.join(scratch, "write-rules.json"), encoding="utf-8") as file:
            rules = json.load(file)
    except FileNotFoundError:
        return
    if marks := [each["mark"] for each in rules["staging"]]:
        _Watcher(os.path.join(scratch, "writes.jsonl"), marks).install()


class _Watcher:
    def __init__(self, notes: str, marks: Sequence[str]) -> None:
        self._notes = notes
        self._marks = marks
        self._probed: set[str] = set()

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
        if event not in _EVENTS or not (path := self._staged(arguments[_EVENTS[event]])):
            return
        caller = sys._getframe(1)
        if event in ("open", "sqlite3.connect"):
            if not os.path.lexists(path):
                self._note(_opening(arguments[2]) if event == "open" else "update", path)
        elif event == "os.mkdir":
            if path not in self._probed and _insists_on_a_new_folder(caller):
                self._note("replace", path)
        elif event in ("os.listdir", "os.scandir"):
            if _is_empty(path, caller):
                self._note(_use_of_answer(_outside_standard_library(caller)), path)
        elif event == "os.symlink":
            self._note("link", os.path.abspath(os.fsdecode(arguments[1])))
        else:
            self._note("replace", path)

    def _probing(self, ask: Callable[..., bool]) -> Callable[..., bool]:
        @functools.wraps(ask)
        def probe(*arguments: Any, **named: Any) -> bool:
            found = ask(*arguments, **named)
            if not found and arguments and (path := self._staged(arguments[0])) and not os.path.lexists(path):
                self._found_nothing(path, sys._getframe(1))
            return found

        return probe

    def _found_nothing(self, path: str, caller: FrameType) -> None:
        if _is_the_users(caller):
            self._probed.add(path)
            self._note(_use_of_answer(caller), path)

    def _watch_java(self) -> None:
        """Hadoop's `exists` and `delete`, and a read by Spark that finds nothing."""
        from py4j.java_gateway import JavaObject
        from py4j.protocol import Py4JJavaError

        def watched(name: str) -> property:
            def call(target: Any, *arguments: Any) -> Any:
                answer = target.__getattr__(name)(*arguments)
                is_path = arguments and isinstance(arguments[0], JavaObject) and isinstance(answer, bool)
                if is_path and (path := self._staged(str(arguments[0]))):
                    if name == "delete":
                        self._note("replace", path)
                    elif not answer:
                        self._found_nothing(path, sys._getframe(1))
                return answer

            return property(lambda target: functools.partial(call, target))

        for name in ("exists", "delete"):
            setattr(JavaObject, name, watched(name))
        initialize = Py4JJavaError.__init__

        def noting(error: Any, message: str, java_exception: Any) -> None:
            initialize(error, message, java_exception)
            with contextlib.suppress(Exception):  # the error that is being raised matters more
                missing = _NOT_FOUND.search(java_exception.getMessage().partition("\n")[0])
                if missing and (path := self._staged(missing[1])):
                    self._note("read", re.sub(r"/[^/]*[*?][^\n]*$", "", path))

        Py4JJavaError.__init__ = noting


def _opening(flags: int) -> str | None:
    if flags & (os.O_TRUNC | os.O_EXCL):
        return None
    if flags & os.O_APPEND:
        return "append"
    return "update" if flags & (os.O_WRONLY | os.O_RDWR) else "read"


def _is_empty(path: str, caller: FrameType) -> bool:
    if caller.f_code is _is_empty.__code__:
        return False
    try:
        return not os.listdir(path)
    except OSError:
        return True


def _is_standard(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file.startswith(("<frozen", _STANDARD_LIBRARY)) and "-packages" not in file


def _is_the_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not (_is_standard(frame) or "-packages" + os.sep in file or file == __file__)


def _outside_standard_library(frame: FrameType) -> FrameType:
    while _is_standard(frame) and frame.f_back:
        frame = frame.f_back
    return frame


@functools.cache
def _statements_of(file: str) -> list[ast.stmt]:
    """Each comes after those around it."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _statements_around(frame: FrameType) -> list[ast.stmt]:
    statements = _statements_of(frame.f_code.co_filename)
    return [each for each in statements if each.lineno <= frame.f_lineno <= (each.end_lineno or 0)]


def _insists_on_a_new_folder(frame: FrameType) -> bool:
    """Whether the script would have failed if the folder had been there."""
    caller = _outside_standard_library(frame)
    tolerant = _is_standard(frame) and frame.f_locals.get("exist_ok")
    # A parent that is made on the way may well have been there.
    on_the_way = frame.f_back is not None and frame.f_back.f_code is frame.f_code
    caught = any(
        (isinstance(each, ast.Try) and each.handlers) or "suppress" in _called_in(getattr(each, "items", []))
        for each in _statements_around(caller)
    )
    return _is_the_users(caller) and not (tolerant or on_the_way or caught)


def _use_of_answer(frame: FrameType | None) -> str | None:
    """What the script does about finding nothing at a path, judged by the statement that asked."""
    while frame and _is_the_users(frame):
        around = _statements_around(frame)
        # A one-line `if` shares its line with its body.
        statement = next((each for each in around if around and each.lineno == around[-1].lineno), None)
        if not isinstance(statement, (ast.Return, ast.FunctionDef)):
            return _meaning_of(statement) if statement else "read"
        frame = frame.f_back
    return None


def _meaning_of(statement: ast.stmt) -> str | None:
    """Gives "replace" if it clears the old output away, "read" if the result may depend on it, else None."""
    everything = _called_in([statement])
    texts = (node.value for node in ast.walk(statement) if isinstance(node, ast.Constant))
    everything += ["rm" for text in texts if isinstance(text, str) and _REMOVING_COMMAND.search(text)]
    if any(map(_REMOVES.fullmatch, everything)) and not any(map(_READS.fullmatch, everything)):
        return "replace"
    if isinstance(statement, ast.Assert) or _fails_if_found(statement):
        return "replace"  # it does not run over old data at all
    if isinstance(statement, (ast.If, ast.For, ast.While)):
        branches = [*statement.body, *statement.orelse]
        return None if all(map(_is_harmless, branches)) else "read"
    if any(isinstance(node, ast.IfExp) for node in ast.walk(statement)):
        return "read"
    return "read" if isinstance(statement, (ast.Assign, ast.AnnAssign, ast.AugAssign)) else None


def _fails_if_found(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If) or any(
        isinstance(each, ast.Not) for each in ast.walk(statement.test)
    ):
        return False
    return isinstance(statement.body[-1], ast.Raise)


def _is_harmless(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.Raise, ast.Pass, ast.Assert)):
        return True
    if not (isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call)):
        return False
    ends_well = "exit" in _called_in([call]) and all(getattr(each, "value", 1) == 0 for each in call.args)
    return not ends_well and all(map(_HARMLESS.fullmatch, _called_in([call])))


def _called_in(trees: Sequence[ast.AST]) -> list[str]:
    calls: Iterator[Any] = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [getattr(call.func, "attr", None) or getattr(call.func, "id", "") for call in calls]
