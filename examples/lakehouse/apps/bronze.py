"""Loads one day's file as it is. Loading a day again replaces that day's rows."""

import sys
from datetime import date

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

SCHEMA = """order_id string, order_day date, region string, items int, amount decimal(10, 2),
    status string, updated date"""

day, source, bronze = date.fromisoformat(sys.argv[1]), sys.argv[2], sys.argv[3]
spark = SparkSession.builder.getOrCreate()
events = spark.read.csv(source, SCHEMA, header=True, mode="FAILFAST").withColumn("day", F.lit(day))
writer = events.write.format("delta").partitionBy("day")
writer.mode("overwrite").option("replaceWhere", f"day = '{day}'").save(bronze)
