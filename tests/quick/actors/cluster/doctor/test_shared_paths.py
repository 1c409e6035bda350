"""The worker is played by this process, which looks in worker/ for whatever is asked of head/."""

import threading

import pytest
from pipeline_files import one, wired

from paceline import PipelineError, load
from paceline.actors.cluster.doctor import paths, probes
from paceline.actors.cluster.doctor.remote import Peer

HEAD = Peer("1", "head", "127.0.0.1", 2, 4096, is_here=True)
WORKER = Peer("2", "w1", "127.0.0.2", 2, 4096, is_here=False)
SHARED_OUTPUT = {"i": [], "o": ["../shared/out/a"]}


@pytest.fixture(autouse=True)
def worker(project, monkeypatch):
    folder = project.parent / "worker"

    def there(path):
        return path.replace(str(project), str(folder))

    def ask(asked, look, tokens, needed, inputs, _patience):
        moved = {tuple(map(there, patterns)): patterns for patterns in inputs}
        sizes = {theirs: inputs[ours] for theirs, ours in moved.items()}
        unseen, differing = look([*map(there, tokens)], [*map(there, needed)], sizes, 0)
        answer = (
            [each for each in tokens if there(each) in unseen],
            {moved[k]: v for k, v in differing.items()},
        )
        return dict.fromkeys(asked, answer), {}

    monkeypatch.setattr(paths, "peers", lambda: [HEAD, WORKER])
    monkeypatch.setattr(paths, "ask", ask)
    return folder


def check(source, only=None, also=()):
    pipeline = load(source)
    return paths.check_shared_paths(pipeline, frozenset(only or pipeline.by_id), [*map(str, also)])


def faults(source, only=None):
    with pytest.raises(PipelineError) as caught:
        check(source, only)
    return [fault.message for fault in caught.value.faults]


def test_every_unseen_path_is_named_with_its_host_and_nothing_is_left(project):
    output, given = faults(one())
    assert output.startswith(f"{project}/out, where {project}/out/a is written, is not shared with w1 (127.")
    assert given.startswith(f"The input {project}/in.csv is missing on w1 (127.0.0.2). Put it in")
    assert sorted(each.name for each in project.iterdir()) == ["app.py", "in.csv"]


def test_a_folder_of_the_same_name_is_not_a_shared_one(project, worker):
    (project / "out").mkdir()
    (worker / "out").mkdir()
    assert "is not shared" in faults(one({"i": []}))[0]


@pytest.mark.parametrize("others", [[], [Peer("3", "w2", "127.0.0.3", 0, 4096, is_here=False)]])
def test_no_other_node_with_cpus_means_no_check(monkeypatch, project, others):
    monkeypatch.setattr(paths, "peers", lambda: [HEAD, *others])
    assert check(one(), also=[project])


def test_other_folders_are_reported_and_not_required(project):
    shared = project.parent / "shared"
    assert check(one(SHARED_OUTPUT), also=[shared, shared / "not/yet"])
    assert not check(one(SHARED_OUTPUT), also=[shared, project])


def test_a_copy_of_an_input_will_do_if_it_has_the_same_size(worker):
    source = one({**SHARED_OUTPUT, "i": ["in.csv", "*.{csv,tsv}"]})
    (worker / "in.csv").write_text("a,b\n")
    assert check(source)
    (worker / "in.csv").write_text("a")
    assert ["4 bytes in 1 file here, but 1 byte" in each for each in faults(source)] == [True, True]


def test_files_that_spark_skips_do_not_count(project, worker):
    for folder in (project, worker):
        (folder / "data").mkdir()
        (folder / "data" / "part-0").write_text("row")
    (project / "data" / "_SUCCESS").touch()
    (project / "data" / "loop").symlink_to(project / "data")
    assert check(one({**SHARED_OUTPUT, "i": ["data"]}))


def test_a_link_into_a_shared_folder_must_be_on_the_worker_too(project, worker):
    source = one({"i": []})
    (project / "out").symlink_to(project.parent / "shared")
    assert "is not shared" in faults(source)[0]
    (worker / "out").symlink_to(project.parent / "shared")
    assert check(source)


def test_unchecked_ports_and_other_storage_are_left_alone():
    unchecked = {"path": "out/a", "check": False, "write": "in-place"}
    assert check(one({"i": [{"path": "in.csv", "check": False}], "o": [unchecked]}))


def test_a_command_stays_on_the_head_unless_it_asks_for_resources():
    source = one()
    source["spark-applications"] = [{"id": "a", "command": ["cp", "{i1}", "{o1}"]}]
    assert check(source)
    source["spark-applications"][0]["cpus"] = 1
    assert len(faults(source)) == 2


def test_what_a_command_writes_for_spark_must_be_shared(project):
    source = wired(a={}, b={"i": ["#a.o1"], "o": ["../shared/b"]})
    source["spark-applications"][0] = {"id": "a", "command": ["touch", "{o1}"]}
    assert f"{project}/out/a is written" in faults(source)[0]


def test_unselected_applications_are_left_alone():
    assert check(wired(a={}, b={"o": ["../shared/b"]}), only=["b"])


def test_a_table_needs_its_own_catalogs_warehouse(project):
    assert faults(one({"i": [], "o": ["table:t"]}))[0].startswith(f"{project}/spark-warehouse, the warehouse")
    conf = {
        "spark.sql.catalog.ice": "a.Catalog",
        "spark.sql.catalog.ice.warehouse": f"{project.parent}/shared",
    }
    assert check(one({"i": [], "o": ["table:ice.db.t"]}, {"spark": {"conf": conf}}))


def test_the_state_folder_must_be_shared_only_for_a_checkpoint(project):
    def check_state(checkpoint):
        source = wired(a={"o": [{"path": "mem:x", "checkpoint": checkpoint}]}, b={"i": ["#a.o1"], "o": []})
        return paths.check_shared_paths(load(source), frozenset("ab"), state=str(project / ".paceline"))

    assert check_state(False)
    with pytest.raises(PipelineError, match=r"where mem:x is checkpointed .* not shared with w1"):
        check_state(True)


def test_a_silent_node_is_named(monkeypatch):
    monkeypatch.setattr(paths, "ask", lambda *_: ({}, {WORKER: "did not answer in 60 s"}))
    assert faults(one())[0].startswith("w1 (127.0.0.2) did not answer in 60 s.")


def test_a_token_that_shows_late_is_seen(project):
    token = project / "token"
    threading.Timer(0.05, token.touch).start()
    assert probes.look([str(token)], [str(token)], {}, 60) == ([], {})
