"""A session that stays warm rehearses common work before its first run."""

import contextlib
import operator
import tempfile
from pathlib import Path
from typing import Any

from paceline.actors.spark.workspace import VARIABLE, Workspace

_TAKES = 2


def rehearse(spark: Any, *, with_files: bool, with_mllib: bool) -> None:
    """Has the JVMs load and compile what most scripts need, so that the first run does not pay for it."""
    sc = spark.sparkContext
    with tempfile.TemporaryDirectory(dir=sc._temp_dir) as folder:
        log = str(Path(folder, "log"))
        workspace = Workspace("rehearsal", folder, folder, log, (folder,), shipped=not with_files)
        workspace.lease.touch()
        sc.environment[VARIABLE] = workspace.encode()
        for take in range(_TAKES):
            frame = spark.range(1000).selectExpr("string(id % 7) AS value")
            if with_files:
                place = Path(folder, str(take)).as_uri()
                frame.write.parquet(f"{place}/parquet")
                spark.read.parquet(f"{place}/parquet").write.text(f"{place}/text")
                sc.textFile(f"{place}/text").count()
                frame = spark.read.text(f"{place}/text")
            frame.groupBy("value").count().collect()
            frame.rdd.map(lambda row: (row[0], 1)).reduceByKey(operator.add).cache().collectAsMap()
        if with_mllib:
            with contextlib.suppress(Exception):  # as where executors lack NumPy: a script will say so
                _fit(sc)
        for cached in sc._jsc.getPersistentRDDs().values():
            cached.unpersist()


def _fit(sc: Any) -> None:
    """This one goes through both of MLlib's interfaces, its optimisers and its linear algebra."""
    from pyspark.mllib.classification import LogisticRegressionWithLBFGS
    from pyspark.mllib.regression import LabeledPoint

    points = sc.parallelize([LabeledPoint(n % 2, [n, n % 3]) for n in range(10)], 2)
    LogisticRegressionWithLBFGS.train(points, iterations=3)
