"""A `.sql` file as an application. Its inputs are the views i1, i2...; its outputs the views o1, o2..."""

import re
from collections.abc import Iterator
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from paceline import app
from paceline.actors.spark.script.memory import has_view
from paceline.dsl.pipeline import Application
from paceline.dsl.sql import COMMENT, QUOTED, literal, with_escapes

_TOKEN = re.compile(f"{QUOTED}|{COMMENT}|;", re.DOTALL)
_QUERY = re.compile(r"(select|with|values|table|from)\b|\(", re.IGNORECASE)
_WRITE = re.compile(
    r"""\b(?:(?:insert|merge)\s+(?:into|overwrite)(?:\s+table)?|into\s+table|^update|^delete\s+from
    |^(?:create|replace|truncate)\s+(?:or\s+replace\s+)?(?:external\s+)?table(?:\s+if\s+not\s+exists)?)
    \s+((?:[\w.]|`[^`]*`)+)""",
    re.IGNORECASE | re.VERBOSE,
)


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement, with the line on which it starts."""
    ends = [match.start() for match in _TOKEN.finditer(text) if match[0] == ";"]
    for start, end in zip([0, *(end + 1 for end in ends)], [*ends, len(text)], strict=True):
        lead = re.match(rf"(?:\s+|{COMMENT})*", text[start:end], re.DOTALL)
        assert lead
        if statement := text[start + lead.end() : end].strip():
            yield text.count("\n", 0, start + lead.end()) + 1, statement


def writes(text: str) -> list[tuple[str, str]]:
    """Each statement that writes, with the last part of its target's name."""
    found = ((_WRITE.search(_code_of(statement)), statement) for _, statement in statements(text))
    return [(_last_part(match[1]), statement) for match, statement in found if match]


def _last_part(table: str) -> str:
    return table.replace("`", "").rpartition(".")[2].lower()


def _code_of(text: str) -> str:
    """Without its comments and strings."""
    return _TOKEN.sub(lambda token: token[0] if token[0].startswith("`") else " ", text)


def run_sql(application: Application, text: str, outputs: tuple[str, ...]) -> str | None:
    """Why it failed, or None."""
    spark = SparkSession.builder.getOrCreate()
    doing = "reading its inputs"
    try:
        code = _code_of(text)
        for port in range(1, len(application.by_input_port(application.inputs)) + 1):
            if re.search(rf"\bi{port}\b", code, re.IGNORECASE):
                _as_frame(app.read(port), port).createOrReplaceTempView(f"i{port}")
        result = None
        for line, statement in statements(text):
            doing = f"the statement at line {line}"
            # Asked each time, since a statement may set it.
            reads_escapes = (
                str(spark.conf.get("spark.sql.parser.escapedStringLiterals")).strip().lower() == "false"
            )
            frame = spark.sql(with_escapes(statement) if reads_escapes else statement)
            result = frame if _QUERY.match(statement) and frame.columns else None
        doing = "writing its outputs"
        _write_outputs(spark, application, result, text, outputs)
    except (PySparkException, Py4JJavaError, TypeError, LookupError, ValueError) as error:
        return f"{application.path} failed in {doing}: {error}"
    return None


def _as_frame(data: Any, port: int) -> Any:
    if not hasattr(data, "createOrReplaceTempView"):
        raise TypeError(f"input {port} is an RDD, and SQL needs a DataFrame")
    return data


def _write_outputs(
    spark: Any, application: Application, result: Any, text: str, places: tuple[str, ...]
) -> None:
    """A last query stands for the one output that the file has neither made a view of, nor written itself."""
    writing = writes(text)
    unwritten = {}
    for port, (output, place) in enumerate(zip(application.outputs, places, strict=True), 1):
        if output.kind == "memory":
            written = has_view(spark, place)
        elif output.kind == "table":
            written = any(target == _last_part(place) for target, _ in writing)
        else:
            written = any(place in statement or literal(place) in statement for _, statement in writing)
        if has_view(spark, f"o{port}"):
            app.write(port, spark.table(f"o{port}"))
        elif not written:
            unwritten[port] = output
    # A statement may have written the table under a name that is not recognised here.
    unsure = bool(writing) and any(output.kind == "table" for output in unwritten.values())
    if result is not None and len(unwritten) == 1 and not unsure:
        app.write(min(unwritten), result)
    elif unwritten:
        port = min(unwritten)
        raise LookupError(
            f"nothing is written to output {port}: make a view named o{port}, or write {{o{port}}}"
        )
    elif result is not None:
        result.show(truncate=False)
