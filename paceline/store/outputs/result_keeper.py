"""Keeps the stored results true to the outputs while a run writes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from paceline.dsl.pipeline import Application, Day, DirectInput
from paceline.store.outputs.publishing import PublishError
from paceline.store.packing import write_document
from paceline.store.reuse.appends.appended_days import AppendedDays
from paceline.store.reuse.code import UNSEEN
from paceline.store.reuse.fingerprints import MISSING, Fingerprints
from paceline.store.reuse.results import (
    StoredResult,
    forget_result,
    make_way_for,
    read_result,
    result_path,
)
from paceline.store.state import SIDE_FOLDER


class ResultKeeper:
    def __init__(self, fingerprints: Fingerprints, state: Path) -> None:
        self._fingerprints = fingerprints
        self._state = state
        self._appended_days = AppendedDays(fingerprints, state)

    def begin_day(self, application: Application, day: Day, result: StoredResult) -> None:
        """A backfill checks inputs only now. Not every output can show that it was replaced."""
        for port, found in zip(application.inputs, result.inputs, strict=True):
            if isinstance(port, DirectInput) and found == MISSING:
                raise PublishError(f"there is no input at {port.location}")
        if application.replaces_unseen:
            last_writers = map(self._fingerprints.pipeline.by_id.__getitem__, day.last_writers)
            keys = [self._fingerprints.key(each) for each in last_writers if not each.appends]
            for key in keys if application.appends else (self._fingerprints.plain_key(application), *keys):
                forget_result(self._state, key)

    def end_day(self, application: Application, result: StoredResult, key: str) -> None:
        """As after a loop of runs, a run of the last day finds that it is done."""
        backfill, day = self._fingerprints.pipeline.backfill, application.day
        if backfill and day and day.value == backfill.values[-1]:
            state, plain_key = self._state, self._fingerprints.plain_key(application)
            with suppress(OSError):  # it is published, so it must not be tried again
                if plain_key != key:
                    make_way_for(result, state, plain_key)
                    write_document(result, result_path(state, plain_key))

    def lasting(self, modules: Sequence[str]) -> list[str]:
        """Copies in scratch or staging, and temporary files, will be gone by the next run."""
        state = self._state.resolve()
        return [path for path in modules if path.startswith(UNSEEN)] + [
            path
            for path in map(os.path.abspath, modules)
            if os.path.exists(path)
            and not Path(path).resolve().is_relative_to(state / "runs")
            and SIDE_FOLDER not in Path(path).parts
        ]

    def before_direct_write(self, application: Application, result: StoredResult, key: str) -> None:
        make_way_for(result, self._state, key)
        for other, earlier in self._appended_days.results_of(application).items():
            if read_result(self._state, other) == earlier:
                forget_result(self._state, other)
