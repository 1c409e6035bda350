"""The operator with a stand-in for Airflow's base class, and for the command where a run would start Ray."""

import importlib
import json
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

NIGHT = datetime(2026, 1, 31, 2, tzinfo=UTC)
RESULT = {"run": "r", "status": "succeeded", "reason": "", "deadline": 60, "elapsed": 90, "applications": []}
SDK = """
from types import SimpleNamespace

class BaseOperator:
    do_xcom_push = True

    def __init__(self, task_id):
        self.lines = []
        self.log = SimpleNamespace(info=lambda layout, line: self.heard(layout % line))

    def heard(self, line):
        self.lines.append(line)
"""
UNTIL_CANCELLED = """
def stop(*_):
    print("cancelled", file=sys.stderr)
    print(json.dumps({**result, "status": "cancelled", "reason": "interrupted"}))
    open("stopped", "w").close()
    sys.exit(130)
signal.signal(signal.SIGTERM, stop)
print(os.getpid(), file=sys.stderr, flush=True)
time.sleep(100)
"""


@pytest.fixture
def operator(tmp_path, monkeypatch):
    (tmp_path / "airflow").mkdir()
    (tmp_path / "airflow/__init__.py").touch()
    (tmp_path / "airflow/sdk.py").write_text(SDK)
    monkeypatch.syspath_prepend(tmp_path)

    def make(body="print(json.dumps({**result, 'argv': sys.argv[1:], 'env': dict(os.environ)}))", **keys):
        program = tmp_path / "command"
        program.write_text(
            f"#!{sys.executable}\nimport json, os, signal, sys, time\nresult = {RESULT}\n{body}"
        )
        program.chmod(0o755)
        keys = {"pipeline": "p.yaml", "executable": program, "cwd": str(tmp_path), **keys}
        return importlib.import_module("paceline.airflow").PacelineOperator(task_id="night", **keys)

    yield make
    for name in [name for name in sys.modules if name.startswith(("airflow", "paceline.airflow"))]:
        del sys.modules[name]


def context(pushed=None, **keys):
    push = SimpleNamespace(
        xcom_push=lambda key, value: ({} if pushed is None else pushed).update({key: value})
    )
    return {"logical_date": NIGHT, "ti": push, **keys}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ["--set=day=2026-01-31"]),
        ({"date_parameter": None, "deadline": "06:00"}, ["--deadline=06:00"]),
        (
            {"date_parameter": "dt", "deadline": timedelta(hours=1)},
            ["--set=dt=2026-01-31", "--deadline=3600.0"],
        ),
        (
            {"parameters": {"day": "a b; $(c)", "full": True}, "deadline": NIGHT, "options": ["--force"]},
            ["--set=day=a b; $(c)", "--set=full=true", "--deadline=2026-01-31T02:00:00+00:00", "--force"],
        ),
    ],
)
def test_the_date_and_the_deadline_reach_the_command(operator, keys, expected):
    assert operator(**keys).execute(context())["argv"] == ["run", "--json", *expected, "--", "p.yaml"]


def test_a_run_with_no_logical_date_is_for_the_day_of_its_trigger(operator):
    trigger = SimpleNamespace(run_after=datetime(2026, 3, 2, 1, tzinfo=timezone(timedelta(hours=9))))
    assert "--set=day=2026-03-01" in operator().execute(context(logical_date=None, dag_run=trigger))["argv"]


def test_the_workers_packages_stay_out_of_the_run(operator, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "/airflow/packages")
    env = operator(env={"REGION": "eu"}).execute(context())["env"]
    assert (env.get("PYTHONPATH"), env["REGION"], env["PATH"]) == (None, "eu", os.environ["PATH"])


def test_a_late_run_fails_the_task_unless_told_otherwise(operator):
    late, pushed = "print(json.dumps(result)); sys.exit(3)", {}
    with pytest.raises(RuntimeError, match="missed its deadline by 30 s"):
        operator(late).execute(context(pushed))
    assert pushed == {"return_value": RESULT}
    assert operator(late, fail_on_miss=False).execute(context()) == RESULT


def test_each_failure_names_its_cause(operator, tmp_path):
    failed = [{"id": "train", "status": "failed", "error": "KeyError: 'x'\nTraceback"}]
    with pytest.raises(RuntimeError, match=r"^train failed: KeyError: 'x' \("):
        operator(f"print(json.dumps({{**result, 'applications': {failed}}})); sys.exit(1)").execute(context())
    with pytest.raises(RuntimeError, match="code -9 and no result"):
        operator("os.kill(os.getpid(), 9)").execute(context())
    with pytest.raises(FileNotFoundError, match="give its path as executable"):
        operator(executable="no-such-paceline").execute(context())
    pipeline = {"spark-applications": [{"id": "a", "command": ["true"]}], "configuration": [{"id": "a"}]}
    (tmp_path / "p.yaml").write_text(json.dumps(pipeline))
    with pytest.raises(RuntimeError, match='unknown parameter "day"'):
        operator(executable=Path(sys.executable).with_name("paceline")).execute(context())


def test_progress_comes_while_the_run_goes_and_a_kill_cancels_it(operator):
    task = operator(UNTIL_CANCELLED)
    task.heard = lambda line: (task.lines.append(line), task.on_kill())
    with pytest.raises(RuntimeError, match="cancelled: interrupted"):
        task.execute(context())
    assert task.lines[1:] == ["cancelled"]
    assert not psutil.pid_exists(int(task.lines[0]))


def test_a_timeout_cancels_the_run_and_waits_for_it(operator, tmp_path):
    def time_out(line):
        if line.isdigit():
            raise TimeoutError

    task = operator(UNTIL_CANCELLED)
    task.heard = time_out
    with pytest.raises(TimeoutError):
        task.execute(context())
    assert (tmp_path / "stopped").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a child when its parent dies")
def test_a_task_that_is_killed_outright_still_cancels_its_run(operator, tmp_path):
    operator(UNTIL_CANCELLED)
    worker = (
        "import os, sys; from paceline.airflow import PacelineOperator\n"
        "task = PacelineOperator(task_id='t', pipeline='p', date_parameter=None, executable='./command')\n"
        "assert not {'ray', 'pyspark', 'pydantic', 'typer'} & set(sys.modules)\n"
        "task.heard = lambda line: os.kill(os.getpid(), 9)\n"
        "task.execute({})"
    )
    ended = subprocess.run([sys.executable, "-c", worker], cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    assert ended.returncode == -signal.SIGKILL
    while not (tmp_path / "stopped").exists():
        time.sleep(0.05)
