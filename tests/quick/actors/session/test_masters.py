"""Sessions on a master, as far as no JVM is needed: the file's keys, sizes, settings, and waiting."""

import os
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
from hadoop_kit import write_site
from pipeline_files import one, only_fault

from paceline import PipelineError, load
from paceline.actors.cluster.doctor.health import ExecutorHost
from paceline.actors.cluster.doctor.required_paths import needs_of, needs_on_ray
from paceline.actors.session.master import queue
from paceline.actors.session.master.conf import conf_on_master, environment_on_master
from paceline.actors.session.master.hosts import python_faults
from paceline.actors.session.master.sizing import size_on_master
from paceline.actors.session.master.standalone import workers_of
from paceline.actors.session.sizing import Node, SessionSize
from paceline.actors.session.spec import Cluster, SessionSpec, differences, own_settings, session_settings
from paceline.actors.spark.executor.python import PYTHON, python_settings
from paceline.dsl.pipeline import SparkSettings
from paceline.system.clock import instant

STANDALONE = "spark://master:7077"
WORKERS = [Node(8, 16384), Node(8, 16384)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in ("app.py", "in.csv", "env.tar.gz"):
        (tmp_path / name).write_text("")
    monkeypatch.chdir(tmp_path)
    for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "PYSPARK_PYTHON", "HADOOP_USER_NAME"):
        monkeypatch.delenv(name, raising=False)


def settings_of(**spark):
    return session_settings(load(one(top={"spark": spark})))


def order_for(settings, workdir):
    return SessionSpec(Cluster("", True), settings, size_on_master(settings, ()), workdir, frozenset())


@pytest.mark.parametrize(
    ("spark", "said"),
    [
        ({"master": "yarn-cluster"}, "client mode"),
        ({"master": "spark://host"}, "spark://HOST:PORT"),
        ({"master": "spark://host:70000"}, "spark://HOST:PORT"),
        ({"master": "local[0]"}, "local[N]"),
        ({"master": "ray://head:10001"}, "--address"),
        ({"master": "mesos://host:5050"}, "must be spark://"),
        ({"archives": "gone.zip"}, "gone.zip"),
        ({"archives": "in.csv#data"}, "must end in"),
        ({"archives": "env.tar.gz#../up"}, "#NAME"),
    ],
)
def test_a_bad_master_or_archive_is_refused_when_the_file_is_read(spark, said):
    assert said in only_fault(one(top={"spark": spark}))


def test_a_parameter_chooses_between_a_master_and_ray():
    document = one(top={"parameters": {"master": ""}, "spark": {"master": "{master}"}})
    on_ray, on_yarn = load(document), load(document, parameters={"master": "yarn"})
    assert (on_ray.settings.spark.master, on_yarn.settings.spark.master) == (None, "yarn")
    assert needs_on_ray(on_ray, frozenset("a"), None).folders
    assert not needs_on_ray(on_yarn, frozenset("a"), None).folders


def test_an_isolated_application_has_the_pipelines_master_and_archives(tmp_path):
    top = {"spark": {"master": "yarn", "archives": ["env.tar.gz#env", "hdfs://lake/data.zip"]}}
    pipeline = load(one(top=top, isolated=True, spark={"archives": "hdfs://lake/new.zip#data.zip"}))
    own = own_settings(pipeline, pipeline.applications[0])
    assert own.master == "yarn"
    assert own.archives == (f"{tmp_path}/env.tar.gz#env", "hdfs://lake/new.zip#data.zip")


def test_a_clusters_own_warehouse_need_not_be_a_shared_folder(tmp_path, monkeypatch):
    def folders(**conf):
        pipeline = load(one({"o": ["table:sales"]}, top={"spark": {"master": "yarn", "conf": conf}}))
        return list(needs_of(pipeline, frozenset("a"), None).folders)

    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    assert folders() == [f"{tmp_path}/spark-warehouse"]
    assert folders(**{"spark.sql.warehouse.dir": "/user/hive/warehouse"}) == []
    (tmp_path / "hive-site.xml").write_text("<configuration/>")
    assert folders() == []


def test_a_warm_session_is_not_used_for_another_archive_or_another_yarn(tmp_path, monkeypatch):
    before = settings_of(master="yarn", archives="env.tar.gz")
    assert not differences(before, replace(before, queue_timeout=5))
    (tmp_path / "env.tar.gz").write_text("repacked")
    monkeypatch.setenv("HADOOP_CONF_DIR", "/etc/other")
    assert len(differences(before, settings_of(master="yarn", archives="env.tar.gz"))) == 2


def test_nor_for_another_hdfs_or_another_hadoop_user(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    write_site(tmp_path / "core-site.xml", {"fs.defaultFS": "hdfs://test"})
    before = settings_of(master=STANDALONE)
    assert not differences(before, settings_of(master=STANDALONE))
    write_site(tmp_path / "core-site.xml", {"fs.defaultFS": "hdfs://prod"})
    monkeypatch.setenv("HADOOP_USER_NAME", "etl")
    assert len(differences(before, settings_of(master=STANDALONE))) == 2


@pytest.mark.parametrize(
    ("spark", "workers", "size"),
    [
        (SparkSettings(master="local"), (), (1, 1, 1024)),
        (SparkSettings(master="local[3, 4]", executors=9, driver_memory=600), (), (1, 3, 600)),
        (SparkSettings(master="yarn"), (), (2, 1, 1024)),
        (SparkSettings(master="k8s://api:443", executors=5, cores=4), (), (5, 4, 1024)),
        (SparkSettings(master=STANDALONE), WORKERS, (2, 4, 4096)),
        (SparkSettings(master=STANDALONE), (), (2, 1, 1024)),
        (SparkSettings(master=STANDALONE, executors=9, cores=8), WORKERS, (9, 8, 8192)),
        (SparkSettings(master=STANDALONE, cores=2, conf={"spark.cores.max": "6"}), WORKERS, (3, 2, 2048)),
    ],
)
def test_sizes(spark, workers, size):
    assert size_on_master(spark, workers) == SessionSize(*size, on_ray=False)


def test_what_could_never_leave_a_standalone_queue_is_refused():
    with pytest.raises(PipelineError, match=r"an executor needs 9 CPUs .* have 8 CPUs and 16384 MiB"):
        size_on_master(SparkSettings(master=STANDALONE, cores=9), WORKERS)
    with pytest.raises(PipelineError, match="have no core left"):
        size_on_master(SparkSettings(master=STANDALONE), WORKERS, SessionSize(3, 8, 1024, on_ray=False))
    beside = SessionSize(2, 4, 1024, on_ray=False)
    assert size_on_master(SparkSettings(master=STANDALONE), WORKERS, beside).total_cores == 4


def test_a_standalone_master_that_is_down_is_named_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(PipelineError, match=r"cannot be reached \(Connection refused\)"):
            workers_of(f"spark://127.0.0.1:{closed.getsockname()[1]}", {})


def test_kubernetes_is_passed_through_in_client_mode(tmp_path):
    given = {"spark.kubernetes.container.image": "spark:3.5", "spark.submit.deployMode": "cluster"}
    conf = conf_on_master(
        order_for(settings_of(master="k8s://api:443", conf=given), tmp_path), tmp_path / "c"
    )
    assert conf["spark.master"] == "k8s://api:443" and conf["spark.kubernetes.container.image"] == "spark:3.5"
    assert conf["spark.submit.deployMode"] == "client" and "spark.executor.extraJavaOptions" not in conf


def test_yarn_needs_its_settings_and_takes_them_from_a_conf_dir_first(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="set HADOOP_CONF_DIR"):
        environment_on_master(order_for(settings_of(master="yarn"), tmp_path))
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    (tmp_path / "east").mkdir()
    for expected in (tmp_path, tmp_path / "east"):
        order = order_for(settings_of(master="yarn", **{"conf-dir": "east"}), tmp_path)
        assert environment_on_master(order)["HADOOP_CONF_DIR"] == str(expected)
        (tmp_path / "east/yarn-site.xml").write_text("<configuration/>")


def test_a_wait_is_told_once_for_each_cause_and_has_an_end(tmp_path, monkeypatch):
    order, told = order_for(SparkSettings(master="yarn"), tmp_path), []
    assert order.queue_limit() == replace(order, deadline_at=instant() + 60).queue_limit() == 600
    assert replace(order, deadline_at=instant() + 7200).queue_limit() == pytest.approx(7200, abs=60)
    monkeypatch.setattr(queue, "instant", iter([0, 0, 5, 11, 12, 13, 601]).__next__)
    wait = queue.QueueWait(order, told.append)
    for why in ("new", "new", "full", "full", None):
        wait.go_on(why)
    assert ["(full)" in each.message for each in told] == [True, False]
    with pytest.raises(TimeoutError, match="yarn gave no executor in 10"):
        wait.go_on()


def start_python(folder, conf, *arguments):
    """As an executor does, in a folder that holds what Spark has sent it."""
    script = python_settings(folder, conf, "/nowhere/python")[PYTHON]
    (folder / script).chmod(0o700)
    env = {"PATH": f"{os.path.dirname(sys._base_executable)}:{os.defpath}"}
    return subprocess.run([script, *arguments], cwd=folder, env=env, text=True, capture_output=True)


def test_an_executor_needs_no_package_but_sparks_own(tmp_path):
    imports = "import paceline.actors.spark.executor.workers; from paceline import app; print(app.__file__)"
    ran = start_python(tmp_path, {}, "-S", "-c", imports)
    assert ran.stdout.startswith(f"{tmp_path}/paceline-modules.zip/"), ran.stderr


def test_a_packed_python_comes_first_and_none_replaces_it_or_a_named_one(tmp_path):
    archives = {"spark.archives": "file:///a/data.zip,hdfs://lake/it's.tar.gz"}
    packed = tmp_path / "it's.tar.gz/bin/python"
    packed.parent.mkdir(parents=True)
    packed.symlink_to(sys._base_executable)
    assert start_python(tmp_path, archives, "-c", "import sys; print(sys.executable)").stdout == f"{packed}\n"
    packed.unlink()
    packed.symlink_to("/nowhere/python")
    assert start_python(tmp_path, archives, "-V").returncode == 127
    assert "lacks python9" in start_python(tmp_path, {"spark.pyspark.python": "python9"}, "-V").stderr


def test_only_another_minor_version_of_python_is_a_fault():
    same = f"3.{sys.version_info.minor}.99"
    hosts = [ExecutorHost(f"h{n}", "17", "", each, "/p", ()) for n, each in enumerate((same, "3.6.8", None))]
    assert [fault.partition(", and")[0] for fault in python_faults(hosts)] == [
        "The executors on h1 have Python 3.6.8 (/p)",
        "The executors on h2 have no Python that runs",
    ]
