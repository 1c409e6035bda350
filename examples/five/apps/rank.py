"""Rank the products by their takings, as one CSV file.

Usage: spark-submit rank.py TAKINGS OUT
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

takings_path, ranking_path = sys.argv[1:]
spark = SparkSession.builder.appName("rank").getOrCreate()

totals = spark.read.parquet(takings_path).groupBy("product").agg(F.sum("cents").alias("cents"))
ranking = totals.coalesce(1).sortWithinPartitions(F.desc("cents"), "product")
ranking.write.csv(ranking_path, header=True)
ranking.show()
spark.stop()
