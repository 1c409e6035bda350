"""Text of which some parts are known only when the pipeline runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby


@dataclass(frozen=True)
class Parameter:
    """`key` is the script's name for it: a variable's, an argument's number, or empty for a day from `date`.

    `source` is the shell text that computes it, if that cannot be followed.
    """

    key: str
    default: "Text | None" = None
    source: str = ""
    secret: bool = False


@dataclass(frozen=True)
class Reference:
    """A parameter, or with None today's date; as a date it may be moved and formatted."""

    parameter: Parameter | None
    offsets: str = ""
    layout: str | None = None


@dataclass(frozen=True, kw_only=True)
class Port(Reference):
    """An input or an output of the application, such as `i1`."""

    name: str


Text = tuple[str | Reference, ...]
Array = dict[str, Text]


class NeedsValue(Exception):
    """What the script does depends on a parameter, so it must be read again with that one fixed."""

    def __init__(self, key: str, value: str) -> None:
        self.key, self.value, self.line = key, value, 0


def text_of(*parts: str | Reference) -> Text:
    joined: list[str | Reference] = []
    for is_literal, group in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        run = list(group)
        joined += ["".join(map(str, run))] if is_literal else run
    return tuple(joined)


def join(texts: Iterable[Text], separator: str = " ") -> Text:
    return text_of(*[part for text in texts for part in (separator, *text)][1:])


def computed(source: str) -> Text:
    return (Reference(Parameter("", source=source)),)


def literal(text: Text) -> str | None:
    return "".join(map(str, text)) if all(isinstance(part, str) for part in text) else None


def parameters_in(text: Text) -> list[Parameter]:
    return [part.parameter for part in text if isinstance(part, Reference) and part.parameter]


def only_parameter(text: Text) -> Parameter | None:
    """The parameter, if the text is just its value."""
    found = parameters_in(text)
    return found[0] if found and text == (Reference(found[0]),) else None


def known(text: Text) -> str | None:
    """The text, where a template cannot stand for it. Raises `NeedsValue` if defaults would settle it."""
    references = [part for part in text if isinstance(part, Reference)]
    defaults = [
        (each.parameter.key, literal(each.parameter.default))
        for each in references
        if each.parameter and each.parameter.default is not None
    ]
    settled = [(key, value) for key, value in defaults if value is not None]
    if references and len(settled) == len(references):
        raise NeedsValue(*settled[0])
    return literal(text)


def sketch(text: Text) -> str:
    """The text with a `$` for each part that is not known, for matching what is."""
    return "".join(part if isinstance(part, str) else "$" for part in text)


def cut(text: Text, start: int, end: int | None = None) -> Text:
    """A slice, at positions in the text's `sketch`."""
    units = [unit for part in text for unit in (list(part) if isinstance(part, str) else [part])]
    return text_of(*units[start:end])


def partition(text: Text, separator: str) -> tuple[Text, Text | None]:
    at = sketch(text).find(separator)
    return (text, None) if at < 0 else (cut(text, 0, at), cut(text, at + len(separator)))


def split(text: Text, separator: str) -> list[Text]:
    head, rest = partition(text, separator)
    return [head, *([] if rest is None else split(rest, separator))]


def is_dated(text: Text) -> bool:
    """Whether a parameter's default can be this template."""
    return any(
        part.parameter is None or bool(part.offsets) or is_dated(part.parameter.default or ())
        for part in text
        if isinstance(part, Reference)
    )


def as_default(text: Text) -> Text:
    """With the days that `date` gave counted from today again, since nothing else need name them."""
    parts: list[str | Reference] = []
    for part in text:
        if isinstance(part, Reference) and (day := part.parameter) and not day.key and day.default:
            assert isinstance(day.default[0], Reference)
            part = Reference(None, day.default[0].offsets + part.offsets, part.layout)
        parts.append(part)
    return tuple(parts)
