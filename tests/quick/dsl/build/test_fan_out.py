import jsonschema
import pytest
from pipeline_files import one, only_fault, wired

from paceline import load
from paceline.dsl.drawing import Drawing
from paceline.dsl.invocation import fill
from paceline.dsl.parse import limits
from paceline.dsl.pipeline import Edge
from paceline.dsl.schema.file_keys import json_schema
from paceline.dsl.secrets import secret_values
from paceline.dsl.selection import select


def fanned(items=("eu", "us"), *, o="out/{item}", reader=None, parameters=None, **keys):
    """`a` fans out, and `end` gathers it."""
    document = wired(a={"o": [o]}, end=reader or {"i": ["#a.*.o1", "in.csv"]})
    document["spark-applications"][0] |= {"for-each": items, **keys}
    return document | {"parameters": parameters or {}}


def test_a_gather_is_one_input_of_many_edges():
    document = fanned(["eu", "us"])
    words = ["{i1}", "--all={i1}", "{i2}", "{o1}"]
    document["spark-applications"][1] |= {"ni": 2, "args": words, "env": {"A": "{i1}"}}
    jsonschema.validate(document, json_schema())
    pipeline = load(document)
    end = pipeline.by_id["end"]
    assert end.inputs[:2] == (Edge("a.eu", 1), Edge("a.us", 1))
    call = fill(pipeline, end, 1, ["E U", "US", "in"], ["o"], {})
    assert (call.args, call.env) == (("E U", "US", "--all=E U,US", "in", "o"), {"A": "E U,US"})
    assert "i1 <- #a.eu.o1\n  i1 <- #a.us.o1\n  i2 <- in.csv" in Drawing(pipeline, frozenset()).text()


def test_objects_are_numbered_and_fill_every_template(project):
    (project / "job.conf").write_text("k={item.k}")
    items = [
        {"day": "{day}", "k": "{o1}", "token": "s3cret"},
        {"day": "2026-02-01", "k": 5, "token": "other"},
    ]
    keys = {"args": ["{o1}", "{item.day-1d}"], "files": [{"path": "job.conf", "render": True}]}
    pipeline = load(fanned(items, o="out/{item.day}", parameters={"day": "2026-01-01"}, **keys))
    assert list(pipeline.by_id) == ["a.1", "a.2", "end"]
    assert pipeline.by_id["a.1"].outputs[0].location == f"{project}/out/2026-01-01"
    call = fill(pipeline, pipeline.by_id["a.1"], 1, [], ["o"], {})
    assert (call.args, list(call.rendered.values())) == (("o", "2025-12-31"), ["k={o1}"])
    assert secret_values(pipeline, {}) == {"s3cret", "other"}


def test_two_fan_outs_pair_up_and_an_id_means_all_copies():
    document = wired(
        a={"o": "a/{item}"},
        b={"i": "#a.{item}.o1", "o": "b/{item}"},
        c={"after": "b.{item}", "o": []},
        d={"after": "b"},
    )
    document |= {"parameters": {"all": "x"}, "defaults": {"for-each": "{all}"}}
    document["spark-applications"][3]["for-each"] = None
    pipeline = load(document, parameters={"all": "1.10, 007,"})
    assert [pipeline.by_id[name].upstream for name in ("b.007", "c.1.10", "d")] == [
        ("a.007",),
        ("b.1.10",),
        ("b.1.10", "b.007"),
    ]
    assert select(pipeline, ["b"]) == {"b.1.10", "b.007"}
    assert select(pipeline, ["+b"]) == {"a.1.10", "a.007", "b.1.10", "b.007"}
    assert select(pipeline, ["+b.007"]) == {"a.007", "b.007"}


def test_without_for_each_item_is_braces_like_any_others():
    pipeline = load(one(args=["{o1}", "{item}"]))
    assert fill(pipeline, pipeline.applications[0], 1, ["i"], ["o"], {}).args == ("o", "{item}")


FAULTS = [
    (fanned([]), "is empty"),
    (fanned("{p}", parameters={"p": " "}), "is empty"),
    (fanned([1, "1"]), 'has "1" more than once'),
    (fanned([{"k": 1}, {"k": 1}]), "has item 1 more than once"),
    (fanned([1, {"k": 1}]), "must all be scalars"),
    (fanned([[1]]), "must be text"),
    (fanned(["*"]), "gives no id"),
    (fanned(["a\nb"]), "no control character"),
    (fanned("{regoins}", parameters={"regions": "a"}), 'did you mean "regions"?'),
    (fanned("regions", parameters={"regions": "a"}), 'write "{regions}"'),
    (fanned("{p}", parameters={"p": None}), "is required"),
    (fanned(["{token}"], parameters={"token": "abcd"}), "in an id"),
    (fanned(parameters={"item": 1}), "also a parameter"),
    (fanned([1, 2, 3], o="out/same"), 'copies of "a" share'),
    (fanned(o="out/{item.k}"), "the items are scalars"),
    (fanned([{"k": 1}, {"k": 2}], o="{item.k}", args=["{o1}", "{item}"]), "which fill {item.k}"),
    (fanned(args=[]), 'passes this output to "a"'),
    (fanned(reader={"i": "#a.o1"}), 'write "#a.*.o1"'),
    (fanned(reader={"i": "#a.*.o2"}), '"a" has 1 output'),
    (fanned(reader={"i": "#a.ue.o1"}), 'unknown application "a.ue"'),
    (fanned(None, o="out/a"), "with for-each to gather"),
    (one({"o": "out/{item}"}), 'has no "for-each"'),
    (fanned(range(limits.MAX_APPLICATIONS)), "limit of 10,000 applications"),
]


@pytest.mark.parametrize(("document", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_one_mistake_is_one_fault(document, cause):
    assert cause in only_fault(document)


def test_a_copy_cannot_take_another_applications_id():
    assert '"a.eu", which is already used' in only_fault(fanned(), wired(**{"a.eu": {}}))


def test_links_between_fan_outs_are_limited(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINKS_TO_COPIES", 8)
    document = wired(a={"o": []}, b={"after": "a", "o": []}) | {"defaults": {"for-each": [1, 2, 3]}}
    assert "limit of 8 links" in only_fault(document)
