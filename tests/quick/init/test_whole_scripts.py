"""Ten scripts in the styles that teams write. Each gives a valid file, or says what is left."""

import re
from pathlib import Path

import pytest
from jar_files import MAIN, class_file, write_jar

from paceline.dsl.invocation import fill
from paceline.dsl.pipeline import Edge

SCRIPTS = Path(__file__).parent / "scripts"
LEFT = {
    "plain": [],
    "dated": [],
    "functions": [],
    "parallel": [],
    "warehouse": [],
    "jars": [],
    "options": [],
    "status_checks": ["parameters.load_date"],
    "export": ["parameters.password", "parameters.db_password", "parameters.spark_hadoop_fs_s3a_secret_key"],
    "containers": [
        *("line 6", "line 6", "line 7", "line 14", "line 15"),
        *("parameters.start", "parameters.batch", "parameters.day", "spark-applications[ingest].path"),
    ],
}


@pytest.fixture
def init(project):
    (project.folder / "target").mkdir()
    classes = {f"com/example/{name}.class": class_file(*MAIN) for name in ("Load", "Rank")}
    write_jar(project.folder / "target/rank-1.0.jar", classes)
    return lambda name, edit=str, **given: project.init(edit((SCRIPTS / f"{name}.sh").read_text()), **given)


@pytest.mark.parametrize("name", LEFT)
def test_each_validates_or_says_what_is_left(init, project, name):
    left = [each.message.split(":")[0] if "todo" in each.place else each.place for each in init(name).faults]
    assert left == LEFT[name]
    written = project.output.read_text()
    for ending in ("\r\n", "\r"):
        init(name, lambda text, ending=ending: "\ufeff" + text.replace("\n", ending))
        assert project.output.read_text() == written


@pytest.mark.parametrize(
    ("name", "arguments", "parameters"),
    [
        ("plain", [], {}),
        ("dated", [], {}),
        ("dated", ["2026-03-02"], {"day": "2026-03-02"}),
        ("functions", ["a b"], {"arg1": "a b"}),
        ("jars", [], {}),
        ("options", [], {}),
        ("options", ["--trees=9", "--day", "2026-01-01"], {"trees": "9", "day": "2026-01-01"}),
        ("status_checks", ["2026-01-31"], {"load_date": "2026-01-31"}),
    ],
)
def test_the_jobs_get_what_bash_gives_them(init, project, name, arguments, parameters):
    init(name)
    assert project.jobs(**parameters) == project.jobs_under_bash(*arguments)


def test_set_chooses_the_branch(init, project):
    init("options", MODE="full")
    assert project.jobs() == project.jobs_under_bash("--mode", "full")


def test_background_jobs_run_side_by_side_until_the_wait(init, project):
    init("parallel")
    after = {each.id: set(each.after) for each in project.load().applications}
    regions = {"features-eu", "features-us", "features-apac"}
    assert [after[each] for each in regions] == [{"touch"}] * 3
    assert after["train"] >= regions


def test_sql_becomes_files_with_its_dates_as_parameters(init, project):
    init("warehouse")
    pipeline = project.load(run_dt="20260301")
    first, second, third = (fill(pipeline, each, 1, [], [], {}) for each in pipeline.applications)
    assert first.conf == {"dt": "20260301"}
    assert "PARTITION (dt='${dt}')" in next(iter(first.rendered.values()))
    assert "FROM shop.visits WHERE dt = '20260301'" in next(iter(second.rendered.values()))
    assert [*third.rendered.values()] == [
        "USE shop;\nSELECT `dt`, count(*) FROM daily WHERE dt >= '20260130' GROUP BY 1;\n"
    ]


def test_no_secret_is_written(init, project):
    made = init("export")
    assert not re.search("EXAMPLE|hunter2", project.output.read_text() + str(made))


def test_ports_are_wired_and_knobs_suggested(init, project):
    init("plain")
    train = project.load().by_id["train"]
    assert train.args == ("--input", "{i1}", "--output={o1}", "--max-iter", "40", "--seed", "7")
    assert (train.inputs, train.outputs[0].write) == ((Edge("features", 1),), "update")
    assert re.findall(r"Quality knob\? For (\w+).*levels: (.*)\.", project.output.read_text()) == [
        ("max_iter", "[10, 20, 40]")
    ]
