"""Drop empty sales, and split the rest by channel.

Usage: spark-submit split.py SALES_CSV SHOP_OUT WEB_OUT
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

sales_path, shop_path, web_path = sys.argv[1:]
spark = SparkSession.builder.appName("split").getOrCreate()

schema = "day DATE, channel STRING, product STRING, quantity INT, price_cents INT"
sales = (
    spark.read.csv(sales_path, header=True, schema=schema)
    .where(F.col("quantity") > 0)
    .select("channel", "product", (F.col("quantity") * F.col("price_cents")).alias("cents"))
)
sales.where(F.col("channel") == "shop").drop("channel").write.parquet(shop_path)
sales.where(F.col("channel") == "web").drop("channel").write.parquet(web_path)
spark.stop()
