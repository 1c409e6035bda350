"""The attempts of one improvement, held in staging until they are published together."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from paceline.dsl.pipeline import Application, Edge
from paceline.dsl.selection import with_ancestors, with_descendants
from paceline.store.backends.registry import Storages
from paceline.store.journal.entries import JointPublishBegan, PublishBegan
from paceline.store.journal.file import Journal
from paceline.store.journal.redaction import without_secrets
from paceline.store.journal.run_folders import RunFolder
from paceline.store.outputs import staging
from paceline.store.outputs.joint_publishing import Copied, JointPublication
from paceline.store.outputs.publishing import PublishError
from paceline.store.outputs.write_notes import StagedOutput
from paceline.store.packing import fields_of, write_document
from paceline.store.reuse.fingerprints import Fingerprints
from paceline.store.reuse.inputs import input_fingerprint
from paceline.store.reuse.results import StoredResult
from paceline.store.state import Listing


@dataclass(frozen=True)
class Held:
    """An attempt that is fit to be published. Its `result` still names the inputs that it will replace."""

    application: Application
    key: str
    result: StoredResult
    staged: Sequence[str]
    listings: Sequence[Listing | None]


class Improvement:
    def __init__(
        self, fingerprints: Fingerprints, storages: Storages, folder: RunFolder, journal: Journal
    ) -> None:
        self._fingerprints = fingerprints
        self._storages = storages
        self._folder = folder
        self._journal = journal
        self.held: dict[str, Held] = {}

    def upstream_outputs(self, application: Application) -> list[StagedOutput]:
        """Those that it must read in staging, since their real paths still hold the earlier result."""
        names = with_ancestors(self._fingerprints.pipeline, set(application.upstream)) if self.held else ()
        return [
            output
            for each in filter(None, map(self.held.get, sorted(names)))
            for output in staging.staged_outputs(
                self._storages, self._folder.run, each.application, each.result.attempt
            )
        ]

    def outdated_for(self, application: Application, *, with_later: bool) -> list[str]:
        """The real paths that it may not read. Its own and later ones were older at its first attempt."""
        pipeline = self._fingerprints.pipeline
        later = map(
            pipeline.by_id.__getitem__, with_descendants(pipeline, {application.id}) if with_later else ()
        )
        outputs = (
            output
            for each in later
            for output in staging.staged_outputs(self._storages, self._folder.run, each, 0)
        )
        return sorted(
            {
                str(path)
                for each in (*self.upstream_outputs(application), *outputs)
                for path in (each.named, each.target)
            }
        )

    def publish(self, number: int, names: Collection[str], at: float, *, overwrite: bool) -> None:
        members = {name: self.held[name] for name in names}
        entries = tuple(fields_of(self._prepare(each, at, overwrite)) for each in members.values())
        began = JointPublishBegan(at, number, entries)
        self._journal.append(began, durable=True)
        publication = JointPublication(self._folder, self._journal, began, self._storages)
        publication.carry_out(partial(self._write_results, members))

    def _prepare(self, held: Held, at: float, overwrite: bool) -> PublishBegan:
        application, result = held.application, held.result
        if staging.written_listings(self._storages, application, held.staged) != held.listings:
            raise PublishError(f"a later application changed the outputs of {application.id}")
        moves, copies = staging.prepare_all(
            self._storages, application, held.staged, held.listings, overwrite=overwrite
        )
        locations = tuple(output.location for output in application.outputs)
        began = PublishBegan(
            at, application.id, result.attempt, result.level, locations, moves, held.key, copies
        )
        return without_secrets(began, self._fingerprints.secrets)

    def _write_results(self, members: Mapping[str, Held], copied: Copied) -> None:
        """Each as if its producers had been published before it began."""
        for name, held in members.items():
            application, result = held.application, held.result
            ports = zip(application.inputs, result.inputs, strict=True)
            inputs = tuple(
                self._published(port, copied) if isinstance(port, Edge) and port.producer in members else then
                for port, then in ports
            )
            producers = application.plain_upstream.items()
            tokens = {plain: members[each].result.token for plain, each in producers if each in members}
            outputs = tuple(copied[name].get(port, each) for port, each in enumerate(result.outputs, 1))
            result = replace(result, inputs=inputs, upstream={**result.upstream, **tokens}, outputs=outputs)
            write_document(result, self._folder.pending_result(name, result.attempt))
            self.held[name] = replace(held, result=result)

    def _published(self, edge: Edge, copied: Copied) -> str | None:
        path = self._storages.named_by(self._fingerprints.pipeline.source_of(edge))
        return copied[edge.producer].get(edge.port) or (input_fingerprint(path) if path else None)
