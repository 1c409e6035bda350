"""The steps in steps.json as an Airflow DAG."""

import json
import os
from pathlib import Path

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG

PROJECT = Path(os.environ["PROJECT"])

with DAG("steps", schedule=None):
    tasks = {}
    for step in json.loads((PROJECT / "steps.json").read_text()):
        task = tasks[step["name"]] = SparkSubmitOperator(
            task_id=step["name"],
            application=step["command"][0],
            application_args=step["command"][1:],
            env_vars={"PRINTED": f"{step['name']}.out"},
        )
        task.set_upstream([tasks[name] for name in step["after"]])
