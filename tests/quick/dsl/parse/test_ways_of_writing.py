import pytest
from pipeline_files import one, only_application, only_fault, wired

from paceline import load


def writing(path, write, **entry):
    return one({"o": [{"path": path, "write": write}], **entry})


@pytest.mark.parametrize("path", ["lake/t", "table:db.t", "s3a://bucket", "hdfs://host/t"])
def test_anything_lasting_can_be_updated(path):
    application = only_application(writing(path, "update"))
    assert application.outputs[0].write == "update"
    assert not application.appends


@pytest.mark.parametrize(("target", "read"), [("t", "t"), ("t", "t/day=1"), ("table:T", "table:default.t")])
def test_an_application_may_read_only_what_it_updates(target, read):
    assert only_application(writing(target, "update", i=[read])).reuse
    assert '"write": "update"' in only_fault(writing(target, "append", i=[read]))


def test_another_reader_of_an_updated_path_must_still_wait():
    fault = only_fault(wired(a={"o": [{"path": "t", "write": "update"}]}, b={"i": ["t"]}))
    assert "nothing makes that run first" in fault


def test_only_a_stated_staged_replaces_all():
    assert only_application(writing("out/a", "staged")).outputs[0].replaces_all
    assert not only_application(one()).outputs[0].replaces_all


def test_replace_is_for_tables():
    assert only_application(writing("table:t", "replace")).outputs[0].write == "replace"
    assert '"replace" is for a table' in only_fault(writing("out/a", "replace"))
    assert '"replace"' in only_fault(writing("table:t", "staged"))


@pytest.mark.parametrize("name", ["out/r[1]", "out/[ab]/r", "out/a\\b", "s3a://bucket/r[1]"])
def test_a_name_that_spark_would_read_as_a_pattern(name):
    assert "as a pattern" in only_fault(wired(w={"o": [name]}, c={"i": ["#w.o1"]}))
    load(wired(w={"o": [name]}))


def test_brackets_in_the_pipelines_folder_matter_once_they_match_other_data(project, monkeypatch):
    (project / "p[1]").mkdir()
    (project / "p[1]/app.py").touch()
    monkeypatch.chdir(project / "p[1]")
    pipeline = wired(w={}, c={"i": ["#w.o1"]})
    load(pipeline)
    (project / "p1/out/w").mkdir(parents=True)
    assert "as a pattern" in only_fault(pipeline)
