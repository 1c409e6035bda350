"""A minute of ordinary Spark work: a join, a shuffle, a window, text functions and some Python."""

import time

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
began = time.monotonic()
spark.sql("""
    SELECT id, pmod(hash(id), 500000) AS customer, pmod(hash(id, 1), 1000) AS amount
    FROM range(0, 27000000, 1, 8)
""").createTempView("orders")
spark.range(500000).selectExpr("id AS customer", "sha2(string(id), 256) AS name").createTempView("customers")
totals = spark.sql("""
    SELECT left(name, 1) AS initial, sum(amount), sum(gap), max(md5(concat(name, id)))
    FROM (SELECT *, id - lag(id) OVER (PARTITION BY customer ORDER BY id) AS gap FROM orders)
    JOIN customers USING (customer) GROUP BY 1
""").collect()
residues = spark.sparkContext.range(20_000_000, numSlices=8).map(lambda n: (n * n % 101, 1)).countByKey()
print(sorted(map(tuple, totals)), sorted(residues.items()))
print("seconds", time.monotonic() - began)
spark.stop()
