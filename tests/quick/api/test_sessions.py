"""`plan` and `run` agree on the session, and ask the cluster or the warm session that would be used."""

import shutil
import socket
import subprocess
import sys
import threading
import time

import pytest

import paceline
from paceline.actors.cluster.jobs import make_workdir
from paceline.actors.session import provider, sizing, warm, warm_daemon
from paceline.actors.session.sizing import Node, SessionSize
from paceline.actors.session.spec import Cluster, SessionInfo, differences, session_settings
from paceline.actors.spark.gateway import Gateway
from paceline.api.planning.plan import plan
from paceline.controller.estimation.settings import setting_of
from paceline.controller.timing import Observation
from paceline.dsl.pipeline import SparkSettings
from paceline.store.history import add_to_history
from paceline.store.reuse.conditions import conditions_of
from paceline.store.state import prepare_state

# What the daemon of release 0.2.0 says on its socket. Its session is of a class that no longer exists.
OLD_DAEMON = """
import os, socket, sys
from multiprocessing.connection import Connection
server = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
print(flush=True)
while True:
    with Connection(server.accept()[0].detach()) as user:
        try:
            user.send(("0.2.0", os.getpid()))
            user.send_bytes(b"cpaceline.actors.warm\\nWarmSession\\n.")
            if user.recv() == "down":
                user.send(True)
                break
        except (EOFError, OSError):
            pass
"""


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(sizing, "machine_cores", lambda: 2)


@pytest.fixture
def asked(monkeypatch):
    """The addresses that were surveyed. Each has a head of 2 cores and two workers of 64."""
    addresses = []

    def survey(address):
        addresses.append(address)
        return [Node(0, 4000), Node(64, 200_000, is_here=False), Node(64, 200_000, is_here=False)]

    monkeypatch.setattr(provider, "survey", survey)
    return addresses


@pytest.fixture
def socket_path(tmp_path):
    workdir = make_workdir()
    prepare_state(tmp_path / ".paceline")
    warm.socket_link(tmp_path / ".paceline").symlink_to(workdir / "socket")
    yield workdir / "socket"
    shutil.rmtree(workdir, ignore_errors=True)


@pytest.fixture
def warm_pipeline(pipeline_with, socket_path, tmp_path):
    """The real daemon's loop serves a session of 6 cores for it, with no Spark behind."""
    pipeline = pipeline_with()
    spec = warm.WarmSpec(tmp_path, pipeline.folder, None, 600, session_settings(pipeline), {}, frozenset())
    info = SessionInfo(gateway=Gateway(0, ""), pid=0, size=SessionSize(2, 3, 512), executors=2, ui_url=None)
    session = warm.WarmSession(spec, Cluster("head:1", embedded=True), [Node(6, 4000)], info)
    with socket.create_server(str(socket_path), family=socket.AF_UNIX) as server:
        daemon = threading.Thread(target=warm_daemon.serve, args=(server, session), daemon=True)
        daemon.start()
        yield pipeline
        object.__setattr__(spec, "idle", 0)
        daemon.join()


def test_a_small_head_is_not_refused_what_its_cluster_can_do(pipeline_with, asked, requests, tmp_path):
    pipeline = pipeline_with({"deadline": 300, "on-miss": "stop"}, average=None, worst=None)
    code = conditions_of(pipeline, cores=64).code["app"]
    prepare_state(tmp_path / ".paceline")
    setting = setting_of(pipeline.by_id["app"], 1)
    seen = [Observation("app", code, 1, setting, 100.0, time.time(), str(run), 64) for run in range(5)]
    add_to_history(tmp_path / ".paceline", seen, None)
    assert (plan(pipeline).status, paceline.run(pipeline).status, asked) == ("refused", "refused", [])
    assert plan(pipeline, address="head:1").promised
    assert paceline.run(pipeline, address="head:1").status == "succeeded"
    assert (asked, requests[0].conditions.cores) == (["head:1"] * 2, 64)


def test_sizes_in_conf_count_in_the_plan_too(pipeline_with, asked, requests):
    pipeline = pipeline_with({"spark": {"conf": {"spark.executor.instances": 2, "spark.executor.cores": 4}}})
    paceline.run(pipeline, address="head:1")
    assert (
        plan(pipeline).slots == plan(pipeline, address="head:1").slots == requests[0].workloads[0].slots == 8
    )


def test_both_tell_of_a_session_that_can_never_fit(pipeline_with, requests):
    pipeline = pipeline_with({"spark": {"executors": 3, "cores": 512}})
    with pytest.raises(paceline.PipelineError, match="3 executors of 512 cores"):
        paceline.run(pipeline)
    assert "3 executors of 512 cores" in plan(pipeline).warnings[0]


def test_commands_alone_do_not_ask_the_cluster_for_a_session(pipeline_with, asked):
    plan(pipeline_with(path=None, command=["true"]), address="head:1")
    assert asked == []


def test_only_a_cluster_that_was_named_must_answer_a_plan(pipeline_with, monkeypatch):
    def survey(address):
        raise paceline.PipelineError("No answer.")

    monkeypatch.setattr(provider, "survey", survey)
    pipeline = pipeline_with()
    monkeypatch.setenv("RAY_ADDRESS", "head:1")
    assert plan(pipeline).warnings == ("This plan is for this machine alone. No answer.",)
    with pytest.raises(paceline.PipelineError, match="No answer"):
        plan(pipeline, address="head:1")


def test_both_take_the_size_and_the_start_up_of_a_warm_session(warm_pipeline, requests):
    planned = plan(warm_pipeline)
    paceline.run(warm_pipeline)
    assert planned.slots == requests[0].workloads[0].slots == 6
    assert planned.start_up == requests[0].workloads[0].start_up
    assert "warm" in planned.start_up.source


def test_another_folder_is_told_which_setting_differs(warm_pipeline, pipeline_with, requests, tmp_path):
    other, state = pipeline_with(folder=tmp_path / "other"), tmp_path / ".paceline"
    (warning,) = paceline.run(other, state=state).warnings
    assert "spark.sql.warehouse.dir differs" in warning
    assert plan(other, state=state).warnings == (warning,)
    cure = {"spark": {"conf": {"spark.sql.warehouse.dir": str(tmp_path / "spark-warehouse")}}}
    assert paceline.run(pipeline_with(cure, folder=tmp_path / "other"), state=state).warnings == ()
    assert [each.provider.is_warm for each in requests] == [False, True]


def test_every_difference_is_named_and_no_secret_shows():
    running = SparkSettings(memory=600, conf={"a.password": "hush", "b": "1"})
    assert differences(
        running, SparkSettings(packages=("g:a:1",), conf={"a.password": "psst", "c": "1"})
    ) == [
        "`memory` is 600 MiB there and unset here",
        "`packages` is unset there and g:a:1 here",
        "a.password differs",
        "b is set only there",
        "c is set only here",
    ]


def test_the_warm_session_of_an_older_release_is_not_used_but_is_ended(pipeline_with, socket_path, tmp_path):
    command = [sys.executable, "-c", OLD_DAEMON, socket_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as daemon:
        try:
            daemon.stdout.readline()
            assert "another version of Paceline" in plan(pipeline_with()).warnings[0]
            assert warm.take_down(tmp_path / ".paceline")
            assert daemon.poll() == 0
            assert not socket_path.parent.exists()
        finally:
            daemon.kill()
