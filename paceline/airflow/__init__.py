"""An Airflow operator that runs the `paceline` command.

It imports only Airflow and the standard library, so that workers need neither Ray nor Spark.
"""

from paceline.airflow.operator import PacelineOperator

__all__ = ["PacelineOperator"]
