"""With a stand-in for Java, which writes the list that it is given as its archive."""

import shlex

import pytest

from paceline.actors.session.class_archive import ClassArchive

JAVA = """#!/bin/sh
echo >>"$0.calls"
for listed; do :; done
cp "$listed" "${1#*=}"
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "java").write_text(JAVA)
    (tmp_path / "java").chmod(0o755)
    (tmp_path / "spark.jar").touch()
    (tmp_path / "classes-1.lst").write_text(
        "# a note\na/A id: 0\nb/B id: 1 super: 0 source: /users.jar\n@lambda-proxy a/A run\nc/Hal"
    )
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "the cache"))
    return tmp_path


def archive_of(home, java=17):
    return ClassArchive([f"{home}/*"], java, home)


def used(home):
    options = shlex.split(" ".join(archive_of(home).java_options()))
    return [each.partition("=")[2] for each in options if each.startswith("-XX:SharedArchiveFile")]


def test_the_next_session_uses_an_archive_of_sparks_own_whole_lines(home):
    assert used(home) == []
    archive_of(home).keep_up(can_wait=True)
    archive_of(home).keep_up(can_wait=True)
    (file,) = used(home)
    assert (home / file).read_text() == "a/A\n"
    assert (home / "java.calls").read_text() == "\n"


def test_other_jars_have_another_archive(home):
    archive_of(home).keep_up(can_wait=True)
    (home / "delta.jar").touch()
    assert used(home) == []


@pytest.mark.parametrize("broken", ["java", "the cache"])
def test_a_failure_costs_only_speed(home, broken, capsys):
    (home / broken).write_text("#!/bin/sh\nexit 1\n")
    archive_of(home).keep_up(can_wait=True)
    assert used(home) == []
    assert "no class archive was made" in capsys.readouterr().out


def test_an_old_java_is_given_no_option(home):
    assert archive_of(home, java=11).java_options() == []
