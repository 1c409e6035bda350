"""The commands that only read pipeline files: `validate`, `graph` and `schema`."""

import os
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer

from paceline.cli.options import Files, Json, Over, SetValues, load_days, load_pipeline, print_json
from paceline.wording import counted

VALIDATION_VERSION = 1


class GraphFormat(StrEnum):
    TEXT = "text"
    DOT = "dot"
    MERMAID = "mermaid"


def validate(files: Files, set_values: SetValues = None, over: Over = None, as_json: Json = False) -> None:
    """Check pipeline files, and report every fault."""
    from paceline.dsl.load import PipelineFiles
    from paceline.dsl.repeating import levels_not_improved

    pipeline = (
        load_days(PipelineFiles(files), set_values, over, False) if over else load_pipeline(files, set_values)
    )
    if any(each.sampling for each in pipeline.applications):
        from paceline.store.sampling.preview import Preview

        Preview(pipeline, os.environ, pipeline.by_id, local_only=True).require_samples()
    ids, once = list(pipeline.by_id), levels_not_improved(pipeline)
    warnings = list(pipeline.warnings)
    if any(each.kind == "r" for each in pipeline.applications):
        from paceline.actors.session.r_needs import lack_of_r

        warnings += (f"A run here would be refused. {each}" for each in lack_of_r(pipeline, ids, os.environ))
    _warn(warnings)
    if as_json:
        found = {"faults": [], "warnings": warnings, "applications": ids}
        print_json(
            {
                "version": VALIDATION_VERSION,
                "status": "valid",
                **found,
                **({"runs_once": once} if once else {}),
            }
        )
    else:
        transfers = sum(each.kind == "transfer" for each in pipeline.applications)
        added = f" and {counted(transfers, 'transfer')}" if transfers else ""
        print(f"Valid: {counted(len(ids) - transfers, 'application')}{added}.")
        for name, reason in once.items():
            print(
                f"Note: spare time does not raise the level of {name}. It runs once, since {reason}.",
                file=sys.stderr,
            )


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def graph(
    files: Files,
    form: Annotated[GraphFormat, typer.Option("--format", help="How to draw it.")] = GraphFormat.TEXT,
    set_values: SetValues = None,
    as_json: Json = False,
) -> None:
    """Show the applications and how they are connected. Inputs and JARs need not exist."""
    from paceline.dsl.drawing import Drawing
    from paceline.dsl.secrets import secret_values

    pipeline = load_pipeline(files, set_values, check_inputs=False, require_jars=False)
    _warn(pipeline.warnings)
    drawing = Drawing(pipeline, secret_values(pipeline, os.environ))
    if as_json:
        print_json(drawing.document())
    else:
        print({"text": drawing.text, "dot": drawing.dot, "mermaid": drawing.mermaid}[form]())


def schema(as_json: Json = False) -> None:
    """Print the JSON Schema of a pipeline file, for editors."""
    from paceline.dsl.schema.file_keys import json_schema

    print_json(json_schema())
