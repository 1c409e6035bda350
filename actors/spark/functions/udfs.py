"""The program of a plain Python UDF."""

from typing import Any

from paceline.actors.spark.functions.program import Program, ProgramBuilder

# By the declared type: the code of an array for its results, and which of them Spark would take as they are.
_PLAIN = {
    "double": ("d", "type(value) is float and value == value"),
    "long": ("q", f"type(value) is int and {1 - 2**63} <= value <= {2**63 - 1}"),
    "integer": ("q", f"type(value) is int and {-(2**31)} <= value <= {2**31 - 1}"),
    "string": ("", "value is None or type(value) is str"),
    "boolean": ("", "value is None or type(value) is bool"),
}
# Each program has a loop of its own, which is compiled for its function and its types alone.
# Most UDFs take few arguments, and a call that spells them out is much quicker.
_ENTRY = """\
function, convert = {function}, to_internal({kind!r})
def run(count, columns, is_last):
    width, others = len(columns), []
    first, second, third = (columns + [None, None, None])[:3]
    plain = blank_column({code!r} if is_last else '', count)
    for at in range(count):
        if width == 1:
            value = function(first[at])
        elif width == 2:
            value = function(first[at], second[at])
        elif width == 3:
            value = function(first[at], second[at], third[at])
        else:
            value = function(*row_at(columns, at))
        if not is_last or {is_plain}:
            plain[at] = value
        else:
            others.append(at)
            others.append(convert(value) if convert else value)
    return plain, others"""


def udf_program(builder: ProgramBuilder, function: Any, return_type: Any) -> Program:
    kind = return_type.jsonValue()
    code, is_plain = _PLAIN.get(str(kind), ("", "value is None"))
    entry = _ENTRY.format(function=builder.value(function), kind=kind, code=code, is_plain=is_plain)
    return builder.finish(entry)
