"""Keeps the latest state of each order. The newer event wins, so days may come in any order."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

day, bronze, silver = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
events = spark.read.format("delta").load(bronze).where(F.col("day") == day).drop("day")
events.write.format("delta").mode("ignore").save(silver)
events.createOrReplaceTempView("events")
spark.sql(f"""
    MERGE INTO delta.`{silver}` AS orders USING events ON orders.order_id = events.order_id
    WHEN MATCHED AND events.updated >= orders.updated THEN UPDATE SET *
    WHEN NOT MATCHED THEN INSERT *
""")
