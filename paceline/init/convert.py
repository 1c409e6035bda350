"""From the script's path to the files on disk."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.load import load
from paceline.init.applications import entry_for, name_entries
from paceline.init.document import Document, document_of
from paceline.init.draft import Draft
from paceline.init.hazards import note_hazards
from paceline.init.secrets import Secrets, masked
from paceline.init.sessions import share_sessions
from paceline.init.shell.commands import read_script
from paceline.init.shell.interpreter import follow_script
from paceline.init.shell.state import Note, State
from paceline.init.shell.values import NeedsValue
from paceline.init.wiring import Wiring


@dataclass(frozen=True)
class Conversion:
    """`faults` are what `paceline validate` says of the file: all that is left to fill in."""

    files: list[str]
    applications: list[str]
    notes: list[str]
    faults: tuple[Fault, ...]


def convert(script: str, output: str, given: Mapping[str, str], overwrite: bool) -> Conversion:
    """`given` fixes the script's variables and arguments. The pipeline file is the last of the files."""
    text = read_script(script)
    path, target = os.path.abspath(script), os.path.abspath(output)
    if "\0" in text or (text.startswith("#!") and "python" in text.partition("\n")[0]):
        raise PipelineError([Fault("is not a shell script", script)])
    try:
        shlex.split(given.get("@", ""))
    except ValueError as error:
        raise PipelineError([Fault(str(error).lower(), place="--set @")]) from None
    try:
        draft = _best_draft(path, text, os.path.dirname(target), given)
    except RecursionError:
        raise PipelineError([Fault("is nested too deeply to follow", script)]) from None
    if unused := [name for name in given if name not in (*draft.state.used, "@")]:
        why = "has no effect: the script takes no such value from outside, or it is a secret"
        raise PipelineError([Fault(why, place=f"--set {name}") for name in unused])
    if not draft.entries:
        causes = [
            Fault(masked(each.message), script, f"line {each.line}")
            for each in draft.state.notes
            if each.todo or "--set" in each.message
        ]
        raise PipelineError(
            [
                Fault("runs no spark-submit or other command that could be found", script),
                *dict.fromkeys(causes),
            ]
        )
    document = document_of(draft, target)
    _write(document, path, overwrite)
    try:
        load(output)
        faults: tuple[Fault, ...] = ()
    except PipelineError as error:
        faults = tuple(_with_origin(each, document) for each in error.faults)
    return Conversion(list(document.files), [entry.id for entry in draft.entries], document.notes, faults)


def _with_origin(fault: Fault, document: Document) -> Fault:
    origin = document.origins.get((fault.place or "").removeprefix("parameters."))
    return replace(fault, message=f"{fault.message}. {origin}") if origin else fault


def _best_draft(script: str, text: str, folder: str, given: Mapping[str, str]) -> Draft:
    """A script does not say where it starts, so this takes the folder from which its jobs are found."""
    own = os.path.dirname(script)
    best: tuple[int, Draft] | None = None
    for start in dict.fromkeys((own, os.getcwd(), os.path.dirname(own))):
        draft = follow_script(script, text, start, given, partial(_draft, folder=folder))
        paths = (entry.keys["path"] for entry in draft.entries if "path" in entry.keys and entry.sql is None)
        missing = sum(not os.path.exists(os.path.normpath(os.path.join(folder, path))) for path in paths)
        if start != own:
            draft.state.notes.append(
                Note(0, f"the script is taken to be started in {start}, where its jobs are found")
            )
        best = min(best or (missing, draft), (missing, draft), key=lambda pair: pair[0])
        if not missing:
            break
    assert best
    return best[1]


def _draft(state: State, folder: str) -> Draft:
    draft, secrets = Draft(state, folder), Secrets(state)
    for step in state.steps:
        secrets.take_out_of(step)
        try:
            draft.entries.append(entry_for(step, draft, secrets))
        except NeedsValue as needed:
            needed.line = step.line
            raise
    name_entries(draft.entries)
    share_sessions(draft)
    Wiring(draft).wire()
    note_hazards(draft)
    return draft


def _write(document: Document, script: str, overwrite: bool) -> None:
    for path in document.files:
        if os.path.exists(path) and os.path.samefile(path, script):
            raise PipelineError([Fault("is the script itself; give another --output", path)])
        if os.path.lexists(path) and not overwrite:
            raise PipelineError(
                [Fault("exists already; give another --output, or --overwrite to replace it", path)]
            )
    for path, text in document.files.items():
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w" if overwrite else "x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise PipelineError([Fault(f"cannot be written: {error.strerror}", path)]) from None
