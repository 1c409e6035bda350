"""Which of the recorded times are a pipeline's own. Several pipelines may share a state folder, and an id.

An application's owner is the file that defines it, as a path from the state folder. So an overlay, another
file beside it, an edit and a move of the whole project all leave the owner as it is. If an owner no longer
exists, it was renamed or moved, and its times pass to an application of the same id that has the same code
or whose file has the same name.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from paceline.controller.timing import Conditions, History, Observation
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Application, Pipeline
from paceline.store.journal.records import RunOpened
from paceline.store.journal.run_folders import RunFolder
from paceline.store.state import STATE_FOLDER


def with_owners(observations: Iterable[Observation], pipeline: Pipeline, state: Path) -> list[Observation]:
    """For the times that a run of this pipeline has measured."""
    relative = cache(partial(os.path.relpath, start=state))
    owners = {each.plain_id: relative(_defining_file(each, pipeline)) for each in pipeline.applications}
    return [replace(each, owner=owners[each.application]) for each in observations]


def owned_by(history: History, pipeline: Pipeline, state: Path, conditions: Conditions) -> History:
    """The times of the pipeline's applications, and of any other `for-each` copies of them."""
    members: defaultdict[str, list[Application]] = defaultdict(list)
    for application in pipeline.applications:
        members[application.entry].append(application)
    observations = [_as_copy(each, members) for each in history.observations]
    recorded: defaultdict[str, list[Observation]] = defaultdict(list)
    for each in observations:
        recorded[each.entry].append(each)
    sources = {os.path.realpath(each) for each in pipeline.sources if isinstance(each, str)}
    file_of = cache(lambda owner: os.path.realpath(os.path.normpath(state / owner)))
    relative = cache(partial(os.path.relpath, start=state))
    kept: set[int] = set()
    for entry in members.keys() & recorded.keys():
        owner = relative(_defining_file(members[entry][0], pipeline))
        known = (conditions.code, conditions.common_code)
        codes = {codes[each.id] for codes in known for each in members[entry] if each.id in codes}
        files = sources | {file_of(owner)}
        kept.update(map(id, _own(recorded[entry], os.path.basename(owner), files, codes, file_of)))
    return replace(history, observations=tuple(each for each in observations if id(each) in kept))


def migrated(history: History, state: Path) -> History:
    """Version 1 stored no owners. A run's first file stands in for them, as long as its journal is kept."""
    owner_of = cache(lambda run: _first_file(state, run))
    observations = (replace(each, owner=owner_of(each.run)) for each in history.observations)
    return replace(history, observations=tuple(observations))


def _defining_file(application: Application, pipeline: Pipeline) -> str:
    """A dict has no file, so its folder and the application's program stand in for one."""
    program = os.path.basename(application.path or next(iter(application.args), ""))
    return application.defined_in or os.path.join(pipeline.folder, f"<{program}>")


def _own(
    recorded: Sequence[Observation],
    name: str,
    files: set[str],
    codes: set[str],
    file_of: Callable[[str], str],
) -> list[Observation]:
    """Of the times under one id. One with no owner counts unless only another pipeline has its code."""
    codes_of: defaultdict[str, set[str]] = defaultdict(set)
    for each in recorded:
        if each.owner:
            codes_of[each.owner].update(filter(None, (each.code, each.common_code)))
    own = {owner for owner in codes_of if file_of(owner) in files}
    codes = codes.union(*map(codes_of.__getitem__, own))
    gone = {owner for owner in codes_of.keys() - own if not os.path.exists(file_of(owner))}
    while found := {
        owner for owner in gone - own if os.path.basename(owner) == name or codes & codes_of[owner]
    }:
        own |= found
        codes = codes.union(*map(codes_of.__getitem__, found))
    foreign = set().union(*codes_of.values()) - codes
    return [each for each in recorded if (each.owner in own if each.owner else each.code not in foreign)]


def _as_copy(observation: Observation, members: Mapping[str, Sequence[Application]]) -> Observation:
    """Version 1 knew a `for-each` copy only by its id, which is its entry's, a dot and its item."""
    name = observation.application
    if observation.copy_of or name in members:
        return observation
    while name := name.rpartition(".")[0]:
        if name in members and members[name][0].copy_of:
            return replace(observation, copy_of=name)
    return observation


def _first_file(state: Path, run: str) -> str:
    with suppress(OSError, PipelineError):
        match RunFolder(state, run).journal().entries():
            case [RunOpened(sources=[str(file), *_]), *_]:
                # The project may have been moved or copied since, with its state folder.
                beside = state.parent / os.path.basename(file)
                return os.path.relpath(
                    beside if state.name == STATE_FOLDER and beside.exists() else file, state
                )
    return ""
