"""Whether replacing an output would lose data that the script, run on its own, would have kept. No I/O.

Names are relative to the output, and "" is the output itself.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from paceline.dsl.pipeline import Write
from paceline.store.outputs.write_notes import Note
from paceline.store.state import Listing
from paceline.store.table_formats import ICEBERG, format_of, is_data

_RDD_PART = re.compile(r"part-(?:[mr]-)?\d{5}(?:\.\w+)?")
_WILDCARD = re.compile(r"(\*\*/|\*|\?|\$\w+|\$\{[^}]*\}|\$\([^)]*\)?)")
_PATTERNS = {"**/": "(?:.*/)?", "?": "[^/]"}
_KEEPING: dict[str, tuple[str, Write]] = {
    "append": ("appends to", "append"),
    "update": ("opens, to change it,", "update"),
    "ignore": ('writes in the mode "ignore" to', "update"),
    "read": ("looks for earlier data in", "update"),
}


class Objection(NamedTuple):
    """Why an output may not be published. The `cure` is a way of writing; with none, a retry may help."""

    reason: str
    cure: Write | None
    may_replace: bool = True


def refused(notes: Sequence[Note]) -> Objection | None:
    """What was stopped before it began, whether or not the script went on."""
    ops = {note.op for note in notes}
    if "stream" in ops:
        reason = "a stream uses it, and a staging path could lose rows that the checkpoint counts as written"
        return Objection(reason, "update", may_replace=False)
    if "direct" in ops:
        reason = (
            "the script writes to the output itself, perhaps through a table, and not to its staging path"
        )
        return Objection(reason, "update", may_replace=False)
    if "catalog" in ops:
        return Objection("a catalog would keep its temporary staging path", "update", may_replace=False)
    return None


def kept_between_runs(old: Listing) -> Objection | None:
    """What can be known before the script runs."""
    kind = format_of(old)
    return Objection(f"it holds {kind}, which a staged write would wipe out", "update") if kind else None


def immovable(new: Listing) -> Objection | None:
    if format_of(new, among=[ICEBERG]):
        reason = f"the script wrote {ICEBERG} there, which records its own location and cannot be moved"
        return Objection(reason, "update", may_replace=False)
    return None


def loss(old: Listing, new: Listing, notes: Sequence[Note], *, given_up: bool = False) -> Objection | None:
    """`given_up`: the user has asked for these very files to be overwritten."""
    if not old:
        return None
    notes = [each for note in notes for each in _matches(note, old, new)]
    may_leave_out = given_up and all(op != "partitions" for op, _ in notes)
    return (
        kept_between_runs(old)
        or _unfinished(old, new, notes)
        or next(_meant_to_keep(old, notes), None)
        or (None if may_leave_out else _left_out(old, new, notes))
    )


def _matches(note: Note, old: Listing, new: Listing) -> list[Note]:
    """A note for each old name that a glob matches. A shell variable stands for a name that was written."""
    if not _WILDCARD.search(note.path):
        return [note]
    pieces = _WILDCARD.split(note.path)
    pattern = re.compile(
        "".join(_PATTERNS.get(each, "[^/]*") if n % 2 else re.escape(each) for n, each in enumerate(pieces))
    )
    files = new if "$" in note.path else old
    names = {each for name in files for each in (name, *_folders_of(name)) if each}
    return [note, *(Note(note.op, name) for name in sorted(names) if pattern.fullmatch(name))]


def _unfinished(old: Listing, new: Listing, notes: Sequence[Note]) -> Objection | None:
    endings = {path: op for op, path in notes if op in ("finished", "failed")}
    for path, ending in endings.items():
        if ending == "failed" and _inside(old, path) and not _rewritten(new, path):
            return Objection(f"Spark's write to {_called(path)} failed, though the script went on", None)
    if any("_temporary" in name.split("/") for name in new.keys() - old.keys()):
        return Objection("a write to it was left unfinished, in _temporary", None)
    if not new and "finished" not in endings.values():
        return Objection("the script left an empty folder, which would replace the data there", None)
    return None


def _rewritten(new: Listing, path: str) -> bool:
    """Whether the script has written the path in some other way than the one that failed."""
    names = [posixpath.basename(name) for name in _inside(new, path) if is_data(name)]
    return any(not name.startswith("part-") for name in names)


def _meant_to_keep(old: Listing, notes: Sequence[Note]) -> Iterator[Objection]:
    replaced: set[str] = set()
    for op, path in dict.fromkeys(notes):
        if op == "replace":
            replaced.add(path)
        # What replaces it afterwards may well be made from it, as when it is sorted or compacted.
        elif op in _KEEPING and not _is_under(path, replaced):
            found = [path] if path in old else _inside(old, path)
            if any(op in ("read", "ignore") or old[name][0] for name in found):
                doing, cure = _KEEPING[op]
                reason = (
                    f"the script {doing} {_called(path)}, but staging hides and then deletes what is there"
                )
                yield Objection(reason, cure)


def _left_out(old: Listing, new: Listing, notes: Sequence[Note]) -> Objection | None:
    in_part = {path for op, path in notes if op == "partitions"}
    replaced = {path for op, path in notes if op == "replace"} | new.keys()
    replaced.update(posixpath.dirname(name) for name in new if is_data(name) and _is_partition(name, in_part))
    explained = [path for op, path in notes if op in ("partitions", "finished", "marked")]
    replaced.update(_written_whole(new, explained))
    folders = {folder for name in new for folder in _folders_of(name)}
    lost = sorted(
        name for name in old if is_data(name) and name not in folders and not _is_under(name, replaced)
    )
    if not lost:
        return None
    doing = "overwrites only some partitions" if _is_under(lost[0], in_part) else "writes only a part of it"
    others = " and other files" if len(lost) > 1 else ""
    return Objection(f"the script {doing}, and publishing would delete {lost[0]}{others}", "update")


def _is_partition(name: str, tables: Collection[str]) -> bool:
    return _is_under(name, tables) and posixpath.dirname(name) not in tables


def _written_whole(new: Listing, noted: Iterable[str]) -> Iterator[str]:
    """The folders of RDDs, models and other programs' Spark jobs, whose writes leave no notes."""
    known = {folder for path in noted for folder in (path, *_folders_of(path))}
    parts = [name for name in new if posixpath.basename(name).startswith("part-")]
    with_parts = {folder for name in parts for folder in _folders_of(name)}
    with_data = {folder for name in new if is_data(name) for folder in _folders_of(name)}
    for name in new:
        folder, base = posixpath.split(name)
        if _RDD_PART.fullmatch(base) and posixpath.basename(folder) == "metadata":
            yield posixpath.dirname(folder)
        elif base == "_SUCCESS" and folder not in known and (folder in with_parts or folder not in with_data):
            yield folder


def _folders_of(name: str) -> Iterator[str]:
    while name:
        name = posixpath.dirname(name)
        yield name


def _is_under(name: str, paths: Collection[str]) -> bool:
    return name in paths or any(folder in paths for folder in _folders_of(name))


def _inside(files: Listing, path: str) -> list[str]:
    return [name for name in files if not path or name == path or name.startswith(f"{path}/")]


def _called(path: str) -> str:
    return f"its part {path}" if path else "it"
