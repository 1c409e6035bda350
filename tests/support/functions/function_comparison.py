"""A script that writes what the corpus gives on Spark, as JSON. Arguments: OUTPUT ROWS."""

import datetime
import json
import sys
from operator import add

import function_corpus as corpus
from pyspark.sql import Row, SparkSession
from pyspark.sql.functions import udf

output, rows = sys.argv[1], int(sys.argv[2])
spark = SparkSession.builder.config("spark.sql.execution.pythonUDF.arrow.enabled", False).getOrCreate()
sc = spark.sparkContext
schema = ", ".join(f"{name} {kind}" for name, kind in corpus.COLUMNS.items())
usual = spark.createDataFrame(sc.parallelize(map(corpus.draw, range(rows)), 1), schema).localCheckpoint()
unusual = [corpus.draw(seed, True) for seed in range(12)]
unusual = spark.createDataFrame(sc.parallelize(unusual, 6), schema).localCheckpoint()
found = {}


def record(name, compute):
    """With the notes of this case's own tasks, which the log would add to those of the others."""
    hooks = sys.modules.get("paceline.actors.spark.functions.hooks")
    functions = hooks and sys.modules["pyspark.sql.udf"]._wrap_function.func.__self__
    before = functions and functions.notes()
    try:
        values = [repr(each) for each in compute()]
    except Exception as error:
        values = [type(error).__name__]
    found[name] = {
        "values": values,
        "notes": sorted(set(functions.notes()) - set(before)) if functions else [],
    }


for name, (columns, kind, function) in corpus.udf_cases().items():
    column = udf(function, kind)(*columns)
    record(name, usual.select(column.alias("result")).collect)
    if {"real", "text", "digits", "day", "scores", "person"} & set(columns):
        record(f"unusual {name}", unusual.select(column.alias("result")).collect)

double, label = udf(lambda n: n and n * 2, "bigint"), udf(lambda n: f"<{n}>")
spark.udf.register("halve", lambda a, b=0: (a or 0) // 2 + (b or 0), "bigint")
usual.createTempView("usual")
record("chained", usual.select(label(double("count")), double("tiny")).where(double("short") > 0).collect)
month, named = udf(lambda d: d and d.replace(day=1), "date"), udf(lambda n: {"n": n}, "struct<n:int>")
record("chained unconverted", usual.select(label(month("day")), label(named("short"))).collect)
edges = [
    0,
    -1,
    2**31,
    -(2**31),
    -(2**31) - 1,
    2**63 - 1,
    -(2**63),
    2**70 >> 69,
    0.5,
    -0.0,
    True,
    "",
    "é😀",
    None,
]
numbered = spark.range(0, 3000, 1, 1).selectExpr("id", "IF(id = 2000, NULL, id / 2) AS half")
mixed_results = [
    udf(lambda n, half: edges[n % len(edges)] if half else n * 2**64 // 2**64, kind)("id", "half")
    for kind in ("int", "bigint", "double", "boolean", "float")
]
record("mixed results", numbered.select(mixed_results).collect)
wide = udf(lambda *values: str(values))
record(
    "many arguments", usual.select(wide(*usual.columns[:3]), wide(*usual.columns[:3], "word", "day")).collect
)
record("registered", spark.sql("SELECT halve(count), halve(tiny, short) FROM usual ORDER BY 1, 2").collect)
record("no arguments", usual.select(udf(lambda: 7, "int")()).collect)
record("aggregated", usual.groupBy(label("flag")).agg({"tiny": "sum"}).orderBy("sum(tiny)").collect)

drawn = list(map(corpus.draw, range(rows)))
keys = [*(each[at] for each in drawn for at in (0, 3, 4, 6, 7, 10)), 2**70, -(2**64), b"ab", 2**61 - 1, "😀"]
keys += [each[3:5] + each[7:8] for each in drawn] + [(), Row(a=1, b="x"), 1.0, 0.5]
pairs = sc.parallelize([(key, at) for at, key in enumerate(keys)], 3)
items = sc.parallelize([(*each[:-1], datetime.datetime(2020, 2, 29, 1, 2, 3, 4)) for each in drawn], 2)
texts = items.map(lambda each: each[7] or "")
weights = sc.broadcast({"a": 2.5})


def first_two(split, values):
    for at, value in enumerate(values):
        if at < 2:
            yield split, value


RDDS = {
    "identity": items.map(lambda each: each),
    "partitions": pairs.partitionBy(7).glom(),
    "reduceByKey": pairs.reduceByKey(add, 5).glom(),
    "word count": texts.flatMap(lambda s: s.split()).filter(bool).map(lambda w: (w, 1)).reduceByKey(add),
    "distinct": texts.flatMap(list).distinct(3),
    "aggregateByKey": pairs.aggregateByKey([], lambda held, n: [*held, n], add, 2).mapValues(len),
    "foldByKey": pairs.map(lambda kv: (kv[1] % 3, kv[1] / 7)).foldByKey(0.0, add),
    "flatMapValues": texts.keyBy(len).flatMapValues(lambda s: s[:2]).values(),
    "with index": texts.mapPartitionsWithIndex(first_two).zipWithIndex(),
    "repartition": texts.map(str.upper).repartition(3).glom(),
    "broadcast": texts.map(lambda s: sum(weights.value.get(c, 1) for c in s)),
    "rows": usual.rdd.map(lambda row: Row(name=row.text, rest=row, year=row.day and row.day.year)),
    "cached": texts.map(len).cache().map(lambda n: n + 1).union(sc.range(5).map(lambda n: n * n)),
}
for name, rdd in RDDS.items():
    record(f"rdd {name}", rdd.collect)
sizes = texts.map(len)
record("rdd actions", lambda: [sizes.count(), sizes.sum(), sizes.max(), sizes.take(3), sizes.fold(0, add)])
record("rdd counts", lambda: [sizes.countByValue(), sizes.aggregate((0, 0), lambda a, n: (a[0] + n, 1), max)])
mixed = sc.parallelize([(text, 1) for text in ["a", "b", "a", *corpus.UNUSUAL_TEXTS, "a", "b"]], 6)
record("unusual shuffle", mixed.reduceByKey(add, 3).glom().collect)
record("unusual sharing", sc.parallelize([[0]] * 4, 1).map(lambda v: (v.append(1), len(v))).collect)
with open(output, "w") as file:
    json.dump(found, file)
