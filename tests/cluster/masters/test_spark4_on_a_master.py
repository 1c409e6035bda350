"""Spark 4 starts a function's Python in the driver too, and executors on other hosts must start their own."""

import tempfile
from pathlib import Path

import pytest
from cluster_kit import Project
from master_kit import running_standalone

from paceline.system.spark_release import installed_release

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(installed_release().name == "3.5", reason="needs the extra spark4"),
]

HOSTS = """
    import socket, helper
    from pyspark.sql.datasource import DataSource, DataSourceReader
    class Reader(DataSourceReader):
        def __init__(self):
            self.planner = socket.gethostname()
        def read(self, partition):
            yield (f"{helper.NAME} {self.planner == DRIVER} {socket.gethostname()}",)
    class Hosts(DataSource):
        def schema(self):
            return f"{helper.NAME} string"
        def reader(self, schema):
            return Reader()
    DRIVER = socket.gethostname()
    spark.dataSource.register(Hosts)
    spark.read.format("Hosts").load().write.text(sys.argv[1])
"""


def test_a_python_data_source_is_planned_here_and_read_on_a_worker(tmp_path):
    with running_standalone(tmp_path, workers=1) as cluster:
        size = {"executors": 1, "cores": 1, "memory": "512m"}
        project = Project(Path(tempfile.mkdtemp(dir=cluster.shared)), cluster.spark | size)
        project.write("helper.py", "NAME = 'sibling'")
        project.add("shared", HOSTS, o=["shared"])
        project.add("own", HOSTS, o=["own"], isolated=True)
        project.applications[-1]["spark"] = size
        project.run(slots=2).expect()
    assert project.lines("shared") == project.lines("own") == ["sibling True worker1"]
