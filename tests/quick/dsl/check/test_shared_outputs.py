import pytest
from pipeline_files import only_fault, wired

from paceline import load


def writes(path="t", write="update", **entry):
    return {"o": [{"path": path, "write": write}], **entry}


def locks(pipeline):
    return {each.id: each.locks for each in pipeline.applications if each.locks}


@pytest.mark.parametrize(
    ("first", "second"),
    [("t", "./t/"), ("t/day=1", "t"), ("table:T", "table:default.t"), ("hdfs://n:8020/t", "hdfs://N/t")],
)
def test_writers_that_update_or_append_share_an_output_and_take_turns(first, second):
    found = locks(load(wired(a=writes(first), b=writes(second, "append"), c=writes("other"))))
    assert found.keys() == {"a", "b"}
    assert found["a"] == found["b"]


@pytest.mark.parametrize(("path", "write"), [("t", "staged"), ("t", "in-place"), ("t/x", "staged")])
def test_a_writer_that_replaces_shares_with_none(path, write):
    assert 'declare "write": "update" or "append"' in only_fault(wired(a=writes(), b=writes(path, write)))


def test_a_reader_must_name_a_writer_and_takes_turns_with_those_that_it_does_not():
    writers = {"a": writes(), "b": writes()}
    assert "nothing makes that run first" in only_fault(wired(**writers, r={"i": ["t"]}))
    for reader in ({"i": ["#b.o1"]}, {"i": ["t/part"], "after": ["b"]}):
        pipeline = load(wired(**writers, r=reader))
        assert pipeline.by_id["r"].upstream == ("b",)
        assert locks(pipeline)["r"] == locks(pipeline)["a"]
        assert 'add "after": ["a"]' in pipeline.warnings[0]


def test_a_reader_between_ordered_writers_is_free():
    pipeline = load(wired(a=writes(), r={"i": ["#a.o1"]}, b=writes(after=["r"])))
    assert ("r" in locks(pipeline), pipeline.warnings) == (False, ())


def test_copies_share_a_table():
    document = wired(a=writes("table:t"), r={"i": ["#a.*.o1"]})
    document["spark-applications"][0] |= {"for-each": ["1", "2"], "args": ["{o1}", "{item}"]}
    assert locks(load(document)).keys() == {"a.1", "a.2"}
