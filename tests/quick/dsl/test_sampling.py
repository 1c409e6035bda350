"""The `sample` key of an input."""

import pytest
from pipeline_files import one, only_application, only_fault, wired

from paceline import load
from paceline.dsl.pipeline import Sampling

LEVELS = [0.1, 0.3, 1]


def sampling(sample="{quality}", path="in.csv", o="out/a", top=None, port=None, **keys):
    return one({"i": [{"path": path, "sample": sample, **(port or {})}], "o": [o]}, top, **keys)


def test_the_levels_are_shares_and_the_script_is_not_given_one():
    application = only_application(sampling(levels=LEVELS))
    assert application.sampling == (Sampling(0, 1, (0.1, 0.3, 1.0)),) and application.args == ("{i1}", "{o1}")
    assert [len(application.sampled_at(level)) for level in (1, 2, 3)] == [1, 1, 0]


@pytest.mark.parametrize(
    ("document", "shares"),
    [
        (sampling(0.5), (0.5,)),
        (sampling(levels=["5%", "100%"]), (0.05, 1)),
        (sampling("{quality}%", levels=[20, 50]), (0.2, 0.5)),
        (sampling("{share}", top={"parameters": {"share": 0.25}}), (0.25,)),
        (sampling("{item}", **{"for-each": [0.4]}), (0.4,)),
        (sampling("{quality.rows}", levels=[{"rows": 0.1, "n": 5}, {"rows": 0.1, "n": 9}]), (0.1, 0.1)),
    ],
)
def test_ways_to_give_a_share(document, shares):
    assert only_application(document).sampling[0].shares == shares


def test_a_fixed_share_leaves_the_levels_to_the_script():
    assert only_application(sampling(0.5, levels=[5, 25])).args == ("{i1}", "{o1}", "{quality}")


def test_each_gathered_copy_is_sampled():
    gathered = {"path": "#a.*.o1", "sample": 0.1, "sample-seed": 7, "sample-format": "lines"}
    document = wired(a={"o": ["out/{item}"]}, b={"i": ["in.csv", gathered]})
    document["spark-applications"][0]["for-each"] = ["x", "y"]
    assert load(document).by_id["b"].sampling == tuple(Sampling(at, 2, (0.1,), 7, "lines") for at in (1, 2))


@pytest.mark.parametrize(
    ("document", "fault"),
    [
        (sampling(10), "must be a share above 0 and at most 1"),
        (sampling(True), "must be a share"),
        (sampling("nan"), "must be a share"),
        (sampling(levels=[0, 1]), "at level 1 it is not"),
        (sampling(levels=[1, 0.3]), "list the smallest share first"),
        (sampling(), 'give the application "levels"'),
        (sampling(levels=[{"rows": 0.1}]), "the levels fill {quality.rows}"),
        (sampling(0.1, "table:sales"), "a table cannot be sampled"),
        (sampling(0.1, "gs://bucket/in"), "only a local, HDFS or S3 path that is checked"),
        (sampling(0.1, "data", o={"path": "data", "write": "update"}), "would lose the rows"),
        (sampling(0.1, args=["{o1}"]), "would not read the sample; put {i1} in its args"),
        (sampling(0.1, port={"sample-format": "xml"}), "sample-format"),
        (one({"i": [{"path": "in.csv", "sample-seed": 1}]}), 'for an input that has "sample"'),
        (wired(a={"o": ["mem:rows"]}, b={"i": [{"path": "#a.o1", "sample": 0.1}]}), "has no files to sample"),
        (wired(a={}, b={"i": [{"path": "#a.o2", "sample": 0.1}]}), '"a"'),
    ],
)
def test_faults(document, fault):
    assert fault in only_fault(document)


def test_appending_a_sample_is_warned_of():
    (warning,) = load(sampling(0.1, o={"path": "log", "write": "append"})).warnings
    assert "no later run appends the rows that the sample left out" in warning
