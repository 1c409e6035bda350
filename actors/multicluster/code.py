"""Compares the pipeline's files on a driver's node with those here, by which results are fingerprinted."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

from paceline.actors.multicluster import on_driver_node
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.reuse.code import code_files, command_files, jar_files

R = TypeVar("R")

_COPY_IT = (
    "Keep the pipeline's files in a folder that it shares with this host, or copy them to the same path "
    "there (`file_mounts` in cluster.yaml, then `ray up`)."
)


class Call(Protocol):
    def __call__(self, function: Callable[..., R], *args: object) -> R:
        """Runs it on the node. An OSError once that is lost."""


def unlike_code(call: Call, host: str, pipeline: Pipeline, applications: Sequence[Application]) -> list[str]:
    """The faults, each with its fix."""
    folders = sorted({pipeline.folder, *(each.cwd for each in applications)})
    faults = [f"{each} is missing" for each in call(on_driver_node.missing_folders, folders)]
    if not faults:
        paths = sorted({path for each in applications for path in _files_of(pipeline, each)})
        ours, theirs = on_driver_node.digests(paths), call(on_driver_node.digests, paths)
        unlike = (path for path, digest in ours.items() if theirs.get(path) != digest)
        faults = [f"{path} is {'different' if path in theirs else 'missing'}" for path in unlike]
    return [f"{each} on {host}, where the scripts of its cluster run. {_COPY_IT}" for each in faults]


def _files_of(pipeline: Pipeline, application: Application) -> Iterator[str]:
    yield from (*code_files(application), *jar_files(application), *application.py_files)
    yield from (each.path for each in application.files)
    yield from command_files(pipeline, application, application.level_count)
    for block in filter(None, (pipeline.settings.spark, application.spark) if application.uses_spark else ()):
        yield from filter(None, (block.conf_dir, *block.local_archives))
