"""A DAG that runs before the clock starts, to show that Airflow is ready and to load its code."""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("warm_up", schedule=None):
    for number in range(2):
        BashOperator(task_id=f"worker{number}", bash_command="true")
