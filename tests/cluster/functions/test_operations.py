"""Each operation on GraalPy against CPython, at the edges of its values. It needs a JVM, and no Spark."""

import ast
import inspect
import itertools
import os
import re
import subprocess
from pathlib import Path

import operations
import pytest
from functions_kit import CORPUS, require_graalpy
from jar_kit import SPARK_JARS

from paceline.actors.spark.functions import artefacts
from paceline.actors.spark.functions.captured import CapturedData
from paceline.actors.spark.functions.program import ProgramBuilder
from paceline.actors.spark.functions.runtime import guest_source
from paceline.actors.spark.java_sources import SOURCES

KIND = re.compile(rf"(?<![\w'%])[{''.join(operations.KINDS)}](?![\w'])")
# GraalPy holds a small integer from a tape in 64 bits and a written one in 32, with other code for each.
GUEST = """
use_libm(LIBM)
import itertools
inf = float("inf")
def check(build, data, kinds):
    function = load_program(build, *data)
    for values in (FROM_TAPE, WRITTEN):
        pools = [values[kind] for kind in kinds]
        print(";".join(outcome(function, each, check_handled) for each in itertools.product(*pools)))
"""


def exact(value):
    if isinstance(value, list | tuple):
        return ("[" if isinstance(value, list) else "(") + ",".join(map(exact, value)) + ")"
    if isinstance(value, dict):
        return "{" + exact(list(value.items()))
    return value.hex() if isinstance(value, float) else ascii(value).replace(";", "\\x3b")


def outcome(function, values, check_handled):
    """A "?" means that CPython would take over."""
    try:
        try:
            return exact(function(*values))
        except Exception as error:
            check_handled(error)
            return "!" + type(error).__name__
    except BaseException:
        return "?"


def functions_in(folder, expressions):
    lines = []
    for expression in expressions:
        names = iter("abcdefg")
        body = KIND.sub(lambda _, names=names: f"_{next(names)}", expression)
        parameters = ", ".join(f"_{each}" for each in "abcdefg"[: len(KIND.findall(expression))])
        lines.append(f"lambda {parameters}: ({body}),")
    (path := folder / "expressions.py").write_text(
        operations.IMPORTS + "ALL = [\n" + "\n".join(lines) + "\n]"
    )
    namespace = {"__name__": "__main__"}
    exec(compile(path.read_text(), str(path), "exec"), namespace)
    return namespace["ALL"]


def on_graalpy(folder, lines):
    (folder / "cases.py").write_text("\n".join(lines))
    jars = f"{artefacts.folder_in(os.environ)}/*"
    sources = [CORPUS / "RunGuest.java", SOURCES / "functions/Libm.java"]
    subprocess.run(["javac", "-proc:none", "-cp", f"{jars}:{SPARK_JARS}", "-d", folder, *sources], check=True)
    java = [
        "java",
        "-XX:+UseSerialGC",
        "-Dpolyglot.engine.WarnInterpreterOnly=false",
        "-cp",
        f"{folder}:{jars}",
    ]
    with (folder / "outcomes").open("w") as output:
        subprocess.run([*java, "RunGuest", folder / "cases.py"], check=True, stdout=output, timeout=300)
    return iter(Path(output.name).read_text().splitlines())


@pytest.mark.slow
def test_each_operation_gives_cpythons_result_or_hands_over(tmp_path):
    require_graalpy()
    expressions = operations.EXPRESSIONS
    functions, values = functions_in(tmp_path, expressions), CapturedData()
    values.add(operations.KINDS, "the values")
    lines = [
        guest_source(),
        GUEST,
        *(ast.unparse(ast.parse(inspect.getsource(each))) for each in (exact, outcome)),
    ]
    lines += [f"FROM_TAPE, = read_tape({values.tape()!a})", f"WRITTEN = {operations.KINDS!a}"]
    for expression, function in zip(expressions, functions, strict=True):
        builder = ProgramBuilder()
        program = builder.finish(f"run = {builder.value(function)}")
        lines.append(f"{program.source}check(build, {program.data!a}, {KIND.findall(expression)})")
    found, differences, compared = on_graalpy(tmp_path, lines), [], 0
    for expression, function in zip(expressions, functions, strict=True):
        cases = list(itertools.product(*map(operations.KINDS.get, KIND.findall(expression))))
        expected = [outcome(function, each, lambda _: None) for each in cases]
        given = [*next(found).split(";"), *next(found).split(";")]
        wrong = [
            each for each in zip(cases * 2, expected * 2, given, strict=True) if each[2] not in (each[1], "?")
        ]
        if expression in operations.NEAR_MISSES:
            wrong = [each for each in wrong if not re.search(r"0x1\.0+p\+[56]3", exact(each[0]))]
        compared += len(given) - given.count("?")
        differences += (
            [f"{expression}: {len(wrong)}, such as {wrong[:: len(wrong) // 3 + 1]!a:.420}"] if wrong else []
        )
    print(f"{len(expressions)} operations, {compared} results.")
    assert not differences, "\n".join(differences)
    assert compared > 100 * len(expressions)
