"""Reading runs back: results, and the `runs`, `show` and `logs` commands."""

import json
import shutil
import tracemalloc
from contextlib import redirect_stdout

import pytest
from store_project import die, project_fixture  # noqa: F401

from paceline.api.runs import find_run, read_run, result_of
from paceline.cli.main import main
from paceline.cli.views import logs
from paceline.dsl.errors import PipelineError
from paceline.store.journal.log_ends import save_log_ends
from paceline.store.journal.recorded_run import RecordedRun
from paceline.store.journal.records import ApplicationSettled, AttemptEnded, Notice, RunEnded

MARKUP = "[bold]x[/oops] :smile:"


@pytest.fixture
def command(project, capsys):
    def call(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            main([*arguments, "--state", str(project.state)])
        assert (stop.value.code or 0) == code
        captured = capsys.readouterr()
        return captured.err if code else captured.out

    return call


def statuses(result):
    return [each.status for each in result.applications]


def test_a_run_with_no_end_is_running_or_has_failed(project):
    for name in "abcd":
        project.add(name)
    store = project.open(selected=("a", "b", "c"), deadline=60.0)
    project.perform(store, "a")
    project.begin(store, "b")
    live, dead = (result_of(RecordedRun(store.records(), alive=alive)) for alive in (True, False))
    assert (live.status, statuses(live)) == ("running", ["succeeded", "running", "waiting", "skipped"])
    assert (dead.status, statuses(dead)) == ("failed", ["succeeded", "failed", "cancelled", "skipped"])
    assert "without recording its end" in dead.reason
    assert dead.met is False
    assert dead.applications[3].reason == "unselected"


def test_a_result_tells_of_the_last_attempt(project):
    project.add("a", levels=(1, 2))
    project.add("b")
    store = project.open()
    project.begin(store, "a", level=2)
    store.append(AttemptEnded(1.5, "a", 1, 0.1, 0.2, "boom"))
    store.append(Notice(1.5, "retry", "trying a again"))
    project.perform(store, "a", attempt=2)
    store.append(ApplicationSettled(2.0, "b", "skipped", None, "dropped", "no time for it", ()))
    store.append(RunEnded(3.0, "succeeded", ""))
    result = result_of(read_run(project.state, store.run))
    a, b = result.applications
    assert (result.status, result.elapsed, result.warnings) == ("succeeded", 3.0, ("trying a again",))
    assert (a.attempts, a.level, a.start, a.end, a.error) == (2, 1, 1.0, 2.0, None)
    assert (a.log, a.outputs) == (str(store.log_path("a", 2)), (str(project.folder / "out/a"),))
    assert (b.status, b.reason) == ("skipped", "dropped")


def test_a_profile_needs_no_settling(project):
    project.add("a")
    store = project.open(profiling=True)
    project.begin(store, "a")
    store.append(AttemptEnded(2.0, "a", 1, 1.0, 2.0, None))
    store.append(RunEnded(2.0, "succeeded", ""))
    assert statuses(result_of(read_run(project.state, store.run))) == ["succeeded"]


def test_runs_are_found_by_prefix_and_never_by_path(project):
    with pytest.raises(PipelineError, match="no runs"):
        find_run(project.state, None)
    for run in ("r1", "r10", "r21"):
        project.open(run=run).close()
    (project.state / "runs/r3").mkdir()
    assert [find_run(project.state, each) for each in (None, "r1", "r2")] == ["r21", "r1", "r21"]
    for run, message in (("r", "4 runs start"), ("../runs/r1", "no run")):
        with pytest.raises(PipelineError, match=message):
            find_run(project.state, run)
    for run, message in (("r3", "no readable journal"), ("../runs/r1", "not a run id")):
        with pytest.raises(PipelineError, match=message):
            read_run(project.state, run)


def test_show_prints_users_text_as_text(project, command):
    project.add(MARKUP, outputs=[])
    store = project.open()
    project.begin(store, MARKUP)
    store.append(AttemptEnded(2.0, MARKUP, 1, 1.0, 2.0, f"error {MARKUP} \udc80"))
    store.append(Notice(2.0, "overrun", f"warning {MARKUP}"))
    die(store)
    shown = command("show")
    assert all(text in shown for text in (f"{MARKUP}  failed", f"error {MARKUP}", f"warning {MARKUP}"))
    assert json.loads(command("show", "--json"))["status"] == "failed"


def test_runs_lists_the_newest_first(project, command):
    assert "no runs" in command("runs")
    project.run()
    live = project.open()
    listed = json.loads(command("runs", "--json"))["runs"]
    assert [(each["run"], each["status"]) for each in listed] == [
        (live.run, "running"),
        (project.last_run, "succeeded"),
    ]
    assert live.run in command("runs").splitlines()[1]


def test_logs_by_run_or_by_application_even_after_a_move(project, command):
    store = project.open()
    for name in "ab":
        project.add(name, outputs=[])
        project.perform(store, name)
        store.log_path(name, 1).write_bytes(f"said by {name}\n".encode() + b"\xff")
    store.close()
    project.open().close()
    project.state = shutil.move(project.state, project.folder / "moved")
    assert command("logs", store.run).count("said by") == 2
    for arguments in (["b"], ["--app", "b"], [store.run, "--app", "b"]):
        (log,) = json.loads(command("logs", *arguments, "--json"))["logs"]
        assert log["text"].startswith("said by b")
    assert "those that did: a, b" in command("logs", store.run, "--app", "c", code=2)
    assert "no run 'c'" in command("logs", "c", code=2)


def test_a_row_stays_on_one_line_outside_a_terminal(project, command):
    reason = "there was no time for it, " * 6 + "so it was dropped"
    project.add("a")
    store = project.open()
    store.append(ApplicationSettled(2.0, "a", "cancelled", None, reason, "", ()))
    store.append(RunEnded(3.0, "cancelled", ""))
    assert any(line.startswith("a ") and reason in line for line in command("show").splitlines())


def test_logs_as_json_are_whole_wherever_the_pieces_end(project, command, monkeypatch):
    store, name = project.open(), '"text": null'
    for each in (name, "gone"):
        project.add(each, outputs=[])
        project.perform(store, each)
    store.log_path(name, 1).write_bytes('é😀 "text": null \\\r\n\x1b'.encode() + b"\xff")
    store.log_path("gone", 1).unlink()
    monkeypatch.setattr(logs, "_PIECE", 1)
    assert [
        (each["application"], each["text"]) for each in json.loads(command("logs", "--json"))["logs"]
    ] == [
        (name, 'é😀 "text": null \\\n\x1b\ufffd'),
        ("gone", None),
    ]


@pytest.mark.parametrize("words", ["logs", "logs --json", "show", "show --json", "report"])
def test_no_command_holds_a_large_log_in_memory(project, command, monkeypatch, words):
    size = 16 * 2**20
    monkeypatch.chdir(project.folder)
    project.add("a")
    store = project.open()
    project.perform(store, "a")
    command(*words.split())  # so that importing is not measured
    store.log_path("a", 1).write_bytes(b"x" * size)
    with (project.folder / "printed").open("w") as printed, redirect_stdout(printed):
        tracemalloc.start()
        try:
            save_log_ends(store.folder, frozenset())
            command(*words.split())
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < size / 3
    assert ((project.folder / "printed").stat().st_size > size) == words.startswith("logs")
