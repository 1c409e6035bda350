"""Files and dicts to documents of plain data."""

import os
from collections.abc import Mapping
from typing import Any

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.locations import absolute
from paceline.dsl.parse import limits
from paceline.dsl.parse.json import parse_json
from paceline.dsl.parse.tree import Copier
from paceline.dsl.parse.yaml import parse_yaml
from paceline.dsl.pipeline import Source
from paceline.dsl.schema.findings import Findings, Position, Positioned

Document = Positioned[dict[str, Any]]

# A dict is remembered with the folder where its relative paths start, so that it loads again from anywhere.
_FOLDER_KEY = "$folder"


def read_text(path: str) -> str:
    """A UTF-8 file's text, with its line endings as they are."""
    try:
        with open(path, "rb") as file:
            content = file.read(limits.MAX_FILE_BYTES + 1)
        if len(content) > limits.MAX_FILE_BYTES:
            raise PipelineError([Fault(limits.TOO_LARGE, path)])
        return content.decode("utf-8-sig")
    except OSError as error:
        raise PipelineError([Fault(f"cannot be read: {error.strerror}", path)]) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PipelineError([Fault("is not UTF-8 text; save it as UTF-8", path, f"line {line}")]) from None


def read_source(source: object, findings: Findings) -> tuple[Source, list[Document]]:
    """What to remember of a source, and its documents. Raises if nothing can be made of it."""
    if isinstance(source, Mapping):
        place = Position(folder=str(source.get(_FOLDER_KEY) or os.getcwd()))
        content = Copier(findings).copy(source, place)
        content.pop(_FOLDER_KEY, None)
        return {**content, _FOLDER_KEY: place.folder}, [Positioned(content, place)]
    if not isinstance(source, str | os.PathLike) or "\0" in os.fsdecode(source):
        raise PipelineError(f"a pipeline is loaded from paths and dicts, not this {type(source).__name__}")
    name = os.path.expanduser(os.fsdecode(source))
    path = absolute(name, os.getcwd())
    return path, _read_file(name, Position(name, os.path.dirname(path)), findings)


def _read_file(name: str, place: Position, findings: Findings) -> list[Document]:
    text = read_text(name).replace("\r\n", "\n").replace("\r", "\n")
    parse = parse_yaml if name.lower().endswith((".yaml", ".yml")) else parse_json
    contents = parse(text, name)
    if not contents:
        raise PipelineError([place.fault("is empty")])
    if not all(isinstance(content, dict) for content in contents):
        message = 'must hold an object, with keys such as "spark-applications" and "configuration"'
        raise PipelineError([place.fault(message)])
    copier = Copier(findings)
    return [Positioned(copier.copy(content, place), place) for content in contents]
