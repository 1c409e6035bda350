"""A `.sql` file as an application. Its inputs are the views i1, i2...; its outputs the views o1, o2..."""

import re
from collections.abc import Iterator
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from paceline import app
from paceline.actors.spark.memory import has_view
from paceline.dsl.graph import Application

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`"""
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_TOKEN = re.compile(f"{_QUOTED}|{_COMMENT}|;", re.DOTALL)
_QUERY = re.compile(r"(select|with|values|table|from)\b|\(", re.IGNORECASE)


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement, with the line on which it starts."""
    ends = [match.start() for match in _TOKEN.finditer(text) if match[0] == ";"]
    for start, end in zip([0, *(end + 1 for end in ends)], [*ends, len(text)], strict=True):
        lead = re.match(rf"(?:\s+|{_COMMENT})*", text[start:end], re.DOTALL)
        assert lead
        if statement := text[start + lead.end() : end].strip():
            yield text.count("\n", 0, start + lead.end()) + 1, statement


def run_sql(application: Application, text: str, outputs: tuple[str, ...]) -> str | None:
    """Why it failed, or None."""
    spark = SparkSession.builder.getOrCreate()
    doing = "reading its inputs"
    try:
        code = _TOKEN.sub(lambda token: token[0] if token[0].startswith("`") else " ", text)
        for port in range(1, len(application.by_input_port(application.inputs)) + 1):
            if re.search(rf"\bi{port}\b", code, re.IGNORECASE):
                _as_frame(app.read(port), port).createOrReplaceTempView(f"i{port}")
        result = None
        for line, statement in statements(text):
            doing = f"the statement at line {line}"
            frame = spark.sql(statement)
            result = frame if _QUERY.match(statement) and frame.columns else None
        doing = "writing its outputs"
        _write_outputs(spark, application, result, [place in text for place in outputs])
    except (PySparkException, Py4JJavaError, TypeError) as error:
        return f"{application.path} failed in {doing}: {error}"
    return None


def _as_frame(data: Any, port: int) -> Any:
    if not hasattr(data, "createOrReplaceTempView"):
        raise TypeError(f"input {port} is an RDD, and SQL needs a DataFrame")
    return data


def _write_outputs(spark: Any, application: Application, result: Any, named: list[bool]) -> None:
    """A last query stands for the one output that the file has neither made a view of, nor written itself."""
    open_ports = []
    for port, output in enumerate(application.outputs, 1):
        if has_view(spark, f"o{port}"):
            app.write(port, spark.table(f"o{port}"))
        elif not (has_view(spark, output.location) if output.kind == "memory" else named[port - 1]):
            open_ports.append(port)
    if result is not None and len(open_ports) == 1:
        app.write(open_ports[0], result)
    elif result is not None:
        result.show(truncate=False)
