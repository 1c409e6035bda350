"""What is said when R, SparkR or Spark 4 is missing. A shell script stands in for Rscript."""

import json
import os
import subprocess
import sys

import pytest

import paceline
from paceline.actors.session import r_needs
from paceline.actors.spark.r import installation
from paceline.system.spark_release import RELEASES

FOUND = r"printf 'a greeting\npaceline:\n4.1.0\n/library\n'"


@pytest.fixture
def lack(tmp_path, monkeypatch):
    def ask(rscript, *, release="4.2", top=None, names=("fit",), **keys):
        for module in (r_needs, installation):
            monkeypatch.setattr(module, "installed_release", lambda: RELEASES[release])
        if rscript:
            (tmp_path / "Rscript").write_text(f"#!/bin/sh\n{rscript}\n")
            (tmp_path / "Rscript").chmod(0o755)
        pipeline = paceline.load(write_pipeline(tmp_path, top, **keys))
        return r_needs.lack_of_r(pipeline, names, {"PATH": str(tmp_path)})

    return ask


def write_pipeline(folder, top=None, **keys):
    (folder / "fit.R").touch()
    document = {
        "spark-applications": [{"id": "fit", "path": "fit.R", **keys}],
        "configuration": [{"id": "fit", "o": ["out"]}],
    }
    (folder / "p.json").write_text(json.dumps(document | (top or {})))
    return folder / "p.json"


@pytest.mark.parametrize(
    ("rscript", "release", "cause"),
    [
        (FOUND, "3.5", 'pip install ".[spark4]"'),
        (None, "4.2", "Rscript is not on PATH"),
        (r"printf '\npaceline:\n\n\n'", "4.2", "has no SparkR package"),
        (r"printf '\npaceline:\n3.5.1\n/library\n'", "4.0", "has SparkR 3.5.1, and Spark 4.0 needs SparkR 4"),
        ("echo no libR.so >&2; exit 127", "4.2", "does not work (no libR.so)"),
    ],
)
def test_each_lack_says_what_to_install(lack, rscript, release, cause):
    (said,) = lack(rscript, release=release)
    assert said.startswith('"fit" is an R script.') and cause in said and "r-sparkr" in said


def test_nothing_is_said_where_r_is_there_or_the_script_need_not_run(lack):
    assert lack(None, names=()) == []
    assert lack(FOUND) == []


def test_the_applications_path_and_the_sessions_command_choose_the_r(lack, tmp_path):
    assert "not on PATH" in lack(FOUND, env={"PATH": "/nowhere"})[0]
    named = {"spark": {"conf": {"spark.r.command": str(tmp_path / "Rscript")}}}
    assert lack(FOUND, top=named, env={"PATH": "/nowhere"}) == []


@pytest.mark.parametrize(("command", "status"), [("validate", 0), ("plan", 0), ("doctor", 2), ("run", 2)])
def test_the_commands_tell_of_it_before_anything_runs(tmp_path, command, status):
    file = write_pipeline(tmp_path, env={"PATH": "/nowhere"}, average=1, worst=2)
    done = subprocess.run(
        [sys.executable, "-m", "paceline", command, file],
        capture_output=True,
        text=True,
        env={name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"},
        check=False,
    )
    assert done.returncode == status, done.stderr
    assert '"fit" is an R script.' in done.stdout + done.stderr
