"""The floor: every step in steps.json, one after another in one Spark process that is never stopped."""

import contextlib
import json
import runpy
import sys
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
SparkSession.stop = pyspark.SparkContext.stop = lambda _: None
import pyspark.mllib.classification  # noqa: E402, it must see the real class

pyspark.SparkContext = lambda **_: spark.sparkContext
for step in json.loads(Path("steps.json").read_text()):
    sys.argv = step["command"]
    with open(f"{step['name']}.out", "w") as output, contextlib.redirect_stdout(output):
        runpy.run_path(sys.argv[0], run_name="__main__")
