"""A run knows its day: through a resume, in what tells of it, and when it starts late."""

import json
from datetime import date

import pytest

import paceline
from paceline.cli.main import main

NIGHTLY = {"parameters": {"day": "{today-1d}"}, "deadline": "{day+1d}T06:00", "timezone": "UTC"}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        return stop.value.code or 0, "".join(capsys.readouterr())

    return call


def test_a_resume_on_a_later_day_keeps_the_day_and_the_deadline(pipeline_with, requests, tmp_path):
    pipeline_with(NIGHTLY)
    first = paceline.run(paceline.load(tmp_path / "p.json", today=date(2026, 1, 1)))
    pipeline_with(NIGHTLY | {"parameters": {"day": "{today-2d}", "added": "{today}"}})
    again = paceline.resume(state=tmp_path / ".paceline")
    assert first.parameters == {"day": "2025-12-31"}
    assert (
        again.parameters
        == requests[1].job.pipeline.parameters
        == {"day": "2025-12-31", "added": "2026-01-01"}
    )
    assert again.deadline < first.deadline < 0


def test_all_that_tells_of_a_run_gives_its_parameters_and_no_secret(
    pipeline_with, requests, command, tmp_path
):
    given = {"day": "2026-01-31", "token": "abc", "url": "jdbc:x://me:hunter22@db/t?ssl=1&password=hunter22"}
    shown = given | {"token": "[redacted]", "url": given["url"].replace("hunter22", "[redacted]")}
    pipeline_with({"parameters": given, "on-event": ["sh", "-c", "cat >> events"], "deadline": 5})
    for name in ("run p.json", "show", "plan p.json", "simulate p.json"):
        assert json.JSONDecoder().raw_decode(command(*name.split(), "--json")[1])[0]["parameters"] == shown
    assert json.loads(command("runs", "--json")[1])["runs"][0]["parameters"] == shown
    events = [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()]
    assert events[-1]["parameters"] == events[-1]["result"]["parameters"] == shown
    command("report", "--output", "r.html")
    for text in (command("runs")[1], command("show")[1], (tmp_path / "r.html").read_text()):
        assert "day=2026-01-31" in text and "token=[redacted]" in text and "hunter22" not in text


@pytest.mark.parametrize("times", [{}, {"average": None, "worst": None}])
@pytest.mark.parametrize("name", ["plan", "simulate"])
def test_a_late_start_is_said_once(pipeline_with, command, name, times):
    pipeline_with(NIGHTLY, **times)
    code, text = command(name, "p.json", "--now", "2026-01-31T06:05")
    assert code == (3 if name == "simulate" else 0)
    assert text.count("its deadline passed 5m before it started") == 1
    assert "day=2026-01-30" in text
    assert not any(each in text for each in ("-300", "-5m", "of 0s", "cannot be promised", "has passed"))


def test_a_late_start_is_refused_under_stop(pipeline_with, command):
    pipeline_with(NIGHTLY | {"on-miss": "stop"})
    code, text = command("run", "p.json", "--set", "day=2020-01-01")
    assert code == 3 and "the run is late" in text and "deadline -" not in text and "deadline of" not in text


def test_warnings_reach_every_command(pipeline_with, requests, command):
    pipeline_with(NIGHTLY | {"deadline": "06:00"}, args=["{dya}"])
    for name in ("validate", "graph", "plan", "simulate", "run"):
        code, text = command(name, "p.json")
        assert code == 0 and 'did you mean "day"?' in text, name
    assert "06:00 passed 5 minutes ago" in command("plan", "p.json", "--now", "2026-01-31T06:05")[1]
