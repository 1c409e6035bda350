"""Tells whether a worker, which imports the user's modules anew, would find in them what the script does."""

import ast
import builtins
import site
import sys
import sysconfig
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from paceline.actors.spark.functions import safe_names
from paceline.actors.spark.functions.refusal import Refusal
from paceline.actors.spark.functions.source import outside_functions, source_file


def is_users(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None) or ""
    return module.__name__ == "__main__" or (file.endswith(".py") and not file.startswith(_installed()))


@cache
def _installed() -> tuple[str, ...]:
    libraries = (sysconfig.get_path(name) for name in ("stdlib", "platstdlib"))
    ours = sys.modules["paceline"].__path__
    return (*libraries, *site.getsitepackages(), site.getusersitepackages(), *ours)


def require_as_imported(namespace: dict[str, Any], name: str) -> None:
    """The script's own globals travel by value, and need no such check."""
    module = sys.modules.get(namespace.get("__name__", ""))
    if module is None or module.__name__ == "__main__" or not is_users(module) or name not in namespace:
        return
    tree = source_file(module.__file__ or "").tree
    bindings = [each for each in outside_functions(tree) if _bound_name(each) == name]
    statements = [each for each in tree.body if bindings and bindings[0] in ast.walk(each)]
    if len(bindings) != 1 or not _gives(statements[0], namespace, name):
        raise Refusal(f"a worker's import of {module.__name__} might give {name} another value")


def _bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else None


def _gives(statement: ast.stmt, namespace: dict[str, Any], name: str) -> bool:
    value = namespace[name]
    if isinstance(statement, ast.Import):
        return isinstance(value, ModuleType)
    if isinstance(statement, ast.ImportFrom):
        return _is_imported(statement, namespace, name)
    if isinstance(statement, ast.FunctionDef):
        if not isinstance(value, FunctionType) or value.__globals__ is not namespace:
            return False
        defaults = [*statement.args.defaults, *filter(None, statement.args.kw_defaults)]
        live = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        is_same = value.__code__.co_firstlineno == statement.lineno and len(defaults) == len(live)
        return is_same and all(_evaluates_to(*pair, namespace) for pair in zip(defaults, live, strict=True))
    if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
        return _evaluates_to(statement.value, value, namespace)
    return False


def _is_imported(statement: ast.ImportFrom, namespace: dict[str, Any], name: str) -> bool:
    member = next(each.name for each in statement.names if (each.asname or each.name) == name)
    origin = __import__(statement.module or "", namespace, None, [member], statement.level)
    if getattr(origin, member) is not namespace[name]:
        return False
    if isinstance(namespace[name], ModuleType):
        return True
    require_as_imported(vars(origin), member)
    return is_users(origin) or origin.__name__ in safe_names.MODULES or callable(namespace[name])


def _evaluates_to(expression: ast.expr, value: Any, namespace: dict[str, Any]) -> bool:
    """Only an expression with no effects is tried."""
    if isinstance(expression, ast.Lambda):
        is_plain = isinstance(value, FunctionType) and not (value.__defaults__ or value.__kwdefaults__)
        return (
            is_plain and value.__globals__ is namespace and value.__code__.co_firstlineno == expression.lineno
        )
    nodes = list(ast.walk(expression))
    names = {each.id for each in nodes if isinstance(each, ast.Name)} - set(map(_bound_name, nodes))
    members = [(each.value, each.attr) for each in nodes if isinstance(each, ast.Attribute)]
    copies = {}
    for name in names:
        require_as_imported(namespace, name)
        used = namespace.get(name, getattr(builtins, name, None))
        keys = [key for owner, key in members if isinstance(owner, ast.Name) and owner.id == name]
        if isinstance(used, ModuleType):
            if used.__name__ not in safe_names.MODULES or not all(_is_safe(getattr(used, k)) for k in keys):
                return False
        elif not _is_safe(used) or (keys and isinstance(used, list | dict | set)):
            return False
        copies[name] = used
    fresh = eval(compile(ast.Expression(expression), "", "eval"), copies)
    return bool(fresh == value) and (isinstance(value, set | frozenset) or repr(fresh) == repr(value))


def _is_safe(value: object) -> bool:
    known = safe_names.expression_for(value, in_pyspark=False)
    return not callable(value) or value is frozenset or known is not None
