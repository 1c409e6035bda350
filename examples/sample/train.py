"""Train a random forest and save its accuracy. It has no setting for quality, and does not import Paceline.

spark-submit train.py TRAIN TEST SCORE
"""

import sys

from pyspark.ml import Pipeline
from pyspark.ml.classification import RandomForestClassifier
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

train_path, test_path, score_path = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
train, test = spark.read.parquet(train_path), spark.read.parquet(test_path)

pixels = VectorAssembler(inputCols=[f"pixel{n}" for n in range(64)], outputCol="features")
forest = RandomForestClassifier(
    labelCol="digit", numTrees=20, maxDepth=12, maxBins=16, minInstancesPerNode=20, seed=1
)
model = Pipeline(stages=[pixels, forest]).fit(train)

evaluator = MulticlassClassificationEvaluator(labelCol="digit", metricName="accuracy")
rows, accuracy = train.count(), evaluator.evaluate(model.transform(test))
print(f"Trained on {rows:,} rows, with an accuracy of {accuracy:.3f}")
spark.sql(f"SELECT {rows} AS rows, {accuracy} AS accuracy").write.json(score_path)
