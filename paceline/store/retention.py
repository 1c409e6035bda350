"""Which runs and stored results can go, and their removal. Nothing outside the state folder is touched.

Receipts lie beside the outputs, so an output stays Paceline's own whatever is removed here.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from paceline.dsl.errors import PipelineError
from paceline.store.journal.recorded_run import RecordedRun
from paceline.store.journal.run_folders import RunFolder, run_folders
from paceline.store.packing import exclusively, read_document
from paceline.store.reuse.fingerprints import possible_keys
from paceline.store.reuse.results import StoredResult

Runs = Mapping[str, RecordedRun | None]
Results = Mapping[Path, StoredResult]


@dataclass
class Removal:
    """`held_runs` and `held_results` are old, and stay for the reason given. Results are named by key."""

    runs: list[str] = field(default_factory=list)
    results: dict[str, StoredResult] = field(default_factory=dict)
    held_runs: dict[str, str] = field(default_factory=dict)
    held_results: dict[str, str] = field(default_factory=dict)
    size: int = 0


def remove_old(state: Path, *, before: float, keep: int, dry_run: bool) -> Removal:
    """Remove the runs that ended `before` that time, but for the newest `keep`, and their stored results."""
    removal = Removal()
    folders = _own_folders(state)
    if not folders and not (state / "runs" / ".lock").exists():
        return removal
    # No run can begin while this lock is held.
    with nullcontext() if dry_run else exclusively(state / "runs" / ".lock"):
        folders = _own_folders(state)
        alive = {each.run for each in folders if each.is_alive()}
        runs = _read_runs(folders, removal.held_runs)
        newest = [name for name in sorted(runs, reverse=True) if runs[name]][:keep]
        old = [each for each in folders if each.run not in newest and _end_of(each, runs[each.run]) < before]
        removal.held_runs |= _held_runs(old, runs, alive)
        # Newest first, so that a run which is left always has those that it resumed.
        doomed = [each for each in reversed(old) if each.run not in removal.held_runs]
        removal.runs = [each.run for each in doomed]
        kept = {name: runs[name] for name in runs.keys() - removal.runs}

        results = _read_results(state, "results/*.msgpack")
        unused = _unused(results, kept, frozenset(removal.runs), before)
        if alive:
            held = dict.fromkeys(unused, "a live run may need it")
        else:
            held = _held_results({**results, **_read_results(state, "runs/*/scratch/*.result")}, unused)
        removal.held_results = {path.stem: held[path] for path in sorted(unused) if path in held}
        for path in sorted(unused - held.keys()):
            removal.results[path.stem] = results[path]
            removal.size += path.stat().st_size
            if not dry_run:
                path.unlink()
        for folder in doomed:
            removal.size += sum(each.lstat().st_size for each in folder.path.rglob("*") if not each.is_dir())
            if not dry_run:
                folder.journal().path.unlink(missing_ok=True)  # from here on it is no run
                shutil.rmtree(folder.path)
    return removal


def _own_folders(state: Path) -> list[RunFolder]:
    return [each for each in run_folders(state) if each.is_own]


def _read_runs(folders: list[RunFolder], unreadable: dict[str, str]) -> Runs:
    """None for a run that died before it opened its journal, and for one that cannot be read."""
    runs: dict[str, RecordedRun | None] = dict.fromkeys(each.run for each in folders)
    for folder in folders:
        try:
            if records := folder.journal().records():
                runs[folder.run] = RecordedRun(records)
        except (OSError, PipelineError):
            unreadable[folder.run] = "its journal cannot be read"
    return runs


def _end_of(folder: RunFolder, run: RecordedRun | None) -> float:
    return run.opened.started_at + run.elapsed if run else folder.path.stat().st_mtime


def _held_runs(old: list[RunFolder], runs: Runs, alive: set[str]) -> dict[str, str]:
    held = {}
    for folder in old:
        if folder.run in alive:
            held[folder.run] = "it is running"
        elif folder.scratch.exists():
            held[folder.run] = "it was cut short, and the next run needs it to put its outputs in order"
    going = {each.run for each in old} - held.keys()
    staying = [name for name in runs if name not in going]
    for name in staying:  # the list grows meanwhile
        run = runs[name]
        # A resume learns from these journals which appends are done, and which were begun.
        if run and (earlier := run.opened.resumes) and earlier in going:
            going.remove(earlier)
            staying.append(earlier)
            held[earlier] = f"run {name} resumed it"
    return held


def _read_results(state: Path, pattern: str) -> Results:
    """A result in a newer format is an error, since it may rest on any of the others."""
    read = {path: read_document(StoredResult, path) for path in state.glob(pattern) if path.is_file()}
    return {path: result for path, result in read.items() if result}


def _unused(results: Results, kept: Runs, removed: frozenset[str], before: float) -> set[Path]:
    """Those that no run which is kept has made or reused."""
    reused = {
        key
        for run in filter(None, kept.values())
        for backfill in [run.opened.backfill]
        for name, each in run.applications.items()
        if each.settled and each.settled.status in ("reused", "stale")
        for key in possible_keys(name, each.settled.outputs, backfill)
    }
    unused = set()
    for path, result in results.items():
        with suppress(FileNotFoundError):  # a live run may replace it
            is_old = result.run in removed or (result.run not in kept and path.stat().st_mtime < before)
            if is_old and path.stem not in reused:
                unused.add(path)
    return unused


def _held_results(results: Results, unused: set[Path]) -> dict[Path, str]:
    """With what they rest on: an application reruns whenever the result of one above it is missing."""
    made_by: defaultdict[tuple[str, str | None], list[Path]] = defaultdict(list)
    for path, result in results.items():  # the days of a backfill share a token
        made_by[result.application, result.token].append(path)
    above = {
        path: [each for name, token in result.upstream.items() for each in made_by[name, token]]
        for path, result in results.items()
    }
    # A direct input may be what another pipeline wrote, or this one on another day.
    wrote = {each: path for path, result in results.items() for each in result.outputs if each}
    for path, result in results.items():
        above[path] += [wrote[each] for each in result.inputs if each in wrote]
    below: defaultdict[Path, list[Path]] = defaultdict(list)
    for path, producers in above.items():
        for each in producers:
            below[each].append(path)

    def needed_by(path: Path) -> Iterator[Path]:
        yield from above[path]
        # A reader of a mem: port that reruns takes the producer with it, and so the producer's other readers.
        if results[path].outputs.count(None) > len(results[path].appended):
            yield from below[path]

    held: dict[Path, str] = {}
    for roots, why, why_needed in (
        (
            [path for path, result in results.items() if not _is_safe_to_repeat(result)],
            "it may be what stops a write from being done twice",
            "without it, a write that follows it would be done twice",
        ),
        ([path for path in results if path not in unused], "", "a result that is kept rests on it"),
    ):
        pending = [path for path in roots if path not in held]
        held |= dict.fromkeys(pending, why)
        while pending:
            found = [each for each in needed_by(pending.pop()) if each not in held]
            held |= dict.fromkeys(found, why_needed)
            pending += found
    return held


def _is_safe_to_repeat(result: StoredResult) -> bool:
    """Only an output that is replaced whole has a fingerprint. What has no outputs may do anything."""
    return None not in result.outputs if result.outputs else not result.reusable
