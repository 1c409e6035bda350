"""Runs a script with seeded random numbers. A stream that would never end gets one file, and is stopped."""

import random
import runpy
import sys
from pathlib import Path

import numpy
from pyspark.streaming import StreamingContext


def feed_and_stop(context):
    context.awaitTerminationOrTimeout(2)
    Path("examples/next").write_text("(1.0,[1.0,2.0,3.0])\n")
    Path("examples/next").rename("examples/arriving/first")
    context.awaitTerminationOrTimeout(6)
    context.stop(stopSparkContext=True, stopGraceFully=True)


StreamingContext.awaitTermination = feed_and_stop
random.seed(0)
numpy.random.seed(0)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
