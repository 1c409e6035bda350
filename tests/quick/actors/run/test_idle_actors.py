"""Commands take over each other's actors, and Spark applications never do."""

import pytest
from fake_backend import ScriptFailed
from fake_project import Project


def chain(folder, count, **keys):
    project, served = Project(folder), []

    async def note(actor):
        served.append(actor)

    for number in range(count):
        project.add(f"a{number}", i=[f"#a{number - 1}.o1"][:number], o=[f"out/{number}"], **keys)
        project.extras[f"a{number}"] = note
    return project, served


@pytest.mark.parametrize(
    ("keys", "actors"), [({"command": True}, 4), ({}, 20), ({"command": True, "cpus": 1}, 20)]
)
def test_only_plain_commands_share_actors_and_none_is_left(tmp_path, keys, actors):
    project, served = chain(tmp_path, 20, **keys)
    assert {each.status for each in project.run().values()} == {"succeeded"}
    assert len(set(served)) == actors
    assert all(each.dismissed for each in project.backend.actors)


def test_the_actor_of_a_failed_command_serves_no_other(tmp_path):
    project, served = chain(tmp_path, 10, command=True, retries=1)
    failed = []

    async def fail_once(actor):
        if not failed:
            failed.append(actor)
            served.clear()
            raise ScriptFailed("not yet")

    project.extras["a5"] = fail_once
    assert project.run()["a9"].status == "succeeded"
    assert len(served) == 4 and failed[0] not in served


def test_an_idle_actor_that_has_died_costs_no_attempt(tmp_path):
    project = Project(tmp_path)
    names = ["first", *(f"script{n}" for n in range(6)), "last"]
    for before, name in zip([None, *names], names, strict=False):
        project.add(name, after=[before] if before else [], **{} if "script" in name else {"command": True})

    async def kill_the_first(actor):
        (idle,) = (each for each in actor.backend.actors if each.application.id == "first")
        assert idle.alive
        idle.kill_tree()

    project.extras["script1"] = kill_the_first
    last = project.run()["last"]
    assert (last.status, last.attempts) == ("succeeded", 1)
