"""Where an attempt's samples lie: in the run's staging, which executors see and a clean-up removes."""

from collections.abc import Iterator
from pathlib import Path

from paceline.dsl.clusters.visibility import Visibility
from paceline.dsl.locations import is_glob, split_glob
from paceline.dsl.pipeline import Application, DirectInput, Pipeline
from paceline.store.backends.base import StoragePath
from paceline.store.backends.local import LocalPath
from paceline.store.backends.registry import Storages
from paceline.store.journal.entries import FoldersClaimed
from paceline.store.journal.file import Journal
from paceline.store.journal.run_folders import RunFolder
from paceline.store.outputs import claims
from paceline.store.state import SIDE_FOLDER, digest

# actors/spark/sample_guard.py knows a sample by this.
_PREFIX = ".paceline-sample-"


class SampleFolders:
    def __init__(self, pipeline: Pipeline, storages: Storages, folder: RunFolder, journal: Journal) -> None:
        self._pipeline = pipeline
        self._storages = storages
        self._folder = folder
        self._journal = journal
        self._visibility = Visibility(pipeline.settings)
        self._given: dict[tuple[str, int], list[StoragePath]] = {}

    def prepare(
        self, application: Application, attempt: int, level: int, cluster: str, scratch: Path | None
    ) -> dict[int, str]:
        """By the input's position. `scratch` is None unless every host sees it."""
        folders = {}
        for position in (each.position for each in application.sampled_at(level)):
            homes = list(self._homes(application, position, cluster, scratch))
            home = next((each for each in homes if not is_glob(str(each))), homes[0])
            if home.name == SIDE_FOLDER:
                self._claim(home)
                home = claims.staging_folder(home, self._folder.run)
            folders[position] = home / f"{_PREFIX}{digest(application.id)[:12]}-{attempt}-{position}"
        # A lost part of a memory port is computed again from the sample, which then lasts as long as the run.
        if not application.memory_ports:
            self._given[application.id, attempt] = list(folders.values())
        return {position: str(each) for position, each in folders.items()}

    def discard(self, application: Application, attempt: int) -> None:
        for folder in self._given.pop((application.id, attempt), ()):
            folder.tidy()

    def _homes(
        self, application: Application, position: int, cluster: str, scratch: Path | None
    ) -> Iterator[StoragePath]:
        """The best first. One on the input's own storage needs links or copies only within that."""
        if position in application.transfers.get(cluster, {}):
            yield self._storages.at(self._pipeline.settings.clusters[cluster].storage[0]) / SIDE_FOLDER
            return
        source = self._pipeline.source_of(application.inputs[position])
        is_direct = isinstance(source, DirectInput)
        path = self._storages.at(split_glob(source.location)[0] if is_direct else source.location)
        seen = (each for each in application.outputs if self._visibility.sees(cluster, each))
        sides = [target.side_folder for target in map(self._storages.target_of, seen) if target]
        yield from (each for each in sides if each.volume == path.volume)
        if not is_direct:
            yield path.real().side_folder
        if not str(path).startswith("/"):  # a script that is given a local path may open it itself
            yield from sides
        if scratch:
            yield LocalPath(scratch)
        yield path.side_folder

    def _claim(self, side: StoragePath) -> None:
        if not claims.has_claim(side, self._folder.run):
            self._journal.append(FoldersClaimed((str(side),), side.endpoints), durable=True)
            claims.write_claim(side, self._folder, ())
