"""A stream that passes on each return once. Its checkpoint remembers how far it has read."""

import sys

from pyspark.sql import SparkSession

bronze, refunds, checkpoint = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
events = spark.readStream.format("delta").option("ignoreChanges", "true").load(bronze)
# A day that is loaded again comes through a second time.
returns = events.where("status = 'returned'").select("order_id", "amount").dropDuplicates(["order_id"])
writer = returns.writeStream.format("delta").option("checkpointLocation", checkpoint)
writer.trigger(availableNow=True).start(refunds).awaitTermination()
