"""The program of a plain Python UDF."""

from typing import Any

from paceline.actors.spark.functions.program import Program, ProgramBuilder

# Most UDFs take few arguments, and a call that spells them out is much quicker.
_ENTRY = """\
function, convert = {function}, to_internal({kind})
def run(values, count):
    width = len(values) // count
    if width == 1:
        results = [function(value) for value in values]
    elif width == 2:
        results = [function(values[at], values[at + 1]) for at in range(0, 2 * count, 2)]
    else:
        results = [function(*values[at * width : (at + 1) * width]) for at in range(count)]
    return [convert(each) for each in results] if convert else results"""


def udf_program(builder: ProgramBuilder, function: Any, return_type: Any) -> Program:
    return builder.finish(_ENTRY.format(function=builder.value(function), kind=repr(return_type.jsonValue())))
