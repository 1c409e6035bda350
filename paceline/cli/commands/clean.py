"""The `clean` command."""

from typing import Annotated

import typer

from paceline.cli.options import Json, State, print_json
from paceline.wording import counted

OlderThan = Annotated[
    str | None,
    typer.Option(
        "--older-than", metavar="AGE", help="Only runs older than this. Default: 30d, or with --keep any age."
    ),
]
Keep = Annotated[
    int | None, typer.Option("--keep", metavar="N", min=0, help="Keep the newest N runs. Default: 1.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be removed, and remove nothing.")]


def clean(
    older_than: OlderThan = None,
    keep: Keep = None,
    dry_run: DryRun = False,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Remove old runs, their logs and the stored results that only they used. Never an output."""
    from rich.filesize import decimal

    from paceline.api import clean as cleaning

    done = cleaning.clean(older_than=older_than, keep=keep, dry_run=dry_run, state=state)
    if as_json:
        print_json(done.to_dict())
        return
    for run in done.runs if dry_run else ():
        print(f"Would remove run {run}.")
    for run, why in done.kept_runs.items():
        print(f"Run {run} stays: {why}.")
    for why, count in done.kept_results.items():
        print(f"Keeping {counted(count, 'old result')}: {why}.")
    if done.runs or done.results:
        what = f"{counted(len(done.runs), 'run')} and {counted(len(done.results), 'stored result')}"
        print(f"{'Would remove' if dry_run else 'Removed'} {what} ({decimal(done.bytes)}) from {done.state}.")
    else:
        print(f"There is nothing to remove in {done.state}.")
