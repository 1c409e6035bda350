"""`up` and `down`."""

import sys
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from paceline.cli import options as o
from paceline.dsl.errors import PipelineError
from paceline.wording import counted

SomeFiles = Annotated[
    list[Path] | None, typer.Argument(metavar="[FILE...]", help="The pipeline whose `spark` block to use.")
]
Idle = Annotated[
    str, typer.Option("--idle", metavar="DURATION", help="End the session after this long unused.")
]


def up(
    files: SomeFiles = None,
    idle: Idle = "30m",
    set_values: o.SetValues = None,
    address: o.Address = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> None:
    """Start Ray and Spark and leave them warm for later runs."""
    from paceline.api.warm import warm_up
    from paceline.dsl.pipeline import Pipeline, Settings
    from paceline.dsl.schema.values import timeout as duration
    from paceline.store.state import state_folder

    try:
        seconds = duration(idle)
    except ValueError as error:
        raise PipelineError(f"--idle: {error}") from error
    empty = Pipeline((), Settings(), {}, date.today(), str(Path.cwd()), ())
    pipeline = o.load_pipeline(files, set_values, check_inputs=False) if files else empty
    tell = partial(print, file=sys.stderr)
    info = warm_up(pipeline, state_folder(pipeline, state), address=address, idle=seconds, tell=tell).info
    if as_json:
        o.print_json({"version": 1, "executors": info.executors, "cores": info.cores, "ui": info.ui_url})
    else:
        ui = f"; UI at {info.ui_url}" if info.ui_url else ""
        print(f"Spark is warm with {counted(info.executors, 'executor')}, {counted(info.cores, 'core')}{ui}.")
        print(f"It ends after {idle} unused, or with `paceline down`.")


def down(state: o.State = None, as_json: o.Json = False) -> None:
    """End the warm session."""
    from paceline.actors.session.warm import take_down
    from paceline.store.state import state_folder

    folder = state_folder(None, state)
    ended = take_down(folder)
    if as_json:
        o.print_json({"version": 1, "ended": ended})
    else:
        print("The warm session has ended." if ended else f"There is no warm session for {folder}.")
