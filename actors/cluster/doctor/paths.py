"""Proves that the other hosts see a pipeline's local paths.

Spark does not: where a folder is not shared, each executor commits its part to its own disk and the job
succeeds with an incomplete output.
"""

import contextlib
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from paceline.actors.cluster.doctor import probes
from paceline.actors.cluster.doctor.probes import Size
from paceline.actors.cluster.doctor.remote import Peer, ask, peers, silence
from paceline.actors.cluster.doctor.required_paths import needs_on_ray
from paceline.actors.session.spec import Needs
from paceline.dsl import locations
from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.wording import counted

PATIENCE = 4.0

_SHARE_IT = (
    "Spark would leave part of the data on each host. Use a folder that every host mounts at the same path "
    "(NFS, for one), or an s3a:// URI."
)
_COPY_IT = (
    "Put it in a folder that every host mounts at the same path, or copy it to every host (`file_mounts` in "
    'cluster.yaml, then `ray up`). If no executor reads it, give the port as {"path": ..., "check": false}.'
)


def check_shared_paths(
    pipeline: Pipeline, selected: frozenset[str], also: Sequence[str] = (), state: str | None = None
) -> bool:
    """Raises PipelineError for every port that a host cannot see. Returns whether all of `also` is shared.

    `state` must be shared only if a memory port is checkpointed. Blocks, and needs a connection to Ray.
    """
    others = [peer for peer in peers() if peer.cpus > 0 and not peer.is_here]
    if not others:
        return True
    faults, is_shared = examine(others, needs_on_ray(pipeline, selected, state), also)
    if faults:
        raise PipelineError(map(Fault, faults))
    return is_shared


def examine(others: Sequence[Peer], needs: Needs, also: Sequence[str] = ()) -> tuple[list[str], bool]:
    """The faults, each with its fix, and whether all of `also` is shared."""
    sizes = {path: size for path in needs.inputs if (size := probes.size_of(_patterns(path)))}
    with _token_files([*needs.folders, *also]) as tokens:
        needed = [tokens[folder] for folder in needs.folders if folder in tokens]
        expected = {_patterns(path): size for path, size in sizes.items()}
        answers, silent = ask(others, probes.look, list(tokens.values()), needed, expected, PATIENCE)
    unseen = {peer: set(answer[0]) for peer, answer in answers.items()}
    faults = [silence(peer, why) for peer, why in silent.items()]
    faults += _folder_faults(needs.folders, tokens, unseen)
    for path, size in sizes.items():
        patterns = _patterns(path)
        found = {
            peer: differing[patterns] for peer, (_, differing) in answers.items() if patterns in differing
        }
        faults += _input_faults(path, size, found)
    missed = set().union(*unseen.values())
    return faults, all(folder in tokens and tokens[folder] not in missed for folder in also)


def _patterns(path: str) -> tuple[str, ...]:
    return (path,) if os.path.exists(path) else tuple(locations.glob_patterns(path))


@contextlib.contextmanager
def _token_files(folders: Iterable[str]) -> Iterator[dict[str, str]]:
    """A new file for each folder that can be written, in it or in the nearest one above that exists."""
    name = f".paceline-check-{uuid.uuid4().hex}"
    tokens: dict[str, str] = {}
    try:
        for folder in folders:
            with contextlib.suppress(OSError):
                nearest = next(each for each in (Path(folder), *Path(folder).parents) if each.is_dir())
                (nearest / name).touch()
                tokens[folder] = str(nearest / name)
        yield tokens
    finally:
        for token in tokens.values():
            Path(token).unlink(missing_ok=True)


def _folder_faults(
    folders: Mapping[str, str], tokens: Mapping[str, str], unseen: Mapping[Peer, set[str]]
) -> Iterator[str]:
    for folder, use in folders.items():
        if folder not in tokens:
            yield f"{folder}, {use}, cannot be written on this host. Choose another folder, or allow it."
        elif blind := [str(peer) for peer, missed in unseen.items() if tokens[folder] in missed]:
            yield f"{folder}, {use}, is not shared with {', '.join(blind)}. {_SHARE_IT}"


def _input_faults(path: str, size: Size, found: Mapping[Peer, Size | None]) -> Iterator[str]:
    if missing := [str(peer) for peer, theirs in found.items() if theirs is None]:
        yield f"The input {path} is missing on {', '.join(missing)}. {_COPY_IT}"
    others = [f"{_describe(theirs)} on {peer}" for peer, theirs in found.items() if theirs]
    # An input that is still growing has no one size to compare.
    if others and probes.size_of(_patterns(path)) == size:
        yield f"The input {path} is {_describe(size)} here, but {' and '.join(others)}. {_COPY_IT}"


def _describe(size: Size) -> str:
    return f"{counted(size[1], 'byte')} in {counted(size[0], 'file')}"
