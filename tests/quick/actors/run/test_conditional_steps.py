"""`always`, `skip-on-exit-code` and `retry-delay`, through the real run loop in virtual time."""

from pathlib import Path

import pytest
from fake_backend import ScriptFailed
from fake_project import Project

import paceline
from paceline.api.planning.plan import plan
from paceline.report.recorded import report_of_run

APPEND = {"path": "out/all", "write": "append"}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def exits(status):
    async def script(actor):
        raise ScriptFailed(f"The script exited with status {status}.", status)

    return script


def test_always_runs_after_a_failure_and_again_on_a_resume(project):
    project.add("load", o=["out/load"])
    project.add("sum", i=["#load.o1"], o=["out/sum"])
    project.add("tidy", after=["sum"], always=True)
    project.extras["load"] = exits(1)
    project.run()
    assert (project.result.status, project.ran) == ("failed", ["load", "tidy"])
    project.extras.clear()
    project.resume()
    assert (project.result.status, project.ran) == ("succeeded", ["load", "sum", "tidy"])
    project.run()
    assert project.ran == ["tidy"]
    assert "skip" not in {each.action for each in plan(project.load(), only=["+tidy"]).applications}


def test_nothing_to_do_skips_what_follows_keeps_old_outputs_and_is_tried_again(project):
    project.add("load", o=["out/load"], reuse=False, retries=2, **{"skip-on-exit-code": 99})
    project.add("sum", i=["#load.o1"], o=["out/sum"])
    project.run()
    before = (project.folder / "out/load/part-0").stat().st_ino
    project.extras["load"] = exits(99)
    found = project.run()
    assert (project.result.status, project.ran) == ("succeeded", ["load"])
    assert {(each.status, each.reason, each.error) for each in found.values()} == {
        ("skipped", "nothing-to-do", None)
    }
    assert (project.folder / "out/load/part-0").stat().st_ino == before
    assert [bar.outcome for bar in report_of_run(project.state, project.result.run).bars] == ["succeeded"]
    project.extras["load"] = exits(98)
    assert project.run()["load"].status == "failed"


def test_an_append_that_had_nothing_to_do_can_be_resumed_but_must_have_added_nothing(project):
    project.add("load", o=[APPEND], **{"skip-on-exit-code": [3, 99]})
    project.extras["load"] = exits(99)
    project.run()

    async def append_and_exit(actor):
        Path(actor.spec.outputs[0]).mkdir(parents=True, exist_ok=True)
        Path(actor.spec.outputs[0], "part-0").write_text("rows")
        await exits(3)(actor)

    project.extras["load"] = append_and_exit
    assert "but it appended to" in project.resume()["load"].error


def test_a_retry_waits_its_delay_and_holds_no_slot(project):
    project.add("flaky", seconds=[10], retries=2, **{"retry-delay": "2m"})
    project.add("other", seconds=[5])
    project.extras["flaky"] = exits(1)
    found = project.run(slots=1, deadline=1000)
    assert found["flaky"].start == pytest.approx(1 + 2 * 130, abs=0.5) and found["other"].end < 20


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"i": ["#first.o1"], "always": True}, "has written nothing"),
        ({"always": True, "reuse": True}, "is not reused"),
        ({"skip-on-exit-code": 1}, "from 2 to 255"),
        ({"skip-on-exit-code": 9, "o": [{"path": "out/x", "write": "in-place"}]}, "would lose it"),
    ],
)
def test_what_could_lose_data_or_hide_a_failure_is_refused(project, keys, fault):
    project.add("first", o=["out/first"])
    project.add("second", **keys)
    with pytest.raises(paceline.PipelineError, match=fault):
        project.load()
