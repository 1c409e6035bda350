"""Make a thousand orders for three shops."""

from pyspark.sql import SparkSession

from paceline import app

spark = SparkSession.builder.getOrCreate()
app.write(1, spark.range(1000).selectExpr("concat('shop ', id % 3) AS shop", "id % 5 AS items"))
