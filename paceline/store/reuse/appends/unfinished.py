"""Reads from the journals which appends began and did not finish."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.store.journal.entries import DirectWriteBegan, Entry, PublishBegan, PublishEnded
from paceline.store.journal.records import ApplicationSettled, AttemptEnded, AttemptStarted, RunOpened
from paceline.store.journal.run_folders import RunFolder, resume_chain, run_folders
from paceline.store.reuse.results import result_path
from paceline.wording import counted


def unfinished_appends(pipeline: Pipeline, state: Path, run: str) -> list[str]:
    """The applications that a resume must not repeat: an append began, did not finish, and has no retries."""
    journals = resume_chain(state, run)
    unfinished: set[str] = set()
    for earlier, entries in reversed(journals.items()):
        # A day of a backfill whose input is missing starts an attempt, but no script.
        begun = (DirectWriteBegan,) if pipeline.backfill else (AttemptStarted, DirectWriteBegan)
        unfinished |= {e.application for e in entries if isinstance(e, begun)}
        unfinished -= finished_in(entries) - _left_no_result(RunFolder(state, earlier), entries)
        unfinished -= {e.application for e in entries if isinstance(e, AttemptEnded) and e.nothing_to_do}
    return [
        each.id
        for each in pipeline.applications
        if each.id in unfinished and each.appends and not each.retries
    ]


def appended_in_part(pipeline: Pipeline, state: Path, running: set[str]) -> Iterator[tuple[str, str]]:
    """A backfill that is given again repeats what a resume of the one before would refuse."""
    if not pipeline.backfill or not any(pipeline.by_id[name].appends for name in running):
        return
    for folder in (each for each in reversed(run_folders(state)) if each.is_own and not each.is_alive()):
        with suppress(OSError, PipelineError):
            entries = folder.journal().entries()
            if entries and isinstance(entries[0], RunOpened) and entries[0].backfill:
                if names := [
                    each for each in unfinished_appends(pipeline, state, folder.run) if each in running
                ]:
                    more = f" The same goes for {counted(len(names) - 1, 'other')}." if names[1:] else ""
                    yield (
                        names[0],
                        f"{names[0]} did not finish in run {folder.run}, and appends again. Any rows that it "
                        f"appended then will be there twice.{more}",
                    )
                return


def finished_in(entries: list[Entry]) -> set[str]:
    return {
        entry.application
        for entry in entries
        if (isinstance(entry, PublishEnded) and entry.published)
        or (isinstance(entry, PublishBegan) and not entry.moves and not entry.copies)  # all is in place
        or (isinstance(entry, ApplicationSettled) and entry.status == "succeeded")
    }


def _left_no_result(folder: RunFolder, entries: list[Entry]) -> set[str]:
    """What these wrote may be in place, but with no stored result they would be run again."""
    latest = {entry.application: entry for entry in entries if isinstance(entry, PublishBegan)}
    return {
        name
        for name, began in latest.items()
        if not folder.pending_result(name, began.attempt).exists()
        and not result_path(folder.state, began.result).exists()
    }
