"""Fingerprints of what an application reads, wherever it lies."""

from collections.abc import Callable

from paceline.dsl.pipeline import Application
from paceline.dsl.shared_outputs import is_own_target
from paceline.store.backends.base import StoragePath, fingerprint
from paceline.store.backends.registry import Storages
from paceline.store.reuse.code import UNREADABLE
from paceline.store.reuse.fingerprints import MISSING, Fingerprints


def input_fingerprint(path: StoragePath) -> str:
    try:
        files = path.input_listing()
    except OSError:
        return UNREADABLE
    return MISSING if files is None else fingerprint(files)


def input_fingerprints(
    fingerprints: Fingerprints,
    storages: Storages,
    application: Application,
    take: Callable[[StoragePath], str] = input_fingerprint,
) -> tuple[str | None, ...]:
    """One for each port; None for one that cannot be seen, or that the application itself writes to."""
    sources = map(fingerprints.pipeline.source_of, application.inputs)
    paths = (
        None if is_own_target(each, application.outputs) else storages.named_by(each) for each in sources
    )
    return tuple(take(path) if path else None for path in paths)
