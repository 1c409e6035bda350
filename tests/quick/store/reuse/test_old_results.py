"""A result made before a Spark setting was fingerprinted stands while the setting cannot have changed."""

import os
import shutil

import pytest
from store_project import project_fixture  # noqa: F401

from paceline.dsl.pipeline import Settings, SparkSettings
from paceline.store.packing import pack, unpack

KEY = "spark.sql.session.timeZone"
STALE = {"a": f"spark conf {KEY} changed"}


def forget(project, *, version_too):
    for path in set(project.state.glob("results/*")) - {project.state / "results/salt.msgpack"}:
        stored = unpack(path.read_bytes())
        del stored["settings"][f"spark conf {KEY}"]
        if version_too:
            del stored["settings_version"]
        path.write_bytes(pack(stored))


@pytest.fixture
def ran(project):
    os.utime(project.write("p.json", "{}"), (1, 1))
    project.parameters = {"zone": "UTC"}
    project.settings = Settings(spark=SparkSettings(conf={KEY: "UTC"}))
    project.add("a", outputs=[project.output("log", "append")])
    project.run(sources=project.pipeline.sources)
    return project


def test_it_is_reused_while_the_pipeline_is_as_it_was(ran):
    forget(ran, version_too=True)
    assert ran.stale() == {}


def test_a_result_of_this_version_gets_no_such_trust(ran):
    forget(ran, version_too=False)
    assert ran.stale() == STALE


@pytest.mark.parametrize("change", ["the file", "a parameter", "the run is forgotten"])
def test_it_reruns_once_that_cannot_be_told(ran, change):
    forget(ran, version_too=True)
    if change == "the file":
        os.utime(ran.folder / "p.json", (2**32, 2**32))
    elif change == "a parameter":
        ran.parameters = {"zone": "Asia/Tokyo"}
    else:
        shutil.rmtree(ran.state / "runs" / ran.last_run)
    assert ran.stale() == STALE
