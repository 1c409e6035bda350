"""Makes this process's PySpark give each function that it sends to Spark a program for the JVM too."""

import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any, TypeVar

from pyspark import rdd
from pyspark.sql import SparkSession

from paceline.actors.spark.functions.log import FunctionLog
from paceline.actors.spark.functions.program import Program, ProgramBuilder, closure_of, is_pysparks
from paceline.actors.spark.functions.refusal import Refusal, trusted_characters
from paceline.actors.spark.functions.stages import stage_of
from paceline.actors.spark.functions.udfs import udf_program

Built = TypeVar("Built")


class JvmFunctions:
    """Unless it is `moving`, it only finds out which functions could move."""

    def __init__(self, *, moving: bool) -> None:
        self.log = FunctionLog()
        self._moving = moving
        self._contexts: list[tuple[Any, Any]] = []

    def install(self) -> None:
        udfs: Any = sys.modules["pyspark.sql.udf"]  # the package has a function of that name
        udfs._wrap_function = partial(self._wrap_udf, udfs._wrap_function)
        chains: Any = rdd.PipelinedRDD
        chains._jrdd = property(partial(self._java_rdd, chains._jrdd.fget))

    def notes(self) -> list[str]:
        """What the tasks and the planner have said so far."""
        return [line for _, each in self._contexts for line in each.notes().split("\n") if line]

    def report(self) -> None:
        self.log.add_notes(self.notes())
        if self._moving:
            for line in self.log.lines():
                print(f"paceline: {line}", file=sys.stderr)

    def _wrap_udf(self, usual: Callable[..., Any], sc: Any, function: Any, *return_type: Any) -> Any:
        wrapped = usual(sc, function, *return_type)
        owner = sys._getframe(1).f_locals.get("self")
        if not return_type or getattr(owner, "evalType", None) not in _plain_udf_kinds():
            return wrapped
        label = _label([function]) or "a UDF"
        session: Any = SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
        program = self._build(sc, label, lambda builder: udf_program(builder, function, *return_type))
        if program:
            self._functions(sc).moveUdf(session._jsparkSession, wrapped, self._send(sc, label, program))
        return wrapped

    def _java_rdd(self, usual: Callable[[Any], Any], chain: Any) -> Any:
        if chain._jrdd_val:
            return chain._jrdd_val
        sc, python_rdd = chain.ctx, usual(chain)
        label = _label([chain.func])
        seed = sc.environment.get("PYTHONHASHSEED")
        if stage := self._build(sc, label, lambda builder: stage_of(builder, chain, seed)):
            chain._jrdd_val = self._functions(sc).moveStage(
                python_rdd,
                chain._prev_jrdd.rdd(),
                chain.preservesPartitioning,
                self._send(sc, label, stage.program),
                stage.reads_text,
                stage.output,
                stage.size,
            )
        return chain._jrdd_val

    def _build(self, sc: Any, label: str, build: Callable[[ProgramBuilder], Built]) -> Built | None:
        try:
            if sc.profiler_collector:
                raise Refusal("a Python profiler is on")
            built = build(ProgramBuilder())
        except Refusal as reason:
            self.log.stays(label, str(reason))
            return None
        except Exception as error:  # CPython has the function, so the script need not fail
            self.log.stays(
                label, f"it could not be read: {traceback.format_exception_only(error)[-1].strip()}"
            )
            return None
        self.log.can_move(label)
        return built if self._moving else None

    def _send(self, sc: Any, label: str, program: Program) -> Any:
        *numbers, texts = program.data
        return self._functions(sc).program(
            label, program.source, *(each.encode("latin-1") for each in numbers), texts
        )

    def _functions(self, sc: Any) -> Any:
        if not self._contexts or self._contexts[-1][0] is not sc:
            self._contexts.append((sc, sc._jvm.paceline.Functions(sc._jsc, trusted_characters())))
        return self._contexts[-1][1]


def _plain_udf_kinds() -> tuple[int, ...]:
    kinds: Any = sys.modules["pyspark.sql.udf"].PythonEvalType
    return kinds.SQL_BATCHED_UDF, kinds.SQL_ARROW_BATCHED_UDF


def _label(values: list[Any]) -> str:
    """Names the user's functions among these, and within PySpark's wrappers of them. It may be empty."""
    names: dict[str, None] = {}
    seen = set()
    while values:
        value = values.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if is_pysparks(value):
            values += closure_of(value).values()
        elif type(value).__name__ == "Aggregator":
            values += vars(value).values()
        elif isinstance(value, FunctionType):
            code = value.__code__
            names[f"{code.co_name} ({os.path.basename(code.co_filename)}:{code.co_firstlineno})"] = None
    return ", ".join(names)
