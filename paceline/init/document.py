"""The text of the pipeline file, and of the SQL files that go with it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from paceline.dsl.secrets import redact
from paceline.init.draft import Draft, Entry
from paceline.init.layout import Commented, lay_out
from paceline.init.secrets import masked
from paceline.init.sessions import session_keys
from paceline.init.shell.state import Note
from paceline.init.templates import Templates

_KEY_ORDER = ("path", "class", "command", "args")
_PORTS = (
    "`after` keeps the script's order; remove it where steps may run side by side. Inputs and outputs are "
    "guessed from the arguments, and reach the job as absolute paths. An output is written where it is, as "
    "in the script, and never cleared. If a job replaces all of it, "
    '"write": "staged" keeps the old data until the job has succeeded.'
)


@dataclass(frozen=True)
class Document:
    """`files` has the text of each file by its path. `origins` says where each parameter came from."""

    files: dict[str, str]
    notes: list[str]
    origins: dict[str, str]


def document_of(draft: Draft, output: str) -> Document:
    return _Writer(draft, output).document()


def _literals(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _literals(each)


class _Writer:
    def __init__(self, draft: Draft, output: str) -> None:
        self._draft, self._state, self._output = draft, draft.state, output
        texts = [[entry.keys, entry.sql] for entry in draft.entries]
        self._templates = Templates(
            draft.state,
            _literals([texts, draft.session.conf, draft.session.master or (), draft.read_templates]),
        )
        self._files: dict[str, str] = {}
        self._by_step = {entry.step: entry for entry in draft.entries}

    def document(self) -> Document:
        draft = self._draft
        shared_env = self._take_shared_env()
        applications = [self._application(entry) for entry in draft.entries]
        configuration = [Commented(self._configuration(entry)) for entry in draft.entries]
        spark = self._spelt(session_keys(draft.session))
        whole_machine = "" if draft.session.master else " Without sizes it takes the whole machine."
        reuse = Commented(
            False, ["Every step runs each time, as in the script. Remove this once all inputs are listed."]
        )
        defaults = {"reuse": reuse} | ({"env": self._spelt(shared_env)} if shared_env else {})
        zone, parameters = self._zone(), self._parameters()
        todos, notes = self._messages(todo=True), self._messages(todo=False)
        sections = {
            "todo": (
                list(map(Commented, todos)),
                "The file does not validate until each of these is settled and removed.",
            ),
            "timezone": (zone, "The zone in which `date` told the day."),
            "parameters": (
                parameters,
                "Give another value with --set NAME=VALUE. One that is null must be given.",
            ),
            "spark": (spark, f"The session that the jobs share.{whole_machine}"),
            "defaults": (defaults, ""),
            "spark-applications": (applications, ""),
            "configuration": (configuration, _PORTS),
        }
        top: dict[str, object] = {
            key: Commented(value, [comment] if comment else [], spaced=True)
            for key, (value, comment) in sections.items()
            if value
        }
        header = [
            f"Made by `paceline init` from {os.path.basename(self._state.script)}.",
            'Add a deadline, such as "06:00" or "2h", and levels for the steps that can trade '
            "quality for time.",
            *(["", "What differs from the script:", *(f"- {each}" for each in notes)] if notes else []),
        ]
        origins = {name: each.comments[0] for name, each in parameters.items()}
        as_json = not self._output.lower().endswith((".yaml", ".yml"))
        return Document({**self._files, self._output: lay_out(header, top, as_json)}, notes, origins)

    def _spelt(self, value: object) -> object:
        if isinstance(value, tuple):
            return self._templates.spell(value)
        if isinstance(value, dict):
            return {key: self._spelt(each) for key, each in value.items()}
        return [self._spelt(each) for each in value] if isinstance(value, list) else value

    def _take_shared_env(self) -> dict[str, object]:
        first, *others = (entry.keys.get("env", {}) for entry in self._draft.entries)
        shared = {
            name: value
            for name, value in first.items()
            if others and all(each.get(name) == value for each in others)
        }
        for env in (first, *others):
            for name in shared:
                del env[name]
        return shared

    def _application(self, entry: Entry) -> Commented:
        keys, step = entry.keys, entry.step
        if entry.sql is not None:
            keys["path"] = f"{os.path.splitext(os.path.basename(self._output))[0]}-sql/{entry.id}.sql"
            self._files[os.path.join(self._draft.folder, keys["path"])] = (
                self._templates.spell(entry.sql).strip() + "\n"
            )
        ordered = {key: keys[key] for key in (*_KEY_ORDER, *keys) if key in keys and keys[key] != {}}
        called = f", called at line {step.called_at}" if step.called_at not in (None, step.line) else ""
        shell = ", as it is written there" if step.kind == "shell" else ""
        comments = [f"Line {step.line}{called}{shell}.", *entry.comments]
        return Commented(
            self._spelt({"id": entry.id, **ordered}), comments, spaced=entry is not self._draft.entries[0]
        )

    def _configuration(self, entry: Entry) -> object:
        after = [self._by_step[step].id for step in entry.step.after if step in self._by_step]
        keys = {"id": entry.id, "after": after, "i": entry.inputs, "o": entry.outputs}
        return self._spelt({key: value for key, value in keys.items() if value})

    def _parameters(self) -> dict[str, Commented]:
        names = self._templates.names
        for key in {each.key for each in names if each.key and not each.source}:
            if (
                len(twins := [name for each, name in names.items() if each.key == key and not each.source])
                > 1
            ):
                self._state.notes.append(
                    Note(0, f"${key} has several defaults, so it is several parameters: {', '.join(twins)}")
                )
        return {
            name: Commented(self._templates.default_of(each), [self._masked(self._templates.origin_of(each))])
            for each, name in list(names.items())
        }

    def _zone(self) -> str | None:
        zones = self._state.zones
        if len(zones) > 1:
            self._state.notes.append(
                Note(0, "`date` is used in several time zones, and a pipeline has one; set timezone", True)
            )
        return next(iter(zones)) if len(zones) == 1 else None

    def _masked(self, text: str) -> str:
        return redact(masked(text), self._state.secrets)

    def _messages(self, todo: bool) -> list[str]:
        """Each message once, with all its lines."""
        lines: dict[str, set[int]] = {}
        for note in sorted(self._state.notes, key=lambda each: each.line):
            if note.todo == todo:
                lines.setdefault(note.message, set()).update({note.line} - {0})
        return [self._masked(_at(sorted(numbers)) + message) for message, numbers in lines.items()]


def _at(lines: list[int]) -> str:
    return f"line{'s' if lines[1:] else ''} {', '.join(map(str, lines))}: " if lines else ""
