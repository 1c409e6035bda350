"""Fingerprints of what an application reads, wherever it lies."""

from paceline.dsl.pipeline import Application
from paceline.store.backends import storage
from paceline.store.backends.places import Places
from paceline.store.backends.s3.path import S3Path
from paceline.store.reuse.code import UNREADABLE
from paceline.store.reuse.fingerprints import MISSING, Fingerprints


def input_fingerprints(
    fingerprints: Fingerprints, places: Places, application: Application
) -> tuple[str | None, ...]:
    """One for each port; None for one that cannot be seen."""
    paths = (places.named_by(fingerprints.pipeline.source_of(port)) for port in application.inputs)
    return tuple(
        _on_s3(path) if isinstance(path, S3Path) else local
        for path, local in zip(paths, fingerprints.inputs(application), strict=True)
    )


def _on_s3(path: S3Path) -> str:
    try:
        files = storage.input_listing(path)
    except OSError:
        return UNREADABLE
    return MISSING if files is None else storage.fingerprint(files)
