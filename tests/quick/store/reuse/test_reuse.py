import os
import shutil

import pytest
from store_project import die, fed_by, project_fixture  # noqa: F401

from paceline.dsl.pipeline import AddedFile, DirectInput, FromEnvironment, Output, Settings, SparkSettings
from paceline.store.reuse.appends.unfinished import unfinished_appends
from paceline.store.reuse.conditions import conditions_of


@pytest.fixture
def diamond(project):
    """a feeds b and c, which feed d; e stands alone."""
    for name in ("raw/part", "other", "apps/deep.py", "apps/unused.py"):
        project.write(name, "# one")
    project.write("apps/helper.py", "import deep")
    project.add("a", ["raw"])
    project.add("b", [fed_by("a")], script="def on_executor():\n    import helper\n")
    project.add("c", [fed_by("a")])
    project.add("d", [fed_by("b"), fed_by("c")])
    project.add("e", ["other"])
    assert project.run() == list("abcde")
    return project


@pytest.mark.parametrize(
    ("edited", "reruns", "reason"),
    [
        ("apps/app2.py", "cd", "script {} changed"),
        ("apps/helper.py", "bd", "module {} changed"),
        ("apps/deep.py", "bd", "module {} changed"),
        ("other", "e", "input {} changed"),
        ("raw/part", "abcd", "raw changed"),
        ("raw/another", "abcd", "raw changed"),
        ("apps/unused.py", "", ""),
    ],
)
def test_an_edit_reruns_exactly_what_depends_on_it(diamond, edited, reruns, reason):
    path = diamond.write(edited, "# two")
    reasons = list(diamond.stale().values())
    assert all(reason.format(path) in first for first in reasons[:1])
    assert all(later.startswith("upstream") for later in reasons[1:])
    assert diamond.run() == list(reruns)
    assert diamond.run() == []


def test_a_deleted_output_reruns_exactly_what_depends_on_it(diamond):
    shutil.rmtree(diamond.folder / "out/c")
    assert diamond.stale() == {"c": f"output {diamond.folder}/out/c is missing", "d": "upstream c reruns"}
    assert diamond.run() == ["c", "d"]


def test_what_cannot_change_a_result_reruns_nothing(diamond):
    os.utime(diamond.applications["a"].path, (1, 1))
    diamond.change("a", average=(5.0,), worst=(9.0,), value=(3.0,), retries=2, timeout=9.0, locks=("x",))
    diamond.settings = Settings(
        deadline=60.0, spark=SparkSettings(executors=3, conf={"spark.speculation": "true"})
    )
    diamond.parameters = {"unused": "1"}
    assert diamond.run() == []


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"args": ("--fast",)}, "the argument list changed"),
        ({"env": {"MODE": "x"}}, "env MODE changed"),
        ({"conf": {"spark.sql.ansi.enabled": "true"}}, "conf spark.sql.ansi.enabled changed"),
        ({"cwd": "/"}, "cwd changed"),
        ({"inputs": ()}, "the list of inputs changed"),
        ({"reuse": False}, "it has reuse: false"),
    ],
)
def test_a_changed_setting_is_named(diamond, keys, reason):
    diamond.change("e", **keys)
    assert diamond.stale() == {"e": reason}


def test_force_and_session_settings_rerun_everything(diamond):
    assert set(diamond.stale(force=True).values()) == {"--force was given"}
    diamond.settings = Settings(spark=SparkSettings(conf={"spark.sql.session.timeZone": "UTC"}))
    assert diamond.run() == list("abcde")


@pytest.mark.parametrize(
    ("key", "value"),
    [("spark.files.ignoreCorruptFiles", "true"), ("spark.driver.extraJavaOptions", "-Duser.timezone=UTC")],
)
def test_a_setting_of_the_context_that_changes_results_is_named(diamond, key, value):
    diamond.settings = Settings(spark=SparkSettings(conf={key: value}))
    assert diamond.stale()["e"] == f"spark conf {key} changed"


def test_assessing_writes_nothing(project):
    project.add("a")
    assert "never ran" in project.stale()["a"]
    assert os.listdir(project.folder) == ["apps"]


def test_what_waits_for_a_rerun_application_is_stale(project):
    project.add("a")
    project.add("b", after=("a",))
    project.run()
    project.run(force=True, selected=("a",))
    assert project.stale() == {"b": "upstream a has rerun since"}


def test_an_unselected_application_makes_no_other_stale(diamond):
    diamond.write("apps/app0.py", "# two")
    assert list(diamond.stale(selected={"b", "d"})) == ["a"]


def test_a_stored_level_is_found_by_its_setting(project):
    project.add("a", levels=(5, 25), args=("{quality}",))
    project.run(level=2)
    project.change("a", levels=(1, 5, 25, 100))
    assert project.assess()["a"].level == 3
    project.change("a", min_level=4)
    assert "min-level" in project.stale()["a"]
    project.change("a", levels=(5, 26), min_level=1)
    assert "no longer among its levels" in project.stale()["a"]


def test_each_set_of_outputs_has_its_own_result(project):
    project.add("a")
    ran = []
    for day in "1212":
        project.change("a", outputs=(project.output(f"out/{day}/a"),))
        ran.append(project.run())
    assert ran == [["a"], ["a"], [], []]


@pytest.mark.parametrize("edited", ["apps/app0.py", "apps/helper.py", "in", "dynamic.py"])
def test_an_edit_during_the_attempt_is_not_taken_for_what_ran(project, edited):
    for name in ("apps/helper.py", "in", "dynamic.py"):
        project.write(name, "")
    application = project.add("a", ["in"], script="import helper")
    store = project.open()
    staged = project.begin(store, "a")
    os.utime(project.write(edited, "# edited"), (2**31, 2**31))
    store.publish(application, 1, 1, staged=staged, modules=[str(project.folder / "dynamic.py")])
    assert edited in project.stale()["a"]


def test_modules_seen_only_at_run_time_count_unless_they_are_scratch(project):
    project.add("a")
    module = project.write("plugins/dynamic.py", "")
    store = project.open()
    copy = project.write(store.scratch("a", 1) / "rendered.txt", "")
    project.perform(store, "a", modules=[str(module), str(copy)])
    store.close()
    assert project.stale() == {}
    module.unlink()
    assert project.stale() == {"a": f"module {module} changed"}


@pytest.mark.parametrize(
    ("script", "edited"),
    [
        ("from pack import one", "apps/pack/two.py"),
        ("import pack.one", "apps/pack/__init__.py"),
        ("from pack import *", "apps/pack/two.py"),
        ("import in_cwd", "in_cwd.py"),
        ("import shipped", "lib/shipped.py"),
        ("from lib import shipped", "lib/shipped.py"),
        ("import newcomer", "apps/newcomer.py"),
        ("def broken(", "apps/app0.py"),
        ("", "code.zip"),
        ("", "lookup.txt"),
        ("", "template.txt"),
    ],
)
def test_every_kind_of_code_and_added_file_is_followed(project, script, edited):
    project.write("apps/pack/one.py", "from . import two")
    for name in ("apps/pack/__init__.py", "apps/pack/two.py", "in_cwd.py", "lib/shipped.py"):
        project.write(name, "")
    py_files = (str(project.folder / "lib"), str(project.write("code.zip", "")))
    files = (
        AddedFile(str(project.write("lookup.txt", ""))),
        AddedFile(str(project.write("template.txt", "")), True),
    )
    project.add("a", script=script, py_files=py_files, files=files)
    assert project.run() + project.run() == ["a"]
    project.write(edited, "# edited")
    assert edited in project.stale()["a"]


def test_a_glob_sees_its_matches_and_no_side_files(project):
    project.write("data/a.csv", "")
    project.add("a", ["data/{a,b}*.csv"])
    project.add("b", ["data"])
    project.run()
    project.write("data/.paceline-outputs/.receipt-x", "")
    (project.folder / "data/loop").symlink_to(".")
    assert project.stale() == {}
    project.write("data/c.csv", "")
    assert list(project.stale()) == ["b"]
    project.write("data/b1.csv", "")
    assert list(project.stale()) == ["a", "b"]


def test_a_changed_secret_reruns(project):
    project.add("a", env={"KEY": FromEnvironment("GIVEN")})
    project.environ = {"GIVEN": "first-value"}
    assert project.run() + project.run() == ["a"]
    for project.environ in ({"GIVEN": "second-value"}, {}):
        assert project.stale() == {"a": "env KEY changed"}


def test_an_input_that_cannot_be_checked_is_never_reused(project):
    project.add("a", [DirectInput("s3a://bucket/in", check=False)])
    project.run()
    assert "cannot check" in project.stale()["a"]


def test_an_append_is_not_repeated_for_arguments_that_it_has_had(project):
    project.add("a", outputs=[project.output("out/a", "append")], args=("{day}",))
    ran = []
    for day in "1121":
        project.parameters = {"day": day}
        ran.append(project.run())
    assert ran == [["a"], [], ["a"], []]
    min((project.folder / "out/a").iterdir()).unlink()
    assert "lost what was appended" in project.stale()["a"]


def test_a_resume_keeps_what_its_runs_finished_even_if_it_is_never_reused(project):
    project.add("a", outputs=[], reuse=False)
    project.add("b", outputs=[Output("sales", "table", "in-place")], after=("a",))
    project.add("c", [fed_by("b")], reuse=False)
    project.add("d", [fed_by("c")])
    assert project.run(stop_before="c") == ["a", "b"]
    assert project.run(resumes=project.last_run, stop_before="d") == ["c"]
    assert project.run(resumes=project.last_run) == ["d"]
    shutil.rmtree(project.folder / "out/c")
    assert project.run(resumes=project.last_run) == ["c", "d"]
    assert project.run() == list("abcd")


def test_the_resume_of_a_forced_run_reruns_what_it_had_not_finished(diamond):
    assert diamond.run(force=True, stop_before="c") == ["a", "b"]
    assert diamond.run(resumes=diamond.last_run, stop_before="e") == ["c", "d"]
    assert diamond.run(resumes=diamond.last_run) == ["e"]


def test_a_resume_reruns_a_finished_script_that_was_edited_but_not_an_append(project):
    project.add("a")
    project.add("b", outputs=[project.output("out/b", "append")])
    project.run()
    project.write("apps/app0.py", "# edited")
    project.write("apps/app1.py", "# edited")
    assert project.run(resumes=project.last_run) == ["a"]


def test_unfinished_appends_are_named_unless_they_have_retries(project):
    for name in "abc":
        project.add(name, outputs=[project.output(f"out/{name}", "append")])
    project.add("d")
    store = project.open()
    project.perform(store, "a")
    project.begin(store, "b")
    project.begin(store, "d")
    die(store)
    project.run(resumes=store.run, stop_before="b")
    assert unfinished_appends(project.pipeline, project.state, project.last_run) == ["b"]
    project.change("b", retries=1)
    assert unfinished_appends(project.pipeline, project.state, project.last_run) == []


def test_circumstances_follow_code_and_count_each_input_once(diamond):
    before = conditions_of(diamond.pipeline, cores=2)
    assert before.input_bytes == dict.fromkeys("abcde", len("# one"))
    diamond.parameters = {"day": "2"}
    diamond.change("a", levels=(1, 2))
    diamond.change("e", args=("{day}",))
    diamond.write("apps/deep.py", "# two")
    after = conditions_of(diamond.pipeline, cores=2)
    assert [name for name in "abcde" if after.code[name] != before.code[name]] == ["b", "e"]
