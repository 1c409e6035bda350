"""What becomes of a script's `--master`."""

import pytest

from paceline.actors.session.spec import own_settings


@pytest.mark.parametrize(
    ("options", "master"),
    [
        ("--master yarn", "yarn"),
        ("--master yarn-cluster", "yarn"),
        ("--conf spark.master=spark://a:7077,b:7077", "spark://a:7077,b:7077"),
        ("--master ${MASTER:-spark://a:7077}", "spark://a:7077"),
        ("--master 'local[2]'", None),
        ("", None),
    ],
)
def test_a_cluster_is_carried_over_with_its_settings(project, options, master):
    assert not project.init(f"spark-submit {options} --queue night jobs/clean.py").faults
    pipeline = project.load()
    assert pipeline.settings.spark.master == master and not pipeline.applications[0].isolated
    assert pipeline.settings.spark.conf == ({"spark.yarn.queue": "night"} if master else {})


def test_a_job_on_another_master_is_isolated_and_one_with_none_follows_the_rest(project):
    masters = ("--master yarn --deploy-mode cluster", "--master yarn", "--master 'local[2]'", "")
    notes = "\n".join(project.init("\n".join(f"spark-submit {each} jobs/clean.py" for each in masters)).notes)
    pipeline = project.load()
    assert pipeline.settings.spark.master == "yarn"
    assert [each.spark and each.spark.master for each in pipeline.applications] == [
        None,
        None,
        "local[2]",
        None,
    ]
    assert [each.isolated for each in pipeline.applications] == [False, False, True, False]
    assert "driver ran in the cluster" in notes and "names no master" in notes


def test_a_packed_environment_and_yarns_settings_are_carried_over(project):
    project.write("env.tar.gz", "")
    assert not project.init(
        "export HADOOP_CONF_DIR=conf PYSPARK_PYTHON=./env/bin/python\n"
        "spark-submit --master yarn --archives env.tar.gz#env jobs/clean.py"
    ).faults
    pipeline = project.load()
    settings = own_settings(pipeline, pipeline.applications[0])
    assert settings.conf_dir == str(project.folder / "conf") and not pipeline.applications[0].python
    assert settings.conf["spark.pyspark.python"] == "./env/bin/python"
    assert settings.conf["spark.archives"] == f"{project.folder}/env.tar.gz#env"


def test_a_master_that_paceline_lacks_is_left_to_do(project):
    (fault,) = project.init("spark-submit --master mesos://a:5050 jobs/clean.py").faults
    assert "--master is left out" in fault.message
