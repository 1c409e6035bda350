"""What the steps share. Each reads a table of images, and passes it on with one more feature column."""

import argparse
import importlib.util

from pyspark.ml.feature import VectorAssembler
from pyspark.sql import functions as F

HELD_OUT = "id % 4 = 0"


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", help="CSV with id, digit and feature columns")
    parser.add_argument("data_out", help="the same with this step's column, for the next step")
    parser.add_argument("score_out", help="this step's score, as JSON")
    parser.add_argument("--max-iter", type=int, required=True)
    parser.add_argument("--column", required=True, help="the name of the column to add")
    return parser


def read_images(spark, path):
    """The table, with its feature columns also gathered in the vector `features`."""
    names = spark.read.csv(path, header=True).columns
    table = spark.read.csv(path, header=True, schema=", ".join(f"`{name}` DOUBLE" for name in names))
    features = [name for name in names if name not in ("id", "digit")]
    # One partition: the table is small, and every iteration costs a task for each.
    return VectorAssembler(inputCols=features, outputCol="features").transform(table.coalesce(1))


def accuracy(predicted):
    """The share of the held-out images that were labelled rightly."""
    right = (F.col("prediction") == F.col("label")).cast("double")
    return predicted.where(HELD_OUT).agg(F.avg(right)).first()[0]


def write_results(spark, arguments, images, predicted, metric, score):
    kept = [name for name in images.columns if name not in ("features", "label")]
    table = predicted.select(*kept, F.col("prediction").cast("double").alias(arguments.column))
    table.write.csv(arguments.data_out, header=True)
    summary = spark.range(1, numPartitions=1).select(
        F.lit(metric).alias("metric"),
        F.lit(float(score)).alias("score"),
        F.lit(arguments.max_iter).alias("max_iter"),
    )
    summary.write.json(arguments.score_out)
    print(f"score: {score:.4f} ({metric}, at most {arguments.max_iter} iterations)")
    # Only ../learned.json needs this: it lets the controller learn what each level is worth.
    if importlib.util.find_spec("paceline"):
        from paceline import app

        app.report(score=score)
