"""A pipeline file in the making."""

import os
from dataclasses import dataclass, field
from typing import Any

from paceline.init.shell.state import Note, State, Step
from paceline.init.shell.values import Text


@dataclass
class Session:
    """What a job asks of Spark, or what the shared session gives."""

    sizes: dict[str, str] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    conf: dict[str, Text] = field(default_factory=dict)
    conf_dir: str | None = None
    master: Text | None = None


@dataclass(eq=False)
class Entry:
    """One application. `keys` are the file's; a `Text` in them is a template, and a `str` is plain."""

    step: Step
    id: str
    keys: dict[str, Any] = field(default_factory=dict)
    session: Session | None = None
    sql: Text | None = None
    inputs: list[Text] = field(default_factory=list)
    outputs: list[dict[str, Any]] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)


@dataclass
class Draft:
    """`folder` is that of the pipeline file. `read_templates` is SQL that Paceline will fill as it stands."""

    state: State
    folder: str
    entries: list[Entry] = field(default_factory=list)
    session: Session = field(default_factory=Session)
    read_templates: list[str] = field(default_factory=list)

    def note(self, step: Step, message: str) -> None:
        self.state.notes.append(Note(step.line, message))

    def todo(self, step: Step, message: str) -> None:
        self.state.notes.append(Note(step.line, message, todo=True))

    def path(self, step: Step, written: str) -> str:
        """A path of the step, as the pipeline file must spell it."""
        whole = os.path.normpath(os.path.join(step.cwd, written))
        is_near = os.path.commonpath((whole, self.state.script, self.folder)) != "/"
        return os.path.relpath(whole, self.folder) if is_near else whole
