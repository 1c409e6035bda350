import os
import pickle
import shutil
import stat
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from store_project import die, fed_by, project_fixture  # noqa: F401

from paceline.api.runs import is_alive, read_run
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import FromEnvironment, Output
from paceline.store.backends.local import LocalPath
from paceline.store.journal import run_folders
from paceline.store.journal.records import AttemptEnded, Notice, RunEnded
from paceline.store.outputs import admission, claims
from paceline.store.packing import write_document
from paceline.store.run_store import PublishError, new_run_id


def runs(state):
    return [folder.run for folder in run_folders.run_folders(state)]


def test_run_ids_are_unique_and_sort_by_time():
    ids = [new_run_id() for _ in range(200)]
    assert len(set(ids)) == 200
    assert [each[:-4] for each in ids] == sorted(each[:-4] for each in ids)


def test_staging_keeps_the_name_hides_from_globs_and_is_the_attempts_own(project):
    application = project.add("a", outputs=["out/model.csv"])
    store = project.open()
    first, second = (Path(store.stage(application, attempt, 1)[0]) for attempt in (1, 2))
    assert first != second
    assert first.name == "model.csv"
    assert first.parent.is_dir() and not first.exists()
    assert all(path.name.startswith(".") for path in (project.folder / "out").rglob("*"))


def test_nothing_of_pacelines_is_in_an_output_and_it_has_normal_permissions(project):
    project.add("a")
    project.run()
    ordinary = project.folder / "ordinary"
    ordinary.mkdir()
    assert os.listdir(project.folder / "out/a") == ["part"]
    assert (project.folder / "out/a").stat().st_mode == ordinary.stat().st_mode


@pytest.mark.parametrize("left", [None, "_temporary"])
def test_a_missing_output_publishes_none(project, left):
    application = project.add("a", ["in"], ["out/one", "out/two"])
    project.write("in", "old")
    project.run()
    project.write("in", "new")
    store = project.open()
    staged = project.begin(store, "a")
    shutil.rmtree(staged[1])
    if left:
        Path(staged[1], left).mkdir(parents=True)
    with pytest.raises(PublishError, match=r"output 2 \(.*out/two\)"):
        store.publish(application, 1, 1, staged=staged, modules=())
    with pytest.raises(PublishError, match="output 2"):
        store.inspect(application, staged)
    assert project.read("out/one") == "a1(old)"


def test_a_file_replaces_a_folder_and_a_folder_a_file(project):
    application = project.add("a")
    project.run()
    store = project.open()
    staged = store.stage(application, 1, 1)
    Path(staged[0]).write_text("one file")
    store.publish(application, 1, 1, staged=staged, modules=())
    store.close()
    assert (project.folder / "out/a").read_text() == "one file"
    project.run(force=True)
    assert project.read("out/a") == "a1()"


def test_an_output_that_is_a_link_stays_one(project):
    (project.folder / "disk/real").mkdir(parents=True)
    (project.folder / "link").symlink_to("disk/real")
    project.add("a", outputs=["link"])
    assert project.run() + project.run() + project.run(force=True) == ["a", "a"]
    assert (project.folder / "link").is_symlink()
    assert project.read("disk/real") == "a1()"


def test_a_file_uri_is_staged_and_handed_on_as_written(project):
    location = f"file://{project.folder}/out/a"
    project.add("a", outputs=[Output(location)])
    assert project.perform(project.open(), "a")[0].location == location
    assert project.read("out/a") == "a1()"


def test_a_discarded_attempt_cannot_publish_and_its_late_writes_are_cleared(project):
    application = project.add("a")
    store = project.open()
    staged = project.begin(store, "a")
    store.discard(application, 1)
    project.perform(store, "a", attempt=2)
    project.write(f"{staged[0]}/part", "late")
    with pytest.raises(PublishError, match="is over"):
        store.publish(application, 1, 1, staged=staged, modules=())
    store.close()
    store.close()
    project.write(f"{staged[0]}/part", "later still")
    project.run()
    assert project.read("out/a") == "a1()"
    assert project.leftovers() == []


def test_foreign_data_is_refused_all_at_once_and_leaves_no_run(project):
    project.add("a")
    project.add("b", outputs=[project.output("out/b", "in-place")])
    project.write("out/a/part", "mine")
    project.write("out/b", "mine")
    with pytest.raises(PipelineError) as refusal:
        project.open()
    assert [fault.place for fault in refusal.value.faults] == ["a", "b"]
    assert all("--overwrite" in fault.message for fault in refusal.value.faults)
    assert runs(project.state) == []
    assert sorted(os.listdir(project.folder / "out")) == ["a", "b"]
    assert project.run(overwrite=True) == ["a", "b"]
    assert project.run(force=True) == ["a", "b"]


@pytest.mark.parametrize("write", ["staged", "in-place"])
@pytest.mark.parametrize("name", ["part", "notes", ".paceline/notes"])
def test_an_output_that_was_changed_is_not_replaced(project, write, name):
    project.add("a", outputs=[project.output("out/a", write)])
    project.run()
    project.write(f"out/a/{name}", "mine")
    with pytest.raises(PipelineError, match=f"changed since Paceline wrote it .{name}"):
        project.open()


def test_an_empty_folder_lost_files_and_a_lost_state_folder_are_no_reason_to_refuse(project):
    project.add("a")
    (project.folder / "out/a").mkdir(parents=True)
    assert project.run() == ["a"]
    (project.folder / "out/a/part").unlink()
    assert project.run() == ["a"]
    shutil.rmtree(project.state)
    assert project.run() == ["a"]


def test_foreign_data_that_appears_during_the_attempt_is_kept(project):
    application = project.add("a", outputs=["out/one", "out/two"])
    store = project.open()
    staged = project.begin(store, "a")
    project.write("out/two/part", "mine")
    with pytest.raises(PublishError, match="did not write"):
        store.publish(application, 1, 1, staged=staged, modules=())
    assert (project.read("out/one"), project.read("out/two")) == (None, "mine")


def test_an_overwrite_that_never_happened_does_not_make_data_pacelines(project):
    project.add("a")
    project.write("out/a/part", "mine")
    store = project.open(overwrite=True)
    project.begin(store, "a")
    store.close()
    with pytest.raises(PipelineError, match="did not write"):
        project.open()


@pytest.mark.parametrize("end", [die, lambda store: store.close()])
def test_an_unfinished_in_place_write_is_pacelines_and_is_not_reused(project, end):
    project.add("a", outputs=[project.output("out/a", "in-place")])
    project.run()
    store = project.open()
    assert project.begin(store, "a") == (str(project.folder / "out/a"),)
    end(store)
    assert project.run() == ["a"]


def test_an_in_place_script_that_writes_nothing_fails(project):
    application = project.add("a", outputs=[project.output("out/a", "in-place")])
    project.run()
    store = project.open()
    with pytest.raises(PublishError, match="missing"):
        store.publish(application, 1, 1, staged=store.stage(application, 1, 1), modules=())


def test_an_append_keeps_what_was_there(project):
    project.add("a", outputs=[project.output("out/a", "append")])
    project.write("out/a/part", "mine")
    project.run()
    project.run(force=True)
    assert project.read("out/a") == "mine"
    assert len(os.listdir(project.folder / "out/a")) == 3


@pytest.mark.parametrize("second", ["out/a", "out/a/inner", "out"])
def test_a_second_run_is_told_who_holds_the_output(project, second):
    project.add("a")
    holder = project.open()
    project.change("a", outputs=(project.output(second),))
    other = project.folder / "other"
    with pytest.raises(PipelineError, match=f"being written by run {holder.run} .process {os.getpid()}"):
        project.open(state=other)
    assert runs(other) == []
    holder.close()
    assert project.run(state=other) == ["a"]


def test_runs_with_other_outputs_go_side_by_side(project):
    application = project.add("a")
    project.add("b")
    first = project.open(selected=("a",))
    staged = project.begin(first, "a")
    assert project.run(selected=("b",)) == ["b"]
    first.publish(application, 1, 1, staged=staged, modules=())
    assert project.read("out/a") == "a1()"


def test_a_copy_of_the_state_folder_does_not_clean_up_after_a_live_run(project):
    application = project.add("a")
    store = project.open()
    staged = project.begin(store, "a")
    with pytest.raises(PipelineError, match="being written"):
        project.open(state=shutil.copytree(project.state, project.folder / "copy"))
    store.publish(application, 1, 1, staged=staged, modules=())
    assert project.read("out/a") == "a1()"


def test_of_runs_that_race_one_gets_the_output(project, monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE", 1.0)
    project.add("a")
    winners = []

    def enter(number):
        with suppress(PipelineError):
            winners.append(project.open(state=project.folder / f"state{number}"))

    threads = [threading.Thread(target=enter, args=(number,)) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(winners) == 1


def test_a_holder_that_is_dying_is_waited_for(project, monkeypatch):
    project.add("a")
    holder = project.open()
    monkeypatch.setattr(admission, "PATIENCE", 60.0)
    monkeypatch.setattr(admission.time, "sleep", lambda seconds: die(holder))
    assert project.run() == ["a"]


def test_a_claim_whose_state_cannot_be_seen_is_judged_by_its_process(project):
    project.add("a")
    holder = project.open()
    side = project.folder / "out/.paceline-outputs"
    (claim,) = claims.claims_in(LocalPath(side))
    path = side / f".claim-{holder.run}"
    shutil.rmtree(project.state)
    with pytest.raises(PipelineError, match=holder.run):
        project.open()
    write_document(replace(claim, host="another-machine"), path)
    with pytest.raises(PipelineError, match=f"if that run is over, delete {path}"):
        project.open()
    write_document(replace(claim, process_started_at=0.0), path)
    assert project.run() == ["a"]


def test_the_run_lives_until_parent_and_child_are_gone(project):
    store = project.open()
    waiting = [sys.executable, "-S", "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, pass_fds=[store.lock_fd]):
        die(store)
        assert is_alive(project.state, store.run)
    assert not is_alive(project.state, store.run)


def test_an_unselected_producer_must_have_written_its_output(project):
    producer = project.add("a", levels=(1, 2))
    project.add("b", [fed_by("a")])
    with pytest.raises(PipelineError, match=r"out/a, which is missing.*\+b"):
        project.open(selected=("b",))
    store = project.open(selected=("a",))
    records = project.perform(store, "a", level=2)
    store.close()
    assert pickle.loads(pickle.dumps(project.open(selected=("b",)).existing(producer))) == records


def test_places_that_cannot_be_written_are_named(project):
    project.write("file", "")
    project.add("a", outputs=["file/a"])
    with pytest.raises(PipelineError, match=r"cannot write outputs in .*file"):
        project.open()
    with pytest.raises(PipelineError, match="cannot use the state folder"):
        project.open(state=project.folder / "file")
    project.change("a", outputs=(project.output("out"),))
    with pytest.raises(PipelineError, match="state folder lies inside"):
        project.open(state=project.folder / "out/state", overwrite=True)


def test_a_profile_claims_checks_and_publishes_nothing(project):
    application = project.add("a")
    project.write("out/a/part", "mine")
    profile = project.open(profiling=True)
    staged = project.begin(profile, "a")
    project.open(overwrite=True).close()
    (record,) = profile.inspect(application, staged)
    assert project.read(record.location) == "a1()"
    profile.close()
    assert os.listdir(project.folder / "out") == ["a"]
    assert project.read("out/a") == "mine"


def test_no_id_steers_a_write_or_collides(project):
    ids = ["../../x", "/etc/x", "..", "a", "A", "x" * 999, "x" * 998, "é\udc80", "a/b", "a-b"]
    store = project.open()
    paths = [make(each, 1) for each in ids for make in (store.log_path, store.scratch)]
    assert all(path.exists() and path.resolve().parent.parent == store.folder for path in paths)
    assert len({str(path).lower() for path in paths}) == len(paths)
    with pytest.raises(PipelineError, match="not a run id"):
        project.open(run="../x")


def test_state_is_private_and_no_file_holds_a_secret(project):
    project.environ = {"GIVEN": "from-the-caller"}
    project.parameters = {"db_password": "in-a-parameter", "url": "db://in-a-parameter@host", "day": "1"}
    env = {"KEY": FromEnvironment("GIVEN"), "API_TOKEN": "in-the-file"}
    project.add("a", env=env, args=("{db_password}",))
    secrets = "from-the-caller in-a-parameter in-the-file"
    store = project.open(sources=({"env": "in-a-dict"},))
    project.perform(store, "a")
    for record in (
        AttemptEnded(1, "a", 1, 0, 1, secrets),
        Notice(1, "x", secrets),
        RunEnded(1, "failed", secrets),
    ):
        store.append(record)
    assert not any(stat.S_IMODE(p.stat().st_mode) & 0o077 for p in (project.state, *project.state.rglob("*")))
    stored = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    assert not any(secret.encode() in stored for secret in (*secrets.split(), "in-a-dict"))
    opened = read_run(project.state, store.run).opened
    assert (opened.parameters, opened.secret_parameters) == ({"day": "1"}, ("db_password", "url"))
    assert not opened.reloadable


def test_old_runs_go_unless_they_are_alive_or_being_resumed(project, monkeypatch):
    monkeypatch.setattr(run_folders, "KEPT_RUNS", 2)
    alive, resumed, old, recent = (project.open() for _ in range(4))
    for store in (resumed, old, recent):
        store.close()
    newest = project.open(resumes=resumed.run)
    assert runs(project.state) == [alive.run, resumed.run, recent.run, newest.run]
