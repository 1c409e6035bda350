"""Turns words as they are written into the arguments that a command would get."""

import glob
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import partial

from paceline.init.parse.arithmetic import calculate
from paceline.init.parse.words import Piece, Unreadable, expand_braces, pieces
from paceline.init.shell.dates import edit_date
from paceline.init.shell.state import State, first_remaining
from paceline.init.shell.values import (
    Array,
    Reference,
    Text,
    computed,
    cut,
    join,
    known,
    literal,
    only_parameter,
    parameters_in,
    sketch,
    text_of,
)
from paceline.init.shell.variables import assign, from_outside, is_from_outside, look_up, shifted

_VARIABLE = re.compile(
    r"([#!](?=.))?([A-Za-z_]\w*|[0-9]+|[@*#?$!-])(?:\[([^\]]*)\])?(:?[-=?+]|##?|%%?|//?|\^\^?|,,?|:|)(.*)",
    re.DOTALL,
)
_GLOB = re.compile(r"[*?]|\[.+\]")


class Expander:
    """`substitute` gives what the commands of a `$(...)` would print."""

    def __init__(self, state: State, substitute: Callable[[str], Text]) -> None:
        self._state = state
        self._substitute = substitute

    def text(self, word: str) -> Text:
        """A word that is not split, such as an assignment's value."""
        return self._joined(self._pieces(word))

    def document(self, body: str) -> Text:
        return self._joined(pieces(body, quoted=True, escapable="$`\\"))

    def pattern(self, word: str) -> str | None:
        found = [(known(self._joined([piece])), piece.quoted) for piece in pieces(word)]
        if any(text is None for text, _ in found):
            return None
        return "".join(glob.escape(text) if quoted else text for text, quoted in found if text)

    def fields(self, words: Iterable[str]) -> tuple[list[Text], list[Text]]:
        """The arguments, and those of them that the shell would match against files."""
        found = [field for word in words for each in expand_braces(word) for field in self._fields(each)]
        globs = [text for text, bare in found if _GLOB.search(bare) and "://" not in sketch(text)]
        return [text for text, _ in found], globs

    def number(self, expression: str) -> int | None:
        written = known(self.document(expression))
        return None if written is None else calculate(written, lambda name: known(self.text(f"${name}")))

    def _pieces(self, word: str) -> list[Piece]:
        return list(pieces(re.sub(r"^~(?=/|$)", '"$HOME"', word)))

    def _joined(self, found: Iterable[Piece]) -> Text:
        return join((join(self._values(piece)) for piece in found), "")

    def _fields(self, word: str) -> list[tuple[Text, str]]:
        """Each field, with its unquoted characters."""
        fields: list[list[tuple[Text, bool]]] = [[]]
        for piece in self._pieces(word):
            for index, value in enumerate(self._values(piece)):
                is_split = not piece.quoted and piece.kind != "literal"
                for number, chunk in enumerate(self._split(value) if is_split else [value]):
                    if (index and not number) or number:
                        fields.append([])
                    if chunk or piece.quoted:
                        fields[-1].append((chunk, piece.quoted))
        return [
            (
                join((text for text, _ in field), ""),
                "".join(sketch(text) for text, quoted in field if not quoted),
            )
            for field in fields
            if field
        ]

    def _split(self, value: Text) -> list[Text]:
        separators = self._separators()
        for parameter in parameters_in(value):
            default = None if parameter.default is None else literal(parameter.default)
            if default is not None and (not default or set(default) & set(separators)):
                known((Reference(parameter),))  # A template is always one argument, and this is not.
        cuts = list(re.finditer(f"[{re.escape(separators)}]+", sketch(value))) if separators else []
        starts, ends = [0, *(each.end() for each in cuts)], [*(each.start() for each in cuts), None]
        return [cut(value, start, end) for start, end in zip(starts, ends, strict=True)]

    def _separators(self) -> str:
        value = self._state.variables.get("IFS")
        return sketch(value) if isinstance(value, tuple) else " \t\n"

    def _values(self, piece: Piece) -> list[Text]:
        """Several for a whole array."""
        if piece.kind == "literal":
            return [text_of(piece.text)]
        if piece.kind == "command":
            return [self._substitute(piece.text)]
        if piece.kind == "arithmetic":
            number = self.number(piece.text)
            return [computed(f"$(({piece.text}))") if number is None else (str(number),)]
        values = self._variable(piece)
        if piece.quoted and re.match(r"\*|\w+\[\*\]", piece.text):
            return [join(values, self._separators()[:1])]
        return values

    def _variable(self, piece: Piece) -> list[Text]:
        match = _VARIABLE.fullmatch(piece.text)
        if match is None or (match[5] and not match[4]):
            return [computed(f"${{{piece.text}}}")]
        prefix, name, index, operator, argument = match.groups()
        held = look_up(self._state, name)
        array = held if isinstance(held, dict) else {"0": held}
        is_whole = index in ("@", "*") or name in ("@", "*")
        values = list(array.values()) if is_whole else [array.get(self.index(array, index or "0"), ())]
        if prefix:
            return self._prefixed(piece, array if is_whole else values[0])
        if operator == ":" and is_whole:
            return self._sliced(values, argument, name in ("@", "*"))
        if operator[-1:] in ("-", "=", "?", "+"):
            return self._defaulted(name, values, operator, argument, piece.quoted)
        return [self._edited(value, operator, argument, piece) for value in values] if operator else values

    def index(self, array: Array, written: str) -> str:
        key = known(self.text(written))
        if key is None:
            raise Unreadable("the index of an array is not known")
        if key in array or not all(map(str.isdigit, array)) or (number := self.number(key)) is None:
            return key
        return str(number + len(array) if number < 0 else number)

    def _prefixed(self, piece: Piece, value: Text | Array) -> list[Text]:
        if isinstance(value, dict):
            if any(map(first_remaining, value.values())):
                return [computed(f"${{{piece.text}}}")]
            if piece.text[0] == "!" and not all(map(str.isdigit, value)):
                self._state.note(
                    "bash walks an associative array in an order of its own; here it is as written"
                )
            return [(str(len(value)),)] if piece.text[0] == "#" else [(key,) for key in value]
        if (written := known(value)) is None:
            return [computed(f"${{{piece.text}}}")]
        return (
            [(str(len(written)),)]
            if piece.text[0] == "#"
            else self._variable(Piece("variable", written, True))
        )

    def _sliced(self, values: list[Text], bounds: str, from_one: bool) -> list[Text]:
        start, *length = (self.number(each) for each in bounds.split(":"))
        if (
            start is None
            or start < from_one
            or None in length
            or (length and any(map(first_remaining, values)))
        ):
            raise Unreadable("the bounds of a slice are not known")
        return shifted(values, start - from_one)[: length[0] if length else None]

    def _defaulted(self, name: str, values: list[Text], operator: str, word: str, quoted: bool) -> list[Text]:
        value = join(values)
        outside = is_from_outside(value) if name not in "@*" else None
        is_set = bool(value) or (operator[0] != ":" and self._state.variables.get(name) == ())
        if operator[-1] == "?":
            return values

        def other() -> list[Text]:
            found = pieces(word.replace('"', ""), True) if quoted and "$(" not in word else self._pieces(word)
            return [self._joined(found)] if quoted or operator[-1] != "+" else self.fields(word.split())[0]

        if operator[-1] == "+":
            if outside and not outside.secret:
                known(from_outside(self._state, outside.key, ()))
            return other() if is_set else [()]
        if not outside and is_set:
            return values
        value = from_outside(self._state, outside.key, join(other())) if outside else join(other())
        if outside and (parameter := only_parameter(value)) and outside in self._state.names:
            self._state.names.setdefault(parameter, self._state.names[outside])
        if operator[-1] == "=":
            assign(self._state, name, value)
        return [value]

    def _edited(self, value: Text, operator: str, argument: str, piece: Piece) -> Text:
        edit = self._edit(operator, argument)
        if edit is None:
            return computed(f"${{{piece.text}}}")
        if (written := literal(value)) is not None:
            return text_of(edit(written))
        if dated := edit_date(value, edit, assume_iso=operator + argument in ("//-/", "//-")):
            return dated
        if operator + argument == "%/" and isinstance(value[-1], str):
            return text_of(*value[:-1], edit(value[-1]))
        known(value)
        return computed(f"${{{piece.text}}}")

    def _edit(self, operator: str, argument: str) -> Callable[[str], str] | None:
        if operator == ":":
            start, *length = (self.number(each or "0") for each in argument.split(":"))
            return None if None in (start, *length) else lambda text: text[start:][: (*length, None)[0]]
        if operator[0] in "^,":
            change, count = str.upper if operator[0] == "^" else str.lower, 1 if len(operator) == 1 else None
            return None if argument else lambda text: change(text[:count]) + text[len(text[:count]) :]
        if operator[0] != "/":
            pattern = self.pattern(argument)
            return None if pattern is None else partial(_trimmed, operator, pattern)
        old, new = [*re.split(r"(?<!\\)/", argument, maxsplit=1), ""][:2]
        before, after = self.pattern(old), known(self.text(new))
        if not before or after is None or re.search(r"[*?\[]|^[#%]", before) or "&" in after:
            return None
        return lambda text: text.replace(before, after, 1 if operator == "/" else -1)


def _trimmed(operator: str, pattern: str, text: str) -> str:
    sizes = range(len(text) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        at = size if operator[0] == "#" else len(text) - size
        gone, kept = (text[:at], text[at:]) if operator[0] == "#" else (text[at:], text[:at])
        if fnmatchcase(gone, pattern):
            return kept
    return text
