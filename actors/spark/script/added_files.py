"""`addFile`, `addPyFile` and `addArchive`, into the attempt's own folder and not the shared context's."""

import importlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pyspark import SparkContext

from paceline.actors.spark.workspace import copy_into


class AddedFiles:
    def __init__(self, folder: Path, on_change: Callable[[Any], None]) -> None:
        self._folder = folder
        self._on_change = on_change
        self._archives: list[str] = []
        self.local_sources: list[str] = []

    def install(self) -> None:
        context: Any = SparkContext
        context.addFile = lambda sc, path, recursive=False: self._add_file(sc, os.fspath(path), recursive)
        context.addPyFile = lambda sc, path: self._add_py_file(sc, os.fspath(path))
        context.addArchive = lambda sc, path: self._add_archive(sc, os.fspath(path))
        context.listFiles = property(lambda _: [path.as_uri() for path in sorted(self._folder.iterdir())])
        context.listArchives = property(lambda _: list(self._archives))

    def _add_file(self, sc: Any, path: str, recursive: bool) -> None:
        self._fetch(sc, path, self._folder, recursive)
        self._on_change(sc)

    def _add_py_file(self, sc: Any, path: str) -> None:
        copy = self._fetch(sc, path, self._folder, recursive=False)
        if copy.suffix.lower() in SparkContext.PACKAGE_EXTENSIONS:
            sc._python_includes.append(str(copy))
            sys.path.insert(1, str(copy))
        importlib.invalidate_caches()
        self._on_change(sc)

    def _add_archive(self, sc: Any, path: str) -> None:
        source, _, alias = path.partition("#")
        with tempfile.TemporaryDirectory(dir=self._folder.parent) as holding:
            archive = self._fetch(sc, source, Path(holding), recursive=False)
            file = sc._jvm.java.io.File
            unpacked = self._folder / (alias or archive.name)
            sc._jvm.org.apache.spark.util.Utils.unpack(file(str(archive)), file(str(unpacked)))
        self._archives.append(path)
        self._on_change(sc)

    def _fetch(self, sc: Any, source: str, folder: Path, recursive: bool) -> Path:
        uri = urlsplit(source)
        if uri.scheme not in ("", "file", "local"):
            name = Path(unquote(uri.path)).name
            sc._jvm.org.apache.spark.util.Utils.doFetchFile(
                source,
                sc._jvm.java.io.File(str(folder)),
                name,
                sc._conf._jconf,
                sc._jsc.hadoopConfiguration(),
            )
            return folder / name
        local = Path(os.path.abspath(unquote(uri.path) if uri.scheme else source))
        if local.is_dir() and not recursive:
            raise IsADirectoryError(f"Added file {local} is a directory and recursive is not turned on.")
        self.local_sources.append(str(local))
        return copy_into(folder, local)
