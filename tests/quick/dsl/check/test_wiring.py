import pytest
from pipeline_files import faults_of, one, only_fault, wired

from paceline import PipelineError, load
from paceline.dsl.selection import select


def test_dependency_order_then_the_order_written():
    pipeline = load(wired(d={"i": ["#x.y.o1"]}, c={"after": "d"}, **{"x.y": {}}, a={}))
    assert list(pipeline.by_id) == ["x.y", "d", "c", "a"]


def test_a_long_chain_written_backwards():
    entries = {f"n{n}": {"i": [f"#n{n - 1}.o1"] if n else []} for n in reversed(range(1500))}
    assert list(load(wired(**entries)).by_id) == list(reversed(entries))


def test_each_cycle_is_reported_with_its_path():
    entries = {"tail": "a", "a": "c", "b": "a", "c": "b", "x": "y", "y": "x"}
    faults = faults_of(wired(**{name: {"i": [f"#{source}.o1"]} for name, source in entries.items()}))
    assert faults == [
        "configuration[a].i[1]: a cycle: a -> b -> c -> a",
        "configuration[x].i[1]: a cycle: x -> y -> x",
    ]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"i": ["#b.o1"]}, "feeds itself"),
        ({"after": ["b"]}, "waits for itself"),
        ({"i": ["#claen.o1"]}, 'unknown application "claen"; did you mean "clean"?'),
        ({"i": ["#clean.o2"]}, "has 1 output, so there is no o2"),
        ({"i": ["#clean.o0"]}, "count from 1"),
        ({"i": ["#clean"]}, "#ID.oN"),
        ({"o": ["out/clean"]}, "two writers"),
        ({"o": ["out/clean/sub"]}, "two writers"),
        ({"o": ["out"]}, "two writers"),
        ({"o": ["x/../out/clean/"]}, "two writers"),
        ({"o": ["link/clean"]}, "two writers"),
        ({"o": ["x", "x"]}, "two writers"),
        ({"i": ["out/clean"]}, 'write "#clean.o1"'),
        ({"i": ["link/clean/part-*"]}, 'write "#clean.o1"'),
        ({"i": ["out/{c,z}*/part"]}, 'write "#clean.o1"'),
        ({"i": ["out/b/old"]}, "write over its own input"),
        ({"o": ["app.py"]}, "would overwrite the script"),
        ({"o": [".paceline"]}, "would overwrite the state folder"),
        ({"o": [".paceline/runs"]}, "cannot lie in the state folder"),
    ],
)
def test_faults_between_applications(project, entry, cause):
    (project / "link").symlink_to("out")
    assert cause in only_fault(wired(clean={}, b=entry))


def test_two_spellings_of_one_place_are_two_writers(project):
    for first, second in [("table:T", "table:t"), ("s3a://b/k", "s3://b/k/x"), ("x", f"file:{project}/x")]:
        a, b = ({"o": [{"path": path, "write": "in-place"}]} for path in (first, second))
        assert "two writers" in only_fault(wired(a=a, b=b))


def test_names_that_only_start_alike_do_not_overlap():
    assert len(load(wired(a={"o": ["out/x"]}, b={"o": ["out/x2"]})).applications) == 2


def test_an_input_written_upstream_need_not_exist():
    pipeline = load(wired(a={}, b={"after": ["a"]}, c={"i": ["#b.o1", "out/a/part"]}))
    assert pipeline.by_id["c"].upstream == ("b",)


def test_an_edge_from_an_application_that_does_not_run():
    idle = {"spark-applications": [{"id": "idle", "path": "app.py"}]}
    assert "no entry in configuration" in only_fault(one({"i": ["#idle.o1"]}), idle)


@pytest.mark.parametrize(
    "keys", [{"py_files": ["lib"]}, {"files": ["lib/x"]}, {"cwd": "lib"}, {"path": "lib/x"}]
)
def test_an_output_may_not_hold_what_the_application_needs(project, keys):
    (project / "lib").mkdir()
    (project / "lib/x").write_text("")
    assert "would overwrite" in only_fault(one({"o": ["lib"]}, **keys))


def test_an_output_may_not_hold_the_pipeline_file(project):
    (project / "conf").mkdir()
    (project / "conf/p.json").write_text("{}")
    assert "would overwrite the pipeline file" in only_fault("conf/p.json", one({"o": ["conf"]}))


def test_dots_after_a_link_follow_the_link(project):
    (project / "deep/er").mkdir(parents=True)
    (project / "link").symlink_to("deep/er")
    assert load(one({"o": ["link/../x"]})).applications[0].outputs[0].location == f"{project}/deep/x"


def test_inputs_may_be_left_unchecked():
    assert "there is no input" in only_fault(one({"i": ["later.csv"]}))
    assert load(one({"i": ["later.csv"]}), check_inputs=False).applications[0].inputs[0].check


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([], "a b c c++"),
        (["b"], "b"),
        (["+b"], "a b"),
        (["b+"], "b c"),
        (["+b+"], "a b c"),
        (["c++"], "c++"),
        (["+c++", "c"], "a c c++"),
    ],
)
def test_selection(ids, expected):
    pipeline = load(wired(a={}, b={"i": ["#a.o1"]}, c={"after": "b"}, **{"c++": {"after": "a"}}))
    assert select(pipeline, ids) == set(expected.split())


def test_selecting_an_unknown_id():
    with pytest.raises(PipelineError, match='did you mean "train"'):
        select(load(wired(train={})), ["+trian"])
