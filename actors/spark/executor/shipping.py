"""Carries an attempt's code and added files to executors whose hosts cannot see them.

They travel as zip files that Spark distributes, named after the attempt so that none can clash.
"""

import fcntl
import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from paceline.actors.spark import effects
from paceline.actors.spark.workspace import Workspace

_MOST_CODE_BYTES = 256 * 2**20


def code_files(folder: Path, *, with_data: bool) -> Iterator[Path]:
    """A script's folder may hold any amount of data, so only its modules and packages go."""
    for parent, folders, files in os.walk(folder):
        here = Path(parent)
        folders[:] = [name for name in folders if name.isidentifier() and name != "__pycache__"]
        if (here / "pyvenv.cfg").exists():
            folders.clear()
        in_package = with_data or (here != folder and "__init__.py" in files)
        yield from (here / name for name in files if in_package or name.endswith(".py"))


def pack(archive: Path, entries: Sequence[tuple[Path, str]]) -> None:
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as packed:
        for path, name in entries:
            packed.write(path, name)


class Shipper:
    """The driver's side."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._sent: dict[Path, int] = {}
        self._parcels = 0

    def send_news(self, sc: Any) -> None:
        workspace = self._workspace
        if not workspace.shipped:
            return
        added = {path: path.stat().st_mtime_ns for path in workspace.files.rglob("*") if path.is_file()}
        entries = [
            (path, str(path.relative_to(workspace.scratch)))
            for path, changed in added.items()
            if self._sent.get(path) != changed
        ]
        entries += [] if self._parcels else [*self._code(), *self._rules()]
        self._sent = added
        if entries:
            self._parcels += 1
            # Kept with the session: another application's task may still be told to fetch it.
            archive = Path(sc._temp_dir, f"{workspace.tag}.{self._parcels:06}.zip")
            pack(archive, entries)
            sc._jsc.sc().addFile(str(archive))

    def _rules(self) -> list[tuple[Path, str]]:
        rules = Path(self._workspace.scratch, effects.RULES)
        return [(rules, rules.name)] if rules.exists() else []

    def _code(self) -> list[tuple[Path, str]]:
        entries: list[tuple[Path, str]] = []
        for index, source in enumerate(map(Path, self._workspace.import_paths)):
            files = [source] if source.is_file() else code_files(source, with_data=index > 0)
            entries += [
                (path, str(Path(f"code-{index}", source.name, path.relative_to(source)))) for path in files
            ]
        size = sum(path.stat().st_size for path, _ in entries)
        if size > _MOST_CODE_BYTES:
            raise OSError(
                f"The code to send to the executors is {size >> 20} MiB, over the limit of "
                f"{_MOST_CODE_BYTES >> 20} MiB. Put it in a folder that every host shares."
            )
        return entries


def receive(workspace: Workspace, spark_files: str) -> Workspace:
    """The executor's side: unpacks what has arrived, and gives the workspace as it lies here."""
    home = Path(spark_files, workspace.tag)
    (home / "files").mkdir(parents=True, exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for parcel in sorted(Path(spark_files).glob(f"{workspace.tag}.*.zip")):
            if not (home / parcel.name).exists():
                with zipfile.ZipFile(parcel) as packed:
                    for name in packed.namelist():
                        (home / name).unlink(missing_ok=True)  # it may be a link to a file of the session's
                        os.chmod(packed.extract(name, home), 0o700)
                (home / parcel.name).touch()
    paths = (home / f"code-{index}" / Path(path).name for index, path in enumerate(workspace.import_paths))
    return replace(workspace, scratch=str(home), import_paths=tuple(map(str, paths)))
