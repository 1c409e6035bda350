"""Two warm sessions serve every test that does not need its own: a plain one, and one with packages."""

from contextlib import contextmanager

import pytest
from cluster_kit import QUICK_JVM, Project, find_processes, runtime_processes
from s3_kit import DELTA, ICEBERG, require_package

from paceline.store.backends.s3.settings import CONNECTOR


class Owner(Project):
    """The project whose warm session others borrow."""

    _processes = ()

    def lend(self, folder):
        """Starts the session at first, and again whenever a test has cost us it."""
        if not (self._processes and set(self._processes) <= runtime_processes()):
            before = runtime_processes()
            self.call("up", "pipeline.json").expect()
            started = runtime_processes() - before
            self._processes = find_processes("SparkSubmit", started) + find_processes("warm_daemon", started)
        return Project(folder, self.spark, self / ".paceline", self.env)


@contextmanager
def owned_session(folder, conf, env=None, **spark):
    common = {"spark.sql.warehouse.dir": str(folder / "warehouse"), "spark.sql.shuffle.partitions": 2}
    spark |= {"cores": 2, "executors": 1, "memory": "1g", "conf": QUICK_JVM | common | conf}
    owner = Owner(folder, spark, env=env)
    owner.add("nothing", "", spark=False)
    owner.save()
    yield owner
    owner.call("down").expect()


@pytest.fixture(scope="session")
def shared_session(tmp_path_factory):
    with owned_session(tmp_path_factory.mktemp("shared"), {}) as owner:
        yield owner


@pytest.fixture(scope="session")
def lake_session(s3, tmp_path_factory):
    """The S3 endpoint is only in the environment, the keys only in a profile, the connector nowhere."""
    packages = [DELTA, ICEBERG] if ICEBERG else [DELTA]
    for package in (CONNECTOR, *packages):
        require_package(package)
    conf = {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": f"{s3.new_folder()}/lake",
    }
    folder = tmp_path_factory.mktemp("lake")
    with owned_session(folder, conf, s3.environ_with_profile(folder), packages=packages) as owner:
        yield owner


@pytest.fixture
def project(shared_session, tmp_path):
    return shared_session.lend(tmp_path)


@pytest.fixture
def lake_project(lake_session, tmp_path):
    """With Delta, an Iceberg catalog named `lake`, and the S3 server."""
    return lake_session.lend(tmp_path)


@pytest.fixture
def cold_project(tmp_path):
    return Project(tmp_path, {"memory": "1g", "conf": dict(QUICK_JVM)})
