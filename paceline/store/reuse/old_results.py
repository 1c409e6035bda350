"""Results from version 0.1.0, which left some Spark settings out of its fingerprints."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from paceline.dsl.pipeline import Pipeline
from paceline.store.journal.records import RunOpened
from paceline.store.journal.run_folders import RunFolder
from paceline.store.reuse.results import SETTINGS_VERSION, StoredResult

_SESSION_SETTINGS = ("spark conf ", "its own spark conf ")


class OldResults:
    def __init__(self, pipeline: Pipeline, state: Path) -> None:
        self._pipeline = pipeline
        self._state = state
        self._is_unchanged_since = cache(self._read_whether_unchanged)

    def comparable(self, settings: Mapping[str, str], stored: StoredResult) -> Mapping[str, str]:
        """`settings` without those that `stored` lacks, if it must have been made with them all the same."""
        if stored.settings_version >= SETTINGS_VERSION:
            return settings
        lacking = {name for name in settings.keys() - stored.settings if name.startswith(_SESSION_SETTINGS)}
        if not lacking or not self._is_unchanged_since(stored.run):
            return settings
        return {name: each for name, each in settings.items() if name not in lacking}

    def _read_whether_unchanged(self, run: str) -> bool:
        """Whether that run loaded the same files, as they are now, with the same parameters."""
        try:
            opened = next(iter(RunFolder(self._state, run).journal().records()), None)
            return (
                isinstance(opened, RunOpened)
                and opened.sources == self._pipeline.sources
                and opened.parameters.items() <= self._pipeline.parameters.items()
                and all(
                    isinstance(each, str) and os.stat(each).st_mtime < opened.started_at
                    for each in opened.sources
                )
            )
        except OSError:
            return False
