import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from pipeline_files import one, wired

from paceline import Result, load
from paceline.api.result import ApplicationResult
from paceline.cli.main import main
from paceline.cli.options import exit_code

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


@pytest.fixture
def paceline(capsys, project):
    def run(*arguments, document=None):
        (project / "p.json").write_text(json.dumps(document or one()))
        with pytest.raises(SystemExit) as caught:
            main(arguments)
        return (caught.value.code or 0, *capsys.readouterr())

    return run


def test_validate(paceline):
    assert paceline("validate", "p.json") == (0, "Valid: 1 application.\n", "")
    assert json.loads(paceline("validate", "p.json", "--json")[1])["applications"] == ["a"]


def test_a_bad_file_exits_2_with_one_json_document(paceline):
    code, out, err = paceline("validate", "p.json", "--json", document=one(retries="x"))
    place, message = "spark-applications[a].retries", "must be a whole number, 0 or more"
    assert (code, err) == (2, f"p.json: {place}: {message}\n")
    assert json.loads(out)["faults"] == [{"file": "p.json", "place": place, "message": message}]


@pytest.mark.parametrize("arguments", [["validate"], ["validate", "p.json", "--set", "x"], ["vaildate"]])
def test_bad_usage_exits_2(paceline, arguments):
    code, out, err = paceline(*arguments, "--json")
    assert code == 2
    assert json.loads(out)["faults"][0]["message"] in err


def test_set_keeps_later_equals_signs(paceline):
    document = one({"o": ["{where}"]}, top={"parameters": {"where": None}})
    assert "o1 -> day=1\n" in paceline("graph", "p.json", "--set", "where=day=1", document=document)[1]


def test_ctrl_c_exits_130(paceline, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("paceline.cli.commands.check.load_pipeline", interrupt)
    assert paceline("validate", "p.json") == (130, "", "")


def test_graph_keeps_ids_as_text(paceline):
    name = 'x"]\\ <b>'
    document = wired(**{name: {"i": ["gone.csv"], "o": ["o"]}}, end={"i": [f"#{name}.o1"], "after": name})
    dot, mermaid, as_json = (
        paceline("graph", "p.json", option, document=document)[1]
        for option in ("--format=dot", "--format=mermaid", "--json")
    )
    assert r'a1 [label="x\"]\\ <b>", shape=box];' in dot
    assert 'a1 -> a2 [label="o1 to i1"];' in dot
    assert 'a1["x#34;#93;#92; #60;b#62;"]' in mermaid
    assert 'a1 -.->|"after"| a2' in mermaid
    assert json.loads(as_json)["applications"][1]["inputs"] == [
        {"kind": "edge", "producer": name, "port": 1, "input": 1}
    ]


def test_the_schema_accepts_short_forms_and_refuses_what_does_not_work(paceline):
    schema = json.loads(paceline("schema")[1])
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    entry = {"o": ["x", {"path": "y", "write": "append"}], "after": []}
    good = one(entry, {"$schema": "s.json"}, ni="1", average=2, lock="db", env={"A": {"from-env": "B"}})
    assert validator.is_valid(good)
    assert load(good).applications[0].average == (2,)
    for bad in (one(isolated=[]), one(retrys=1), one({"o": [{"path": "x", "write": "over"}]})):
        assert not validator.is_valid(bad)


@pytest.mark.parametrize(
    ("status", "reason", "application", "elapsed", "code"),
    [
        ("succeeded", "", "succeeded", 5, 0),
        ("succeeded", "", "succeeded", 11, 3),
        ("refused", "", "skipped", 0, 3),
        ("failed", "", "failed", 11, 1),
        ("cancelled", "deadline", "cancelled", 10, 3),
        ("cancelled", "deadline", "failed", 10, 1),
        ("cancelled", "interrupted", "failed", 5, 130),
    ],
)
def test_exit_codes(status, reason, application, elapsed, code):
    assert exit_code(Result("r", status, 10, elapsed, (ApplicationResult("a", application),), reason)) == code


def test_starting_the_command_imports_nothing_heavy():
    script = (
        "import sys, paceline.cli.main; print({'ray', 'pyspark', 'numpy', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_examples_are_valid():
    five = EXAMPLES / "five"
    assert load(five / "applications.json", five / "diamond.json").by_id["SA4"].upstream == ("SA2", "SA3")
    assert list(load(five / "applications.json", five / "chain.json").by_id) == ["SA1", "SA4", "SA2", "SA5"]
    steps = load(EXAMPLES / "mllib/pipeline.json", check_inputs=False).applications
    assert [step.upstream for step in steps] == [(), *((step.id,) for step in steps[:6])]
