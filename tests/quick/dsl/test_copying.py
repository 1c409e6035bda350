"""The quick `replace` gives what the standard one does."""

import dataclasses

import pytest

import paceline
from paceline.dsl.copying import replace

DOCUMENT = {"spark-applications": [{"id": "a", "path": "app.py"}], "configuration": [{"id": "a"}]}


def test_a_copy_has_the_changes_and_nothing_that_was_cached():
    pipeline = paceline.load(DOCUMENT)
    renamed = replace(pipeline.by_id["a"], id="b")
    assert renamed == dataclasses.replace(pipeline.by_id["a"], id="b")
    assert list(replace(pipeline, applications=(renamed,)).by_id) == ["b"]
    assert pipeline.applications[0].id == "a"


def test_an_unknown_field_is_refused():
    with pytest.raises(TypeError, match="Pipeline has no field by_id"):
        replace(paceline.load(DOCUMENT), by_id={})
