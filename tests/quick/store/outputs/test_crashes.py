"""Whatever step a run dies or fails at, each output is whole and a resume ends with the right ones."""

import errno
import itertools
import os
import pickle
import shutil
from collections import defaultdict

import pytest
from store_project import Project, die, fed_by, project_fixture  # noqa: F401

from paceline.api.runs import read_run, result_of
from paceline.store.backends import local
from paceline.store.backends.local import LocalPath
from paceline.store.journal.file import Journal
from paceline.store.journal.records import Notice
from paceline.store.reuse.appends.unfinished import unfinished_appends
from paceline.store.run_store import PublishError

STEPS = ("rename", "replace", "pwrite", "unlink")
NEW = ("a1(new)", "a2(new)")


def at_step(patch, step, action, names=STEPS):
    """Call `action` before the file-system operation of that number, and before all that follow."""
    counter = itertools.count()

    def counted(function):
        def call(*arguments, **keywords):
            if next(counter) >= step:
                action()
            return function(*arguments, **keywords)

        return call

    for name in names:
        patch.setattr(os, name, counted(getattr(os, name)))
    patch.setattr(LocalPath, "exchange", counted(LocalPath.exchange))


def two_outputs(folder, *, published_before):
    project = Project(folder)
    project.add("a", ["in"], ["out/one", "elsewhere/two"])
    project.add("b", [fed_by("a", 1), fed_by("a", 2)])
    if published_before:
        project.write("in", "old")
        project.run()
    project.write("in", "new")
    return project, ("a1(old)", "a2(old)") if published_before else (None, None)


def outputs(project):
    return project.read("out/one"), project.read("elsewhere/two")


def publish_in_child(project, store, step):
    """Whether the child was killed before it got through."""
    pid = os.fork()
    if pid == 0:
        try:
            copy = pickle.loads(pickle.dumps(store))
            staged = project.begin(copy, "a")
            at_step(pytest.MonkeyPatch(), step, lambda: os._exit(9))
            copy.publish(project.applications["a"], 1, 1, staged=staged, modules=())
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, 9)
    return code == 9


@pytest.fixture(params=["exchange", "two renames"])
def exchanges(request, monkeypatch, project):
    if request.param == "two renames":
        monkeypatch.setattr(local, "_renameat2", None)
    first, second = project.write("first", ""), project.write("second", "")
    return LocalPath(first).exchange(LocalPath(second))


@pytest.mark.parametrize(
    ("published_before", "rescuer"),
    [(False, "next run"), (True, "next run"), (True, "parent"), (True, "other state folder")],
)
def test_a_crash_at_every_step_of_publishing(tmp_path, exchanges, published_before, rescuer):
    outcomes = set()
    for step in itertools.count():
        project, old = two_outputs(tmp_path / str(step), published_before=published_before)
        store = project.open()
        killed = publish_in_child(project, store, step)
        for found, was, new in zip(outputs(project), old, NEW, strict=True):
            assert found in ((was, new) if exchanges else (was, new, None))
        if rescuer == "parent":
            store.repair()
            store.close()
        else:
            die(store)
            project.open(state=project.folder / "other" if rescuer == "other state folder" else None).close()
        repaired = outputs(project)
        assert repaired in (old, NEW)
        outcomes.add(repaired)
        status = result_of(read_run(project.state, store.run)).applications[0].status
        assert status == ("succeeded" if repaired == NEW else "failed")
        assert project.run(resumes=store.run) == (["b"] if repaired == NEW else ["a", "b"])
        assert project.read("out/b") == "b1(a1(new),a2(new))"
        assert project.leftovers() == []
        if not killed:
            break
    assert outcomes == {old, NEW}


def no_space():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("lasting", [False, True])
def test_an_error_at_every_step_of_publishing(tmp_path, exchanges, lasting):
    """One step fails; or the disk fills, so that nothing more can be written, even while closing."""
    for step in itertools.count():
        project, old = two_outputs(tmp_path / str(step), published_before=True)
        store = project.open()
        staged = project.begin(store, "a")
        failures = []

        def fail(failures=failures):
            failures.append(1)
            if lasting or len(failures) == 1:
                no_space()

        with pytest.MonkeyPatch.context() as patch:
            exchange = LocalPath.exchange
            at_step(patch, step, fail, names=("pwrite",) if lasting else (*STEPS, "fsync"))
            if lasting:
                patch.setattr(LocalPath, "exchange", exchange)
            try:
                store.publish(project.applications["a"], 1, 1, staged=staged, modules=())
                expected = NEW
            except PublishError as error:
                assert "No space left" in str(error)
                expected = old
            assert outputs(project) == expected
            store.close()
        assert outputs(project) == expected
        assert not lasting or project.leftovers() == []
        assert project.run(resumes=store.run) == (["b"] if expected == NEW else ["a", "b"])
        assert project.leftovers() == []
        assert project.read("out/b") == "b1(a1(new),a2(new))"
        if not failures:
            break
    assert step >= 2


def interrupted_between_its_outputs(folder):
    for step in itertools.count():
        project, old = two_outputs(folder / str(step), published_before=True)
        store = project.open()
        publish_in_child(project, store, step)
        die(store)
        assert step < 100
        if outputs(project) == (NEW[0], old[1]):
            break
    return project, old


def test_an_append_that_crashes_while_publishing_is_finished_or_refused_never_repeated(project):
    folder, outcomes = project.folder, set()
    for step in itertools.count():
        project = Project(folder / str(step))
        project.add("a", outputs=[project.output("out/a", "append")])
        store = project.open()
        killed = publish_in_child(project, store, step)
        die(store)
        refused = unfinished_appends(project.pipeline, project.state, store.run)
        assert project.run(resumes=store.run) == refused
        outcomes.add(tuple(refused))
        if not killed:
            break
    assert outcomes == {(), ("a",)}


def test_a_repair_does_not_replace_what_a_user_put_there_since(project):
    project, old = interrupted_between_its_outputs(project.folder)
    notes = project.write("elsewhere/two/notes", "mine")
    project.open(selected=()).close()
    assert outputs(project) == old
    assert notes.read_text() == "mine"


def test_half_published_outputs_are_still_owned_when_the_state_folder_is_lost(project, monkeypatch):
    project, _ = interrupted_between_its_outputs(project.folder)
    shutil.rmtree(project.state)
    monkeypatch.setattr(
        "paceline.store.outputs.claims.Claim.is_held", lambda claim: False
    )  # its pid is the test's
    assert project.run() == ["a", "b"]
    assert outputs(project) == NEW
    assert project.leftovers() == []


def test_a_journal_cut_at_every_byte_resumes_to_the_right_outputs(project):
    project.add("a", outputs=["o/a"])
    project.add("b", [fed_by("a")], ["o/b"])
    store = project.open()
    project.perform(store, "a")
    project.begin(store, "b")
    die(store)
    path = store.folder / "journal.msgpack"
    whole, entries = path.read_bytes(), Journal(path).entries()
    cuts = defaultdict(list)
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        kept = Journal(path).entries()
        assert kept == entries[: len(kept)]
        Journal(path).append(later := Notice(9.0, "repair", "written after the cut"))
        assert Journal(path).entries() == [*kept, later]
        cuts[len(kept)].append(size)
    assert list(cuts) == list(range(len(entries) + 1))
    # A resume sees only whole entries, so it is tried at the first and the last cut that leaves each of them.
    for size in {each for sizes in cuts.values() for each in (sizes[0], sizes[-1])}:
        path.write_bytes(whole[:size])
        (store.folder / "scratch").mkdir(exist_ok=True)
        assert project.run(resumes=store.run) == ["b"]
        assert project.read("o/b") == "b1(a1())"
        shutil.rmtree(project.folder / "o/b")
        shutil.rmtree(project.state / "runs" / project.last_run)
    assert project.leftovers() == []


@pytest.mark.parametrize(
    "tail", [b"\x92\xce\x01", b"\0" * 64, b"\xc1", b"\x92\x01\xc4\x01x", b"\xdd\xff\xff\xff\xff"]
)
def test_the_parent_writes_on_after_a_torn_tail(project, tail):
    store = project.open()
    pickle.loads(pickle.dumps(store)).append(Notice(1.0, "retry", "from the child"))
    with (store.folder / "journal.msgpack").open("ab") as journal:
        journal.write(tail)
    store.append(Notice(2.0, "retry", "from the parent"))
    assert result_of(read_run(project.state, store.run)).warnings == ("from the child", "from the parent")


def test_a_write_that_fills_the_disk_leaves_the_journal_as_it_was(project, monkeypatch):
    store = project.open()
    path = store.folder / "journal.msgpack"
    before, pwrite = path.read_bytes(), os.pwrite
    monkeypatch.setattr(
        os, "pwrite", lambda file, data, at: pwrite(file, data[:5], at) if at == len(before) else no_space()
    )
    with pytest.raises(OSError, match="No space"):
        store.append(Notice(1.0, "retry", "lost"))
    assert path.read_bytes() == before
