"""Keeps a script's Python from writing through the links of a sample, to the input's own files.

It may run under the user's own Python, so it imports nothing of Paceline. It removes the link, which fails
the attempt even if the script catches the error.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

# As in paceline/store/sampling/folders.py.
_MARK = "/.paceline-sample-"
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_CHANGES = frozenset({"os.truncate", "os.chmod", "os.chown", "os.utime"})
# Of Hadoop's FileSystem, with the place of the path that is written.
_HADOOP_WRITES = {"create": 0, "append": 0, "truncate": 0, "copyFromLocalFile": -1, "moveFromLocalFile": -1}


def watch(scratch: str) -> None:
    """Call this in the script's process or a worker's, just before the user's code."""
    try:
        with open(os.path.join(scratch, "write-rules.json"), encoding="utf-8") as file:
            if not json.load(file).get("samples"):
                return
    except OSError:
        return
    sys.addaudithook(_audit)
    if "py4j" in sys.modules:
        _watch_hadoop()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _CHANGES or (event == "open" and (arguments[2] or 0) & _WRITING):
        _refuse_link(arguments[0])


def _refuse_link(place: object) -> None:
    if isinstance(place, (str, bytes, os.PathLike)) and os.path.islink(place):
        path = os.path.abspath(os.fsdecode(place))
        if _MARK in path:
            os.unlink(path)
            raise PermissionError(f"{path} is part of a sample, and cannot be changed.")


def _watch_hadoop() -> None:
    from py4j.java_gateway import JavaMember, JavaObject

    call = JavaMember.__call__

    def guarded(method: Any, *arguments: Any) -> Any:
        place = _HADOOP_WRITES.get(method.name)
        if place is not None and arguments and isinstance(arguments[place], JavaObject):
            _refuse_link(str(arguments[place]).removeprefix("file:"))
        return call(method, *arguments)

    member: Any = JavaMember
    member.__call__ = guarded
