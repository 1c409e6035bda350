"""A pipeline can be drawn and planned before its JARs are built, and not run."""

import json

import pytest

import paceline
from paceline.cli.main import main


@pytest.fixture(autouse=True)
def pipeline_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    application = {"id": "a", "path": "target/a.jar", "jars": "target/b.jar", "average": 5, "worst": 9}
    document = {"spark-applications": [application], "configuration": [{"id": "a", "o": "out"}]}
    (tmp_path / "p.json").write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("graph", 0),
        ("plan --deadline 1h --now 2026-01-31T05:00 --html p.html", 0),
        ("simulate", 0),
        ("validate", 2),
        ("run", 2),
    ],
)
def test_commands(command, code, capsys):
    with pytest.raises(SystemExit) as stop:
        main([*command.split(), "p.json"])
    assert (stop.value.code or 0) == code
    assert "".join(capsys.readouterr()).count("there is no JAR at") == 2


def test_python_refuses_to_run_it():
    with pytest.raises(paceline.PipelineError, match="build it"):
        paceline.run(paceline.load("p.json", require_jars=False))
