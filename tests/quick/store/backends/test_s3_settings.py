"""The endpoint and keys, stated once, reach both Spark and Paceline."""

import pytest
from store_project import project_fixture  # noqa: F401

from paceline.dsl.pipeline import DirectInput, Output, SparkSettings
from paceline.dsl.secrets import looks_secret, secret_values
from paceline.store.backends.s3.settings import CONNECTOR, access_to, spark_settings_for_s3, stated_options

S3A = "spark.hadoop.fs.s3a."
ENVIRON = {
    "AWS_ENDPOINT_URL": "http://store.invalid:9000",
    "AWS_DEFAULT_REGION": "lab-1",
    "AWS_ACCESS_KEY_ID": "the-key",
    "AWS_SECRET_ACCESS_KEY": "the-secret",
    "AWS_SESSION_TOKEN": "the-token",
}


def test_a_pipeline_with_nothing_on_s3_is_left_alone(project):
    project.add("a", [DirectInput("hdfs://cluster/in", check=False)])
    assert spark_settings_for_s3(project.pipeline, SparkSettings(), ENVIRON) == SparkSettings()


def test_variables_become_settings_and_the_keys_are_secret(project):
    project.add("a", outputs=[Output("s3://bucket/out")])
    spark = spark_settings_for_s3(project.pipeline, SparkSettings(packages=("a:b:1",)), ENVIRON)
    assert spark.packages == ("a:b:1", CONNECTOR)
    assert spark.conf == {
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        S3A + "endpoint": "http://store.invalid:9000",
        S3A + "endpoint.region": "lab-1",
        S3A + "path.style.access": "true",
        S3A + "access.key": "the-key",
        S3A + "secret.key": "the-secret",
        S3A + "session.token": "the-token",
    }
    hidden = {value for key, value in spark.conf.items() if looks_secret(key)}
    assert hidden == secret_values(project.pipeline, ENVIRON) == {"the-key", "the-secret", "the-token"}
    assert "the-" not in repr(access_to("bucket", stated_options({}, ENVIRON)))


@pytest.mark.parametrize(
    "spark",
    [
        SparkSettings(packages=("org.apache.hadoop:hadoop-aws:3.3.2",)),
        SparkSettings(conf={"spark.jars.packages": "a:b:1,org.apache.hadoop:hadoop-aws:3.3.4"}),
        SparkSettings(conf={"spark.jars": "/opt/hadoop-aws-3.3.4.jar"}),
    ],
)
def test_the_users_own_connector_is_kept(project, spark):
    project.add("a", [DirectInput("s3a://bucket/in", check=False)])
    settings = spark_settings_for_s3(project.pipeline, spark, {})
    assert settings.packages == spark.packages
    assert "spark.hadoop.fs.s3.impl" in settings.conf


def test_conf_wins_and_its_keys_get_no_token_from_the_environment():
    conf = {
        "endpoint": "lab.invalid",
        "connection.ssl.enabled": "false",
        "access.key": "a",
        "secret.key": "b",
    }
    access = access_to("bucket", stated_options({S3A + key: each for key, each in conf.items()}, ENVIRON))
    assert (access.endpoint, access.region, access.path_style) == ("http://lab.invalid", "lab-1", True)
    assert (access.key, access.secret, access.token) == ("a", "b", None)


def test_a_bucket_can_have_settings_of_its_own():
    anonymous = "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"
    conf = {
        S3A + "bucket.open.data.endpoint": "s3.amazonaws.com",
        S3A + "bucket.open.data.aws.credentials.provider": anonymous,
    }
    public, own = (access_to(bucket, stated_options(conf, ENVIRON)) for bucket in ("open.data", "own"))
    assert (public.endpoint, public.anonymous) == ("https://s3.amazonaws.com", True)
    assert (own.endpoint, own.anonymous) == ("http://store.invalid:9000", False)
