"""What is particular to HDFS: how it is set up and named, its failures, and files that are still open."""

import socket
from dataclasses import replace

import psutil
import pytest
from hadoop_kit import KERBEROS, kerberos_servers, running_hadoop, write_site
from storage_kit import DataProject, OnServer
from store_project import die

from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import DirectInput, Output, Settings, SparkCluster, SparkSettings, Wait
from paceline.store.arrivals import Arrivals
from paceline.store.backends.hdfs import client
from paceline.store.backends.registry import Storages
from paceline.store.run_store import PublishError


@pytest.fixture
def project(hdfs, tmp_path):
    return DataProject(tmp_path, OnServer(hdfs))


def storages(project):
    return Storages.of(project.pipeline, project.environ)


def test_a_port_with_no_authority_is_on_the_default_file_system(project, hdfs):
    project.put("in/part", "1")
    short = project.data.root.replace(hdfs.uri, "hdfs://")
    project.add("a", [DirectInput(f"{short}/in")], [Output(f"{short}/out/a")])
    assert (project.run(), project.run()) == (["a"], [])
    assert project.held("out/a") == project.written("v1")
    project.add("b", ["out/a/part-v1"])
    with pytest.raises(PipelineError, match="overlap; write both in the same way"):
        project.open()


@pytest.mark.slow
def test_spark_settings_serve_as_well_as_a_folder(project, hdfs):
    project.environ = {"HADOOP_USER_NAME": "guest"}
    project.settings = Settings(spark=SparkSettings(conf=hdfs.conf))
    project.put("theirs/out/data", "1")
    project.add("a", outputs=[project.output("theirs/out", "append")])
    with pytest.raises(
        PipelineError, match=r"cannot write outputs in .*theirs: Permission denied: user=guest"
    ):
        project.open()
    hdfs.chmod(project.at("theirs"), 0o777)
    with pytest.raises(PipelineError, match=r"cannot write .*theirs/out: permission denied"):
        project.open()
    project.add("a", outputs=["theirs/new"])
    assert project.run() == ["a"] and project.held("theirs/new") == project.written("v1")


@pytest.mark.slow
def test_a_run_outlives_a_failover_and_the_end_of_its_client(project, hdfs):
    project.add("a")
    project.run()
    project.version = "v2"
    store = project.open()
    staged = project.begin(store, "a")
    jvm = client.client_for(storages(project).at(staged[0]).settings, "lab")._jvm
    assert not [
        each for each in psutil.Process(jvm._process.pid).net_connections() if each.status == "LISTEN"
    ]
    jvm.end("killed")
    hdfs.fail_over()
    project.publish(store, "a", staged)
    store.close()
    assert project.held("out/a") == project.written("v2") and project.leftovers() == []


def test_a_file_that_is_still_open_has_not_arrived_and_is_not_published(project, hdfs):
    port = DirectInput(project.at("in"), wait=Wait(quiet=0))
    project.add("a", [port])
    arrivals = Arrivals(storages(project))
    assert arrivals.absent_because(port, 0) == "is not there"
    hdfs.leave_open(project.at("in/day=1/events"), "so far")
    assert arrivals.absent_because(port, 1) == "is still being written (day=1/events)"
    hdfs.remove(project.at("in/day=1/events"))
    project.put("in/day=1/events", "all")
    assert arrivals.absent_because(port, 2) is None
    marked = replace(port, wait=Wait(marker="_SUCCESS"))
    assert arrivals.absent_because(marked, 3) == "has no marker"
    project.put("in/_SUCCESS", "")
    assert arrivals.absent_because(marked, 4) is None

    store = project.open()
    staged = project.begin(store, "a")
    hdfs.leave_open(f"{staged[0]}/log", "so far")
    with pytest.raises(PublishError, match="log was never closed"):
        project.publish(store, "a", staged)
    assert project.held("out/a") == {}


def test_a_dead_run_is_not_cleaned_up_on_another_hdfs_of_the_same_name(project, hdfs, tmp_path):
    project.add("a")
    store = project.open()
    project.begin(store, "a")
    die(store)
    other = {f"spark.hadoop.dfs.namenode.rpc-address.lab.nn{n}": f"localhost:{n + 1}" for n in (0, 1)}
    path = storages(project).at(project.at("out"))
    project.settings = Settings(spark=SparkSettings(conf=other))
    elsewhere = storages(project).expecting(path.endpoints).at(str(path))
    with pytest.raises(OSError, match="another HDFS of this name"):
        elsewhere.exists()
    project.settings = Settings()
    assert project.run() == ["a"] and project.leftovers() == []


@pytest.mark.slow
def test_an_hdfs_that_is_silent_is_given_up_and_named(tmp_path, monkeypatch, project):
    monkeypatch.setattr(client, "PROBE_LIMIT", 3.0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        root = f"hdfs://127.0.0.1:{silent.getsockname()[1]}"
        project.add("a", outputs=[Output(f"{root}/out")])
        with pytest.raises(
            PipelineError, match=f"cannot reach {root}: it did not answer within 3 s.*HADOOP_CONF_DIR"
        ):
            project.open()
    project.environ = {}
    project.add("a", outputs=[Output("hdfs:///out")])
    with pytest.raises(PipelineError, match="cannot reach hdfs:///out: Incomplete HDFS URI"):
        project.open()


@pytest.mark.slow
def test_kerberos_takes_a_ticket_cache_or_a_keytab(tmp_path):
    with running_hadoop(tmp_path, settings=kerberos_servers(tmp_path)) as hadoop:
        project = DataProject(tmp_path / "project", OnServer(hadoop))
        project.put("out/other", "")
        hadoop.chmod(project.at("out"), 0o777)
        project.add("a")
        conf = {f"spark.hadoop.{key}": value for key, value in KERBEROS.items()}
        conf["spark.driver.extraJavaOptions"] = f"-Xmx2g -Djava.security.krb5.conf={tmp_path}/krb5.conf"
        project.settings = Settings(spark=SparkSettings(conf=conf))
        project.environ["KRB5CCNAME"] = f"FILE:{tmp_path}/none"
        with pytest.raises(PipelineError, match=r"cannot reach .*KERBEROS"):
            project.open()
        keytab = {"spark.kerberos.principal": "alice@EXAMPLE.COM", "spark.kerberos.keytab": "../keytab"}
        for project.version, login, cache in (("v1", {}, "tickets"), ("v2", keytab, "none")):
            project.settings = Settings(spark=SparkSettings(conf=conf | login))
            project.environ["KRB5CCNAME"] = f"FILE:{tmp_path}/{cache}"
            project.add("a", outputs=[f"out/{project.version}"])
            project.run()
            assert project.held(f"out/{project.version}") == project.written(project.version)


def test_each_cluster_is_reached_with_its_own_settings(tmp_path):
    project = DataProject(tmp_path, type("Nowhere", (), {"root": "hdfs://", "environ": {}}))
    clusters = {}
    for name in ("east", "west"):
        write_site(tmp_path / name / "core-site.xml", {"fs.defaultFS": f"hdfs://{name}"})
        clusters[name] = SparkCluster(SparkSettings(conf_dir=str(tmp_path / name)))
    project.settings = Settings(clusters=clusters)
    project.add("a", outputs=[Output("hdfs://west/out")], clusters=("west",))
    for name in clusters:
        assert storages(project).at(f"hdfs://{name}/data").settings.class_path == (str(tmp_path / name),)
    project.add("a", clusters=("west",))
    with pytest.raises(
        PipelineError, match=r"means hdfs://east in this pipeline, but its own .* is hdfs://west"
    ):
        storages(project)
