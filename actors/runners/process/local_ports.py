"""Keeps a local port local for a Spark whose default file system is another, such as HDFS.

The script keeps the plain path, which Python can open. `file://` is put before it only on its way into one of
Spark's readers or writers. This may run under the user's own Python, so it imports nothing of Paceline.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

# The modules whose functions take paths. Elsewhere a path is data, as in `lit(path)`.
_TAKE_PATHS = re.compile(
    r"pyspark\.(sql\.(streaming\.)?readwriter|sql\.catalog|(core\.)?(context|rdd)|ml\.util|mllib\..+"
    r"|streaming\.(context|dstream))|delta\.tables"
)
_STAGING = re.compile(r".*/\.paceline-outputs/\.staging-[^/]+", re.DOTALL)
_HADOOP_PATH = "org.apache.hadoop.fs.Path"
# What comes before a path in SQL: parquet.`...`, LOCATION '...', OPTIONS (path '...') and their kin.
_BEFORE_A_PATH = r"""\w`?\.`|\b(?:location|(?<!local\s)directory|path['"]?\s*=?)\s*['"]"""


def keep_local(description: Mapping[str, Any]) -> None:
    """Call this in the script's process, just before the script, with what `paceline.app` is told."""
    if (folders := _folders_in(description)) and "py4j" in sys.modules:
        _Qualifier(folders).install()


def patterns_for(description: Mapping[str, Any]) -> tuple[str, str] | None:
    """What comes before a local port, in a list of paths and in SQL. Java can read them too."""
    folders = _folders_in(description)
    return _patterns(folders) if folders else None


def _folders_in(description: Mapping[str, Any]) -> set[str]:
    ports = (*(each for gathered in description["inputs"] for each in gathered), *description["outputs"])
    return {_folder_of(each["location"]) for each in ports if each["location"].startswith("/")} - {""}


def _patterns(folders: set[str]) -> tuple[str, str]:
    port = "(?:{})(?![^/,'\"`])".format("|".join(map(re.escape, folders)))
    return f"(^|,)(?={port})", f"((?i:{_BEFORE_A_PATH}))(?={port})"


def _folder_of(location: str) -> str:
    """For a glob, the folder that it starts in.

    For a staged output, all of the run's staging: what a script writes beside it must be found there.
    """
    if staging := _STAGING.match(location):
        return staging[0]
    fixed = re.split(r"[*?\[{]", location)[0]
    return location if fixed == location else fixed.rpartition("/")[0]


class _Qualifier:
    def __init__(self, folders: set[str]) -> None:
        self._folders = tuple(folders)
        self._in_paths, self._in_sql = _patterns(folders)

    def install(self) -> None:
        from py4j import java_gateway

        encode = java_gateway.get_command_part

        def qualifying(value: Any, *others: Any) -> Any:
            if isinstance(value, str) and any(each in value for each in self._folders):
                value = self._qualified(value, sys._getframe(1))
            return encode(value, *others)

        java_gateway.get_command_part = qualifying

    def _qualified(self, text: str, caller: FrameType) -> str:
        frames = _library_frames(caller)
        callers = [(each.f_globals["__name__"], each.f_code.co_name) for each in frames]
        if ("pyspark.sql.session", "sql") in callers:
            pattern = self._in_sql
        elif any(_TAKE_PATHS.fullmatch(module) for module, _ in callers) or any(map(_makes_a_path, frames)):
            pattern = self._in_paths
        else:
            return text
        qualified = re.sub(pattern, r"\1file://", text)
        return text if qualified == text or _default_is_local() else qualified


def _library_frames(frame: FrameType | None) -> list[FrameType]:
    """From here up to the script's own call."""
    frames = []
    while frame and frame.f_globals.get("__name__", "").startswith(("py4j.", "pyspark.", "delta.")):
        frames.append(frame)
        frame = frame.f_back
    return frames


def _makes_a_path(frame: FrameType) -> bool:
    # Asking a Java object for `_fqn` would be a call to Java.
    return getattr(frame.f_locals.get("self"), "__dict__", {}).get("_fqn") == _HADOOP_PATH


def _default_is_local() -> bool:
    from pyspark import SparkContext

    context: Any = SparkContext._active_spark_context
    return context is None or context._jsc.hadoopConfiguration().get("fs.defaultFS").startswith("file:")
