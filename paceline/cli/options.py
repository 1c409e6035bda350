"""The options and helpers that several commands share."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paceline.dsl.errors import PipelineError

if TYPE_CHECKING:
    from paceline.api.result import Result
    from paceline.dsl.load import PipelineFiles
    from paceline.dsl.pipeline import Pipeline

EXIT_OK = 0
EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_MISSED = 3
EXIT_INTERRUPTED = 130

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Pipeline files, JSON or YAML, merged in order.")
]
SetValues = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter. May be repeated.")
]
State = Annotated[
    Path | None,
    typer.Option(
        "--state",
        metavar="DIR",
        help="The state folder. Default: .paceline beside the first file, or else here.",
    ),
]
Address = Annotated[
    str | None,
    typer.Option(
        "--address", metavar="ADDRESS", help="Use this Ray cluster. Default: RAY_ADDRESS, else embedded."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Reuse no stored result.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace output data that Paceline did not write.")
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        "--only",
        metavar="ID",
        help="Only this application; +ID adds its ancestors, ID+ its descendants. May be repeated.",
    ),
]
Over = Annotated[
    list[str] | None,
    typer.Option(
        "--over",
        metavar="NAME=VALUES",
        help="The days: day=2026-01-01..2026-01-31, perhaps with a step such as /7d, or a list, a,b,c.",
    ),
]
InOrder = Annotated[
    bool, typer.Option("--in-order", help="Start each day only when the one before has ended.")
]
Now = Annotated[
    str | None, typer.Option("--now", metavar="TIMESTAMP", help="Set the clock to this ISO timestamp.")
]


def parse_set_values(set_values: Sequence[str] | None) -> dict[str, str]:
    """The `--set` options as parameters. A later one wins."""
    pairs = [text.partition("=") for text in set_values or ()]
    if not all(name and equals for name, equals, _ in pairs):
        # The text is not echoed: it may be a secret that lost its name.
        raise PipelineError("--set takes NAME=VALUE, as in --set day=2026-01-31")
    return {name: value for name, _, value in pairs}


def load_pipeline(
    files: Sequence[Path],
    set_values: Sequence[str] | None,
    check_inputs: bool = True,
    *,
    require_jars: bool = True,
    only: Sequence[str] | None = None,
) -> "Pipeline":
    from paceline.dsl.load import load

    return load(
        *files,
        parameters=parse_set_values(set_values),
        check_inputs=check_inputs,
        require_jars=require_jars,
        only=only or (),
    )


def load_days(
    files: "PipelineFiles", set_values: Sequence[str] | None, over: Sequence[str] | None, in_order: bool
) -> "Pipeline":
    """The backfill that `--over` asks for."""
    from paceline.dsl.backfill.merge import load_backfill

    pairs = [text.partition("=") for text in over or ()]
    if len(pairs) != 1 or not pairs[0][1]:
        raise PipelineError("give --over once, as in --over day=2026-01-01..2026-01-31")
    name, _, values = pairs[0]
    return load_backfill(files, parse_set_values(set_values), {name: values}, in_order=in_order)


def print_json(document: object) -> None:
    sys.stdout.write(json.dumps(document, indent=2) + "\n")
    sys.stdout.flush()


def exit_code(result: "Result") -> int:
    """The first that applies: interrupted, an application failed, the deadline missed or refused."""
    if result.status == "cancelled" and result.reason != "deadline":
        return EXIT_INTERRUPTED
    if result.status == "failed" or any(each.status == "failed" for each in result.applications):
        return EXIT_FAILED
    if result.status in ("cancelled", "refused") or result.met is False:
        return EXIT_MISSED
    return EXIT_OK
