"""Keeps secrets out of what is journalled."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from paceline.dsl.secrets import looks_secret, redact
from paceline.store.journal.entries import Entry
from paceline.store.journal.records import UNSTORED_SOURCE, RunOpened

E = TypeVar("E", bound=Entry)

_FREE_TEXT = ("reason", "detail", "error", "message", "ui_url", "outputs")
_FIXED_REASONS = ("dropped", "upstream", "unselected", "nothing-to-do", "deadline")


def without_secrets(entry: E, secrets: frozenset[str]) -> E:
    changes = {
        name: _redacted(getattr(entry, name), secrets)
        for name in _FREE_TEXT
        if hasattr(entry, name) and getattr(entry, name) not in _FIXED_REASONS
    }
    if isinstance(entry, RunOpened):
        changes |= _resumable_without_secrets(entry, secrets)
    return replace(entry, **changes)


def _resumable_without_secrets(opened: RunOpened, secrets: frozenset[str]) -> dict[str, Any]:
    """A redacted parameter would resume with a wrong value, so it is left out and asked for again."""
    withheld = dict.fromkeys(opened.secret_parameters) | {
        name: None
        for name, value in opened.parameters.items()
        if looks_secret(name) or redact(value, secrets) != value
    }
    return {
        "parameters": {name: value for name, value in opened.parameters.items() if name not in withheld},
        "secret_parameters": tuple(withheld),
        "sources": tuple(
            UNSTORED_SOURCE if isinstance(source, Mapping) else os.fspath(source) for source in opened.sources
        ),
    }


def _redacted(value: Any, secrets: frozenset[str]) -> Any:
    if isinstance(value, str):
        return redact(value, secrets)
    if isinstance(value, Mapping):
        return {name: _redacted(each, secrets) for name, each in value.items()}
    if isinstance(value, tuple | list):
        return tuple(_redacted(each, secrets) for each in value)
    return value
