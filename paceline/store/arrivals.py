"""Tells whether an input that is waited for has arrived whole. Writes nothing."""

import re
import time

from paceline.dsl.locations import is_glob
from paceline.dsl.pipeline import Application, DirectInput, Wait
from paceline.store.backends.base import StoragePath
from paceline.store.backends.registry import Storages
from paceline.store.state import Listing

# What Hadoop's committers, `hdfs dfs -put` and common transfer tools call their work in progress.
_UNFINISHED = re.compile(
    r"(^|/)(_temporary|__magic[^/]*|\.spark-staging-[^/]*)/|\.(_COPYING_|part|partial|filepart|crdownload)/?$"
)
_HIDDEN = re.compile(r"(^|/)(?!_SUCCESS$)[._][^/]*$")
STILL_CHANGING = "has only just changed"


def waited_inputs(application: Application) -> dict[DirectInput, Wait]:
    return {port: port.wait for port in application.inputs if isinstance(port, DirectInput) and port.wait}


def described(port: DirectInput) -> str:
    marker = f" (marker {port.wait.marker})" if port.wait and port.wait.marker else ""
    return f"{'table:' * (port.kind == 'table')}{port.location}{marker}"


class Arrivals:
    """It remembers what it saw: with no marker, an input has arrived once it has stayed the same."""

    def __init__(self, storages: Storages) -> None:
        self._storages = storages
        self._unchanged: dict[DirectInput, tuple[Listing | None, float]] = {}

    def absent_because(self, port: DirectInput, now: float) -> str | None:
        """In words that follow "it"; None if it has arrived. `now` is on any one clock."""
        assert port.wait
        path = self._storages.named_by(port)
        try:
            if port.wait.marker:
                return self._unmarked_because(path, port.wait.marker)
            assert path
            return self._unsettled_because(port, path, port.wait.quiet, now)
        except OSError as error:  # storage may come back, and the wait has its limit
            return f"cannot be looked at: {error.strerror or error}"

    def _unmarked_because(self, path: StoragePath | None, marker: str) -> str | None:
        if path and not path.has_input():
            return "is not there"
        if "/" in marker:
            found = self._storages.at(marker).has_input()
        else:
            assert path
            found = (path / marker).has_input() or ((path.parent / marker).has_input() and _is_files(path))
        return None if found else "has no marker"

    def _unsettled_because(
        self, port: DirectInput, path: StoragePath, quiet: float, now: float
    ) -> str | None:
        files = path.input_listing()
        if port not in self._unchanged:
            is_old = bool(files) and time.time() - path.last_change() >= quiet
            self._unchanged[port] = files, now - quiet if is_old else now
        elif files != self._unchanged[port][0]:
            self._unchanged[port] = files, now
        if files is None:
            return "is not there"
        if unfinished := next(filter(_UNFINISHED.search, files), None):
            return f"is still being written ({unfinished.rstrip('/')})"
        if all(map(_HIDDEN.search, files)):
            return "is empty"
        if quiet and self._unchanged[port][1] > now - quiet:
            return STILL_CHANGING
        # On HDFS a file's size and time stand still for as long as it is being written.
        return next((f"is still being written ({name})" for name in path.open_files()), None)


def _is_files(path: StoragePath) -> bool:
    """Whether it is one file or a glob, and so has no folder of its own to hold a marker."""
    return is_glob(path.name) or "" in (path.input_listing() or {})
