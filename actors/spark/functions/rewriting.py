"""Rewrites a function's syntax tree for GraalPy, or refuses it. The guards that it calls are in `guest`."""

import ast
from collections.abc import Callable
from typing import Any

from paceline.actors.spark.functions.refusal import Refusal, require_trusted

GUARDED_METHODS = frozenset(
    {
        "decode",
        "encode",
        "format",
        "format_map",
        "is_integer",
        "items",
        "keys",
        "reverse",
        "split",
        "swapcase",
        "title",
    }
)
# The user's own names could hide a guard's.
PREFIX = "_paceline_"
_OPERATORS: dict[type, str] = {
    ast.Pow: "power",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
}
_CONVERSIONS = {"r": "to_repr", "s": "to_text", "a": "to_ascii"}
GUARDS = (
    *_OPERATORS.values(),
    *_CONVERSIONS.values(),
    "Members",
    "square",
    "method",
    "check_handled",
    "to_format",
    "Exception",
)
_REFUSED: dict[type, str] = {
    ast.Global: "`global`",
    ast.ClassDef: "a class",
    ast.With: "`with`",
    ast.Match: "`match`",
    ast.TryStar: "`except*`",
    ast.AsyncFunctionDef: "`async`",
}
# Binds what an import statement names, and gives the variable that holds it. The second may be None.
Importer = Callable[[str, str | None, str], str]


class WithoutAnnotations(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns = None
        if getattr(node, "type_params", None):
            raise Refusal("it has type parameters")
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return self.visit(ast.Assign([node.target], node.value, lineno=0)) if node.value else ast.Pass()


class Rewriter(ast.NodeTransformer):
    def __init__(self, captured: tuple[str, ...], importer: Importer) -> None:
        self._captured = captured
        self._importer = importer

    def generic_visit(self, node: ast.AST) -> Any:
        if type(node) in _REFUSED:
            raise Refusal(f"it uses {_REFUSED[type(node)]}")
        return super().generic_visit(node)

    def visit_Nonlocal(self, node: ast.Nonlocal) -> ast.AST:
        if changed := [name for name in node.names if name in self._captured]:
            raise Refusal(f"it changes {changed[0]}, which is outside it")
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, complex):
            raise Refusal("it uses complex numbers")
        if isinstance(node.value, str):
            require_trusted(node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr.startswith("__"):
            raise Refusal(f"it uses .{node.attr}")
        if not isinstance(node.ctx, ast.Load):
            raise Refusal(f"it sets .{node.attr}")
        self.generic_visit(node)
        return _call("method", node.value, ast.Constant(node.attr)) if node.attr in GUARDED_METHODS else node

    def visit_Call(self, node: ast.Call) -> Any:
        """A `split` with no limit is common, and needs no guard."""
        callee, has_limit = node.func, node.keywords or len(node.args) > 1
        if not isinstance(callee, ast.Attribute) or callee.attr != "split" or has_limit:
            return self.generic_visit(node)
        callee.value, node.args = self.visit(callee.value), list(map(self.visit, node.args))
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        sides = [node.left, *node.comparators]
        for at, operator in enumerate(node.ops):
            if isinstance(operator, ast.Is | ast.IsNot) and not any(map(_is_singleton, sides[at : at + 2])):
                raise Refusal("it uses `is` with something other than None, True or False")
        last = node.comparators[-1]
        if isinstance(last, ast.Set) and isinstance(node.ops[-1], ast.In | ast.NotIn):
            self.generic_visit(last)  # a real set is quicker, and only asked for a member
            node.left, *node.comparators[:-1] = map(self.visit, sides[:-1])
            return node
        return self.generic_visit(node)

    def visit_Set(self, node: ast.Set | ast.SetComp) -> ast.AST:
        return _call("Members", self.generic_visit(node))

    def visit_SetComp(self, node: ast.SetComp) -> ast.AST:
        return self.visit_Set(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Pow) and ast.unparse(node.right) == "2":
            return _call("square", node.left)
        guard = _guard_of(node.op, node.right)
        return _call(guard, node.left, node.right) if guard else node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if not (guard := _guard_of(node.op, node.value)):
            return node
        if any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(node.target)):
            raise Refusal(
                "it makes a call on the left of `/=`, `//=`, `%=` or `**=`"
            )  # which would be made twice
        return ast.Assign([node.target], _call(guard, node.target, node.value), lineno=0)

    def visit_Try(self, node: ast.Try) -> Any:
        if node.finalbody:
            raise Refusal("it uses `finally`")
        return self.generic_visit(node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        if node.name and any(isinstance(each, ast.Name) and each.id == node.name for each in ast.walk(node)):
            raise Refusal("it reads an exception, whose wording is CPython's own")
        self.generic_visit(node)
        if not (isinstance(node.type, ast.Name) and node.type.id == "StopIteration"):  # only PySpark's may
            node.name = f"{PREFIX}error"
            node.type = node.type or ast.Name(f"{PREFIX}Exception", ast.Load())
            node.body.insert(0, ast.Expr(_call("check_handled", ast.Name(node.name, ast.Load()))))
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """Newer Pythons write f-strings that 3.10 cannot read."""
        join = ast.Attribute(ast.Constant(""), "join", ast.Load())
        return ast.Call(join, [ast.List(list(map(self.visit, node.values)), ast.Load())], [])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        value = self.visit(node.value)
        if node.conversion != -1:
            value = _call(_CONVERSIONS[chr(node.conversion)], value)
        return _call("to_format", value, *([self.visit(node.format_spec)] if node.format_spec else []))

    def visit_Import(self, node: ast.Import) -> list[ast.Assign]:
        return [self._imported(each.name, None, each.asname or each.name) for each in node.names]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.Assign]:
        module = "." * node.level + (node.module or "")
        return [self._imported(module, each.name, each.asname or each.name) for each in node.names]

    def _imported(self, module: str, member: str | None, name: str) -> ast.Assign:
        value = ast.Name(self._importer(module, member, name), ast.Load())
        return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)


def _guard_of(operator: ast.operator, right: ast.expr) -> str | None:
    constant = type(right.value) if isinstance(right, ast.Constant) else None
    is_plain = (type(operator), constant) in ((ast.Mod, int), (ast.Div, float))
    return None if is_plain else _OPERATORS.get(type(operator))


def _is_singleton(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and (node.value is None or isinstance(node.value, bool))


def _call(guard: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(PREFIX + guard, ast.Load()), list(arguments), [])
