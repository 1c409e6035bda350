import json
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from pipeline_files import one

from paceline.actors.cluster.doctor import probes, workers
from paceline.actors.cluster.doctor.health import Software, differences, own_faults
from paceline.cli.main import main

CHECKOUT = Path(__file__).parents[5]


@pytest.fixture(autouse=True)
def java(project, monkeypatch):
    program = project / "jdk" / "bin" / "java"
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\necho 'openjdk version \"17.0.1\"' >&2\n")
    program.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(project / "jdk"))
    return program


def doctor(capsys, *arguments):
    with pytest.raises(SystemExit) as end:
        main(["doctor", "--json", *arguments])
    return end.value.code, json.loads(capsys.readouterr().out)


def test_a_healthy_machine(capsys):
    code, found = doctor(capsys)
    assert (code, found["status"], found["address"], found["faults"]) == (0, "healthy", None, [])
    assert found["nodes"][0]["versions"]["java"] == 17


def test_every_fault_is_reported_with_its_fix(capsys, project, java):
    java.write_text(java.read_text().replace("17", "21"))
    source = one(top={"spark": {"memory": "9000g"}}, env={"KEY": {"from-env": "NEVER_SET_ANYWHERE"}})
    (project / "p.json").write_text(json.dumps(source))
    code, found = doctor(capsys, "p.json")
    wrong_java, too_large, unset = (fault["message"] for fault in found["faults"])
    assert code == 2
    assert "is Java 21: Spark 3.5 needs" in wrong_java
    assert "can never fit" in too_large
    assert "NEVER_SET_ANYWHERE" in unset


def test_each_difference_between_hosts_is_one_fault():
    ours = Software(**probes.facts(in_ray=False))
    assert list(differences("w1", replace(ours, free_disk=1), ours)) == []
    changes = {"java": 11, "python_path": "/elsewhere/python"}
    for name in (
        "java",
        "python",
        "ray",
        "raydp",
        "pyspark",
        "paceline",
        "code",
        "raydp_path",
        "python_path",
    ):
        (fault,) = differences("w1", replace(ours, **{name: changes.get(name, "other")}), ours)
        assert " on w1, but " in fault


def test_what_is_missing_is_not_also_a_difference():
    ours = Software(**probes.facts(in_ray=False))
    theirs = replace(ours, raydp=None, raydp_path=None)
    assert list(differences("w1", theirs, ours)) == []
    assert "lacks raydp" in next(own_faults("w1", theirs))


def test_absent_workers_are_those_of_this_cluster(project, monkeypatch):
    config = project / "launcher.yaml"
    monkeypatch.setattr(workers, "LAUNCHER_CONFIG", str(config))
    assert workers.absent_workers({"127.0.0.1"}) == []
    config.write_text(
        json.dumps({"provider": {"head_ip": "127.0.0.1", "worker_ips": ["127.0.0.2", "127.0.0.3"]}})
    )
    assert workers.absent_workers({"127.0.0.1", "127.0.0.3"}) == ["127.0.0.2"]
    assert workers.absent_workers({"127.0.0.9"}) == []


def test_cluster_yaml_uploads_every_layer_of_the_package():
    sources = set(yaml.safe_load((CHECKOUT / "cluster.yaml").read_text())["file_mounts"].values())
    assert {each.name for each in (CHECKOUT / "paceline").iterdir() if each.is_symlink()} <= sources
    assert all((CHECKOUT / each).exists() for each in sources)


@pytest.mark.parametrize(
    ("arguments", "status", "explains"),
    [
        (["absent.json", "--deadline", "10m"], 2, True),
        (["--deadline", "10m", "no-script.json"], 2, True),
        (["doctor", "absent.json"], 2, True),
        (["good.json", "--deadline", "soon"], 2, False),
        (["good.json", "--no-such-option"], 2, False),
        (["validate", "good.json"], 0, False),
    ],
)
def test_run_py_passes_on_the_status_and_explains_missing_files(
    capsys, project, monkeypatch, arguments, status, explains
):
    (project / "good.json").write_text(json.dumps(one()))
    (project / "no-script.json").write_text(json.dumps(one(path="absent.py")))
    monkeypatch.setattr(sys, "argv", ["run.py", *arguments])
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(SystemExit) as end:
        runpy.run_path(str(CHECKOUT / "run.py"), run_name="__main__")
    said = capsys.readouterr().err
    assert end.value.code == status
    assert said.splitlines()[-1].startswith(f"Exit status {status}: ")
    assert ("uploads only run.py" in said) == explains
