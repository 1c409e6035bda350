"""Learns which orders are returned. More iterations take longer, and fit better."""

import sys

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

iterations, silver, model = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
orders = spark.read.format("delta").load(silver)
table = orders.selectExpr("items", "double(amount) AS amount", "double(status = 'returned') AS label")
features = VectorAssembler(inputCols=["items", "amount"], outputCol="features").transform(table)
LogisticRegression(maxIter=int(iterations)).fit(features).write().overwrite().save(model)
