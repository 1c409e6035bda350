"""Fingerprints of what an application reads, wherever it lies."""

from paceline.dsl.graph import Application
from paceline.store import storage
from paceline.store.code import UNREADABLE
from paceline.store.places import Places
from paceline.store.recipe import MISSING, Recipes
from paceline.store.s3_path import S3Path


def input_fingerprints(recipes: Recipes, places: Places, application: Application) -> tuple[str | None, ...]:
    """One for each port; None for one that cannot be seen."""
    paths = (places.named_by(recipes.pipeline.source_of(port)) for port in application.inputs)
    return tuple(
        _on_s3(path) if isinstance(path, S3Path) else local
        for path, local in zip(paths, recipes.inputs(application), strict=True)
    )


def _on_s3(path: S3Path) -> str:
    try:
        files = storage.input_listing(path)
    except OSError:
        return UNREADABLE
    return MISSING if files is None else storage.fingerprint(files)
