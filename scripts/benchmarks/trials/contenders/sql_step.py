"""Writes the result of a query as Parquet. Arguments: QUERY OUTPUT [VIEW INPUT]..."""

import sys

from pyspark.sql import SparkSession

query, output, *inputs = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
for view, path in zip(inputs[::2], inputs[1::2], strict=True):
    spark.read.parquet(path).createOrReplaceTempView(view)
spark.sql(query).write.parquet(output)
spark.stop()
