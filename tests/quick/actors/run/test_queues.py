"""A long wait for a master's executors is shown, and is not learned."""

import asyncio
from dataclasses import replace

import pytest
from fake_backend import FakeProvider
from fake_project import Project

from paceline.store.history import read_history

HOUR = 3600


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_night_in_the_queue_does_not_get_the_next_run_refused(project, monkeypatch):
    start = FakeProvider.start

    def start_late(provider, spec, log, tell):
        tell("queued", "Waiting")
        provider.backend.block(HOUR)
        return start(provider, spec, log, tell)

    project.add("a", o=["out/a"], reuse=False)
    with monkeypatch.context() as patch:
        patch.setattr(FakeProvider, "start", start_late)
        assert project.run()["a"].start > HOUR
    assert project.run(deadline=120, on_miss="stop")["a"].status == "succeeded"


def test_a_session_that_is_left_with_no_executor_says_so(project):
    mark = project.folder / "queued"

    async def lose_executors(actor):
        actor.session.info = replace(actor.session.info, queued=mark)
        mark.touch()
        await asyncio.sleep(60)
        mark.unlink()

    project.add("a", o=["out/a"])
    project.extras["a"] = lose_executors
    project.run()
    assert [each.startswith("a: Waiting for") for each in project.result.warnings] == [True]
    (observation,) = read_history(project.state).observations
    assert observation.seconds < 5
