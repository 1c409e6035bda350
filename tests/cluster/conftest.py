import pytest
from cluster_kit import Project

# These runs are too short for the optimising compiler to pay.
QUICK_JVM = {"spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1"}


@pytest.fixture(scope="session")
def shared_session(tmp_path_factory):
    """One Ray and one Spark for every test that does not need its own."""
    folder = tmp_path_factory.mktemp("shared")
    conf = {
        **QUICK_JVM,
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": 2,
    }
    owner = Project(folder, {"cores": 2, "executors": 1, "memory": "1g", "conf": conf})
    owner.add("nothing", "", spark=False)
    owner.call("up", owner.save()).expect()
    yield owner
    owner.call("down").expect()


@pytest.fixture
def project(shared_session, tmp_path):
    shared_session.call("up", "pipeline.json").expect()  # does nothing unless a test has cost us the session
    return Project(tmp_path, shared_session.spark, shared_session / ".paceline")


@pytest.fixture
def cold_project(tmp_path):
    return Project(tmp_path, {"memory": "1g", "conf": dict(QUICK_JVM)})
