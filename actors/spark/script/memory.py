"""Memory ports: data that the driver JVM holds on to after its producer has gone.

A DataFrame is held as packed rows (PackedRows.java). It is a leaf of its consumers' plans,
so their UDFs are never fused with the producer's, yet it keeps its partitioning and its lineage.
"""

import base64
import os
import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyspark.rdd
from pyspark import RDD, Broadcast, StorageLevel
from pyspark.serializers import CloudPickleSerializer
from pyspark.sql import DataFrame, SparkSession

from paceline.actors.spark.host import extension, port_key, tenants_of
from paceline.dsl.pipeline import Output

_LEVELS = {
    "memory": StorageLevel.MEMORY_AND_DISK_DESER,
    "serialised": StorageLevel.MEMORY_AND_DISK,
    "disk": StorageLevel.DISK_ONLY,
}


class MemoryPorts:
    """One application's. Each port is also a temporary view of its own name."""

    def __init__(
        self,
        *,
        run: str,
        tag: str,
        owner: int,
        inputs: Sequence[str],
        outputs: Sequence[Output],
        scratch: str,
        passes: Mapping[str, int],
    ) -> None:
        self._run = run
        self._tag = tag
        self._owner = owner
        self._inputs = inputs
        self._outputs = {output.location: output for output in outputs if output.kind == "memory"}
        self._scratch = scratch
        self._passes = passes
        self._held: set[str] = set()
        self._keeps_lineage = True
        self._collects_views = True

    def install(self) -> None:
        # The JVM tells partitioners apart by their function's address. That means nothing in another
        # application, and forked interpreters give the same addresses to different functions.
        module: Any = pyspark.rdd
        own = int.from_bytes(os.urandom(8)) >> 1
        module.id = lambda value: 1 if value is pyspark.rdd.portable_hash else id(value) ^ own
        if self._outputs:
            # A lost partition is computed again, with the broadcasts that went into it.
            broadcast: Any = Broadcast
            broadcast.destroy = broadcast.unpersist

    def cut_lineage(self, *, with_copy: bool) -> None:
        """A lost partition is then read from a checkpoint, or with no copy fails its consumer."""
        self._keeps_lineage = False
        if with_copy:
            self._outputs = {name: replace(each, checkpoint=True) for name, each in self._outputs.items()}

    @contextmanager
    def ignoring_views(self) -> Iterator[None]:
        self._collects_views = False
        try:
            yield
        finally:
            self._collects_views = True

    def load(self, name: str, spark: Any = None) -> Any:
        spark = spark or SparkSession.builder.getOrCreate()
        sc = spark.sparkContext
        port = tenants_of(sc._gateway).ports().port(self._key(name))
        if port is None:
            raise LookupError(f"mem:{name} is no longer in the Spark session")
        if not (python_side := port.pythonSide()):
            return DataFrame(port.frame(spark._jsparkSession), spark)
        deserializer, partitioner = pickle.loads(base64.b64decode(python_side))
        # A union of one is the consumer's own to cache or unpersist.
        rdd = sc.union([RDD(port.data(), sc, deserializer)])
        rdd.partitioner = partitioner
        return rdd

    def hold(self, name: str, data: Any) -> None:
        output = self._outputs[name]
        sc = data.context if isinstance(data, RDD) else data.sparkSession.sparkContext
        level = sc._getJavaStorageLevel(_LEVELS[output.storage])
        if isinstance(data, RDD):
            held, blocks = data._jrdd, data._jrdd.rdd()
            dumps: Any = CloudPickleSerializer().dumps
            python_side = base64.b64encode(dumps((data._jrdd_deserializer, data.partitioner))).decode()
        else:
            (held, blocks), python_side = _packed(data), ""
        if not blocks.getStorageLevel().isValid():
            blocks.persist(level)
        ports = tenants_of(sc._gateway).ports()
        if output.checkpoint:
            ports.checkpoint(blocks, Path(self._scratch, "checkpoints").as_uri())
        elif not self._keeps_lineage:
            blocks.localCheckpoint()
        blocks.count()
        ports.hold(self._key(name), self._tag, self._owner, blocks, held, python_side)
        self._held.add(name)

    def _key(self, name: str) -> str:
        return port_key(self._run, name, self._passes.get(name, 1))

    def offer_views(self, spark: Any) -> None:
        for name in self._inputs:
            if isinstance(data := self.load(name, spark), DataFrame):
                data.createOrReplaceTempView(name)

    def collect_views(self) -> None:
        """Holds the outputs that the application has left as views."""
        spark: Any = SparkSession._instantiatedSession
        for name in self._outputs.keys() - self._held:
            if self._collects_views and spark and has_view(spark, name):
                self.hold(name, spark.table(name))

    def require(self, name: str) -> None:
        spark: Any = SparkSession._instantiatedSession
        if name not in self._held and spark and has_view(spark, name):
            self.hold(name, spark.table(name))
        if name not in self._held:
            raise LookupError(
                f"nothing was written to mem:{name}: use app.write, or make a view of that name"
            )


def has_view(spark: Any, name: str) -> bool:
    return bool(spark._jsparkSession.sessionState().catalog().getRawTempView(name).isDefined())


def _packed(frame: Any) -> tuple[Any, Any]:
    """The plan that reads the frame's rows back, and the RDD of blocks that they are packed in."""
    sc = frame.sparkSession.sparkContext
    ports = tenants_of(sc._gateway).ports()
    execution = ports.planAgain(frame._jdf)
    packer = extension(sc, "PackedRows", for_executors=True).instance()
    blocks = packer.pack(execution.toRdd())
    return ports.leaf(execution, packer.unpack(blocks, len(frame.columns))), blocks
