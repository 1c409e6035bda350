"""The real run loop on the fake back end, one case at a time."""

import asyncio
import errno
import json
import os
from pathlib import Path

import pytest
from fake_backend import Crash, FakeSession, ScriptFailed
from fake_project import Project

import paceline
from paceline.actors.spark.host import port_key
from paceline.api.planning.plan import plan
from paceline.api.runs import find_run, read_run, result_of
from paceline.report.recorded import report_of_run
from paceline.store.run_store import PublishError, RunStore


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def failing(text="boom"):
    async def fail(actor):
        raise ScriptFailed(text)

    return fail


def stop_in_the_consumer(project, producer_takes=1, consumer_takes=(1,), **producer):
    project.add("producer", o=["mem:kept", "out/model"], seconds=[producer_takes], **producer)
    project.add("consumer", i=["#producer.o1"], o=["out/scores"], seconds=consumer_takes, timeout=600)
    project.extras["consumer"] = failing()
    assert project.run()["consumer"].status == "failed"
    project.extras.clear()


def test_a_resume_plans_for_the_producer_that_it_must_run_again(project):
    stop_in_the_consumer(project, 500, [10, 500])
    assert project.resume(deadline=600)["consumer"].level == 1
    assert (project.ran, project.result.met, project.result.warnings) == (["producer", "consumer"], True, ())
    assert [step.planned.level for step in report_of_run(project.state, project.result.run).steps] == [1, 1]


def test_each_pass_of_a_profile_fills_the_ports_anew_in_one_session(project):
    project.add("producer", o=["mem:kept"], seconds=[1, 2])
    project.add("consumer", i=["#producer.o1"], o=["out/scores"])
    assert project.profile()["consumer"].status == "succeeded"
    (session,) = project.backend.sessions
    assert (project.ran, session.ports) == (["producer", "consumer"] * 2, {})
    assert not (project.folder / "out/scores").exists()


def test_a_refill_has_its_own_timeout_and_takes_none_of_its_consumers(project):
    stop_in_the_consumer(project, timeout=900)
    project.extras["producer"] = lambda _: asyncio.sleep(1000)
    found = project.resume()
    assert "passed its timeout of 15m" in found["producer"].error and found["consumer"].status == "skipped"
    project.extras["producer"] = lambda _: asyncio.sleep(800)
    assert project.resume()["consumer"].status == "succeeded"


@pytest.mark.parametrize("blow", ["Ctrl-C", "kill -9"])
def test_a_producer_whose_refill_is_stopped_has_not_failed(project, blow):
    stop_in_the_consumer(project)

    async def strike(actor):
        if blow == "kill -9":
            raise Crash
        actor.backend.passes.cancel(blow)
        await asyncio.sleep(10)

    project.extras["producer"] = strike
    producer = project.resume()["producer"]
    assert (project.ran, producer.status, producer.error) == (["producer"], "reused", None)
    assert result_of(read_run(project.state, find_run(project.state, None))).applications[0] == producer


def test_an_append_is_not_repeated_because_a_memory_producer_above_it_runs_again(project):
    project.add("producer", o=["mem:kept", "out/model"])
    project.add("between", i=["#producer.o2"], o=["out/between"])
    project.add("log", i=["#between.o1"], o=[{"path": "out/log", "write": "append"}])
    project.add("consumer", i=["#producer.o1"], o=["out/scores"])
    project.run()
    project.applications["consumer"]["env"] = {"CHANGED": "yes"}
    planned = plan(project.load()).applications
    assert [each.action for each in planned] == ["run", "reuse", "reuse", "run"]
    assert "a mem: port is needed" in planned[0].why
    assert (project.run()["consumer"].status, project.ran) == ("succeeded", ["producer", "consumer"])
    project.run()
    assert (project.ran, len(list((project.folder / "out/log").iterdir()))) == ([], 1)


def test_spark_is_not_started_when_only_a_command_is_left(project):
    project.add("spark", o=["out/rows"])
    project.add("notify", after=["spark"], command=True)
    project.run()
    assert len(project.backend.sessions) == 1
    assert project.run()["notify"].status == "succeeded"
    assert (project.ran, project.backend.sessions) == (["notify"], [])


@pytest.mark.parametrize(("write", "status"), [("update", "succeeded"), ("append", "failed")])
def test_a_lost_update_is_run_again_and_a_lost_append_is_not(project, write, status):
    async def die_once(actor):
        project.extras.clear()
        actor.kill_tree()
        await asyncio.sleep(1)

    project.add("app", o=[{"path": "out/table", "write": write}])
    project.extras["app"] = die_once
    assert project.run()["app"].status == status


def test_an_append_whose_result_could_not_be_stored_is_not_repeated_by_a_resume(project, monkeypatch):
    def fail_for_a_result(source, target, replace=os.replace):
        if Path(source).suffix == ".result":
            raise OSError(errno.EIO, "Input/output error")
        replace(source, target)

    project.add("app", o=[{"path": "out/log", "write": "append"}])
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fail_for_a_result)
        assert "Input/output error" in project.run()["app"].error
    with pytest.raises(paceline.PipelineError, match="app may have appended"):
        project.resume()


def test_an_early_consumer_that_fails_because_its_producer_has_is_not_blamed(project, monkeypatch):
    async def offer_and_fail(actor):
        del project.extras["producer"]
        actor.session.ports[port_key(actor.spec.run, "kept")] = True
        actor.announce(1, "kept")
        await asyncio.sleep(2)
        raise ScriptFailed("boom")

    async def read_on(actor):
        await asyncio.sleep(2)
        if not actor.session.ports:
            raise ScriptFailed("mem:kept is no longer in the Spark session")

    def free_slowly(session, keys, free=FakeSession.free):
        free(session, keys)
        project.backend.block(5)

    monkeypatch.setattr(FakeSession, "free", free_slowly)
    project.add("producer", o=["mem:kept"], retries=1)
    project.add("consumer", i=["#producer.o1"], o=["out/scores"])
    project.extras = {"producer": offer_and_fail, "consumer": read_on}
    consumer = project.run()["consumer"]
    assert (consumer.status, consumer.attempts) == ("succeeded", 2)


def test_a_refused_publish_is_not_retried(project):
    async def write_beside(actor):
        Path(f"{actor.spec.outputs[0]}_rejects").write_text("rows")

    project.add("refused", o=["out/rows"], retries=2)
    project.add("failing", o=["out/other"], retries=2)
    project.extras = {"refused": write_beside, "failing": failing()}
    found = project.run()
    assert (found["refused"].attempts, found["failing"].attempts) == (1, 3)
    assert "is left as it was" in found["refused"].error


def test_a_huge_error_is_cut_in_the_journal_and_the_result_and_shows_no_part_of_a_secret(
    project, monkeypatch
):
    monkeypatch.setenv("API_TOKEN", "QWQWQWQWQW")
    project.add("app", retries=1, env={"TOKEN": {"from-env": "API_TOKEN"}})
    project.extras["app"] = failing(f"ValueError: {'QWQWQWQWQW.' * 200_000} the end")
    error = project.run()["app"].error
    assert error.startswith("ValueError") and error.endswith("the end") and "left out" in error
    (journal,) = project.state.glob("runs/*/journal.msgpack")
    assert journal.stat().st_size < 50_000 and len(json.dumps(project.result.to_dict())) < 25_000
    assert b"QW" not in journal.read_bytes()


def test_the_log_has_the_whole_of_a_huge_error_that_the_script_did_not_print(project, monkeypatch):
    def fail(*arguments):
        raise PublishError("x" * 100_000)

    monkeypatch.setattr(RunStore, "stage", fail)
    project.add("app")
    found = project.run()["app"]
    assert len(found.error) < 25_000 and "x" * 100_000 in Path(found.log).read_text()


def test_a_resume_from_python_takes_the_options_of_the_command(project, monkeypatch):
    stop_in_the_consumer(project)
    monkeypatch.setattr("paceline.api.run.execute", lambda job: job)
    job = paceline.resume(state=project.state, deadline=600, on_miss="stop", overwrite=True)
    assert (job.pipeline.settings.on_miss, job.overwrite) == ("stop", True)
