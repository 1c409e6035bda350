"""For an attempt on a cluster that cannot see one of its staged outputs.

The script writes that output in its own cluster's storage. It is then copied to the usual staging path, and
published from there like any other.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from paceline.dsl.clusters.visibility import Visibility
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.backends.base import StoragePath
from paceline.store.backends.registry import Storages
from paceline.store.journal.entries import FoldersClaimed
from paceline.store.journal.file import Journal
from paceline.store.journal.run_folders import RunFolder
from paceline.store.outputs import claims, staging
from paceline.store.outputs.checks import review
from paceline.store.outputs.write_notes import Note, StagedOutput
from paceline.store.state import SIDE_FOLDER, Listing
from paceline.store.transfer.copying import transfer
from paceline.store.transfer.target import files_at


class Deliveries:
    def __init__(self, pipeline: Pipeline, storages: Storages, folder: RunFolder) -> None:
        self._settings = pipeline.settings
        self._storages = storages
        self._folder = folder
        self._visibility = Visibility(pipeline.settings)

    def prepare(
        self, application: Application, attempt: int, cluster: str, journal: Journal
    ) -> dict[int, str]:
        """What the script is given instead, by port. Only now is it known that the cluster is there."""
        away = self._away(application, attempt, cluster)
        if away:
            side = self._side_folder(cluster)
            journal.append(FoldersClaimed((str(side),), side.endpoints), durable=True)
            if not claims.has_claim(side, self._folder.run):
                claims.write_claim(side, self._folder, ())
        for each in away.values():
            each.staged.parent.tidy()
            each.staged.parent.make_folder()
        return {home.port: str(each.staged) for home, each in away.items()}

    def deliver(
        self,
        application: Application,
        attempt: int,
        cluster: str,
        written: Sequence[str],
        notes: Sequence[Note],
        say: Callable[[str], None],
        is_stopped: Callable[[], bool],
    ) -> tuple[str, ...]:
        """Where each output lies afterwards."""
        away = self._away(application, attempt, cluster)
        if not away:
            return tuple(written)
        listings = staging.written_listings(self._storages, application, written)
        outputs = staging.staged_outputs(self._storages, self._folder.run, application, attempt)
        found = {away.get(each, each): listings[each.port - 1] or {} for each in outputs}
        for each in away.values():
            _require_only_files(each, found[each])
        review.before_copying(application, found, notes)
        for home, each in away.items():
            say(f"output {home.port} was written on {cluster}, and is now copied to {home.named}.")
            transfer(each.staged, home.staged, home.target, say=say, is_stopped=is_stopped)
        staged = {home.port: str(home.staged) for home in away}
        return tuple(staged.get(port, each) for port, each in enumerate(written, 1))

    def discard(self, application: Application, attempt: int, cluster: str) -> None:
        for each in self._away(application, attempt, cluster).values():
            each.staged.parent.tidy()

    def _away(self, application: Application, attempt: int, cluster: str) -> dict[StagedOutput, StagedOutput]:
        """The path ends in the same three names, since the notes of what the script writes go by those."""
        ports = self._visibility.unseen_outputs(application, cluster)
        if not ports:
            return {}
        folder = claims.staging_folder(self._side_folder(cluster), self._folder.run)
        return {
            each: replace(each, staged=folder / each.staged.parent.name / each.staged.name)
            for each in staging.staged_outputs(self._storages, self._folder.run, application, attempt)
            if each.port in ports
        }

    def _side_folder(self, cluster: str) -> StoragePath:
        return self._storages.at(self._settings.clusters[cluster].storage[0]) / SIDE_FOLDER


def _require_only_files(output: StagedOutput, written: Listing) -> None:
    if others := written.keys() - output.staged.near(files_at).keys():
        raise review.WriteRefused(
            f"{output.named} is left as it was: {min(others) or 'it'} is a link or a special file, which "
            "cannot be copied from another cluster; run this application on one that sees the output"
        )
