"""An everyday job: SQL, Python on the executors, a module and a file of its own, and three outputs."""

import atexit
import sys
from pathlib import Path

from pyspark import SparkFiles
from pyspark.sql import SparkSession, Window, functions

rows_path, words_path, summary_path = sys.argv[1:]
spark = SparkSession.builder.appName("sales").config("spark.sql.session.timeZone", "Asia/Tokyo").getOrCreate()
sc = spark.sparkContext
sc.addFile("currency.txt")
sc.addPyFile("prices.py")
seen, rate = sc.accumulator(0), sc.broadcast(110)


def describe(line):
    import prices

    seen.add(1)
    return (
        f"{prices.convert(line.split(',')[2], rate.value)} {Path(SparkFiles.get('currency.txt')).read_text()}"
    )


sales = spark.read.csv(
    "sales.csv", schema="at timestamp, item string, cents int", timestampFormat="y-M-d H:mX"
)
running_total = functions.sum("cents").over(Window.partitionBy("item").orderBy("at"))
sales = sales.select("item", functions.to_date("at").alias("day"), running_total.alias("total"))
sales.write.partitionBy("day").parquet(rows_path)
spark.read.parquet(rows_path).orderBy("item", "total").show()
sc.textFile("sales.csv").map(describe).saveAsTextFile(words_path)
summary = open(summary_path, "w")  # noqa: SIM115 - left for Python to close
atexit.register(lambda: print(sc.appName, seen.value, "lines", file=summary))
print("done")
