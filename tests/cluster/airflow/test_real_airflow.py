"""The operator under Airflow 3's own scheduler, API server and task supervisor.

PACELINE_TEST_AIRFLOW names a virtual environment that has Airflow and nothing of Paceline.
"""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

import psutil
import pytest

import paceline

AIRFLOW = os.environ.get("PACELINE_TEST_AIRFLOW")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not AIRFLOW, reason="PACELINE_TEST_AIRFLOW is not set")]

ENDLESS_DAY = "2026-01-03"
JOB = f"""
import sys, time
from pyspark.sql import SparkSession

day, output = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
if day == "{ENDLESS_DAY}":
    open("started", "w").close()
    spark.sparkContext.parallelize([0], 1).foreach(lambda _: time.sleep(1000))
spark.range(1, numPartitions=1).selectExpr(f"'{{day}}'").write.text(output)
"""
PIPELINE = {
    "parameters": {"day": None},
    "spark": {"executors": 1, "cores": 1},
    "spark-applications": [{"id": "stamp", "path": "job.py", "args": ["{day}", "{o1}"]}],
    "configuration": [{"id": "stamp", "o": "out/{day}"}],
}
DAG = """
from datetime import timedelta
from airflow.sdk import DAG
from paceline.airflow import PacelineOperator

with DAG("nightly", schedule=None, max_active_runs=1, is_paused_upon_creation=False):
    PacelineOperator(
        task_id="run", pipeline={pipeline!r}, executable={executable!r}, deadline=timedelta(minutes=10),
        env={{"RUN_OF": "{{{{ ds }}}}"}},
    )
"""


class Airflow:
    def __init__(self, port):
        self._address = f"http://127.0.0.1:{port}/api/v2"

    def ask(self, path, body=None, method=None):
        data = body and json.dumps(body).encode()
        with urlopen(
            Request(self._address + path, data, {"Content-Type": "application/json"}, method=method)
        ) as r:
            return json.load(r)

    def is_up(self):
        with suppress(OSError):
            return self.ask("/dags/nightly")

    def trigger(self, day):
        self.ask("/dags/nightly/dagRuns", {"dag_run_id": day, "logical_date": f"{day}T00:00:00Z"})

    def task(self, day, part="", **keys):
        return self.ask(f"/dags/nightly/dagRuns/{day}/taskInstances/run{part}", **keys)


def until(condition):
    give_up = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < give_up
        time.sleep(1)
    return found


@pytest.fixture
def airflow(tmp_path):
    home, project = tmp_path / "airflow", tmp_path / "project"
    (home / "dags").mkdir(parents=True)
    (home / "packages").mkdir()
    (home / "packages/paceline").symlink_to(Path(paceline.__file__).parent)
    project.mkdir()
    (project / "job.py").write_text(JOB)
    (project / "pipeline.json").write_text(json.dumps(PIPELINE))
    executable = str(Path(sys.executable).with_name("paceline"))
    (home / "dags/nightly.py").write_text(
        DAG.format(pipeline=f"{project}/pipeline.json", executable=executable)
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {
        **os.environ,
        "PATH": f"{AIRFLOW}/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(home / "packages"),
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "1",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "AIRFLOW__API_AUTH__JWT_SECRET": os.urandom(32).hex(),
    }
    for command in ("db migrate", "dags reserialize"):
        subprocess.run(["airflow", *command.split()], env=env, check=True)
    servers = [
        psutil.Popen(["airflow", *command.split()], env=env)
        for command in (
            f"api-server --host 127.0.0.1 --port {port} --workers 1",
            "scheduler --skip-serve-logs",
        )
    ]
    try:
        until(Airflow(port).is_up)
        yield Airflow(port)
    finally:
        for process in [each for server in servers for each in (*server.children(recursive=True), server)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def processes_of(day):
    found = psutil.process_iter(["environ", "name"])
    return [each for each in found if (each.info["environ"] or {}).get("RUN_OF") == day]


def test_two_dates_run_and_a_killed_task_leaves_no_process(airflow, tmp_path):
    project = tmp_path / "project"
    for day in ("2026-01-01", "2026-01-02"):
        airflow.trigger(day)
        until(lambda day=day: airflow.task(day)["state"] in ("success", "failed"))
        log = json.dumps(airflow.task(day, "/logs/1"))
        assert airflow.task(day)["state"] == "success", log
        assert "stamp: started at level 1" in log
        result = airflow.task(day, "/xcomEntries/return_value")["value"]
        assert (result["status"], result["deadline"], result["met"]) == ("succeeded", 600, True)
        assert [part.read_text() for part in (project / "out" / day).glob("part-*")] == [f"{day}\n"]

    airflow.trigger(ENDLESS_DAY)
    until((project / "started").exists)
    assert {"java", "raylet"} <= {each.info["name"] for each in processes_of(ENDLESS_DAY)}
    airflow.task(ENDLESS_DAY, body={"new_state": "failed"}, method="PATCH")
    until(lambda: not processes_of(ENDLESS_DAY))
    shown = subprocess.run(
        [sys.executable, "-m", "paceline", "show", "--json"], cwd=project, capture_output=True
    )
    assert json.loads(shown.stdout)["status"] == "cancelled"
    assert not (project / "out" / ENDLESS_DAY).exists()
