import json

import pytest

import paceline
from paceline.cli.main import main

SCRIPT = "cd jobs\nspark-submit clean.py \"${1:-a}\" --output ../work/x\nspark-sql -e 'select 1'\n"


@pytest.fixture
def call(project, monkeypatch, capsys):
    monkeypatch.chdir(project.folder)
    project.write("night.sh", SCRIPT)

    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        return ended.value.code or 0, "".join(capsys.readouterr())

    return call


def test_no_file_is_replaced_unasked(call, project):
    assert call("init", "night.sh")[0] == 0
    for name in ("night.yaml", "night-sql/sql-3.sql"):
        project.write(name, "mine")
    code, said = call("init", "night.sh")
    assert (code, "exists already" in said) == (2, True)
    project.output.unlink()
    assert call("init", "night.sh")[0] == 2
    assert not project.output.exists()
    assert (project.folder / "night-sql/sql-3.sql").read_text() == "mine"
    assert call("init", "night.sh", "--overwrite")[0] == 0
    assert call("init", "night.sh", "--overwrite", "--output", "night.sh")[0] == 2
    assert project.script.read_text() == SCRIPT


def test_json_in_another_folder_is_the_same_pipeline(call, project):
    call("init", "night.sh")
    made = json.loads(call("init", "night.sh", "--output", "deep/er/p.json", "--json")[1])
    assert (made["status"], made["applications"]) == ("valid", ["clean", "sql-3"])
    first, second = (paceline.load(each).applications[0] for each in ("deep/er/p.json", "night.yaml"))
    assert (first.path, first.cwd, first.args) == (second.path, second.cwd, second.args)
    assert first.outputs[0].location == second.outputs[0].location == str(project.folder / "work/x")


def test_a_script_that_is_started_from_the_project_finds_its_jobs(call, project):
    project.write("bin/run.sh", "spark-submit jobs/clean.py")
    assert "It is valid" in call("init", "bin/run.sh")[1]
    assert paceline.load("bin/run.yaml").applications[0].cwd == str(project.folder)


def test_set_must_have_an_effect(call, project):
    assert "--set DAY: has no effect" in call("init", "night.sh", "--set", "DAY=1")[1]
    assert "no closing quotation" in call("init", "night.sh", "--set", "@='b")[1]
    for option in ("1=b c", "@='b c'"):
        call("init", "night.sh", "--set", option, "--overwrite")
        assert project.load().applications[0].args[0] == "b c"


def test_nothing_of_the_script_is_run(call, project):
    project.write("night.sh", "touch a\nX=$(touch b)\necho `touch c` > d\neval 'touch e'\n" + SCRIPT)
    before = set(project.folder.iterdir())
    call("init", "night.sh")
    assert {each.name for each in set(project.folder.iterdir()) - before} == {"night.yaml", "night-sql"}


def test_what_is_left_is_said_by_init_and_by_validate(call, project):
    project.write("night.sh", "spark-submit jobs/clean.py > rows.csv")
    assert "Left to fill in:\n  line 1: what the job printed" in call("init", "night.sh")[1]
    code, said = call("validate", "night.yaml")
    assert (code, "todo[1]: line 1: what the job printed" in said) == (2, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (b"", "runs no spark-submit"),
        (b"\xff\xfe", "not UTF-8"),
        (b"#!/usr/bin/env python3\nimport os", "not a shell script"),
        (b"if true; then\nspark-submit a.py", "line 1: this could not be read"),
        (b"( " * 2000 + b"a" + b" )" * 2000, "nested too deeply"),
        (b"for a in {1..999}; do for b in {1..999}; do :; done; done", "too many to follow"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_script_is_refused_with_its_cause(call, project, content, cause, monkeypatch):
    monkeypatch.setattr("paceline.init.shell.interpreter._MOST_STATEMENTS", 1000)
    if content is not None:
        (project.folder / "bad.sh").write_bytes(content)
    code, said = call("init", "bad.sh")
    assert (code, cause in said) == (2, True)
    assert not (project.folder / "bad.yaml").exists()
