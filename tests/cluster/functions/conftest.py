"""A warm session with GraalPy."""

import pytest
from cluster_kit import Project
from functions_kit import require_graalpy


@pytest.fixture(scope="session")
def graal_session(tmp_path_factory):
    require_graalpy()
    folder = tmp_path_factory.mktemp("graal")
    conf = {"spark.sql.warehouse.dir": str(folder / "warehouse"), "spark.sql.shuffle.partitions": 2}
    owner = Project(folder, {"cores": 2, "executors": 1, "memory": "2g", "conf": conf})
    owner.add("nothing", "", spark=False, functions="auto")
    owner.call("up", owner.save()).expect()
    yield owner
    owner.call("down").expect()


@pytest.fixture
def project(graal_session, tmp_path):
    return Project(tmp_path, graal_session.spark, graal_session / ".paceline")
