"""What passes between the store and the code that watches a script, in the attempt's scratch folder.

`write-rules.json` tells actors/spark/jvm/writes and python_writes.py which paths are staging and which
tables are to be dropped. They append to `writes.jsonl` a line {"op", "path"} for each thing done at a
staging path, which may be a glob. The rules also say what actors/spark/effects.py and Effects.java do about
anything else that the script changes, and which paths hold a result that is being improved, and whether
actors/spark/sample_guard.py is needed. Neither file outlives the run.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from paceline.dsl.pipeline import Output
from paceline.store.backends.base import StoragePath

RULES = "write-rules.json"
NOTES = "writes.jsonl"

Effects = Literal["ignore", "note", "refuse"]
Op = Literal[
    "replace",  # all that lay at the path would have gone, or the script would have failed
    "append",
    "update",  # a file is opened to be changed
    "ignore",  # Spark's save mode
    "partitions",  # some partitions are overwritten
    "read",  # the script looked for data at the path, found none, and went on accordingly
    "finished",  # a write by Spark has ended
    "failed",
    "watched",  # a watched Python has used the output
    "marked",  # the script put a _SUCCESS file there itself, so that says nothing of the folder
    "stream",  # refused as it started
    "catalog",  # refused, since the catalog's record of the path could not be corrected
    "direct",  # refused, since it went to the output itself
    "unmoved-table",  # the path is a table's name, and why it could not be repointed
    "command",  # the path is the text of a command that the script ran
    "link",  # the path is a link into the staging, and may lie anywhere
    "watching",  # a Python of the attempt is watched for effects
    "effect",  # the path is words for something done outside the staged outputs, as in "wrote to /a"
    "outdated",  # refused, since the path holds the result that is being improved
]


class Note(NamedTuple):
    op: Op
    path: str


@dataclass(frozen=True)
class StagedOutput:
    port: int
    output: Output
    staged: StoragePath
    named: StoragePath
    target: StoragePath

    @property
    def mark(self) -> str:
        """A part of the staging path that no other has, and that no URI spells otherwise."""
        return f"{self.staged.parent.parent.name}/{self.staged.parent.name}/"

    def own(self, notes: Iterable[Note]) -> Iterator[Note]:
        """The notes about this output, with paths that are relative to it."""
        for op, path in notes:
            _, mark, rest = path.partition(self.mark)
            name, _, inside = rest.partition("/")
            if mark and name in ("", self.staged.name):
                yield Note(op, "/".join(part for part in inside.split("/") if part not in ("", ".")))


def write_rules(
    scratch: Path,
    outputs: Sequence[StagedOutput],
    replaced_tables: Sequence[str],
    effects: Effects,
    outdated: Sequence[str],
    *,
    has_samples: bool = False,
) -> None:
    if not (outputs or replaced_tables or outdated or has_samples) and effects == "ignore":
        return
    staging = [
        {
            "mark": each.mark,
            "parent": f"{str(each.named.parent).rstrip('/')}/",
            "output": str(each.named),
            "replaces_all": each.output.replaces_all,
        }
        for each in outputs
    ]
    for name in (RULES, NOTES):
        (scratch / name).touch(0o600)
    rules = {"staging": staging, "replaced_tables": replaced_tables, "effects": effects, "outdated": outdated}
    (scratch / RULES).write_text(json.dumps(rules | {"samples": has_samples}))


def read_notes(scratch: Path) -> list[Note]:
    notes = []
    with suppress(FileNotFoundError):
        for line in (scratch / NOTES).read_bytes().splitlines():
            with suppress(ValueError):  # a process was killed in the middle of a line
                notes.append(Note(**json.loads(line)))
    return notes
