"""Joins the modules of `guest` into the one source that each GraalPy context starts with."""

import ast
from pathlib import Path

from paceline.actors.spark.functions.rewriting import WithoutAnnotations

_IN_ORDER = ("containers", "dates", "tape", "arithmetic", "printing", "guards", "tasks")
_NOT_THERE = ("paceline", "typing", "collections.abc")


def guest_source() -> str:
    statements = [
        statement
        for name in _IN_ORDER
        for statement in ast.parse(Path(__file__).with_name("guest").joinpath(f"{name}.py").read_bytes()).body
        if not (isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith(_NOT_THERE))
    ]
    return ast.unparse(WithoutAnnotations().visit(ast.Module(statements, [])))
