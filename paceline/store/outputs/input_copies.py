"""Makes the copy that an attempt reads on its cluster as good as the original, or else fails the attempt.

The original may have changed since its transfer, as when an earlier step writes there without saying so.
The attempt then gets a copy of its own, since others may be reading the shared one.
"""

from collections.abc import Callable

from paceline.dsl.clusters.transfers import copied_part, copies_read, folder_of_copy
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.backends.base import StoragePath, fingerprint
from paceline.store.backends.registry import Storages
from paceline.store.outputs import claims
from paceline.store.outputs.checks.review import WriteRefused
from paceline.store.outputs.staging import Snapshot
from paceline.store.state import digest
from paceline.store.transfer.copying import transfer


class InputCopies:
    def __init__(self, pipeline: Pipeline, storages: Storages, run: str) -> None:
        self._pipeline = pipeline
        self._storages = storages
        self._run = run
        # By attempt and position: the copy that was given, and its fingerprint then.
        self._given: dict[tuple[str, int], dict[int, tuple[StoragePath, str]]] = {}

    def give(
        self,
        application: Application,
        snapshot: Snapshot,
        say: Callable[[str], None],
        is_stopped: Callable[[], bool],
    ) -> dict[int, str]:
        """What it reads in place of some inputs, by their positions."""
        attempt, names = snapshot.result.attempt, application.transfers.get(snapshot.cluster, {})
        given = self._given[application.id, attempt] = {}
        own: dict[str, StoragePath] = {}
        for position, name in names.items():
            step = self._pipeline.by_id[name]
            copy = self._storages.at(step.outputs[0].location)
            if position in snapshot.outdated and name not in own:
                say(f"input {position + 1} is no longer what {name} left, so it is copied again.")
                inside = step.outputs[0].location.removeprefix(f"{folder_of_copy(step)}/")
                own[name] = self._own_folder(step, application, attempt) / inside
                own[name].parent.make_folder()
                source, only = copied_part(self._pipeline.source_of(step.inputs[0]))
                transfer(
                    self._storages.at(source), own[name], copy, only=only, say=say, is_stopped=is_stopped
                )
            copy = own.get(name, copy)
            given[position] = copy, _fingerprint(copy)
        elsewhere = {name: str(path) for name, path in own.items()}
        return copies_read(self._pipeline, application, snapshot.cluster, elsewhere)

    def require_unchanged(self, application: Application, attempt: int) -> None:
        for position, (copy, then) in self._given.get((application.id, attempt), {}).items():
            if _fingerprint(copy) != then:
                original = self._pipeline.source_of(application.inputs[position]).location
                raise WriteRefused(
                    f"input {position + 1} was changed while it ran, but it is only a copy, so that change "
                    f"would never reach {original}; run a script that writes to its input on a cluster that "
                    "sees it"
                )

    def discard(self, application: Application, snapshot: Snapshot) -> None:
        attempt, names = snapshot.result.attempt, application.transfers.get(snapshot.cluster, {})
        self._given.pop((application.id, attempt), None)
        for position in snapshot.outdated:
            self._own_folder(self._pipeline.by_id[names[position]], application, attempt).tidy()

    def _own_folder(self, step: Application, reader: Application, attempt: int) -> StoragePath:
        side = self._storages.at(step.outputs[0].location).side_folder
        return claims.staging_folder(side, self._run) / f".{digest(reader.id)[:12]}-{attempt}"


def _fingerprint(copy: StoragePath) -> str:
    files = copy.listing() or {}
    return fingerprint({name: each for name, each in files.items() if "__pycache__" not in name.split("/")})
