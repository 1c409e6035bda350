"""Runs a script whose shuffles would otherwise more than double their partitions in every round."""

import runpy
import sys

from pyspark.sql import SparkSession

SparkSession.builder.config("spark.default.parallelism", 2).getOrCreate()
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
