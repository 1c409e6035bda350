"""Group the images with k-means. The score is purity: the share that show their group's commonest digit."""

import steps
from pyspark.ml.clustering import KMeans
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

parser = steps.argument_parser(__doc__)
parser.add_argument("--clusters", type=int, required=True)
arguments = parser.parse_args()
spark = SparkSession.builder.appName("k-means").getOrCreate()

images = steps.read_images(spark, arguments.data)
# A random start leaves the iterations something to do. With tol=0 it stops early only if no centre moves.
model = KMeans(k=arguments.clusters, maxIter=arguments.max_iter, tol=0.0, initMode="random", seed=1).fit(
    images
)
predicted = model.transform(images)

counts = predicted.groupBy("prediction", "digit").agg(F.count("*").alias("images"))
groups = counts.groupBy("prediction").agg(F.max("images").alias("commonest"), F.sum("images").alias("size"))
purity = groups.agg(F.sum("commonest") / F.sum("size")).first()[0]
steps.write_results(spark, arguments, images, predicted, "purity", purity)
spark.stop()
