"""Put the rows of two tables together.

Usage: spark-submit combine.py FIRST SECOND OUT
"""

import sys

from pyspark.sql import SparkSession

first_path, second_path, combined_path = sys.argv[1:]
spark = SparkSession.builder.appName("combine").getOrCreate()

spark.read.parquet(first_path).unionByName(spark.read.parquet(second_path)).write.parquet(combined_path)
spark.stop()
