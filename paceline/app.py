"""For scripts that want more than files: memory ports, early outputs, rounds, progress and metrics.

    from paceline import app

Ports count from 1. Under plain spark-submit the same script runs with paths from its arguments: first
`PACELINE_NI` inputs, then the outputs. This module imports neither Ray nor, until it is needed, Spark.
"""

import contextlib
import itertools
import json
import math
import os
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from paceline.system.clock import instant as _instant

__all__ = ["progress", "publish", "quality", "read", "report", "rounds", "time_left", "write"]

if TYPE_CHECKING:
    quality: Any

_VARIABLE = "PACELINE_APP"
_RDD_COLUMN = "paceline_pickled_element"
_TABLE_MARKERS = {"delta": "_delta_log", "iceberg": "metadata/version-hint.text", "hudi": ".hoodie"}
_ROUNDS_REMEMBERED = 3
_ROUND_MARGIN = 1.25
_FRACTION_DIGITS = 3


def read(n: int) -> Any:
    """Input `n`: the DataFrame or RDD that was written, or a table, also one at a path, or Parquet files."""
    runtime = _current()
    ports = runtime.input(n)
    parts = [_read(runtime, port) for port in ports]
    while len(parts) > 1:  # a gathered input
        last = parts.pop()
        parts[-1] = parts[-1].unionByName(last) if _is_frame(last) else parts[-1].union(last)
    return parts[0]


def write(n: int, data: Any) -> None:
    """Computes a DataFrame or an RDD into output `n`: Spark's memory, a table, or Parquet files."""
    from pyspark import RDD

    if not (_is_frame(data) or isinstance(data, RDD)):
        raise TypeError(f"app.write takes a Spark DataFrame or an RDD, not a {type(data).__name__}")
    runtime = _current()
    port = runtime.output(n)
    if port.kind == "memory":
        runtime.hold(n, data)
        return
    if port.update:
        raise ValueError(
            f'output {n} is an "update", and a bare result does not say which part of it to change: write to '
            f"{{o{n}}} with MERGE, INSERT OVERWRITE ... PARTITION or a DataFrame's own writer"
        )
    if not _is_frame(data):
        data = _spark().createDataFrame(data.map(_pickled_row()), f"{_RDD_COLUMN} binary")
    if port.kind == "table":
        data.write.mode("append" if port.append else "overwrite").saveAsTable(port.location)
    elif port.append:
        data.write.mode("append").format(_format_at(port.location)).save(port.location)
    else:
        data.write.parquet(port.location)


def publish(n: int) -> None:
    """Output `n` is complete: its consumers may start while this application goes on."""
    runtime = _current()
    runtime.output(n)
    runtime.publish(n)


def rounds(floor: int = 1, ceiling: int | None = None) -> Iterator[int]:
    """Yields 0, 1, 2... while another round fits the time allowed: from `floor` to `ceiling` times.

    With no deadline that is `ceiling` times, or else `floor`.
    """
    if floor < 0 or (ceiling is not None and ceiling < floor):
        raise ValueError(f"app.rounds needs 0 <= floor <= ceiling, not floor={floor}, ceiling={ceiling}")
    return _rounds(_current(), floor, ceiling)


def time_left() -> float | None:
    """Seconds that this application may still work before it must begin to end. None with no deadline."""
    return _current().time_left()


def progress(fraction: float) -> None:
    """This much of the work is done, from 0 to 1. Cheap enough to call in any loop."""
    global _last_fraction
    rounded = round(float(fraction), _FRACTION_DIGITS)
    if not 0 <= rounded <= 1:
        raise ValueError(f"app.progress takes a fraction from 0 to 1, not {fraction!r}")
    if rounded != _last_fraction:
        _last_fraction = rounded
        _current().progress(rounded)


def report(**metrics: float) -> None:
    """Records numbers in the result and the history. A later value of a name replaces the earlier."""
    numbers = {name: float(value) for name, value in metrics.items()}
    if wrong := [name for name, value in numbers.items() if not math.isfinite(value)]:
        raise ValueError(f"app.report takes finite numbers, and {', '.join(wrong)} is not")
    _current().note(metrics=numbers)


if not TYPE_CHECKING:

    def __getattr__(name):
        """`quality` is the setting of the level that was chosen; None where there are no levels."""
        if name == "quality":
            return _current().quality
        raise AttributeError(f"module 'paceline.app' has no attribute {name!r}")


def _rounds(runtime: "_Runtime", floor: int, ceiling: int | None) -> Iterator[int]:
    costs: list[float] = []
    try:
        for done in itertools.count() if ceiling is None else range(ceiling):
            if done >= floor:
                left = runtime.time_left()
                if (ceiling is None) if left is None else left <= _next_cost(costs):
                    break
            began = _instant()
            yield done
            costs.append(_instant() - began)
    finally:
        runtime.note(extra_seconds=sum(costs[floor:]), rounds_ended=_instant())


def _next_cost(costs: Sequence[float]) -> float:
    """The first round pays for warming up, so it counts only while it is the only one."""
    return max((costs[1:] or costs)[-_ROUNDS_REMEMBERED:], default=0.0) * _ROUND_MARGIN


def _read(runtime: "_Runtime", port: "_Port") -> Any:
    if port.kind == "memory":
        return runtime.load(port.location)
    if port.kind == "table":
        frame = _spark().table(port.location)
    else:
        frame = _spark().read.format(_format_at(port.location)).load(port.location)
    return frame.rdd.map(lambda row: pickle.loads(row[0])) if frame.columns == [_RDD_COLUMN] else frame


def _format_at(location: str) -> str:
    """Read as plain Parquet, a table with a log would give its deleted rows too."""
    spark = _spark()
    path = spark._jvm.org.apache.hadoop.fs.Path
    files = path(location).getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
    found = (name for name, marker in _TABLE_MARKERS.items() if files.exists(path(location, marker)))
    return next(found, "parquet")


def _pickled_row() -> Any:
    """A nested function travels by value, so the executors need not have Paceline."""
    from pyspark.serializers import CloudPickleSerializer

    serializer: Any = CloudPickleSerializer()
    return lambda element: (bytearray(serializer.dumps(element)),)


def _spark() -> Any:
    from pyspark.sql import SparkSession

    return SparkSession.builder.getOrCreate()


def _is_frame(data: object) -> bool:
    from pyspark.sql import DataFrame

    return isinstance(data, DataFrame)


@dataclass(frozen=True)
class _Port:
    location: str
    kind: str = "path"
    append: bool = False
    update: bool = False


class _Runtime:
    """What serves the calls above. As it stands it is for a process with no actor in it.

    An actor describes the attempt in `PACELINE_APP`; one that runs the script itself installs a subclass.
    """

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.quality = description.get("quality")
        self._inputs = [[_Port(**each) for each in gathered] for gathered in description["inputs"]]
        self._outputs = [_Port(**each) for each in description["outputs"]]
        self._notes: str | None = description.get("notes")
        self._progress: str | None = description.get("progress")
        self._stop_at: float | None = description.get("stop_at")

    def input(self, n: int) -> list[_Port]:
        return self._inputs[_index(n, "input", len(self._inputs))]

    def output(self, n: int) -> _Port:
        return self._outputs[_index(n, "output", len(self._outputs))]

    def load(self, name: str) -> Any:
        raise RuntimeError(f"mem:{name} can be read only in Paceline's shared Spark session")

    def hold(self, n: int, data: Any) -> None:
        raise RuntimeError(f"output {n} can be held only in Paceline's shared Spark session")

    def publish(self, n: int) -> None:
        """With no actor to tell, the output is published at the end like any other."""

    def time_left(self) -> float | None:
        return None if self._stop_at is None else max(0.0, self._stop_at - _instant())

    def progress(self, fraction: float) -> None:
        """One write of a fixed length replaces the last. No result depends on it."""
        if self._progress:
            with (
                contextlib.suppress(OSError),
                open(os.open(self._progress, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file,
            ):
                file.write(f"{fraction:8.{_FRACTION_DIGITS}f} {_instant():20.3f}")

    def note(self, **facts: object) -> None:
        if self._notes:
            with open(self._notes, "a") as notes:
                notes.write(json.dumps(facts) + "\n")


def _index(n: int, side: str, count: int) -> int:
    if not 1 <= n <= count:
        raise IndexError(f"there is no {side} {n}: this application has {count}, counted from 1")
    return n - 1


def _from_arguments() -> dict[str, Any]:
    count = int(os.environ.get("PACELINE_NI", "0"))
    ports = [{"location": argument} for argument in sys.argv[1:]]
    setting: Any = os.environ.get("PACELINE_QUALITY")
    with contextlib.suppress(TypeError, ValueError):
        setting = json.loads(setting)
    return {"inputs": [[port] for port in ports[:count]], "outputs": ports[count:], "quality": setting}


_installed: _Runtime | None = None
_last_fraction: float | None = None


def _current() -> _Runtime:
    described = os.environ.get(_VARIABLE)
    return _installed or _Runtime(json.loads(described) if described else _from_arguments())
