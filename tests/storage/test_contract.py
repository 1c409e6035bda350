"""What every kind of storage promises. Each test runs on a folder, on HDFS, and on S3: real and in memory."""

import errno
import itertools
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from storage_kit import Killed, failing
from store_project import die, fed_by

from paceline.dsl.errors import PipelineError
from paceline.store.outputs import claims
from paceline.store.run_store import PublishError


def test_an_output_appears_only_when_published_and_is_replaced_whole(project):
    project.add("a")
    project.run()
    project.version = "v2"
    store = pickle.loads(pickle.dumps(opened := project.open()))
    staged = project.begin(store, "a")
    assert staged[0].startswith(project.at("out/.paceline-outputs/.")) and staged[0].endswith("/a")
    assert project.held("out/a") == project.written("v1")
    (record,) = project.publish(store, "a", staged)
    assert project.held("out/a") == project.written("v2")
    assert (record.location, record.level) == (project.at("out/a"), 1)
    assert record.fingerprint and (record,) == store.existing(project.applications["a"])
    opened.close()
    assert project.leftovers() == []


@pytest.mark.parametrize("left", [None, "_temporary/0/part"])
def test_a_missing_output_publishes_none(project, left):
    project.add("a", outputs=["out/one", "out/two"])
    store = project.open()
    staged = project.begin(store, "a")
    project.data.remove(staged[1])
    if left:
        project.data.write(f"{staged[1]}/{left}", "half")
    with pytest.raises(PublishError, match=r"output 2 \(.*out/two\)"):
        project.publish(store, "a", staged)
    assert project.held("out/one") == {}


def test_files_and_folders_replace_each_other(project):
    project.add("a")
    shapes = [{"x": "file"}, {"x/day=1/part": "deep"}, {"": "lone"}, {"": "again"}, {"x/y": "1"}, {"x": "2"}]
    for project.files in shapes:
        assert project.run(force=True) == ["a"]
        lone = "" in project.files
        assert (
            {"": project.data.read(project.at("out/a"))} if lone else project.held("out/a")
        ) == project.files
        assert project.stale() == {}


def test_odd_names_are_only_text(project):
    project.add("a", outputs=["out/a b+c%20[é]"])
    project.add("b", outputs=["out/a b+c%20[é]2"])
    for project.files in ({"k=a%2Fb/p [1]+&<é>": "1", "k=a%2Fb/p 1": "2"}, {"k=a%2Fb/p 1": "3"}):
        project.run(force=True)
        assert project.held("out/a b+c%20[é]") == project.held("out/a b+c%20[é]2") == project.files
    assert project.stale() == {}


def test_exactly_what_depends_on_a_change_reruns(project):
    project.put("in/1", "old")
    project.add("a", ["in"])
    project.add("b", [fed_by("a")])
    project.add("c")
    assert project.run() == ["a", "b", "c"]
    project.put("in-other", "a neighbour with the same prefix")
    assert project.run() == []
    project.put("in/1", "new")
    assert project.run() == ["a", "b"]
    project.data.remove(project.at("out/b/schema"))
    project.data.remove(project.at("out/c"))
    assert project.stale() == {
        "b": f"output {project.at('out/b')} changed",
        "c": f"output {project.at('out/c')} is missing",
    }
    assert project.run() == ["b", "c"]


def test_a_glob_follows_only_what_it_matches(project):
    project.put("logs/01/a.csv", "1")
    project.add("a", ["logs/{01,02}*/[ab].csv"])
    project.run()
    for name in ("logs/03/a.csv", "logs/01/c.csv", "logs/01/deeper/a.csv"):
        project.put(name, "unmatched")
    assert project.run() == []
    project.put("logs/02-late/b.csv/part", "2")
    assert project.run() == ["a"]


@pytest.mark.parametrize("write", ["staged", "in-place"])
def test_only_pacelines_own_data_is_replaced(project, write):
    project.add("a", outputs=[project.output("out/a", write)])
    project.put("out/a/notes", "mine")
    with pytest.raises(PipelineError, match="holds data that Paceline did not write"):
        project.open()
    assert project.held("out/a") == {"notes": "mine"}
    project.run(overwrite=True)
    shutil.rmtree(project.state)
    project.version = "v2"
    project.run()
    assert project.held("out/a") == project.written("v2")
    project.put("out/a/part-v2", "me")
    with pytest.raises(PipelineError, match=r"changed since Paceline wrote it .part-v2"):
        project.open()
    assert project.leftovers() == []


def test_data_that_appears_during_the_run_is_kept(project):
    project.add("a")
    store = project.open()
    staged = project.begin(store, "a")
    project.put("out/a/notes", "mine")
    with pytest.raises(PublishError, match="did not write"):
        project.publish(store, "a", staged)
    assert project.held("out/a") == {"notes": "mine"}


def test_an_update_adopts_what_is_there_and_survives_a_compaction(project):
    project.put("t/theirs", "1")
    project.files = {"ours": "2"}
    project.add("a", ["t"], [project.output("t", "update")])
    project.run()
    assert project.held("t") == {"theirs": "1", "ours": "2"}
    project.put("t/both", "12")
    for name in ("theirs", "ours"):
        project.data.remove(project.at(f"t/{name}"))
    assert project.run() == []


def test_an_append_keeps_what_is_there_and_is_not_repeated(project):
    project.put("log/theirs", "1")
    project.files = {"ours": "2"}
    project.add("a", outputs=[project.output("log", "append")])
    project.run()
    project.put("log/later", "3")
    assert project.run() == []
    project.data.remove(project.at("log/ours"))
    assert project.run() == ["a"]
    assert project.held("log") == {"theirs": "1", "ours": "2", "later": "3"}


@pytest.mark.parametrize("wanted", ["out/a", "out", "out/a/inside"])
def test_a_second_writer_is_told_who_holds_the_output(project, wanted):
    project.add("a")
    holder = project.open()
    project.add("a", outputs=[wanted])
    with pytest.raises(PipelineError, match=f"being written by run {holder.run}"):
        project.open(state=project.folder / "other")
    die(holder)
    assert project.run(state=project.folder / "other") == ["a"]
    assert project.leftovers() == []


def test_of_runs_that_race_at_most_one_gets_the_output(project):
    project.add("a")

    def enter(number):
        with suppress(PipelineError):
            return project.open(state=project.folder / f"state{number}")

    with ThreadPoolExecutor() as pool:
        winners = list(filter(None, pool.map(enter, range(4))))
    assert len(winners) <= 1
    for winner in winners:
        winner.close()
    assert project.run() == ["a"]


def test_a_holder_on_another_machine_is_believed_until_its_claim_is_deleted(project):
    project.add("a")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(claims.socket, "gethostname", lambda: "another-machine")
        holder = project.open()
    project.begin(holder, "a")
    die(holder)
    shutil.rmtree(project.state)
    claim = project.at(f"out/.paceline-outputs/.claim-{holder.run}")
    with pytest.raises(PipelineError, match=f"on another-machine.*if that run is over, delete {claim}"):
        project.open()
    project.data.remove(claim)
    assert project.run() == ["a"]
    assert project.leftovers() == []


def test_a_resume_runs_only_what_is_unfinished(project):
    project.add("a", reuse=False)
    project.add("b", [fed_by("a")])
    with pytest.raises(PipelineError, match="out/a, which is missing"):
        project.open(selected=("b",))
    store = project.open()
    project.perform(store, "a")
    project.begin(store, "b")
    die(store)
    assert project.run(resumes=store.run) == ["b"]
    assert project.leftovers() == []


def republishing(project, outputs, error, *, lasting):
    """For each step: publishes the outputs over their old version, and fails there."""
    project.add("a", outputs=outputs, reuse=False)
    project.run()
    for step in itertools.count():
        old = [project.held(each) for each in outputs]
        project.version = f"s{step:02}"
        new = [project.written(project.version)] * len(outputs)
        store = project.open()
        staged = project.begin(store, "a")
        raised = None
        with failing(step, error, lasting=lasting) as failures:
            try:
                project.publish(store, "a", staged)
            except (Killed, PublishError) as caught:
                raised = caught
        seen = [project.held(each) for each in outputs]
        for found, was, will_be in zip(seen, old, new, strict=True):
            assert "_SUCCESS" not in found or found in (was, will_be)
        if isinstance(raised, PublishError) and "half-way" not in str(raised):
            assert seen == old or (lasting and project.data.root.startswith("/"))
        yield store, old, new
        assert project.leftovers() == []
        if not failures:
            return


def after_repair(project, store, old, new):
    """Whether the outputs are new. A resume must know."""
    found = [
        project.held(each.location.removeprefix(project.at(""))) for each in project.applications["a"].outputs
    ]
    assert found in (old, new)
    assert list(project.stale(resuming=store.run)) == ([] if found == new else ["a"])
    return found == new


@pytest.mark.parametrize(
    ("project", "count"),
    [
        ("folder", 2),
        ("s3_in_memory", 2),
        ("hdfs", 1),
        pytest.param("s3", 1, marks=pytest.mark.slow),
        *(pytest.param(each, 2, marks=pytest.mark.slow) for each in ("s3", "hdfs")),
    ],
    indirect=["project"],
)
def test_a_crash_at_every_step_of_publishing_is_repaired_by_the_next_run(project, count):
    """A second output makes the same requests as the first, so the real server need not see them twice."""
    outcomes = set()
    for store, old, new in republishing(project, ["out/one", "out/two"][:count], Killed(), lasting=True):
        die(store)
        project.open(state=project.folder / "other").close()
        outcomes.add(after_repair(project, store, old, new))
    assert outcomes == {False, True}


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize(
    "project",
    ["folder", "s3_in_memory", *(pytest.param(each, marks=pytest.mark.slow) for each in ("s3", "hdfs"))],
    indirect=True,
)
def test_an_error_at_every_step_of_publishing_ends_all_old_or_all_new(project, lasting):
    outcomes = set()
    for store, old, new in republishing(project, ["out/one"], OSError(errno.EIO, "broken"), lasting=lasting):
        store.close()
        outcomes.add(after_repair(project, store, old, new))
    assert outcomes == {False, True}
