"""Train a linear SVM to tell some digits from the rest."""

import steps
from pyspark.ml.classification import LinearSVC
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

parser = steps.argument_parser(__doc__)
parser.add_argument("--digits", type=int, nargs="+", required=True, help="the digits to recognise")
arguments = parser.parse_args()
spark = SparkSession.builder.appName("svm").getOrCreate()

label = F.col("digit").cast("int").isin(arguments.digits).cast("double")
images = steps.read_images(spark, arguments.data).withColumn("label", label)
# With tol=0 it does not stop early, so the iteration count decides the time.
model = LinearSVC(maxIter=arguments.max_iter, tol=0.0, regParam=0.001).fit(
    images.where(f"NOT ({steps.HELD_OUT})")
)
predicted = model.transform(images)
steps.write_results(spark, arguments, images, predicted, "accuracy", steps.accuracy(predicted))
spark.stop()
