"""Progress on its way from a script to the controller, the history, the journal and the report."""

import asyncio
from unittest import mock

import pytest
from fake_backend import FakeBackend
from report_kit import chain, pipeline_file

import paceline
from paceline import app
from paceline.actors.run.request import Progress
from paceline.api.run import run_job
from paceline.report.page import render
from paceline.report.recorded import report_of_run
from paceline.store.history import read_history

TIMES = {"levels": [1, 2], "average": [4, 40], "worst": [5, 48], "interruptible": True, "reuse": False}


def play(file, slowdown=1.0, listener=None, restarts_at=None, **settings):
    async def script(actor):
        runtime = app._Runtime({"inputs": [], "outputs": [], "progress": f"{actor.spec.scratch}/progress"})
        for step in range(40):
            if step == restarts_at:
                backend.controllers[-1].restart()
            with mock.patch.object(app, "_instant", backend.clock.now):
                runtime.progress(step / 40)
            await asyncio.sleep(slowdown * TIMES["average"][actor.spec.level - 1] / 40)

    backend = FakeBackend(script)
    return backend.execute(
        run_job(paceline.load(file), backend.clock, settings, state=None, only=()), listener
    )


@pytest.fixture
def file(tmp_path):
    return pipeline_file(tmp_path, chain("train"), **TIMES)


@pytest.mark.parametrize("restarts_at", [None, 5])
def test_a_slow_script_is_restarted_early_also_by_a_rebuilt_controller(file, restarts_at):
    assert not play(file, deadline=100).warnings
    result = play(file, 3.0, restarts_at=restarts_at, deadline=100)
    first, second = report_of_run(file.parent / ".paceline", result.run).steps[0].attempts
    assert (first.level, second.level, result.met) == (2, 1, True) and first.seconds < 25
    assert "train is slower than usual" in result.warnings[0]
    shapes = [each.shape is not None for each in read_history(file.parent / ".paceline").observations]
    assert shapes == [True, False, True]


def test_the_views_hear_how_the_predicted_end_moved(file):
    news = []
    result = play(file, 3.0, news.append)
    report = report_of_run(file.parent / ".paceline", result.run)
    (train,) = report.steps[0].attempts
    assert len(report.predictions) < 20 and "Predicted end" in render(report)
    foretold = [end for at, end in report.predictions if at < train.start + 30]
    assert min(foretold) < train.start + 45 and foretold[-1] == pytest.approx(result.elapsed, abs=6)
    halfway = next(each for each in news if isinstance(each, Progress) and each.fractions == {"train": 0.5})
    assert halfway.ends["train"] == pytest.approx(train.end, abs=6)


def test_simulate_models_progress_unless_told_not_to(file):
    pipeline, actual = paceline.load(file), {"train": [4, 200]}
    with_it, without = (
        paceline.simulate(pipeline, deadline=100, actual=actual, progress=each) for each in (True, False)
    )
    assert with_it.applications[0].start == 10 and without.applications[0].start > 48
