"""Words the warnings of rows that may be appended twice, or not at all."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from paceline.dsl.pipeline import Application, Output
from paceline.store.backends.registry import Storages
from paceline.store.reuse.results import StoredResult
from paceline.wording import counted


def kept_though_changed(
    applications: Sequence[Application], changes: Mapping[str, str | None]
) -> Iterator[tuple[str, str]]:
    for first, more in _first_days(each for each in applications if changes.get(each.id)):
        yield (
            first.id,
            f"{first.id} has appended its rows already and does not run again, although {changes[first.id]}."
            f"{more} To redo a day, remove its rows and backfill it with --force.",
        )


def kept_unseen(
    applications: Sequence[Application], kept: Collection[str], storages: Storages
) -> Iterator[tuple[str, str]]:
    """Of days that count as appended to a table, which may have been dropped since."""
    unseen = {
        each.id: [output for output in _appends(each) if storages.target_of(output) is None]
        for each in applications
        if each.id in kept
    }
    for first, more in _first_days(each for each in applications if unseen.get(each.id)):
        yield (
            first.id,
            f"{first.id} counts as appended to {_places(unseen[first.id])}, which Paceline cannot look into."
            f"{more} If those rows are gone, backfill with --force.",
        )


def same_input(application: Application, stored: StoredResult, reason: str) -> str:
    return (
        f"{application.id} runs again ({reason}), and will append to {_places(_appends(application))} the "
        f"same input that it appended in run {stored.run}. To avoid doubled rows, undo the change, leave it "
        "out with --only, or remove those rows first. Or have the script replace its own rows, and declare "
        '"write": "update".'
    )


def backfilled(application: Application, stored: StoredResult) -> str:
    return (
        f"{application.id} will append to {_places(_appends(application))} again, although the backfill in "
        f"run {stored.run} did so with the same parameters. To do only what is missing for that day, use "
        "`paceline backfill`."
    )


def _first_days(applications: Iterable[Application]) -> Iterator[tuple[Application, str]]:
    """One warning serves an application, however many days it concerns."""
    copies: defaultdict[str, list[Application]] = defaultdict(list)
    for each in applications:
        copies[each.plain_id].append(each)
    for first, *others in copies.values():
        yield first, f" The same goes for {counted(len(others), 'other day')}." if others else ""


def _appends(application: Application) -> list[Output]:
    return [each for each in application.outputs if each.write == "append"]


def _places(outputs: Sequence[Output]) -> str:
    return " and ".join(each.location for each in outputs)


def made_on_stale(application: Application, stored: StoredResult) -> str:
    return (
        f"{application.id} appended its rows in run {stored.run}, when {', '.join(stored.on_stale)} was "
        "stale, and does not append them again. To have them made anew, remove them and run again."
    )


def again_after_stale(application: Application, stored: StoredResult) -> str:
    return (
        f"{application.id} appends again, since an input has arrived that run {stored.run} went without. "
        f"The rows that it appended then, when {', '.join(stored.on_stale)} was stale, are still there."
    )
