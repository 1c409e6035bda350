"""The stale results that a run goes on with, and the mark that they leave on what is made from them."""

from collections.abc import Mapping
from dataclasses import replace

from paceline.dsl.pipeline import Application, DirectInput, Edge
from paceline.dsl.selection import with_ancestors
from paceline.dsl.shared_outputs import is_own_target
from paceline.store.backends.registry import Storages
from paceline.store.reuse.fingerprints import Fingerprints
from paceline.store.reuse.inputs import input_fingerprint
from paceline.store.reuse.results import StaleResult, StoredResult


class LeftResults:
    """Of those `offered` when the run was planned, the ones `in_use` are left and not yet refreshed."""

    def __init__(self, fingerprints: Fingerprints, storages: Storages) -> None:
        self._fingerprints = fingerprints
        self._storages = storages
        self.offered: Mapping[str, StaleResult] = {}
        self.in_use: dict[str, StaleResult] = {}

    def leave(self, name: str) -> None:
        self.in_use[name] = self.offered[name]

    def as_read(self, application: Application, result: StoredResult) -> StoredResult:
        """With the stale results that it is given in place of what today's paths hold."""
        used = {name: self.in_use[name] for name in application.upstream if name in self.in_use}
        moved = {name for name, each in used.items() if each.is_moved}
        ports = zip(application.inputs, result.inputs, strict=True)
        return replace(
            result,
            inputs=tuple(
                None if isinstance(port, Edge) and port.producer in moved else each for port, each in ports
            ),
            upstream={**result.upstream, **{name: each.stored.token for name, each in used.items()}},
        )

    def marked(self, application: Application, result: StoredResult) -> StoredResult:
        """For an append, so that the refresh is not taken for new data. Call before its script begins."""
        if not (self.in_use and application.appends):
            return result
        stale = {
            name: self.in_use[name]
            for name in with_ancestors(self._fingerprints.pipeline, {application.id}) & self.in_use.keys()
        }
        if not stale:
            return result
        # A dated input is known by its name, and may be still to come.
        dated = {_source(name, position) for name, each in stale.items() for position in each.dated_inputs}
        sources = sources_of(self._fingerprints, self._storages, application)
        return replace(
            result,
            on_stale=tuple(sorted(stale)),
            sources={name: each for name, each in sources.items() if name not in dated},
        )


def sources_of(fingerprints: Fingerprints, storages: Storages, application: Application) -> dict[str, str]:
    """A fingerprint of each direct input that reaches it, other than those that the pipeline adds to."""
    pipeline = fingerprints.pipeline
    growing = [output for each in pipeline.applications for output in each.outputs if output.accumulates]
    return {
        _source(name, position): input_fingerprint(path)
        for name in with_ancestors(pipeline, {application.id})
        for position, port in enumerate(pipeline.by_id[name].inputs)
        if isinstance(port, DirectInput)
        and not is_own_target(port, growing)
        and (path := storages.named_by(port))
    }


def _source(name: str, position: int) -> str:
    return f"{name}/{position}"
