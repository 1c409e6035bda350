"""Fingerprints of what an application reads, wherever it lies."""

from paceline.dsl.check.overlaps import is_own_target
from paceline.dsl.pipeline import Application, DirectInput
from paceline.store.backends.base import StoragePath, fingerprint
from paceline.store.backends.registry import Storages
from paceline.store.reuse.code import UNREADABLE
from paceline.store.reuse.fingerprints import MISSING, Fingerprints


def input_fingerprints(
    fingerprints: Fingerprints, storages: Storages, application: Application
) -> tuple[str | None, ...]:
    """One for each port; None for one that cannot be seen, or that the application itself updates."""
    paths = (
        None
        if isinstance(port, DirectInput) and is_own_target(port, application.outputs)
        else storages.named_by(fingerprints.pipeline.source_of(port))
        for port in application.inputs
    )
    return tuple(_input_fingerprint(path) if path else None for path in paths)


def _input_fingerprint(path: StoragePath) -> str:
    try:
        files = path.input_listing()
    except OSError:
        return UNREADABLE
    return MISSING if files is None else fingerprint(files)
