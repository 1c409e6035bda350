import pyspark
import pyspark.mllib.classification  # It must see the real SparkContext.
from kedro.framework.hooks import hook_impl
from pyspark.sql import SparkSession


class OneSession:
    @hook_impl
    def after_context_created(self, context):
        spark = SparkSession.builder.config(map=context.config_loader["spark"]).getOrCreate()
        # Unchanged scripts would stop the session, or ask for a second context.
        SparkSession.stop = pyspark.SparkContext.stop = lambda _: None
        pyspark.SparkContext = lambda **_: spark.sparkContext


HOOKS = (OneSession(),)
CONFIG_LOADER_ARGS = {"base_env": "base", "default_run_env": "base", "config_patterns": {"spark": ["spark*"]}}
