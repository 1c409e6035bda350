"""Writes nested data as YAML or JSON, with comments."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_WIDTH = 110


@dataclass(frozen=True)
class Commented:
    """A value of an object or an item of a list, with comments on the lines above it."""

    value: object
    comments: Sequence[str] = ()
    spaced: bool = False


def lay_out(header: Sequence[str], document: dict[str, object], as_json: bool) -> str:
    layout = _Layout(as_json)
    body = [*layout.members(document, "  " if as_json else "")]
    return "\n".join((*layout.comments(header, ""), *(["{", *body, "}"] if as_json else body))) + "\n"


def _inline(value: object) -> str:
    written = json.dumps(value, ensure_ascii=False)
    return "".join(
        each if each.isprintable() or ord(each) > 0xFFFF else f"\\u{ord(each):04x}" for each in written
    )


class _Layout:
    def __init__(self, as_json: bool) -> None:
        self._json = as_json
        self._comma = "," if as_json else ""

    def comments(self, comments: Sequence[str], indent: str) -> Iterator[str]:
        mark = f"{indent}{'//' if self._json else '#'} "
        for comment in comments:
            shown = "".join(each if each.isprintable() else " " for each in comment)
            lines = textwrap.wrap(shown, _WIDTH - len(mark), subsequent_indent="  ", break_on_hyphens=False)
            yield from ((mark + line).rstrip() for line in lines or [""])

    def members(self, members: dict[str, object], indent: str) -> Iterator[str]:
        for key, value in members.items():
            is_plain = key.replace("-", "_").replace(".", "_").isidentifier() and key.lower() not in (
                "null",
                "true",
                "false",
            )
            yield from self._value(f"{key if is_plain and not self._json else _inline(key)}: ", value, indent)

    def _value(self, lead: str, value: object, indent: str) -> Iterator[str]:
        if isinstance(value, Commented):
            yield from [""] * value.spaced
            yield from self.comments(value.comments, indent)
            value = value.value
        items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
        is_flat = not any(isinstance(each, Commented) for each in items)
        if not items or (
            is_flat
            and lead != "- "
            and not isinstance(value, dict)
            and len(lead + _inline(value)) < _WIDTH - len(indent)
        ):
            yield f"{indent}{lead}{_inline(value)}{self._comma}"
        elif is_flat and isinstance(value, list):
            yield from (
                f"{indent}{lead}[",
                *(f"{indent}  {row}," for row in _rows(value)),
                f"{indent}]{self._comma}",
            )
        else:
            yield from self._block(lead, value, indent)

    def _block(self, lead: str, value: object, indent: str) -> Iterator[str]:
        inner = f"{indent}  "
        if isinstance(value, dict):
            lines = list(self.members(value, inner))
        else:
            assert isinstance(value, list)
            lines = [line for each in value for line in self._value("" if self._json else "- ", each, inner)]
        if self._json:
            opener, closer = "{}" if isinstance(value, dict) else "[]"
            yield from (f"{indent}{lead}{opener}", *lines, f"{indent}{closer},")
        elif lead == "- ":
            yield from (f"{indent}- {lines[0].lstrip()}", *lines[1:])
        else:
            yield from (f"{indent}{lead.rstrip()}", *lines)


def _rows(items: list[object]) -> list[str]:
    """An option shares its row with its value."""
    rows: list[str] = []
    for item in map(_inline, items):
        if rows and rows[-1].startswith('"-') and '", "' not in rows[-1] and not item.startswith('"-'):
            rows[-1] += f", {item}"
        else:
            rows.append(item)
    return rows
