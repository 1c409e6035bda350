import io
from types import SimpleNamespace

import pytest
from rich.console import Console

from paceline.actors.run.request import Progress
from paceline.cli.views.live import RunView, progress_of, showing
from paceline.store.journal import records as r


def opened(names, deadline=120.0):
    return r.RunOpened("RUN", 0.0, (), "", {}, (), "2026-01-31", deadline, {}, tuple(names), tuple(names))


def started(name, at=20.0, attempt=1):
    return r.AttemptStarted(at, name, attempt, 3, "it fits", "log")


def ended(name, at=30.0, error=None):
    status = "failed" if error else "succeeded"
    return r.AttemptEnded(at, name, 1, None, None, error), r.ApplicationSettled(
        at, name, status, 3, "", "", ()
    )


def drawn(names, *news, now=40.0, width=80, height=24):
    view = RunView(dict.fromkeys(names, 5), lambda: now)
    for each in (opened(names), *news):
        view.note(each)
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(view)
    return [" ".join(line.split()) for line in console.file.getvalue().splitlines()]


def test_it_shows_states_levels_progress_times_and_the_ui():
    session = r.SessionStarted(15.0, 1, 2, "http://127.0.0.1:4040")
    progress = Progress(40.0, 100.0, {"b": (3, 8)})
    lines = drawn("abc", session, started("a"), *ended("a"), started("b", 30.0, 2), progress)
    assert lines[2] == "a succeeded 3/5 10s"
    assert lines[3].startswith("b running #2 3/5 10s")
    assert lines[3].endswith(" 3/8")
    assert lines[4:] == [
        "c waiting",
        "1 running, 1 succeeded, 1 waiting",
        "40s elapsed | 80s left | predicted end 100s, 20s early",
        "Spark UI: http://127.0.0.1:4040",
    ]


def test_a_prediction_is_never_in_the_past():
    lines = drawn("a", started("a"), Progress(40.0, 100.0, {}), now=130.0)
    assert lines[-1] == "2m10s elapsed | 10s past the deadline | predicted end 2m10s, 10s late"


@pytest.mark.parametrize(("width", "height"), [(80, 24), (40, 12), (200, 100)])
def test_hundreds_fit_the_screen_and_what_runs_is_shown(width, height):
    names = [f"{'long-' * 30}{number}" for number in range(300)]
    news = [record for name in names[:150] for record in (started(name), *ended(name, error="bad"))]
    lines = drawn(names, *news, started(names[200]), started(names[299]), width=width, height=height)
    assert len(lines) < min(height, 24)
    assert [line.split()[0][-3:] for line in lines[:-2] if " running" in line] == ["200", "299"]


def test_warnings_and_failures_stay_and_are_text():
    console = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=200)
    with showing(RunView({"a": 1}, lambda: 1.0), console) as listen:
        for news in (
            started("a"),
            r.Notice(25.0, "overrun", "[red]slow\x1b[2J"),
            *ended("a", error="E: [/]"),
        ):
            listen(news)
    said = console.file.getvalue()
    assert "[   25.0 s] Warning: [red]slow\\x1b[2J\n" in said
    assert "[   30.0 s] a: attempt 1 ended: E: [/]\n" in said
    assert "started at" not in said


def test_a_terminal_that_has_closed_does_not_end_the_run():
    class Closed(io.StringIO):
        def write(self, text):
            raise OSError("Input/output error")

    with showing(RunView({"a": 1}, lambda: 1.0), Console(file=Closed(), force_terminal=True)) as listen:
        listen(started("a"))


def test_off_a_terminal_it_prints_plain_lines(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with progress_of(SimpleNamespace(pipeline=SimpleNamespace(backfill=None))) as listen:
        for news in (opened("a"), Progress(1.0, 5.0, {}), started("a")):
            listen(news)
    assert capsys.readouterr().err == (
        "[    0.0 s] Run RUN: 1 application, deadline 120 s\n[   20.0 s] a: started at level 3 (it fits)\n"
    )


def test_it_shows_what_progress_foretells_and_how_the_end_has_moved():
    progress = Progress(40.0, 110.0, {"a": (3, 8)}, {"a": 0.25}, {"a": 100.0})
    lines = drawn("a", r.EndPredicted(1.0, 60.0), started("a"), r.EndPredicted(40.0, 110.0), progress)
    assert lines[2].startswith("a running 3/5 20s of ~80s") and lines[2].endswith(" 25%")
    assert lines[-1] == "40s elapsed | 80s left | predicted end 110s, 10s early (60s at first)"


@pytest.mark.parametrize(
    ("published", "after"), [({"a": 2}, "a succeeded 5/5 5s"), ({}, "a succeeded 3/5 10s")]
)
def test_an_improvement_shows_beside_the_result_that_stands(published, after):
    news = [started("a"), *ended("a"), r.PassBegan(30.0, 2, ("a",), "there is time")]
    news.append(r.AttemptStarted(30.0, "a", 2, 5, "it fits", "log", 2))
    lines = drawn("a", *news)
    assert lines[2] == "a improving 3>5/5 10s" and lines[4].startswith("Pass 2: improving a;")
    lines = drawn(
        "a", *news, r.AttemptEnded(35.0, "a", 2, None, None, None), r.PassEnded(35.0, 2, published, "")
    )
    assert lines[2] == after and not any("Pass" in line for line in lines)
