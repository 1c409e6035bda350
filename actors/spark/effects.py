"""Notes what a script's Python does outside its staged outputs, and stops it in an improvement.

It may run under the user's own Python, so it imports nothing of Paceline. The files that it reads and
writes are described in paceline/store/outputs/write_notes.py.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from types import FrameType
from typing import Any

RULES = "write-rules.json"

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_PACELINE = ("paceline.", "pyspark.", "py4j.")
# What these do with files, sockets and programs ends with the process, or is only its log.
_HOUSEKEEPING = ("tempfile.", "importlib.", "multiprocessing.", "platform.", "ctypes.", "uuid.")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# Audit events, with the places of the paths that they change, and of any folder that those start at.
_CHANGES = {
    "os.remove": ((0,), 1),
    "os.rename": ((0, 1), 2),
    "os.link": ((1,), 3),
    "os.symlink": ((1,), 2),
    "os.truncate": ((0,), None),
    "shutil.rmtree": ((0,), None),
}
_PROGRAMS = {"os.system": 0, "subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1}
# Libraries run these to learn about the machine.
_PROBES = frozenset({"lscpu", "uname", "nproc", "hostname", "sysctl", "ldconfig", "fc-list", "nvidia-smi"})
# These reach a server or a table in native code, which has no audit events.
_NATIVE_CLIENTS = frozenset(
    {"psycopg", "psycopg2", "MySQLdb", "mariadb", "pyodbc", "pymssql", "oracledb", "cx_Oracle", "ibm_db"}
    | {"confluent_kafka", "pycurl", "zmq", "deltalake", "duckdb", "adbc_driver_manager"}
)
_FILE_SYSTEM_CHANGES = ("create", "append", "rename", "delete", "copyFromLocalFile", "moveFromLocalFile")


def watch(scratch: str) -> None:
    """Call this in the script's process or a worker's, just before the user's code."""
    try:
        with open(os.path.join(scratch, RULES), encoding="utf-8") as file:
            rules = json.load(file)
    except OSError:
        return
    if rules["effects"] != "ignore" or rules["outdated"]:
        _Watcher(scratch, rules).install()


class _Watcher:
    def __init__(self, scratch: str, rules: dict[str, Any]) -> None:
        self._notes = os.path.join(scratch, "writes.jsonl")
        self._marks = [each["mark"] for each in rules["staging"]]
        self._outdated = tuple(f"{each}/" for each in rules["outdated"])
        self._watches = rules["effects"] != "ignore"
        self._refuses = rules["effects"] == "refuse"
        caches = (os.path.expanduser(f"~/{name}/") for name in (".cache", ".config"))
        self._transient = [f"{scratch}/", "/dev/", "/proc/", *caches]

    def install(self) -> None:
        self._note("watching", "")
        sys.addaudithook(self._audit)
        if self._watches and "pyspark" in sys.modules:
            self._watch_spark()
        if self._watches:  # Arrow writes in native code, for pandas too.
            _once_imported(
                "pyarrow.dataset", lambda module: self._watch_call(module, "write_dataset", "base_dir")
            )
            _once_imported(
                "pyarrow.parquet", lambda module: self._watch_call(module.ParquetWriter, "__init__", "where")
            )

    def _note(self, op: str, text: str) -> None:
        with contextlib.suppress(FileNotFoundError), open(self._notes, "a", encoding="utf-8") as file:
            file.write(json.dumps({"op": op, "path": text}) + "\n")

    def _found(self, effect: str) -> None:
        """The note fails an improvement even if the script catches the error."""
        self._note("effect", effect)
        if self._refuses:
            raise PermissionError(f"Paceline stopped this improvement before it {effect}.")
        self._watches = False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._outdated and f"{_path(arguments[0])}/".startswith(self._outdated):
            self._note("outdated", _path(arguments[0]))
            raise PermissionError(f"{_path(arguments[0])} still holds the result that is being improved.")
        if self._watches and (effect := self._effect(event, arguments)):
            callers = list(_callers(sys._getframe(1)))
            # A log file is no result, but a log that is sent somewhere may be an alert.
            is_log = event in ("open", *_CHANGES) and any(each.startswith("logging.") for each in callers)
            # A Spark that PySpark starts for itself is not guarded.
            is_ours = event not in _PROGRAMS and callers[-1].startswith(_PACELINE)
            is_housekeeping = event != "import" and any(each.startswith(_HOUSEKEEPING) for each in callers)
            if not (is_log or is_ours or is_housekeeping):
                self._found(effect)

    def _effect(self, event: str, arguments: tuple[Any, ...]) -> str | None:
        if event == "open":
            return self._change("wrote to", arguments[0]) if (arguments[2] or 0) & _WRITING else None
        if event in _CHANGES:
            places, folder = _CHANGES[event]
            is_within_tree = folder is not None and arguments[folder] not in (None, -1)
            changes = (self._change("changed", arguments[place]) for place in places)
            return None if is_within_tree else next(filter(None, changes), None)
        if event in _PROGRAMS:
            program = _program(arguments[_PROGRAMS[event]])
            return None if program in _PROBES else f"ran the program {program}"
        if event in ("socket.connect", "socket.sendto"):
            address = arguments[1]
            return f"connected to {address[0] if isinstance(address, tuple) else address}"
        if event == "sqlite3.connect" and not any(
            mark in str(arguments[0]) for mark in (":memory:", "mode=ro")
        ):
            return self._change("opened the database", arguments[0])
        if event == "import" and arguments[0] in _NATIVE_CLIENTS:
            return f"used {arguments[0]}, whose writes cannot be seen"
        if event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            self._transient.append(f"{_path(arguments[0])}/")
        return None

    def _change(self, doing: str, place: object) -> str | None:
        path = _path(place)
        if not path or path == self._notes or "/__pycache__/" in path:
            return None
        is_own = any(mark in f"{path}/" for mark in self._marks) or f"{path}/".startswith(
            tuple(self._transient)
        )
        return None if is_own else f"{doing} {path}"

    def _watch_call(self, owner: Any, name: str, path_parameter: str) -> None:
        """Of a function whose second parameter is the path that it writes."""
        call = getattr(owner, name)

        @functools.wraps(call)
        def watched(*arguments: Any, **named: Any) -> Any:
            place = arguments[1] if len(arguments) > 1 else named.get(path_parameter)
            if self._watches and (effect := self._change("wrote to", place)):
                self._found(effect)
            return call(*arguments, **named)

        setattr(owner, name, watched)

    def _watch_spark(self) -> None:
        """What is written other than through Spark's analyzer, which WriteGuard.java watches."""
        from py4j.java_gateway import JavaMember
        from pyspark import RDD

        call = JavaMember.__call__
        member: Any = JavaMember
        rdd: Any = RDD

        def watched_call(method: Any, *arguments: Any) -> Any:
            if self._watches and (effect := self._java_effect(method, arguments)):
                self._found(effect)
            return call(method, *arguments)

        def watched(name: str) -> Any:
            action = getattr(RDD, name)

            def for_each(*arguments: Any, **named: Any) -> Any:
                if self._watches:
                    self._found(f"called {name}, which is done for its effects")
                return action(*arguments, **named)

            for_each.__doc__ = action.__doc__
            return for_each

        member.__call__ = watched_call
        rdd.foreach, rdd.foreachPartition = watched("foreach"), watched("foreachPartition")

    def _java_effect(self, method: Any, arguments: tuple[Any, ...]) -> str | None:
        name = method.name
        if name == "getConnection":
            return "opened a JDBC connection"
        if name.startswith("saveAs") and name != "saveAsTable":
            path = next((each for each in arguments if isinstance(each, str)), None)
            return self._change("wrote to", path) if path else f"called {name}"
        if name in _FILE_SYSTEM_CHANGES:
            paths = [str(each) for each in arguments if _is_hadoop_path(each)]
            changed = paths[1:] if name == "copyFromLocalFile" else paths
            return next(filter(None, (self._change("changed", each) for each in changed)), None)
        return None


def _once_imported(name: str, change: Callable[[Any], None]) -> None:
    class Finder:
        @staticmethod
        def find_spec(wanted: str, path: Any, target: object = None) -> Any:
            spec: Any = PathFinder.find_spec(wanted, path) if wanted == name else None
            if spec:
                execute = spec.loader.exec_module

                def execute_and_change(module: Any) -> None:
                    execute(module)
                    change(module)

                spec.loader.exec_module = execute_and_change
            return spec

    if name in sys.modules:
        change(sys.modules[name])
    else:
        sys.meta_path.insert(0, Finder)


def _is_hadoop_path(argument: Any) -> bool:
    is_java = type(argument).__name__ == "JavaObject"
    return bool(is_java and argument.getClass().getName() == "org.apache.hadoop.fs.Path")


def _path(place: object) -> str:
    """Empty for a file that is open already."""
    if not isinstance(place, (str, bytes, os.PathLike)) or not place:
        return ""
    text = os.fsdecode(place)
    with contextlib.suppress(OSError):  # the working folder may be gone
        text = text if ":/" in text else os.path.abspath(text)
    return text


def _program(command: Any) -> str:
    words = [command] if isinstance(command, (str, bytes, os.PathLike)) else list(command)
    return os.path.basename(os.fsdecode(words[0]).strip().partition(" ")[0]) if words else ""


def _callers(frame: FrameType | None) -> Iterator[str]:
    """The standard library's modules on the stack, and last their caller. Each ends with a dot."""
    while frame:
        file = frame.f_code.co_filename
        yield f"{frame.f_globals.get('__name__')}.".replace("_frozen_importlib", "importlib.")
        if not file.startswith(("<frozen", _STANDARD_LIBRARY)) or "-packages" in file:
            return
        frame = frame.f_back
