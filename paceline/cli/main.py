"""The `paceline` command: its subcommands, and how errors become exit codes."""

import gc
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict

import typer

from paceline.cli.commands import check, clean, doctor, init, plan, report, run, runs, warm
from paceline.cli.options import EXIT_BAD_INPUT, EXIT_INTERRUPTED, print_json
from paceline.dsl.errors import Fault, PipelineError

ERROR_VERSION = 1
# Imports, files and plans make many objects and little garbage. Python's own threshold is 700.
_COLLECT_AFTER = 100_000

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def paceline() -> None:
    """Run a graph of Spark applications and finish it by a deadline, at the highest quality that fits."""


for command in (
    init.init,
    check.validate,
    check.graph,
    plan.plan,
    plan.simulate,
    run.run,
    run.backfill,
    run.resume,
    run.profile,
    runs.runs,
    runs.show,
    runs.logs,
    report.report,
    clean.clean,
    doctor.doctor,
    warm.up,
    warm.down,
    check.schema,
):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit with its code."""
    gc.set_threshold(_COLLECT_AFTER)
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    try:
        code = app(arguments or ["--help"], prog_name="paceline", standalone_mode=False)
    except PipelineError as error:
        print(error, file=sys.stderr)
        code = _refuse(error.faults, arguments)
    except typer.TyperException as error:
        print(f"{error.format_message()}\nTry 'paceline --help'.", file=sys.stderr)
        code = _refuse([Fault(error.format_message())], arguments)
    except (KeyboardInterrupt, typer.Abort):
        code = EXIT_INTERRUPTED
    sys.exit(code)


def _refuse(faults: Iterable[Fault], arguments: Sequence[str]) -> int:
    # A usage error comes before any option is parsed, so the flag is looked for in the raw arguments.
    if "--json" in arguments:
        print_json({"version": ERROR_VERSION, "status": "invalid", "faults": [*map(asdict, faults)]})
    return EXIT_BAD_INPUT
