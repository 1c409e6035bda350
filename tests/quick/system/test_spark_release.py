"""Each release of Spark gets its own Java, Scala, Hadoop and settings, and any other a clear message."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from paceline.actors.spark.script import jvm_start
from paceline.system.spark_release import RELEASES, installed_release

ASK = """
import json
from paceline.dsl.check.spark_keys import scope_of
from paceline.store.backends.s3.settings import CONNECTOR
from paceline.system.spark_release import untested_reason
print(json.dumps([CONNECTOR.rpartition(":")[2], scope_of("spark.api.mode"), untested_reason()]))
"""


def python_with_pyspark(version, folder, *arguments):
    package = folder / version / "pyspark"
    package.mkdir(parents=True, exist_ok=True)
    (package / "__init__.py").touch()
    (package / "version.py").write_text(f'__version__: str = "{version}"\n')
    env = {**os.environ, "PYTHONPATH": str(package.parent)}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("version", "hadoop", "scope"), [("3.5.1", "3.3.4", "application"), ("4.1.0.dev2", "3.4.2", "context")]
)
def test_any_patch_release_is_accepted(tmp_path, version, hadoop, scope):
    assert json.loads(python_with_pyspark(version, tmp_path, "-c", ASK).stdout) == [hadoop, scope, None]


@pytest.mark.parametrize("version", ["3.4.4", "4.3.0"])
def test_an_untested_release_is_refused_before_anything_starts(tmp_path, version):
    (tmp_path / "job.py").touch()
    pipeline = {"spark-applications": [{"id": "a", "path": "job.py"}], "configuration": [{"id": "a"}]}
    (tmp_path / "p.json").write_text(json.dumps(pipeline))
    done = python_with_pyspark(version, tmp_path, "-m", "paceline", "run", "p.json")
    assert done.returncode == 2
    assert f"PySpark {version} is not a release that Paceline is tested with" in done.stderr


@pytest.mark.parametrize(
    ("own", "sessions", "shared", "expected"),
    [
        ("true", None, {}, "true"),
        (None, "true", {}, "false"),
        ("true", "true", {}, None),
        ("true", None, {"spark.sql.ansi.enabled": "false"}, None),
    ],
)
def test_a_variable_chooses_the_default_of_ansi_mode(monkeypatch, own, sessions, shared, expected):
    monkeypatch.setattr(jvm_start, "installed_release", lambda: RELEASES["3.5"])
    monkeypatch.setenv("SPARK_ANSI_SQL_MODE", own or "")
    tenants = SimpleNamespace(variable=lambda _name: sessions)
    assert jvm_start.JvmStart({}).sql_defaults(tenants, shared).get("spark.sql.ansi.enabled") == expected


def test_the_table_agrees_with_the_installed_jars():
    release, jars = installed_release(), Path(find_spec("pyspark").origin).with_name("jars")
    assert (jars / f"hadoop-client-api-{release.hadoop}.jar").exists()
    assert list(jars.glob(f"spark-core_{release.scalas[0]}-{release.name}.*.jar"))
