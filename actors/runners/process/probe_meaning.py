"""What a script would have done had its probe of a staging path found the old output there.

It follows the source from the statement that asked, with the values that the script's variables have. Where
that leaves a doubt, nothing counts as deleted. Like python_writes.py, it imports nothing of Paceline.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import os
import pathlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

_PROBES = re.compile(
    r"exists|is_?(?i:dir(?:ectory)?|file|link|symlink)|listdir|scandir|iterdir|walk|[ir]?glob|\w+Status"
)
_WRAPPERS = re.compile(r"list|sorted|set|tuple|len|bool|any|reversed")
_REMOVES = re.compile(r"rmtree|remove|removedirs|unlink|delete|rmdir|rm")
_MOVES = re.compile(r"rename|move|replace")
_REMOVING_COMMAND = re.compile(r"(?:^|\s)-?rm(?:\s|$)")
_READS = re.compile(r"read\w*|load\w*|open|parquet|csv|json|orc|text|textFile|table|sql|copy\w*|\w*archive")
_HARMLESS = re.compile(r"makedirs|mkdirs?|chmod|print|debug|info|warn\w*|error|exception|log")
_ONLY_NAMES = re.compile(rf"join|str|Path|format|\w+path|\w+name|{_PROBES.pattern}|{_HARMLESS.pattern}")
_PURE = (str, int, bool, len, pathlib.Path, os.getenv, os.fspath, os.path.join, os.path.dirname)
_PURE_METHODS = ("get", "lower", "upper", "strip", "rstrip", "format")
_UNKNOWN: Any = object()
_DEEPEST_HELPER = 3


class _Effect(NamedTuple):
    """Of some statements. `works`: they do more than log, make folders and delete."""

    cleared: tuple[str, ...] = ()
    works: bool = False
    returns: ast.Return | None = None


def notes_for(
    frame: FrameType | None, path: str, is_users: Callable[[str], bool], is_staged: Callable[[Any], Any]
) -> list[tuple[str, str]]:
    """Gives "replace" for what it would have cleared away, or "read" if the answer may matter."""
    answers: dict[str, bool | None] = {}
    while frame and is_users(frame.f_code.co_filename):
        around = _statements_around(frame)
        if not around:
            return []
        # A one-line `if` shares its line with its body.
        statement = next(each for each in around if each.lineno == around[-1].lineno)
        if isinstance(statement, ast.FunctionDef):
            statement = around[-1]
        reader = _Reader(path, frame.f_globals, dict(frame.f_locals), answers, is_users, is_staged)
        effect = reader.use(statement)
        if effect.works:
            return [("read", path)]
        if effect.cleared or not effect.returns:
            return [("replace", each) for each in effect.cleared]
        answers = {frame.f_code.co_name: reader.truth(effect.returns.value, True)}
        frame = frame.f_back
    return []


class _Reader:
    """`answers` are the variables and functions that hold the answer, with their truth for old data."""

    def __init__(
        self,
        path: str,
        module: dict[str, Any],
        variables: dict[str, Any],
        answers: dict[str, bool | None],
        is_users: Callable[[str], bool],
        is_staged: Callable[[Any], Any],
        depth: int = 0,
    ) -> None:
        self._path, self._module, self._variables, self._answers = path, module, variables, answers
        self._is_users, self._is_staged, self._depth = is_users, is_staged, depth

    def use(self, statement: Any) -> _Effect:
        """Of a statement that holds the answer."""
        if isinstance(statement, ast.If):
            found, missing = self.truth(statement.test, True), self.truth(statement.test, False)
            if found is not None and found == missing:
                return _Effect()
            return self._choice(statement, found, both_matter=True)
        if isinstance(statement, ast.Assert):
            return _Effect((self._path,) if self.truth(statement.test, True) is False else ())
        if isinstance(statement, (ast.Assign, ast.AnnAssign)):
            return self._assignment(statement)
        if isinstance(statement, ast.Return):
            return _Effect(returns=statement)
        if isinstance(statement, ast.Expr) and self._is_answer(statement.value):
            return _Effect()
        return self._effect(statement)

    def _assignment(self, statement: Any) -> _Effect:
        name = getattr(getattr(statement, "target", None) or statement.targets[0], "id", None)
        if name is None:
            return _Effect(works=True)
        self._answers[name] = self.truth(statement.value, True)
        scope = statement.parent
        while not isinstance(scope, (ast.FunctionDef, ast.Module)):
            scope = scope.parent
        effects, judged_to = [], statement.end_lineno
        for later in sorted(_statements_in(scope), key=lambda each: each.lineno):
            uses = {type(node.ctx) for node in _header(later) if getattr(node, "id", None) == name}
            if uses and later.lineno > judged_to:
                if ast.Load not in uses:
                    break
                effects.append(self.use(later))
                judged_to = later.end_lineno
        return _together(effects) if effects else _Effect(works=True)

    def _choice(self, statement: Any, truth: bool | None, *, both_matter: bool = False) -> _Effect:
        branches = [statement.body, statement.orelse]
        if any(each and isinstance(each[-1], (ast.Return, ast.Continue)) for each in branches):
            branches = [[*each, *statement.following] for each in branches]
        yes, no = map(self._block, branches)
        taken, other = (no, yes) if truth is False else (yes, no)
        if truth is None:
            taken = taken._replace(cleared=tuple(each for each in yes.cleared if each in no.cleared))
        if taken.cleared or not (both_matter or truth is None):
            return taken
        returned = {ast.dump(each.returns) for each in (yes, no) if each.returns}
        works = taken.works or other.works or (truth is not None and bool(other.cleared))
        return _Effect((), works, taken.returns if len(returned) > 1 else None)

    def _block(self, statements: Sequence[ast.stmt]) -> _Effect:
        effects: list[_Effect] = []
        for statement in statements:
            effect = self._effect(statement)
            if effect.works and self._may_read(statement):
                return _together(effects)._replace(works=not any(each.cleared for each in effects))
            effects.append(effect)
            if isinstance(statement, (ast.Return, ast.Continue, ast.Raise)):
                break
        whole = _together(effects)
        return whole._replace(works=whole.works and not whole.cleared)

    def _may_read(self, statement: ast.stmt) -> bool:
        calls = [each for each in ast.walk(statement) if isinstance(each, ast.Call)]
        others = [each for each in calls if not _ONLY_NAMES.fullmatch(_name_of(each))]
        given = (self._value(argument) for each in others for argument in each.args)
        return any(_READS.fullmatch(_name_of(each)) for each in calls) or any(map(self._is_staged, given))

    def _effect(self, statement: Any) -> _Effect:
        if isinstance(statement, ast.If):
            return self._choice(statement, self.truth(statement.test, True))
        if isinstance(statement, ast.For):
            return self._loop(statement.target, statement.iter, [], statement.body)
        if isinstance(statement, ast.Try) or "suppress" in _called_in(getattr(statement, "items", [])):
            return self._block(statement.body)
        if isinstance(statement, ast.Raise):
            return _Effect((self._path,))  # it does not run over old data at all
        if isinstance(statement, (ast.Pass, ast.Continue, ast.Assert, ast.Import, ast.ImportFrom)):
            return _Effect()
        if isinstance(statement, ast.Return) and not _called_in([statement]):
            return _Effect(returns=statement)
        value = getattr(statement, "value", None)
        if isinstance(value, ast.ListComp) and isinstance(statement, ast.Expr):
            loop = value.generators[0]
            return self._loop(loop.target, loop.iter, loop.ifs, [ast.Expr(value.elt)])
        if isinstance(value, ast.BoolOp) and isinstance(statement, ast.Expr):
            test = ast.BoolOp(value.op, value.values[:-1])
            if self.truth(test, True) is isinstance(value.op, ast.And):
                value = value.values[-1]
        effect = self._call(value) if isinstance(value, ast.Call) else _Effect()
        only_logs = isinstance(value, (ast.Call, ast.Constant)) and isinstance(statement, ast.Expr)
        return effect if effect.cleared or only_logs else _Effect(works=True)

    def _loop(self, target: ast.expr, over: ast.expr, filters: Sequence[ast.expr], body: Any) -> _Effect:
        listed = self._listed(over)
        if len(body) == 1 and isinstance(body[0], ast.If) and (ending := _ending(body[0].test)):
            listed, body = listed and f"{listed.removesuffix('/*')}/*{ending}", body[0].body
        # What the loop sets is not known, whatever an earlier one left in those variables.
        bound = {
            getattr(node, "id", "") for each in (target, *body) for node in ast.walk(each) if _sets(node)
        }
        variables = {**self._variables, **dict.fromkeys(bound, _UNKNOWN)}
        inner = self._within(listed or self._path, self._module, variables)
        effect = inner._block(body)
        takes_all = listed and all(inner.truth(each, True) for each in filters)
        return effect if takes_all else effect._replace(cleared=())

    def _listed(self, over: ast.expr) -> str | None:
        """The path or pattern whose every entry the loop is given."""
        if not self.truth(over, True):
            return None
        if isinstance(over, ast.Call) and _PROBES.fullmatch(name := _name_of(over)):
            method = isinstance(over.func, ast.Attribute) and name.endswith(("glob", "iterdir"))
            parts = [self._value(each) for each in (getattr(over.func, "value", over), *over.args[:1])]
            parts = parts if method and not isinstance(parts[0], ModuleType) else parts[1:]
            if parts and all(isinstance(each, (str, os.PathLike)) for each in parts):
                return os.path.join(*parts[:1], *["**"] * (name == "rglob"), *parts[1:]) or None
            if "glob" in name.lower() and "*" not in self._path:
                return None
        return self._path

    def _call(self, call: ast.Call) -> _Effect:
        name = _name_of(call)
        if name == "exit":
            status = self._value(call.args[0]) if call.args else 0
            return _Effect((self._path,)) if status not in (0, None) else _Effect(works=True)
        function = self._value(call.func)
        if isinstance(function, (FunctionType, MethodType)) and (effect := self._helper(function, call)):
            return effect
        texts = (node.value for node in ast.walk(call) if isinstance(node, ast.Constant))
        if _HARMLESS.fullmatch(name):
            return _Effect()
        if any(isinstance(text, str) and _REMOVING_COMMAND.search(text) for text in texts):
            return _Effect((self._path,))
        if _REMOVES.fullmatch(name) or (_MOVES.fullmatch(name) and _is_moved_to_be_deleted(call)):
            subject = call.args[0] if call.args else getattr(call.func, "value", call)
            removed = self._value(subject)
            if not isinstance(removed, (str, os.PathLike)):
                return _Effect((self._path,))
            return _Effect((os.fspath(removed),)) if self._is_staged(removed) else _Effect(works=True)
        return _Effect(works=True)

    def _helper(self, function: Any, call: ast.Call) -> _Effect | None:
        code = function.__code__
        if not (self._is_users(code.co_filename) and self._depth < _DEEPEST_HELPER):
            return None
        for each in _statements_of(code.co_filename):
            if isinstance(each, ast.FunctionDef) and each.name == code.co_name:
                named = {keyword.arg: self._value(keyword.value) for keyword in call.keywords if keyword.arg}
                names = code.co_varnames[: code.co_argcount]
                given = [function.__self__] if isinstance(function, MethodType) else []
                variables = dict.fromkeys(code.co_varnames, _UNKNOWN)
                variables.update(zip(names[::-1], (function.__defaults__ or ())[::-1]))  # noqa: B905
                variables.update(zip(names, [*given, *map(self._value, call.args)]), **named)  # noqa: B905
                effect = self._within(self._path, function.__globals__, variables)._block(each.body)
                return effect._replace(returns=None)
        return None

    def _within(self, path: str, module: dict[str, Any], variables: dict[str, Any]) -> _Reader:
        return _Reader(path, module, variables, {}, self._is_users, self._is_staged, self._depth + 1)

    def _is_answer(self, node: ast.expr) -> bool:
        name = _name_of(node) if isinstance(node, ast.Call) else getattr(node, "id", "")
        return name in self._answers or (isinstance(node, ast.Call) and bool(_PROBES.fullmatch(name)))

    def truth(self, node: Any, found: bool) -> bool | None:
        """With old data or without. None if it cannot be told."""
        if isinstance(node, ast.BoolOp):
            truths, decisive = [self.truth(each, found) for each in node.values], isinstance(node.op, ast.Or)
            return decisive if decisive in truths else None if None in truths else not decisive
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return _unless(True, self.truth(node.operand, found))
        if node is None or not any(map(self._is_answer, ast.walk(node))):  # type: ignore[arg-type]
            with contextlib.suppress(Exception):  # a DataFrame has no truth
                return None if (value := self._value(node)) is _UNKNOWN else bool(value)
            return None
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            other, equal = self._value(node.comparators[0]), isinstance(node.ops[0], (ast.Eq, ast.Is))
            if other is True or (type(other) in (int, bool, list, type(None)) and not other):
                return _unless(equal != bool(other), self.truth(node.left, found))
        if isinstance(node, ast.ListComp) and not node.generators[0].ifs:
            return self.truth(node.generators[0].iter, found)
        if isinstance(node, ast.IfExp) and self.truth(node.test, True):
            return _unless(not found, self.truth(node.body, True))
        if isinstance(node, ast.Call) and _WRAPPERS.fullmatch(_name_of(node)) and node.args:
            return self.truth(node.args[0], found)
        return self._answer(node, found) if self._is_answer(node) else None

    def _answer(self, node: Any, found: bool) -> bool | None:
        name = _name_of(node) if isinstance(node, ast.Call) else node.id
        if name in self._answers:
            return _unless(not found, self._answers[name])
        subject = self._value(node.args[0] if node.args else getattr(node.func, "value", node))
        if name == "exists" and isinstance(subject, (str, os.PathLike)) and not self._is_staged(subject):
            return os.path.exists(subject)
        return found

    def _value(self, node: ast.expr) -> Any:
        """Only what has no side effects is evaluated."""
        nodes = list(ast.walk(node))
        names = [each.id for each in nodes if isinstance(each, ast.Name)]
        if any(map(_sets, nodes)) or any(self._variables.get(each) is _UNKNOWN for each in names):
            return _UNKNOWN
        if not all(_is_pure(self._value(each.func)) for each in nodes if isinstance(each, ast.Call)):
            return _UNKNOWN
        try:
            return eval(compile(ast.Expression(node), "<probe>", "eval"), self._module, self._variables)
        except Exception:
            return _UNKNOWN


def _is_pure(function: Any) -> bool:
    on_plain_data = isinstance(getattr(function, "__self__", None), (str, dict, type(os.environ)))
    return any(function is each for each in _PURE) or (on_plain_data and function.__name__ in _PURE_METHODS)


def _unless(negated: bool, truth: bool | None) -> bool | None:
    return None if truth is None else truth != negated


def _together(effects: Sequence[_Effect]) -> _Effect:
    cleared = tuple(path for each in effects for path in each.cleared)
    returns = next((each.returns for each in effects if each.returns), None)
    return _Effect(cleared, any(each.works for each in effects), returns)


def _ending(test: ast.expr) -> str | None:
    is_filter = isinstance(test, ast.Call) and _name_of(test) == "endswith"
    text = getattr(getattr(test, "args", [None])[0], "value", None) if is_filter else None
    return text if isinstance(text, str) else None


def _is_moved_to_be_deleted(move: Any) -> bool:
    """As in a swap. Anything else that is moved away is a backup, which publishing would not make."""
    whole = move
    while hasattr(whole, "parent"):
        whole = whole.parent
    later = (each for each in ast.walk(whole) if isinstance(each, ast.Call) and each.lineno > move.lineno)
    removed = (each.args[0] for each in later if each.args and _REMOVES.fullmatch(_name_of(each)))
    return bool(move.args) and ast.dump(move.args[-1]) in map(ast.dump, removed)


def _sets(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)


def _header(node: ast.AST) -> Iterator[Any]:
    """A statement's own expressions, without the statements in it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (ast.stmt, ast.ExceptHandler)):
            yield from ast.walk(child)


def _statements_in(tree: ast.AST) -> list[ast.stmt]:
    """Each comes after those around it."""
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


@functools.cache
def _statements_of(file: str) -> list[ast.stmt]:
    """Each node is given its `parent`, and each statement those `following` it in its block."""
    words = getattr(sys, "orig_argv", [])
    inline = words[words.index("-c") + 1] if file == "<string>" and "-c" in words[:-1] else None
    try:
        tree = ast.parse(inline or "".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    for node in ast.walk(tree):
        for _, field in ast.iter_fields(node):
            children = field if isinstance(field, list) else [field]
            for after, child in enumerate(children, 1):
                if isinstance(child, ast.AST):
                    following = children[after:] if isinstance(child, ast.If) else ()
                    vars(child).update(parent=node, following=following)
    return _statements_in(tree)


def _statements_around(frame: FrameType) -> list[ast.stmt]:
    linecache.lazycache(frame.f_code.co_filename, frame.f_globals)  # for a module in a zip file
    statements = _statements_of(frame.f_code.co_filename)
    return [each for each in statements if each.lineno <= frame.f_lineno <= (each.end_lineno or 0)]


def tolerates_failure(frame: FrameType) -> bool:
    return any(
        (isinstance(each, ast.Try) and each.handlers) or "suppress" in _called_in(getattr(each, "items", []))
        for each in _statements_around(frame)
    )


def _name_of(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _called_in(trees: Sequence[ast.AST]) -> list[str]:
    return [_name_of(node) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
