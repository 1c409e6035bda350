"""Why a function stays in CPython, and the characters that would make it."""

import unicodedata
from functools import cache

# GraalPy splits lines, or tells case, otherwise at these. The last five are newer than its tables.
_DISPUTED = {*range(0x1C, 0x20), 0x10FC, 0xA7F2, 0xA7F3, 0xA7F4, 0xAB69, *range(0x2FFC, 0x3000), 0x31EF}
_CHECKED = 0x20000


class Refusal(Exception):
    """The message completes "It stays in CPython, because ..."."""


def require_trusted(text: str) -> None:
    if not (text.isascii() and text.isprintable()):
        for character in set(text):
            if not _is_trusted(ord(character)):
                raise Refusal(f"it holds the character U+{ord(character):04X}")


def _is_trusted(code: int) -> bool:
    return code < _CHECKED and code not in _DISPUTED and unicodedata.category(chr(code)) not in ("Cn", "Cs")


@cache
def trusted_characters() -> bytes:
    """A bit for each character on which GraalPy agrees with this Python, as Java's BitSet reads them."""
    bits = "".join("1" if _is_trusted(code) else "0" for code in reversed(range(_CHECKED)))
    return int(bits, 2).to_bytes(_CHECKED // 8, "little")
