"""Runs that version 0.1.0 left unfinished are resumed by this one."""

import pytest
from cluster_kit import Project
from released_state import FINISHED, data_files, printed, released_fixture  # noqa: F401

from paceline.system.spark_release import installed_release

pytestmark = pytest.mark.skipif(installed_release().name != "3.5", reason="Spark 4 reuses no result of 3.5")


def test_a_failed_run_resumes_and_repeats_nothing(released):
    project, before = Project(released), data_files()
    project.write("open", "")
    resumed = project.call("resume", printed("run")["run"], "--deadline", "1h", "--json").expect()
    assert resumed.statuses == {**dict.fromkeys(FINISHED, "reused"), "gate": "succeeded"}
    assert project.lines("out/gate") == ["passed"] and before.items() < data_files().items()
