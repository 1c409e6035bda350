"""Guesses each job's inputs, outputs and quality knobs from its arguments.

A guessed output is written `update` or `append`: the job gets the path itself, and Paceline clears nothing.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from paceline.dsl.errors import PipelineError
from paceline.dsl.locations import is_uri
from paceline.dsl.parse.reading import read_text
from paceline.init.draft import Draft, Entry
from paceline.init.shell.state import Step
from paceline.init.shell.values import Parameter, Port, Reference, Text, cut, literal, sketch, text_of

_SUFFIX = r"(_?(path|dir|folder|file|uri|location|data|to))?s?"
_OUTPUT = re.compile(
    rf"(\w+_)?(out|output|dest|destination|target|sink|dst|save){_SUFFIX}|o|output_\w+_(path|dir)"
)
_INPUT = re.compile(rf"(\w+_)?(in|input|src|source){_SUFFIX}|i|data_?(path|dir)?")
_DATA_FILE = re.compile(r"\.(parquet|csv|tsv|jsonl?|orc|avro|txt|gz)$")
_NO_PLACE = re.compile(
    r"^(https?|jdbc|thrift|mongodb\S*|postgres\S*|redis|spark|file|table|mem):|^[-#~]|[\s,=]\S*://|[\s,{}\[\]\\;|]|^[0-9$/]+$"
)
_SETTINGS_FILE = re.compile(r"\.(ya?ml|conf|properties|ini|toml|cfg|sql|py|jar|json)$")
_APPENDS = re.compile(r"""mode\s*[(=]\s*["']append|\.append\(\)|insertInto|INSERT\s+INTO""", re.IGNORECASE)
_KNOB = re.compile(
    r"(^|_)(max_?iter\w*|iter(ation)?s?|epochs?|trees|estimators|rounds|trials|folds|samples|simulations|permutations"
    r"|sampl\w+_(rate|ratio|size|frac\w*)|sample|fraction|max_?depth|rank|steps)$"
)


@dataclass(frozen=True)
class _Argument:
    """`value` starts at `start` in the argument at `index`. `option` is in lower case with underscores."""

    index: int
    start: int
    option: str
    value: Text


def _arguments(words: Sequence[Text]) -> Iterator[_Argument]:
    option = ""
    for index, word in enumerate(words):
        if pair := re.match(r"-{0,2}([A-Za-z][\w.-]*)=", sketch(word)):
            yield _Argument(index, pair.end(), _snake(pair[1]), cut(word, pair.end()))
        elif not re.match(r"--?[A-Za-z]", sketch(word)):
            yield _Argument(index, 0, option, word)
        option = _snake(sketch(word)) if re.fullmatch(r"--?[A-Za-z][\w.-]*", sketch(word)) else ""


def _snake(name: str) -> str:
    return re.sub(r"[-.]|(?<=[a-z])(?=[A-Z])", "_", name.lstrip("-")).lower()


def _with_defaults(text: Text) -> Text:
    def parts(part: str | Reference) -> Text:
        match part:
            case Reference(Parameter(default=(str(default),)), "", None):
                return (default,)
        return (part,)

    return text_of(*(each for part in text for each in parts(part)))


def _contains(outer: str, inner: str) -> bool:
    return f"{inner}/".startswith(f"{outer.rstrip('/')}/")


class Wiring:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._jobs = [entry for entry in draft.entries if "args" in entry.keys]
        arguments = [each for entry in self._jobs for each in _arguments(entry.keys["args"])]
        outputs, inputs = (
            {_with_defaults(each.value) for each in arguments if kind.fullmatch(each.option)}
            for kind in (_OUTPUT, _INPUT)
        )
        # A bare name, which might be a format's, is a path if one job writes it and another reads it.
        self._handed_on = (outputs & inputs) - {()}
        self._places = {entry: list(self._places_of(entry)) for entry in self._jobs}
        self._outputs: dict[str, tuple[Entry, int]] = {}
        self._ancestors: dict[Step, set[Step]] = {}
        for step in draft.state.steps:
            self._ancestors[step] = {
                each for parent in step.after for each in (parent, *self._ancestors.get(parent, ()))
            }
        self._kept = [
            draft.folder,
            draft.state.script,
            *(place for entry in draft.entries for place in self._own_files(entry)),
        ]

    def _own_files(self, entry: Entry) -> Iterator[str]:
        yield entry.step.cwd
        for key in ("path", "python", "py-files", "files", "jars"):
            value = entry.keys.get(key, [])
            yield from (
                os.path.normpath(os.path.join(self._draft.folder, each))
                for each in ([value] if isinstance(value, str) else value)
            )

    def _places_of(self, entry: Entry) -> Iterator[tuple[_Argument, str]]:
        """The arguments that look like paths, each with a spelling that is the same wherever it is named."""
        for argument in _arguments(entry.keys["args"]):
            value = _with_defaults(argument.value)
            written = sketch(value)
            if _NO_PLACE.search(written) or not (
                "/" in written or _DATA_FILE.search(written) or value in self._handed_on
            ):
                continue
            # A relative port starts at the pipeline file, and a parameter may hold a relative path.
            if not isinstance(argument.value[0], str) and entry.step.cwd != self._draft.folder:
                continue
            spelt = "".join(part if isinstance(part, str) else f"${hash(part)}" for part in value)
            is_whole = is_uri(written) or written.startswith("$")
            yield (
                argument,
                spelt.rstrip("/") if is_whole else os.path.normpath(os.path.join(entry.step.cwd, spelt)),
            )

    def wire(self) -> None:
        for entry in self._jobs:
            places = self._places[entry]
            written = [
                (argument, place) for argument, place in places if self._is_output(entry, argument, place)
            ]
            for argument, place in places:
                if (argument, place) not in written:
                    self._read(entry, argument, place)
            for argument, place in written:
                self._write(entry, argument, place)
            entry.comments += self._knobs(entry)

    def _is_output(self, entry: Entry, argument: _Argument, place: str) -> bool:
        if argument.option:
            return bool(_OUTPUT.fullmatch(argument.option))
        unnamed = [each for each, _ in self._places[entry] if not each.option]
        if (
            argument != unnamed[-1]
            or _SETTINGS_FILE.search(place)
            or any(_OUTPUT.fullmatch(each.option) for each, _ in self._places[entry])
        ):
            return False
        later = (other for job in self._jobs[self._jobs.index(entry) + 1 :] for _, other in self._places[job])
        return place not in self._outputs and (
            len(unnamed) > 1 or (place in later and not os.path.exists(place))
        )

    def _read(self, entry: Entry, argument: _Argument, place: str) -> None:
        writers = [owner for output, (owner, _) in self._outputs.items() if _contains(output, place)]
        if place in self._outputs and writers[0].step in self._ancestors[entry.step]:
            entry.inputs.append((f"#{writers[0].id}.o{self._outputs[place][1]}",))
        elif not writers and os.path.exists(place) and self._is_there_already(entry, argument, place):
            entry.inputs.append(self._port(entry, argument))
            self._kept.append(place)
        else:
            return
        self._pass(entry, argument, f"i{len(entry.inputs)}")

    def _is_there_already(self, entry: Entry, argument: _Argument, place: str) -> bool:
        """An input must exist when a run starts, so it is none if an earlier step may make it."""
        earlier = (word for step in self._ancestors[entry.step] if step.kind != "job" for word in step.words)
        is_named = bool(_INPUT.fullmatch(argument.option)) or not argument.option
        return is_named and not any(os.path.basename(place) in sketch(word) for word in earlier)

    def _write(self, entry: Entry, argument: _Argument, place: str) -> None:
        overlaps = any(_contains(place, other) or _contains(other, place) for other in self._outputs)
        if (
            overlaps
            or re.search(r"[*?]|://[^/]*$", place)
            or any(_contains(place, each) for each in self._kept)
        ):
            return
        port = {"path": self._port(entry, argument), "write": "append" if self._appends(entry) else "update"}
        entry.outputs.append(port | ({} if place.startswith("/") else {"check": False}))
        self._outputs[place] = entry, len(entry.outputs)
        self._pass(entry, argument, f"o{len(entry.outputs)}")

    def _appends(self, entry: Entry) -> bool:
        """Paceline repeats an update that was cut short, which would add the same rows twice."""
        with suppress(PipelineError):
            return bool(
                _APPENDS.search(
                    read_text(os.path.normpath(os.path.join(self._draft.folder, entry.keys["path"])))
                )
            )
        return True

    def _port(self, entry: Entry, argument: _Argument) -> Text:
        value = cut(argument.value, 0, len(sketch(argument.value).rstrip("/")))
        if isinstance(value[0], str) and not value[0].startswith("/") and not is_uri(sketch(value)):
            folder = self._draft.path(entry.step, ".")
            if folder != "." and (written := literal(value)):
                return (self._draft.path(entry.step, written),)
            return value if folder == "." else text_of(f"{folder}/", *value)
        return value

    def _pass(self, entry: Entry, argument: _Argument, port: str) -> None:
        words = entry.keys["args"]
        if not isinstance(argument.value[-1], str) and sketch(_with_defaults(argument.value)).endswith("/"):
            return  # The port would lose the slash, on which the job may rely.
        slash = "/" if sketch(argument.value).endswith("/") else ""
        words[argument.index] = text_of(
            *cut(words[argument.index], 0, argument.start), Port(None, name=port), slash
        )

    def _knobs(self, entry: Entry) -> Iterator[str]:
        variables = {_snake(name): value for name, value in self._draft.state.variables.items()}
        for argument in _arguments(entry.keys["args"]):
            names = (
                [argument.option]
                if argument.option
                else [name for name, value in variables.items() if value == argument.value]
            )
            name = next(filter(_KNOB.search, names), None)
            number = literal(_with_defaults(argument.value)) or ""
            if name and re.fullmatch(r"[0-9]*\.?[0-9]+", number):
                top = float(number)
                levels = [
                    f"{top / part:g}" if "." in number else str(max(1, int(top) // part)) for part in (4, 2)
                ]
                if len(ladder := dict.fromkeys((*levels, number))) > 1:
                    yield (
                        f'Quality knob? For {name}, put "{{quality}}" in place of {number}, and add '
                        f"levels: [{', '.join(ladder)}]."
                    )
