"""The `init` command."""

import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from paceline.cli.options import Json, parse_set_values, print_json
from paceline.wording import counted

INIT_VERSION = 1

Script = Annotated[Path, typer.Argument(metavar="SCRIPT.sh", help="A shell script of spark-submit lines.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", metavar="FILE", help="The file to write, YAML or JSON. Default: SCRIPT.yaml."),
]
Fixed = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Read the script as if given this variable, or this argument, as in 1=daily. May be repeated.",
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the files that an earlier init wrote.")]


def init(
    script: Script,
    output: Output = None,
    fixed: Fixed = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a pipeline file from a shell script, without running the script."""
    from paceline.init.convert import convert

    target = str(output or f"{os.path.splitext(script)[0]}.yaml")
    made = convert(str(script), target, parse_set_values(fixed), overwrite)
    if as_json:
        print_json(
            {"version": INIT_VERSION, "status": "incomplete" if made.faults else "valid", **asdict(made)}
        )
        return
    sql = f", and {counted(len(made.files) - 1, 'SQL file')}" if made.files[1:] else ""
    lines = [f"Wrote {target}, with {counted(len(made.applications), 'application')}{sql}."]
    if made.notes:
        lines += ["", "What differs from the script:", *(f"  {note}" for note in made.notes)]
    if made.faults:
        left = (
            each.message if (each.place or "").startswith("todo") else f"{each.place}: {each.message}"
            for each in made.faults
        )
        lines += [
            "",
            "Left to fill in:",
            *(f"  {each}" for each in left),
            "",
            f"Then: paceline validate {shlex.quote(target)}",
        ]
    else:
        lines += ["", f"It is valid. Read it, then: paceline plan {shlex.quote(target)}"]
    print("\n".join(lines).replace("\x1b", "\\x1b"))
