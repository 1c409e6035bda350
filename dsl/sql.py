"""Spark SQL's strings: where they are in a text, and how any value is written as one."""

import re
from contextlib import suppress

COMMENT = r"--[^\n]*|/\*.*?\*/"
QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`"""

# What ends a string or a comment, is an escape under some settings, or starts a variable's substitution.
_UNSAFE = re.compile(r"""['"`\\\x00-\x1f\ud800-\udfff]|\$(?=\{)|\*(?=/)|(?<=/)\*""")
_IN_HEX = re.compile(r"CAST\(x'((?:[0-9a-f]{2})+)' AS string\)")


def literal(value: str) -> str:
    """SQL for exactly this string, whatever the session's settings.

    No quoted spelling of a backslash means the same with `spark.sql.parser.escapedStringLiterals` on and
    off, so a value that needs escapes is given by its bytes.
    """
    return f"CAST(x'{_hex(value)}' AS string)" if _UNSAFE.search(value) else f"'{value}'"


def with_escapes(statement: str) -> str:
    """Respell what `literal` gave in bytes, for a session that is known to read escapes.

    Clauses such as PARTITION, COMMENT and LOCATION take a quoted string, and no expression.
    """

    def respell(match: re.Match[str]) -> str:
        with suppress(UnicodeDecodeError):
            return f"'{_escaped(bytes.fromhex(match[1]).decode())}'"
        return match[0]

    return re.sub(
        f"{_IN_HEX.pattern}|{QUOTED}|{COMMENT}",
        lambda m: respell(m) if m[1] else m[0],
        statement,
        flags=re.DOTALL,
    )


def spellings(value: str) -> tuple[str, ...]:
    """How a value may appear in SQL, other than as itself."""
    return (_hex(value), _escaped(value)) if _UNSAFE.search(value) else ()


def quoted_parts(text: str) -> list[str]:
    """Each string and quoted name, with its quotes."""
    return [part for part in re.findall(f"({QUOTED})|{COMMENT}", text, re.DOTALL) if part]


def _hex(value: str) -> str:
    return value.encode(errors="surrogateescape").hex()


def _escaped(value: str) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", value)
