"""A private Airflow on this machine, which is up for one turn only, so that it costs the others nothing."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

FILES = Path(__file__).parent / "with_airflow"
TUNING = {
    "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
    "AIRFLOW__CORE__PARALLELISM": "2",
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    # A longer sleep delays each task. A shorter one takes the processor from Spark.
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.5",
    # The master that spark-submit has by default.
    "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local[*]"}),
    # Airflow 3 reports no usage. These are the only telemetry that it has.
    "AIRFLOW__METRICS__STATSD_ON": "False",
    "AIRFLOW__METRICS__OTEL_ON": "False",
    "AIRFLOW__TRACES__OTEL_ON": "False",
}
START_LIMIT = 180


def seconds_under_airflow(program, folder, environment):
    """From the request for a run of the steps in `folder`, until Airflow records its end."""
    with tempfile.TemporaryDirectory(prefix="airflow-") as home, contextlib.ExitStack() as services:
        airflow = Airflow(program, Path(home), {**environment, "PROJECT": str(folder)})
        airflow.call("db", "migrate")
        # This parses the DAGs once, so no DAG processor need run beside Spark.
        airflow.call("dags", "reserialize")
        services.enter_context(airflow.service("api-server"))
        services.enter_context(airflow.service("scheduler", "--skip-serve-logs"))
        airflow.log_in()
        airflow.run("warm_up")
        return airflow.run("steps")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Airflow:
    def __init__(self, program, home, environment):
        port = free_port()
        self.program, self.home, self.url = program, home, f"http://127.0.0.1:{port}"
        self.processes, self.password = [], secrets.token_hex()
        self.headers = {"Content-Type": "application/json"}
        (home / "passwords.json").write_text(json.dumps({"admin": self.password}))
        self.environment = {
            # The user's own settings could name a real database.
            **{key: value for key, value in environment.items() if not key.startswith("AIRFLOW")},
            **TUNING,
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(FILES / "dags"),
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": self.url,
            "PATH": f"{FILES / 'bin'}{os.pathsep}{environment['PATH']}",
            "no_proxy": "127.0.0.1",
        }

    def call(self, *arguments):
        assert self._start(arguments).wait() == 0, self._logs()

    @contextlib.contextmanager
    def service(self, *arguments):
        process = self._start(arguments)
        self.processes.append(process)
        try:
            yield
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(15)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def log_in(self):
        end = time.monotonic() + START_LIMIT
        while "Authorization" not in self.headers:
            assert time.monotonic() < end, self._logs()
            self._pause()
            with contextlib.suppress(OSError):
                answer = self._ask("/auth/token", {"username": "admin", "password": self.password})
                self.headers["Authorization"] = f"Bearer {answer['access_token']}"

    def run(self, dag):
        runs = f"/api/v2/dags/{dag}/dagRuns"
        began = datetime.now(UTC)
        run = self._ask(runs, {"dag_run_id": "only", "logical_date": None})
        while run["state"] in ("queued", "running"):
            self._pause()
            run = self._ask(f"{runs}/only")
        assert run["state"] == "success", self._logs()
        return (datetime.fromisoformat(run["end_date"]) - began).total_seconds()

    def _pause(self):
        """Long, since each question costs Airflow some work. The wait itself is not counted."""
        time.sleep(3)
        assert all(each.poll() is None for each in self.processes), self._logs()

    def _ask(self, path, body=None):
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), self.headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=60) as response:
            return json.load(response)

    def _start(self, arguments):
        with (self.home / f"{arguments[0]}.log").open("w") as log:
            return subprocess.Popen(
                [self.program, *arguments],
                cwd=self.home,
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _logs(self):
        logs = sorted(self.home.rglob("*.log"))
        return "\n".join(f"{log.relative_to(self.home)}:\n{log.read_text()[-2000:]}" for log in logs)
