"""The inside of a shell word: its quotes, escapes and expansions."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

_CLOSERS = {"(": ")", "{": "}", '"': '"', "`": "`"}
_NAME = re.compile(r"\$([A-Za-z_]\w*|[0-9@*#?$!-])", re.ASCII)
_SINGLE_QUOTED = re.compile(r"'[^']*'|\$'(?:\\.|[^'\\])*'", re.DOTALL)
_RANGE = re.compile(r"(-?[0-9]{1,9})\.\.(-?[0-9]{1,9})(?:\.\.([1-9][0-9]*))?")
NO_BREAK_SPACE = "\xa0"
MOST_ITEMS = 1000


class Unreadable(Exception):
    """A statement that cannot be followed. The text says why."""


@dataclass(frozen=True)
class Piece:
    """`text` is what lies inside the expansion's brackets, or a literal without its quotes."""

    kind: Literal["literal", "variable", "command", "arithmetic"]
    text: str
    quoted: bool


def _end_of(text: str, at: int, quoted: bool = False) -> int:
    """Where the quote, escape, expansion or single character that starts at `at` ends."""
    if text[at] == "\\":
        return min(at + 2, len(text))
    if not quoted and (match := _SINGLE_QUOTED.match(text, at)):
        return match.end()
    opener = at + 1 if text.startswith(("$(", "${"), at) else at
    if opener == at and text[at] not in ("`" if quoted else '"`('):
        return at + 1
    closer, at = _CLOSERS[text[opener]], opener + 1
    while at < len(text) and text[at] != closer:
        if closer == ")" and text[at] == "#" and text[at - 1].isspace():
            at = text.find("\n", at) % (len(text) + 1)
        else:
            at = at + 1 if closer == "`" and text[at] != "\\" else _end_of(text, at, closer == '"')
    if at >= len(text):
        raise Unreadable(f"a closing {closer} is missing")
    return at + 1


def _units(text: str, quoted: bool = False) -> Iterator[str]:
    at = 0
    while at < len(text):
        name = _NAME.match(text, at)
        end = name.end() if name else _end_of(text, at, quoted)
        yield text[at:end]
        at = end


def split_words(text: str, one_line: bool = False) -> list[str]:
    """The words as they are written, without continuations and comments."""
    words, at = [""], 0
    while at < len(text):
        if text[at] == "#" and not words[-1]:
            at = text.find("\n", at) % (len(text) + 1)
            continue
        unit = text[at : _end_of(text, at)]
        at += len(unit)
        if unit == "\n" and one_line and text[at:].strip():
            raise Unreadable("where its line ends was not understood")
        if unit == NO_BREAK_SPACE:
            raise Unreadable("a word is not ended")
        if unit in (" ", "\t", "\n"):
            words.append("")
        elif unit != "\\\n":
            words[-1] += unit
    return list(filter(None, words))


def pieces(text: str, quoted: bool = False, escapable: str = '$`\\"') -> Iterator[Piece]:
    for unit in _units(text, quoted):
        if len(unit) == 1:
            yield Piece("literal", unit, quoted)
        elif unit[0] == "\\":
            kept = unit if quoted and unit[1] not in escapable else unit[1]
            yield Piece("literal", "" if unit[1] == "\n" else kept, True)
        elif unit[0] == "'":
            yield Piece("literal", unit[1:-1], True)
        elif unit[0] == '"':
            yield from pieces(unit[1:-1], True) if unit != '""' else [Piece("literal", "", True)]
        elif unit[0] == "(":
            raise Unreadable("it has a process substitution or an extended pattern")
        else:
            yield _expansion(unit, quoted)


def _expansion(unit: str, quoted: bool) -> Piece:
    if unit.startswith("$'"):
        escaped = unit[2:-1].encode("latin-1", "backslashreplace")
        return Piece("literal", codecs.decode(escaped, "unicode_escape", "replace"), True)
    if unit.startswith("$((") and unit.endswith("))"):
        return Piece("arithmetic", unit[3:-2], quoted)
    if unit[0] == "`":
        return Piece("command", re.sub(r"\\([$`\\])", r"\1", unit[1:-1]), quoted)
    if unit[1] == "(":
        return Piece("command", unit[2:-1], quoted)
    return Piece("variable", unit[2:-1] if unit[1] == "{" else unit[1:], quoted)


def expand_braces(word: str) -> list[str]:
    """`a{b,c}` and `{1..3}`."""
    units = list(_units(word))
    opened: list[list[int]] = []
    for index, unit in enumerate(units):
        if unit == "{":
            opened.append([index])
        elif unit == "," and opened:
            opened[-1].append(index)
        elif unit == "}" and opened:
            cuts = opened.pop()
            items = ["".join(units[a + 1 : b]) for a, b in zip(cuts, [*cuts[1:], index], strict=True)]
            if opened and len(opened[-1]) > 1:
                continue  # The outer list comes first.
            if items := items if len(items) > 1 else _range(items[0]):
                before, after = "".join(units[: cuts[0]]), "".join(units[index + 1 :])
                return _limited([each for item in items for each in expand_braces(before + item + after)])
    return [word]


def _range(text: str) -> list[str]:
    if re.fullmatch(r"[a-z]\.\.[a-z]|[A-Z]\.\.[A-Z]", text):
        return [chr(int(code)) for code in _range(f"{ord(text[0])}..{ord(text[-1])}")]
    if not (match := _RANGE.fullmatch(text)):
        return []
    first, last, step = int(match[1]), int(match[2]), int(match[3] or 1)
    width = max(len(match[1]), len(match[2])) if re.search(r"(^|\.)-?0[0-9]", text) else 0
    numbers = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
    return _limited([str(number).zfill(width) for number in numbers[: MOST_ITEMS + 1]])


def _limited(items: list[str]) -> list[str]:
    if len(items) > MOST_ITEMS:
        raise Unreadable(f"it expands to more than {MOST_ITEMS} words")
    return items
