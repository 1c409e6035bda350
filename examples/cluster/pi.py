"""Estimate pi on every core of the cluster, and say which hosts did the work.

Usage: spark-submit pi.py SECONDS
"""

import random
import socket
import sys
import time

from pyspark.sql import SparkSession


def sample_for_a_second(seed):
    draw = random.Random(seed).random
    inside = points = 0
    end = time.monotonic() + 1
    while time.monotonic() < end:
        inside += sum(draw() ** 2 + draw() ** 2 < 1 for _ in range(10_000))
        points += 10_000
    return socket.gethostname(), (1, inside, points)


def add(first, second):
    return tuple(map(sum, zip(first, second, strict=True)))


spark = SparkSession.builder.appName("pi").getOrCreate()
tasks = int(sys.argv[1]) * spark.sparkContext.defaultParallelism
print(f"sampling in {tasks} tasks", flush=True)
samples = spark.sparkContext.parallelize(range(tasks), tasks).map(sample_for_a_second)
by_host = samples.reduceByKey(add, 1).collectAsMap()

for host, (count, _, _) in sorted(by_host.items()):
    print(f"host {host} ran {count} tasks")
_, inside, points = map(sum, zip(*by_host.values(), strict=True))
print(f"pi is about {4 * inside / points:.5f}, from {points:,} points")
spark.stop()
