"""Train a decision tree and save its accuracy. It has no setting for quality, and does not import Paceline.

spark-submit train.py TRAIN TEST SCORE
"""

import sys

from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession
from pyspark.sql.functions import col

train_path, test_path, score_path = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
train, test = (
    spark.read.parquet(path).select("digit", array_to_vector(col("pixels")).alias("features"))
    for path in (train_path, test_path)
)
model = DecisionTreeClassifier(labelCol="digit", maxDepth=11, maxBins=6, seed=1).fit(train)

evaluator = MulticlassClassificationEvaluator(labelCol="digit", metricName="accuracy")
rows, accuracy = train.count(), evaluator.evaluate(model.transform(test))
print(f"Trained on {rows:,} rows, with an accuracy of {accuracy:.3f}")
spark.sql(f"SELECT {rows} AS rows, {accuracy} AS accuracy").write.json(score_path)
