"""Train a logistic regression to name the digit."""

import steps
from pyspark.ml.classification import LogisticRegression
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

arguments = steps.argument_parser(__doc__).parse_args()
spark = SparkSession.builder.appName("logistic regression").getOrCreate()

images = steps.read_images(spark, arguments.data).withColumn("label", F.col("digit"))
# With tol=0 it does not stop early, so the iteration count decides the time.
model = LogisticRegression(maxIter=arguments.max_iter, tol=0.0, regParam=0.001).fit(
    images.where(f"NOT ({steps.HELD_OUT})")
)
predicted = model.transform(images)
steps.write_results(spark, arguments, images, predicted, "accuracy", steps.accuracy(predicted))
spark.stop()
