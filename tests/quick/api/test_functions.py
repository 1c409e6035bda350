"""The key "functions" in the file, in `plan`, in `doctor` and in a session's settings."""

import hashlib
import zipfile

import pytest

import paceline
from paceline.actors.session.spec import differences, session_settings
from paceline.actors.spark.functions import artefacts
from paceline.api.functions import fetch_graalpy, graalpy_findings
from paceline.api.planning.plan import plan


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return artefacts.folder_in({"XDG_CACHE_HOME": str(tmp_path / "cache")})


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"functions": "java"}, "jvm"), ({"functions": "jvm", "isolated": True}, "in the shared Spark session")],
)
def test_what_cannot_work_is_refused(pipeline_with, keys, message):
    with pytest.raises(paceline.PipelineError, match=message):
        pipeline_with({}, **keys)


@pytest.mark.parametrize(("mode", "said"), [("python", None), ("jvm", "in the JVM"), ("auto", "in CPython")])
def test_the_plan_says_where(pipeline_with, mode, said):
    (planned,) = plan(pipeline_with({}, functions=mode)).applications
    assert (planned.functions and planned.functions.partition(":")[0]) == said


def test_a_session_with_graalpy_serves_any_pipeline(pipeline_with):
    plain, auto, jvm = (
        session_settings(pipeline_with({}, functions=each)) for each in ("python", "auto", "jvm")
    )
    assert not any("functions" in key for key in plain.conf)
    assert differences(jvm, plain) == differences(auto, jvm) == []
    assert differences(plain, auto) == ['it was started for no application with "functions"']


def test_doctor_tells_of_missing_and_damaged_files(pipeline_with, folder):
    assert graalpy_findings(pipeline_with({})) == ([], [])
    pipeline = pipeline_with({}, functions="auto")
    assert "is not in" in graalpy_findings(pipeline)[1][0]
    folder.mkdir(parents=True)
    (folder / "regex.jar").write_text("cut short")
    assert "regex.jar" in graalpy_findings(pipeline)[0][0]


@pytest.mark.slow
def test_a_mirror_is_used_and_a_file_that_it_lacks_is_named(pipeline_with, folder, tmp_path):
    mirror, told = tmp_path / "mirror", []
    settings = tmp_path / "ivy.xml"
    resolver = f'<ibiblio name="own" m2compatible="true" root="{mirror.as_uri()}"/>'
    settings.write_text(
        f'<ivysettings><settings defaultResolver="own"/><resolvers>{resolver}</resolvers></ivysettings>'
    )
    pipeline = pipeline_with({"spark": {"conf": {"spark.jars.ivySettings": str(settings)}}}, functions="jvm")
    for group, name, version in artefacts.missing(folder):
        if name == "jna":
            fetch_graalpy(pipeline, lambda *notice: told.append(notice))
            assert not list(folder.iterdir())
        (place := mirror / group.replace(".", "/") / name / version).mkdir(parents=True)
        fields = f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"
        (place / f"{name}-{version}.pom").write_text(f"<project>{fields}</project>")
        zipfile.ZipFile(jar := place / f"{name}-{version}.jar", "w").close()
        jar.with_suffix(".jar.sha1").write_text(hashlib.sha1(jar.read_bytes()).hexdigest())
    assert told[-1][0] == "functions"
    assert "jna" in told[-1][1]
    fetch_graalpy(pipeline, lambda *notice: told.append(notice))
    assert graalpy_findings(pipeline) == ([], [])
