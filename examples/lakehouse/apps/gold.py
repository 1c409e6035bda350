"""Revenue by day and region. A return comes within three days, so a night restates the last four."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

first, last, silver, gold = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
orders = spark.read.format("delta").load(silver).where(F.col("order_day").between(first, last))
kept = F.when(F.col("status") == "placed", F.col("amount")).otherwise(0)
totals = orders.groupBy("order_day", "region").agg(F.count("*").alias("orders"), F.sum(kept).alias("revenue"))
totals.write.format("delta").mode("ignore").save(gold)
totals.createOrReplaceTempView("totals")
spark.sql(f"""
    MERGE INTO delta.`{gold}` AS old USING totals
    ON old.order_day = totals.order_day AND old.region = totals.region
    WHEN MATCHED THEN UPDATE SET *
    WHEN NOT MATCHED THEN INSERT *
""")
