"""The program of a chain of RDD functions, which PySpark runs as one function of a partition.

The commonest links become one loop, so that the compiler sees the user's functions side by side.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyspark import rdd, serializers

from paceline.actors.spark.functions.program import (
    Program,
    ProgramBuilder,
    closure_of,
    is_pysparks,
    unwrapped,
)
from paceline.actors.spark.functions.refusal import Refusal

# What each does with `item`. The rest of the loop follows, within it if it ends in a colon.
_PER_ITEM = {
    "map": "item = {f}(item)",
    "filter": "if {f}(item):",
    "flatMap": "for item in {f}(item):",
}
_COMBINE = {"combineLocally": ("createCombiner", "mergeValue"), "_mergeCombiners": (None, "mergeCombiners")}
# PySpark would spill to disk some time after this.
_MOST_KEYS = 1_000_000
_MOST_NESTED = 12
_PICKLERS = (serializers.CloudPickleSerializer, serializers.CPickleSerializer)


@dataclass(frozen=True)
class Stage:
    """`output` is "pickles", "bytes" or "shuffle". `size` is the partitions of that, or a batch's length."""

    program: Program
    reads_text: bool
    output: str
    size: int


def links_of(function: Any) -> Iterator[Any]:
    if _name_of(function) == "PipelinedRDD.__init__.pipeline_func":
        inner = closure_of(function)
        yield from links_of(inner["prev_func"])
        yield from links_of(inner["func"])
    else:
        yield function


def stage_of(builder: ProgramBuilder, chain: Any, hash_seed: str | None) -> Stage:
    links = list(links_of(chain.func))
    source, target = chain._prev_jrdd_deserializer, chain._jrdd_deserializer
    reads_text = type(source) is serializers.UTF8Deserializer and source.use_unicode
    if chain.is_barrier or not (reads_text or _is_pickled(source)):
        raise Refusal("it runs in barrier mode" if chain.is_barrier else f"its input comes as {source}")
    if _name_of(links[-1]) == "RDD.partitionBy.add_shuffle_key":
        output, size = "shuffle", _partitions(closure_of(links.pop()), hash_seed)
    elif chain._bypass_serializer:
        output, size = "bytes", 0
    elif _is_pickled(target) and target.batchSize >= 0:
        output, size = "pickles", target.batchSize
    else:
        raise Refusal(f"its output goes as {target}")
    return Stage(builder.finish(_Entry(builder).of(links)), reads_text, output, size)


def _is_pickled(serializer: Any) -> bool:
    batched = (serializers.BatchedSerializer, serializers.AutoBatchedSerializer)
    return type(serializer) in batched and type(serializer.serializer) in _PICKLERS


def _partitions(shuffle: dict[str, Any], hash_seed: str | None) -> int:
    """A key must go where CPython would send it: PortableHash.java."""
    if shuffle["partitionFunc"] is not rdd.portable_hash:
        raise Refusal("it partitions by a function of its own, as a sort does")
    if (hash_seed, sys.hash_info.algorithm, sys.hash_info.cutoff) != ("0", "siphash13", 0):
        raise Refusal("this Python does not hash in the usual way")
    if type(shuffle["outputSerializer"]) not in _PICKLERS:
        raise Refusal(f"its output goes as {shuffle['outputSerializer']}")
    return int(shuffle.get("num_partitions") or shuffle["numPartitions"])


def _name_of(function: Any) -> str:
    return str(function.__qualname__).replace(".<locals>", "") if is_pysparks(function) else ""


class _Entry:
    def __init__(self, builder: ProgramBuilder) -> None:
        self._builder = builder
        self._lines: list[str] = []
        self._calls: list[str] = []
        self._loop: list[str] = []

    def of(self, links: list[Any]) -> str:
        for link in links:
            self._add(link)
        self._end_loop()
        return "\n".join([*self._lines, "def run(split, items):", *self._calls, "    return items"])

    def _add(self, link: Any) -> None:
        inner = closure_of(link)["f"] if _name_of(link) == "RDD.mapPartitions.func" else link
        _, method, name = _name_of(inner).split(".") if _name_of(inner).count(".") == 2 else ("", "", "")
        if method in _PER_ITEM and name == "func":
            if len(self._loop) == _MOST_NESTED:
                self._end_loop()
            self._loop.append(_PER_ITEM[method].format(f=self._named(unwrapped(closure_of(inner)["f"]))))
        elif method == "combineByKey" and name in _COMBINE:
            self._combine(closure_of(inner)["agg"], *_COMBINE[name])
        else:
            self._end_loop()
            self._calls.append(f"    items = {self._named(link)}(split, items)")

    def _named(self, function: Any) -> str:
        name = f"step_{len(self._lines)}"
        self._lines.append(f"{name} = {self._builder.value(function)}")
        return name

    def _combine(self, aggregator: Any, create: str | None, merge: str) -> None:
        first = f"{self._named(getattr(aggregator, create))}(value)" if create else "value"
        ending = [
            "key, value = item",
            "held = combined.get(key, combined)",
            "if held is not combined:",
            f"    combined[key] = {self._named(getattr(aggregator, merge))}(held, value)",
            f"elif len(combined) < {_MOST_KEYS}:",
            f"    combined[key] = {first}",
            "else:",
            "    raise HandOver('a partition has more than a million keys')",
        ]
        self._write_loop(["combined = {}"], ending, ["return combined.items()"])

    def _end_loop(self) -> None:
        if self._loop:
            self._write_loop([], ["yield item"], [])

    def _write_loop(self, before: list[str], ending: list[str], after: list[str]) -> None:
        name, body, indent = f"loop_{len(self._lines)}", [*before], ""
        for line in ("for item in items:", *self._loop):
            body.append(indent + line)
            indent += "    " * line.endswith(":")
        body += [*(indent + line for line in ending), *after]
        self._lines += [f"def {name}(items):", *(f"    {line}" for line in body)]
        self._calls.append(f"    items = {name}(items)")
        self._loop = []
