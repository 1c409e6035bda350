"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from paceline.cli.commands.runs import Run
from paceline.cli.options import State

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Where to write it. Default: report-RUN.html."),
]


def report(run: Run = None, output: Output = None, state: State = None) -> None:
    """Write one HTML page about a run: where the time went, and why each level was chosen."""
    from paceline.api.runs import find_run
    from paceline.report.page import write_page
    from paceline.report.recorded import report_of_run
    from paceline.store.state import state_folder

    folder = state_folder(None, state)
    found = find_run(folder, run)
    path = output or Path(f"report-{found}.html")
    write_page(report_of_run(folder, found), path)
    print(path)
