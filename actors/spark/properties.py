"""Spark settings as a private file, which keeps them off command lines."""

from collections.abc import Mapping
from pathlib import Path


def write_properties(file: Path, conf: Mapping[str, str]) -> str:
    file.touch(0o600)
    file.write_text("".join(f"{_escape(key)}={_escape(value)}\n" for key, value in conf.items()))
    return str(file)


def _escape(text: str) -> str:
    units = text.encode("utf-16-be").hex()
    return "".join(f"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))
