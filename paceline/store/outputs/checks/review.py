"""Before anything is moved: makes sure that publishing gives what the script would have left on its own."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from paceline.dsl.pipeline import Application, Output, Write
from paceline.store.backends.base import StoragePath
from paceline.store.backends.remote import RemotePath
from paceline.store.outputs import receipts
from paceline.store.outputs.checks import losses, references
from paceline.store.outputs.checks.command_notes import command_notes, with_commands_read
from paceline.store.outputs.checks.losses import Objection
from paceline.store.outputs.publishing import PublishError
from paceline.store.outputs.write_notes import Note, StagedOutput
from paceline.store.state import Listing
from paceline.store.table_formats import is_data

_TABLE_EXISTS = re.compile(r"\b(?:TABLE_OR_VIEW|LOCATION)_ALREADY_EXISTS\b")
_LARGEST_SCRIPT = 1 << 20


class WriteRefused(PublishError):
    """Another attempt would end the same way: the cure lies in the pipeline file."""


def line_for(output: Output, write: Write) -> str:
    path = f"table:{output.location}" if output.kind == "table" else output.written or output.location
    return json.dumps({"path": path, "write": write}, ensure_ascii=False)


def worded(output: Output, objection: Objection) -> str:
    """The cause, and the line to put in the pipeline file."""
    sentences = [f"{output.location} is left as it was: {objection.reason}."]
    if objection.cure:
        sentences.append(f"Declare the output as {line_for(output, objection.cure)}.")
    if objection.may_replace:
        sentences.append(f"To replace it all regardless, use {line_for(output, 'staged')}.")
    return " ".join(sentences)


def cure_for(
    application: Application, outputs: Sequence[StagedOutput], notes: Sequence[Note], error: str
) -> str | None:
    """For an attempt that failed because of how an output is declared."""
    return _refusal(outputs, notes) or _advice_on_tables(application, error)


def effect_in(application: Application, notes: Sequence[Note]) -> str:
    """The first thing that a watched attempt did outside its staged outputs, or ""."""
    if application.kind == "command" and Note("watching", "") not in notes:
        return "ran a Python that could not be watched"
    return next((path for op, path in notes if op == "effect"), "")


def stopped_improvement(notes: Sequence[Note]) -> str | None:
    """What keeps an attempt in an improvement from being published, whether or not the script went on."""
    for op, path in notes:
        if op == "effect":
            return f"it {path}, which an improvement may not do"
        if op == "outdated":
            return f"it reads {path} by that name, where the earlier result lies, and not through an input"
    return None


def _refusal(outputs: Sequence[StagedOutput], notes: Sequence[Note]) -> str | None:
    """Why Spark was stopped from doing what the script asked."""
    found = ((each.output, losses.refused(list(each.own(notes)))) for each in outputs)
    return next((worded(output, objection) for output, objection in found if objection), None)


def _advice_on_tables(application: Application, error: str) -> str | None:
    tables = [each for each in application.outputs if each.kind == "table" and each.write == "in-place"]
    named = [each for each in tables if each.location.rpartition(".")[2].strip("`").lower() in error.lower()]
    if not (named and _TABLE_EXISTS.search(error)):
        return None
    return (
        f"The table {named[0].location}, or its folder, is there already. To have it dropped before each "
        f"attempt, declare the output as {line_for(named[0], 'replace')}."
    )


def before_publishing(
    application: Application,
    written: Mapping[StagedOutput, Listing],
    notes: Sequence[Note],
    scripts: Sequence[str],
    upstream: Sequence[StagedOutput],
    *,
    overwrite: bool,
) -> bool:
    """Whether anything was corrected. Raises PublishError. `scripts` are the files that a command names."""
    texts = [_text_of(Path(each)) for each in scripts]
    return _beside_the_files(
        written, partial(_review, application, written, notes, texts, upstream, overwrite)
    )


def before_copying(
    application: Application, written: Mapping[StagedOutput, Listing], notes: Sequence[Note]
) -> None:
    """What must be done where the script wrote, if the staged outputs are to move to other storage."""
    for each in written:
        if objection := _strays(each):
            raise WriteRefused(worded(each.output, objection))
    _beside_the_files(written, partial(_correct_references, application, written, notes, ()))


def _beside_the_files(written: Iterable[StagedOutput], work: Callable[[], bool]) -> bool:
    """Links and databases can be looked at only by a machine that has the folder."""
    remote = next((each.staged for each in written if isinstance(each.staged, RemotePath)), None)
    return remote.near(_do, work) if remote else work()


def _do(_: StoragePath, work: Callable[[], bool]) -> bool:
    return work()


def _review(
    application: Application,
    written: Mapping[StagedOutput, Listing],
    notes: Sequence[Note],
    texts: Sequence[str],
    upstream: Sequence[StagedOutput],
    overwrite: bool,
) -> bool:
    for each, new in written.items():
        own = list(each.own(with_commands_read(notes, each)))
        if application.kind == "command":
            own = command_notes(application, each.port, texts, new, own)
        objection = losses.refused(own) or losses.immovable(new) or _unmoved_table(notes) or _strays(each)
        if not (objection or each.output.replaces_all):
            old = each.target.listing() or {}
            given_up = overwrite and receipts.foreign_because(each.target, old) is not None
            objection = losses.loss(old, new, [*own, *_databases(each, new)], given_up=given_up)
        if objection:
            raise (WriteRefused if objection.cure else PublishError)(worded(each.output, objection))
    return _correct_references(application, written, notes, upstream)


def _correct_references(
    application: Application,
    written: Mapping[StagedOutput, Listing],
    notes: Sequence[Note],
    upstream: Sequence[StagedOutput],
) -> bool:
    """Says whether anything was changed. Raises PublishError for what cannot be corrected.

    `upstream` are the outputs of others that it was given in staging.
    """
    outputs, changed = [*written, *upstream], False
    for each, new in written.items():
        for name, data in references.corrections(each, new, outputs):
            if data is not None:
                references.rewrite(each, name, data)
                changed = True
            elif upstream or not each.output.replaces_all:
                reason = (
                    f"{name or 'it'} records a temporary staging path, in a form that cannot be corrected"
                )
                raise WriteRefused(worded(each.output, Objection(reason, "in-place")))
    folders = {Path(application.cwd), *filter(None, (each.named.parent.local for each in outputs))}
    links = {*(Path(path) for op, path in notes if op == "link"), *references.links_directly_in(folders)}
    return references.correct_links(outputs, links) or changed


def _text_of(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_LARGEST_SCRIPT)
    return "" if b"\0" in data else data.decode(errors="replace")


def _databases(output: StagedOutput, new: Listing) -> Iterator[Note]:
    """DuckDB opens its file in native code, which leaves no note, and keeps the tables that are there."""
    for name in new:
        path = (output.staged / name if name else output.staged).local
        if path and path.suffix in ("", ".db", ".duckdb", ".ddb") and name.count("/") == 0 and path.is_file():
            with path.open("rb") as file:
                if file.read(12)[8:] == b"DUCK":
                    yield Note("update", name)


def _unmoved_table(notes: Sequence[Note]) -> Objection | None:
    tables = (path for op, path in notes if op == "unmoved-table")
    reasons = (f"a table still names its staging path ({table})" for table in tables)
    return next((Objection(reason, "update", may_replace=False) for reason in reasons), None)


def _strays(output: StagedOutput) -> Objection | None:
    """What the script wrote at a path that it derived from the output's, such as `out + "_rejects"`."""
    folder = output.staged.parent
    beside = [each for each in folder.children() if each.name != output.staged.name]
    above = [each for each in folder.parent.children() if not each.name.startswith(".")]
    for other in (*beside, *above):
        if any(is_data(name or other.name) for name in other.listing() or ()):
            reason = (
                f"the script also wrote {other.name} beside it, which would be deleted with the staging "
                "folder unless it is made an output of its own"
            )
            return Objection(reason, "in-place", may_replace=False)
    return None
