"""Total the takings of each product.

Usage: spark-submit total.py SALES OUT
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

sales_path, totals_path = sys.argv[1:]
spark = SparkSession.builder.appName("total").getOrCreate()

spark.read.parquet(sales_path).groupBy("product").agg(F.sum("cents").alias("cents")).write.parquet(
    totals_path
)
spark.stop()
