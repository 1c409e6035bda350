"""Finds the source of a live function. GraalPy cannot run CPython's bytecode."""

import __future__

import ast
import copy
import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from types import CodeType

from paceline.actors.spark.functions.refusal import Refusal

Definition = ast.FunctionDef | ast.Lambda


@dataclass(frozen=True)
class SourceFile:
    tree: ast.Module
    by_line: dict[int, list[Definition]]
    imported: frozenset[str]


@cache
def source_file(path: str) -> SourceFile:
    try:
        tree = ast.parse("".join(linecache.getlines(path)))
    except SyntaxError:
        raise Refusal(f"{path} has changed since it was loaded") from None
    by_line: dict[int, list[Definition]] = {}
    for node in ast.walk(tree):
        if isinstance(node, Definition):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            by_line.setdefault(first, []).append(node)
    imported = (each for each in outside_functions(tree) if isinstance(each, ast.alias) and each.name != "*")
    return SourceFile(tree, by_line, frozenset(each.asname or each.name.split(".")[0] for each in imported))


def outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Definition | ast.AsyncFunctionDef | ast.ClassDef):
            yield from outside_functions(child)


def definition_of(code: CodeType) -> Definition:
    """A copy, without decorators or defaults. It compiles to the same instructions as `code`."""
    file = source_file(code.co_filename)
    for original in file.by_line.get(code.co_firstlineno, ()):
        node = copy.deepcopy(original)
        node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
        if _meaning(_compiled(node, code, file)) == _meaning(code):
            return node
    raise Refusal(f"the source of {code.co_name} was not found")


def _compiled(node: Definition, like: CodeType, file: SourceFile) -> CodeType:
    """A method of an imported name, a closure's variable and a global each compile in their own way."""
    imports = "".join(f"import {name}\n" for name in file.imported)
    name = node.name if isinstance(node, ast.FunctionDef) else ""
    inside = f"global {name}" if name and name not in like.co_freevars else "pass"
    tree = ast.parse(f"{imports}def outer({', '.join(like.co_freevars)}): {inside}")
    outer = tree.body[-1]
    assert isinstance(outer, ast.FunctionDef)
    outer.body.append(node if isinstance(node, ast.FunctionDef) else ast.Expr(node))
    flags = like.co_flags & __future__.annotations.compiler_flag
    try:
        module = compile(ast.fix_missing_locations(tree), "", "exec", flags, dont_inherit=True)
    except SyntaxError:  # another function on the same line
        return compile("", "", "exec")
    return inner_code(inner_code(module)[-1])[-1]


def inner_code(code: CodeType) -> list[CodeType]:
    return [each for each in code.co_consts if isinstance(each, CodeType)]


def _meaning(code: CodeType) -> object:
    constants = [_meaning(each) if isinstance(each, CodeType) else _constant(each) for each in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, code.co_argcount, constants


def _constant(value: object) -> object:
    return value if isinstance(value, frozenset) else repr(value)  # which tells 1 from 1.0
