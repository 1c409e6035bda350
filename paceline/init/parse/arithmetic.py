"""The shell's integer arithmetic."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    ast.Mod: lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_ASSIGNMENT = re.compile(r"\s*(?:(\w+)\s*([-+*/]?)=(?!=)(.+)|(\w+)([-+])\5|([-+])\6(\w+))\s*", re.DOTALL)


def calculate(expression: str, value_of: Callable[[str], str | None]) -> int | None:
    """None if a variable is not known, or the expression has more than sums, products and comparisons."""

    def evaluate(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name) if (value := value_of(name)) is not None:
                return int(value or "0", 0)  # A leading zero means octal, and is refused.
            case ast.UnaryOp(op, operand):
                return int(_OPERATORS[type(op)](evaluate(operand)))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return int(_OPERATORS[type(op)](evaluate(left), evaluate(right)))
        raise ValueError

    if re.search(r"\+\+|--", expression):
        return None
    try:
        decimal = re.sub(r"\b10#0*(?=[0-9])", "", expression).strip()
        return None if "#" in decimal else evaluate(ast.parse(decimal, mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError):
        return None


def as_assignment(expression: str) -> tuple[str, str] | None:
    """The variable and its new value, for `i = 1`, `i += 2`, `i++` and their kin."""
    if not (match := _ASSIGNMENT.fullmatch(expression)):
        return None
    if match[1]:
        return match[1], f"{match[1]} {match[2]} ({match[3]})" if match[2] else match[3]
    name = match[4] or match[7]
    return name, f"{name} {match[5] or match[6]} 1"
