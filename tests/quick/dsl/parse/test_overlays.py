"""A file with `overlay: true` changes single keys of the files before it."""

import json

import pytest
from pipeline_files import one, only_application, only_fault

from paceline import load


def overlay(**keys):
    return {"overlay": True, "spark-applications": [{"id": "a", **keys}]}


def test_only_the_keys_that_it_gives_change():
    base = one(retries=1, timeout=60, env={"A": "1", "B": "2", "C": "3"}, average=5, worst=6)
    found = only_application(
        base, overlay(retries=3, timeout=None, env={"A": "x", "B": None}, samples=[1, 2])
    )
    assert found == only_application(one(retries=3, env={"A": "x", "C": "3"}, samples=[1, 2]))


def test_spark_blocks_and_ports():
    block = {"cores": 8, "memory": "4g", "conf": {"spark.a": "1", "spark.b": "2"}}
    change = {"cores": 1, "conf": {"spark.b": None, "spark.c": "3"}}
    after = {"cores": 1, "memory": "4g", "conf": {"spark.a": "1", "spark.c": "3"}}
    development = overlay(spark=change) | {"spark": change, "configuration": [{"id": "a", "o": "dev/a"}]}
    found = load(one(isolated=True, spark=block, top={"spark": block}), development)
    expected = load(one({"o": "dev/a"}, isolated=True, spark=after, top={"spark": after}))
    assert (found.applications, found.settings) == (expected.applications, expected.settings)


def test_one_in_another_folder_moves_only_the_paths_that_it_names(project):
    (project / "dev").mkdir()
    (project / "dev/stub.py").write_text("")
    (project / "p.json").write_text(json.dumps(one()))
    (project / "dev/o.json").write_text(json.dumps(overlay(path="stub.py")))
    found = only_application("p.json", "dev/o.json")
    assert (found.path, found.cwd) == (f"{project}/dev/stub.py", str(project))
    assert found.outputs[0].location == f"{project}/out/a"


def test_it_may_swap_a_script_for_a_command_and_add_an_application():
    added = {
        "overlay": True,
        "spark-applications": [{"id": "b", "command": "true"}],
        "configuration": [{"id": "b"}],
    }
    pipeline = load(one(), overlay(command=["touch", "{o1}"]), added)
    assert [each.kind for each in pipeline.applications] == ["command", "command"]


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (
            [{"spark-applications": [{"id": "a"}]}],
            'already used; to change its keys from here, add "overlay": true',
        ),
        ([overlay(), {"configuration": [{"id": "a"}]}], "already used"),
        ([{"overlay": True, "spark-applications": [{"id": "a"}, {"id": "a"}]}], "already used"),
        ([overlay(id="A", retries=1)], 'no earlier file has a "A" to change; did you mean "a"?'),
        ([{"overlay": True, "configuration": [{"id": "b"}]}], '"b" is not in spark-applications'),
        ([overlay(retries="many")], "spark-applications[a].retries: must be a whole number"),
        ([overlay(spark="big")], "must be an object"),
        ([{"spark": {"conf": {"spark.a": None}}}], "has no value"),
    ],
)
def test_slips_are_faults(later, cause):
    assert cause in only_fault(one(), *later)
