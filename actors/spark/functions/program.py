"""Gathers a function, and all that it reaches, into a program: source for GraalPy, and a tape of data."""

import ast
import builtins
import dis
import enum
import importlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any

import pyspark
from pyspark.sql import Row

from paceline.actors.spark.functions import safe_names
from paceline.actors.spark.functions.captured import CapturedData
from paceline.actors.spark.functions.modules import is_users, require_as_imported
from paceline.actors.spark.functions.refusal import Refusal
from paceline.actors.spark.functions.rewriting import (
    GUARDED_METHODS,
    GUARDS,
    PREFIX,
    Rewriter,
    WithoutAnnotations,
)
from paceline.actors.spark.functions.source import Definition, definition_of, inner_code

_PYSPARK = os.path.dirname(pyspark.__file__) + os.sep
_FUNCTION = f"{PREFIX}function"


@dataclass(frozen=True)
class Program:
    """`source` ends with a function of the captured data, which gives the function to run."""

    source: str
    data: Sequence[str]


def is_pysparks(function: object) -> bool:
    """Spark's examples lie in its folder too, and are scripts like any other."""
    if not isinstance(function, FunctionType) or function.__globals__.get("__name__") == "__main__":
        return False
    return function.__code__.co_filename.startswith(_PYSPARK)


def closure_of(function: FunctionType) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    try:
        return {name: cell.cell_contents for name, cell in cells}
    except ValueError:
        raise Refusal("it uses a variable that has no value yet") from None


def unwrapped(function: Any) -> Any:
    """Without PySpark's guard against StopIteration, which no function can raise in the JVM."""
    while is_pysparks(function) and function.__qualname__.startswith("fail_on_stopiteration."):
        function = closure_of(function)["f"]
    return function


class ProgramBuilder:
    """Its methods raise `Refusal`."""

    def __init__(self) -> None:
        self._data = CapturedData()
        self._names: dict[int, str] = {}
        self._definitions: list[str] = []
        self._bindings: list[str] = []

    def finish(self, entry: str) -> Program:
        """`entry` is source that defines `run`, from expressions that `value` gave."""
        guards = [f"{PREFIX}{name} = {name}" for name in GUARDS]
        lines = "\n".join([*guards, *self._definitions, *self._bindings, entry, "return run"]).split("\n")
        return Program("def build(data):\n    " + "\n    ".join(lines) + "\nbuild\n", self._data.tape())

    def value(self, value: Any, name: str = "a function", *, in_pyspark: bool = False) -> str:
        """An expression for it. `name` is what the function calls it."""
        value = unwrapped(value)
        if known := safe_names.expression_for(value, in_pyspark=in_pyspark):
            return known
        if value is Row:
            return "Row"
        if isinstance(value, FunctionType):
            return self._function(value)
        is_of_str = isinstance(value, MethodDescriptorType) and value.__objclass__ is str
        if is_of_str and value.__name__ not in GUARDED_METHODS - {"split"}:
            return f"str.{value.__name__}"
        if isinstance(value, re.Pattern) and isinstance(value.pattern, str):
            return f"Pattern({self._data.add(value.pattern, name)}, {value.flags})"
        if isinstance(value, re.RegexFlag):
            return str(value.value)
        if isinstance(value, pyspark.Broadcast):
            return f"Namespace({{'value': {self._data.add_broadcast(value, name)}}})"
        if isinstance(value, pyspark.Accumulator):
            raise Refusal(f"it uses the accumulator {name}")
        if callable(value) or isinstance(value, ModuleType | enum.Enum):
            raise Refusal(f"it uses {name if name.isidentifier() or '.' in name else repr(value)}")
        return self._data.add(value, name)

    def _function(self, function: FunctionType) -> str:
        if id(function) in self._names:
            return self._names[id(function)]
        module = sys.modules.get(function.__globals__.get("__name__", ""))
        if not is_pysparks(function):
            if not (module and is_users(module)):
                raise Refusal(f"it uses {function.__module__}.{function.__qualname__}")
        elif "<locals>" not in function.__qualname__:
            raise Refusal(f"it uses PySpark's {function.__qualname__}")
        name = self._names[id(function)] = f"function_{len(self._names)}"
        node = WithoutAnnotations().visit(definition_of(function.__code__))
        scope = _Scope(self, function, node)
        bound = scope.bindings()
        node = Rewriter(function.__code__.co_freevars, scope.importer(bound)).visit(node)
        self._define(name, node, bound)
        for attribute in ("__defaults__", "__kwdefaults__"):
            self._set_defaults(name, attribute, getattr(function, attribute), function)
        return name

    def _define(self, name: str, node: Definition, bound: dict[str, str]) -> None:
        """The names are bound only once all functions exist, since they may call each other."""
        if isinstance(node, ast.FunctionDef):
            node.name = _FUNCTION
        text = (
            ast.unparse(node) if isinstance(node, ast.FunctionDef) else f"{_FUNCTION} = {ast.unparse(node)}"
        )
        names = ", ".join([f"{PREFIX}none", *bound])
        body = [
            f"def {PREFIX}bind(*{PREFIX}values):",
            f"    nonlocal {names}",
            f"    {names}, = {PREFIX}values",
            *text.split("\n"),
            f"return {_FUNCTION}, {PREFIX}bind",
            f"{names}, = ()",  # never run: it makes them local
        ]
        self._definitions += ["def define():", *(f"    {line}" for line in body)]
        self._definitions.append(f"{name}, bind_{name} = define()")
        self._bindings.append(f"bind_{name}({', '.join(['None', *bound.values()])})")

    def _set_defaults(self, name: str, attribute: str, defaults: Any, function: FunctionType) -> None:
        if not defaults:
            return
        what = f"a default of {function.__name__}"
        require_as_imported(function.__globals__, function.__name__)
        if isinstance(defaults, dict):
            values = "{" + ", ".join(f"{key!r}: {self.value(defaults[key], what)}" for key in defaults) + "}"
        else:
            values = "(" + "".join(f"{self.value(each, what)}, " for each in defaults) + ")"
        self._bindings.append(f"{name}.{attribute} = {values}")


class _Scope:
    """What one function's free names stand for."""

    def __init__(self, builder: ProgramBuilder, function: FunctionType, node: Definition) -> None:
        self._builder = builder
        self._function = function
        self._in_pyspark = is_pysparks(function)
        self._nodes = list(ast.walk(node))

    def bindings(self) -> dict[str, str]:
        function, found = self._function, {}
        used = {each.id for each in self._nodes if isinstance(each, ast.Name)}
        for name in dict.fromkeys(_global_names(function.__code__)):
            if name in used and name in function.__globals__:
                found[name] = self._global(function.__globals__, name, name, self._uses_of(name))
            elif name in used:
                if not hasattr(builtins, name):
                    raise Refusal(f"{name} is not defined")
                found[name] = self._expression(getattr(builtins, name), name, self._uses_of(name))
        for name, value in closure_of(function).items():
            found[name] = self._expression(value, name, self._uses_of(name))
        return {name: each for name, each in found.items() if not (name == each and hasattr(builtins, name))}

    def importer(self, bound: dict[str, str]) -> Any:
        def bind(module: str, member: str | None, name: str) -> str:
            if module not in safe_names.MODULES and not (module in sys.modules and "." not in name):
                raise Refusal(f"it imports {module}")
            variable, imported = f"{PREFIX}import_{len(bound)}", importlib.import_module(module)
            uses = self._uses_of(name)
            bound[variable] = (
                self._member(imported, member, uses) if member else self._expression(imported, name, uses)
            )
            return variable

        return bind

    def _uses_of(self, name: str) -> list[ast.AST]:
        return [each for each in self._nodes if isinstance(each, ast.Name) and each.id == name]

    def _global(self, namespace: dict[str, Any], key: str, name: str, uses: list[ast.AST]) -> str:
        expression = self._expression(namespace[key], name, uses)
        if not self._in_pyspark:
            require_as_imported(namespace, key)
        return expression

    def _expression(self, value: Any, name: str, uses: list[ast.AST]) -> str:
        """Of a module, and of `str`, only the members that the function names."""
        members: dict[str, list[ast.AST]] = {}
        for each in self._nodes:
            if isinstance(each, ast.Attribute) and each.value in uses:
                members.setdefault(each.attr, []).append(each)
        only_members = bool(members) and sum(map(len, members.values())) == len(uses)
        if value is str and only_members:
            found = {
                key: self._builder.value(getattr(str, key, str.maketrans), f"str.{key}") for key in members
            }
        elif isinstance(value, ModuleType) and (only_members or not uses):
            found = {key: self._member(value, key, members[key]) for key in members}
        else:
            return self._builder.value(value, name, in_pyspark=self._in_pyspark)
        return "Namespace({" + ", ".join(f"{key!r}: {each}" for key, each in found.items()) + "})"

    def _member(self, module: ModuleType, key: str, uses: list[ast.AST]) -> str:
        name = f"{module.__name__}.{key}"
        if getattr(module, key, None) is Row:
            return "Row"
        if key not in vars(module) or not (module.__name__ in safe_names.MODULES or is_users(module)):
            raise Refusal(f"it uses {name}")
        return self._global(vars(module), key, name, uses)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in inner_code(code):
        yield from _global_names(inner)
