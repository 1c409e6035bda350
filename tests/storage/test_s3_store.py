"""What is particular to S3: reaching it, and publishing with no rename."""

import errno
import os
import shutil
import socket
import subprocess
import sys

import pytest
from s3_kit import SECRET, free_ports
from storage_kit import Killed
from store_project import Project, die

from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import DirectInput, Output, Settings, SparkSettings
from paceline.store.backends.registry import Storages
from paceline.store.backends.s3 import bucket as s3_bucket
from paceline.store.backends.s3.bucket import Bucket
from paceline.store.outputs import claims
from paceline.store.run_store import PublishError


@pytest.fixture
def project(s3_project):
    s3_project.add("a")
    return s3_project


def refusal(project):
    with pytest.raises(PipelineError) as caught:
        project.open()
    assert SECRET not in str(caught.value)
    return str(caught.value)


def test_the_store_can_be_stated_in_spark_conf_alone(project, s3):
    project.environ = {}
    project.settings = Settings(spark=SparkSettings(conf=s3.conf))
    assert project.run() + project.run() == ["a"]


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_keys_are_refused(project, s3, variable):
    project.environ[variable] = "mistaken"
    assert f"{s3.endpoint} refuses access to {project.at('out/a')}" in refusal(project)
    assert not project.state.exists()


def test_a_missing_bucket_is_refused(project, s3):
    project.add("a", outputs=[Output("s3://absent/out")])
    assert refusal(project) == f"there is no bucket absent at {s3.endpoint}"


def test_a_store_that_is_down_or_silent_is_refused(project, monkeypatch):
    project.run()
    monkeypatch.setattr(s3_bucket, "PROBE_LIMIT", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (silent.getsockname()[1], *free_ports(1)):
            project.environ["AWS_ENDPOINT_URL"] = endpoint = f"http://127.0.0.1:{port}"
            assert f"cannot reach the bucket lab at {endpoint}" in refusal(project)
        assert "cannot reach" in project.stale()["a"]


def test_a_missing_extra_is_named(project, monkeypatch):
    project.environ["AWS_REGION"] = "not-connected-yet"
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    assert "need Paceline's s3 extra" in refusal(project)


def test_missing_inputs_are_refused_unless_unchecked_or_yet_to_be_written(project):
    project.put("raw/one.csv", "1")
    unchecked = DirectInput(project.at("elsewhere"), check=False)
    project.add("b", ["raw", "raw/*.csv", "raw/one.csv", "out/*/part-v1", unchecked], ["b"], after=("a",))
    project.open().close()
    project.add("c", ["raw/one", "raw/*.json"], ["c"])
    assert sorted(refusal(project).splitlines()) == [
        f"c: there is no input at {project.at(name)}" for name in ("raw/*.json", "raw/one")
    ]
    assert project.leftovers() == []


def test_both_schemes_name_one_output_and_are_handed_on_as_written(project):
    holder = project.open()
    project.add("a", outputs=[Output(project.at("out//a/").replace("s3a:", "s3:"))])
    assert holder.run in refusal(project)
    holder.close()
    assert project.begin(project.open(), "a")[0].startswith("s3://lab/")


def test_a_claim_replaces_no_object(project):
    path = Storages.of(project.pipeline, project.environ).at(project.at("claim"))
    path.bucket.create(path.key, b"first")
    path.bucket.create(path.key, b"first")
    with pytest.raises(OSError):
        path.bucket.create(path.key, b"second")
    assert path.read_bytes() == b"first"


def test_long_listings_and_empty_folders(project, monkeypatch):
    monkeypatch.setattr("paceline.store.backends.s3.path._FEW", 2)
    monkeypatch.setattr(s3_bucket, "_KEYS_PER_REQUEST", 3)
    for version in "12":
        project.files = {f"part-{version}-{number}": str(number) for number in range(14)}
        project.run(force=True)
        assert project.held("out/a") == project.files
    store = project.open()
    staged = store.stage(project.applications["a"], 1, 1)
    project.data.write(f"{staged[0]}/", "")
    project.publish(store, "a", staged)
    assert (project.held("out/a"), project.stale()) == ({}, {})


def interrupted(project, error, *, key="out/a/schema"):
    """A run whose publish of v2 over v1 lost the store, or was killed, when it came to `key`."""
    project.run()
    project.version = "v2"
    store = project.open()
    staged = project.begin(store, "a")
    working = Bucket.copy

    def break_at_key(bucket, source, *arguments):
        if arguments[0].endswith(key):
            raise error
        working(bucket, source, *arguments)

    with pytest.MonkeyPatch.context() as patch, pytest.raises((Killed, PublishError)) as caught:
        patch.setattr(Bucket, "copy", break_at_key)
        project.publish(store, "a", staged)
    assert caught.type is Killed or "stopped half-way: down" in str(caught.value)
    assert "_SUCCESS" not in project.held("out/a")
    return store


@pytest.mark.parametrize("key", ["out/a/schema", "out/a/_SUCCESS"])
def test_a_retry_after_an_outage_is_not_undone_by_the_repair(project, key):
    store = interrupted(project, OSError(errno.EIO, "down"), key=key)
    store.discard(project.applications["a"], 1)
    project.version = "v3"
    project.perform(store, "a", attempt=2)
    store.close()
    assert project.held("out/a") == project.written("v3")
    assert (project.stale(), project.leftovers()) == ({}, [])


def test_a_repair_goes_back_if_a_user_has_added_something(project):
    die(interrupted(project, Killed()))
    project.put("out/a/notes", "mine")
    assert "notes is new or edited" in refusal(project)
    assert project.held("out/a") == project.written("v1") | {"notes": "mine"}


@pytest.mark.parametrize("key", ["out/a/schema", "out/a/_SUCCESS"])
def test_another_machine_takes_over_and_a_late_repair_harms_nothing(project, monkeypatch, key):
    die(interrupted(project, Killed(), key=key))
    away = shutil.move(project.state, project.folder / "away")
    monkeypatch.setattr(claims.Claim, "is_held", lambda claim: False)  # its pid is the test's
    project.version = "v3"
    assert project.run(state=project.folder / "other") == ["a"]
    project.open(state=away).close()
    assert project.held("out/a") == project.written("v3")
    assert list(project.stale(state=away)) == ["a"]


def test_a_dead_run_is_repaired_only_on_its_own_store(project, s3):
    die(interrupted(project, Killed()))
    local = Project(project.folder)
    local.add("unrelated")
    assert local.run() == ["unrelated"]
    project.environ["AWS_ENDPOINT_URL"] = s3.endpoint.replace("127.0.0.1", "localhost")
    project.open(selected=()).close()
    assert "_SUCCESS" not in project.held("out/a")
    project.environ = s3.environ
    project.open().close()
    assert project.held("out/a") == project.written("v2")


def test_local_and_s3_outputs_are_published_together_or_not_at_all(project, monkeypatch):
    project.add("a", outputs=["out/a", Output(str(project.folder / "local"))])
    project.run()
    project.version = "v2"
    store = project.open()
    staged = project.begin(store, "a")

    def refuse(*paths):
        raise OSError(errno.EROFS, "read-only")

    with monkeypatch.context() as patch, pytest.raises(PublishError, match="read-only"):
        patch.setattr("paceline.store.backends.local.LocalPath.exchange", refuse)
        project.publish(store, "a", staged)
    assert (project.held("out/a"), project.stale()) == (project.written("v1"), {})
    project.perform(store, "a", attempt=2)
    assert (project.held("out/a"), project.stale()) == (project.written("v2"), {})
    assert sorted(os.listdir(project.folder / "local")) == sorted(project.written("v2"))


def test_copies_that_get_new_etags_are_still_owned_and_reused(project, monkeypatch):
    """As under SSE-KMS."""
    objects = Bucket.objects

    def with_an_etag_for_each_key(*arguments, **keywords):
        return (each._replace(etag=each.etag + each.key) for each in objects(*arguments, **keywords))

    monkeypatch.setattr(Bucket, "objects", with_an_etag_for_each_key)
    assert project.run() + project.run() + project.run(force=True) == ["a", "a"]


def test_a_local_pipeline_imports_no_s3_library(tmp_path):
    script = (
        "import sys, pathlib, store_project\n"
        "project = store_project.Project(pathlib.Path(sys.argv[1]))\n"
        "project.add('a')\n"
        "print(project.run(), {'s3fs', 'fsspec', 'botocore', 'aiohttp'} & sys.modules.keys())"
    )
    environ = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], env=environ) == b"['a'] set()\n"
