"""The endpoint and keys, stated once, reach both Spark and Paceline."""

import json
import logging
import os

import pytest
from store_project import project_fixture  # noqa: F401

from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import DirectInput, Output, Settings, SparkCluster, SparkSettings
from paceline.dsl.secrets import looks_secret, secret_values
from paceline.store.backends.registry import Storages
from paceline.store.backends.s3.access import access_to
from paceline.store.backends.s3.options import options_in, stated_options
from paceline.store.backends.s3.settings import CONNECTOR, s3_secrets, spark_settings_for_s3

S3A = "spark.hadoop.fs.s3a."
ENVIRON = {
    "AWS_ENDPOINT_URL": "http://store.invalid:9000",
    "AWS_DEFAULT_REGION": "lab-1",
    "AWS_ACCESS_KEY_ID": "the-key",
    "AWS_SECRET_ACCESS_KEY": "the-secret",
    "AWS_SESSION_TOKEN": "the-token",
}


@pytest.fixture(autouse=True)
def aws_home(tmp_path, monkeypatch):
    """An empty ~/.aws, in place of the developer's."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".aws").mkdir()
    return tmp_path / ".aws"


def stating(options, **keys):
    return SparkSettings(conf={S3A + key: each for key, each in options.items()}, **keys)


def given_to_spark(project, options=None, environ=None, **keys):
    project.add("a", outputs=[Output("s3://bucket/out")])
    return options_in(
        spark_settings_for_s3(project.pipeline, stating(options or {}, **keys), environ or {}).conf
    )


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
    assert "the-" not in repr(access_to("bucket", stated_options(SparkSettings(), ENVIRON)))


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
    access = access_to("bucket", stated_options(stating(conf), ENVIRON))
    assert (access.endpoint, access.region, access.path_style) == ("http://lab.invalid", "lab-1", True)
    assert (access.key, access.secret, access.token) == ("a", "b", None)


def test_a_bucket_can_have_settings_of_its_own():
    anonymous = "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"
    conf = {
        S3A + "bucket.open.data.endpoint": "s3.amazonaws.com",
        S3A + "bucket.open.data.aws.credentials.provider": anonymous,
    }
    public, own = (
        access_to(bucket, stated_options(SparkSettings(conf=conf), ENVIRON))
        for bucket in ("open.data", "own")
    )
    assert (public.endpoint, public.anonymous) == ("https://s3.amazonaws.com", True)
    assert (own.endpoint, own.anonymous) == ("http://store.invalid:9000", False)


KEYS = "[{0}]\naws_access_key_id = {0}-key\naws_secret_access_key = {0}-secret\n"


def test_spark_is_given_the_keys_of_the_aws_profile_and_they_are_secret(project, aws_home, monkeypatch):
    (aws_home / "credentials").write_text(KEYS.format("default") + KEYS.format("lab"))
    (aws_home / "config").write_text("[profile lab]\nregion = eu-west-1\n")
    assert given_to_spark(project) == {"access.key": "default-key", "secret.key": "default-secret"}
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert given_to_spark(project) == {
        "access.key": "lab-key",
        "secret.key": "lab-secret",
        "endpoint.region": "eu-west-1",
    }
    assert s3_secrets(project.pipeline, {}) == {"lab-key", "lab-secret"}
    assert given_to_spark(project, environ={"AWS_SESSION_TOKEN": "stray"})["session.token"] == ""
    assert given_to_spark(project, environ=ENVIRON)["access.key"] == "the-key"
    assert "access.key" not in given_to_spark(project, {"aws.credentials.provider": "my.own.Provider"})


def test_temporary_keys_reach_spark_with_a_warning(project, aws_home, caplog):
    """SSO and an assumed role give keys of the same kind as this process does."""
    keys = {
        "AccessKeyId": "k",
        "SecretAccessKey": "s",
        "SessionToken": "t",
        "Expiration": "2999-01-01T00:00Z",
    }
    (aws_home / "answer").write_text(json.dumps({"Version": 1, **keys}))
    (aws_home / "config").write_text(f"[default]\ncredential_process = cat {aws_home / 'answer'}\n")
    assert given_to_spark(project) == {"access.key": "k", "secret.key": "s", "session.token": "t"}
    assert "cannot renew them" in caplog.text


def test_an_sso_profile_that_is_not_logged_in_is_named(project, aws_home, caplog):
    (aws_home / "config").write_text(
        "[default]\nsso_start_url = https://sso.invalid\nsso_region = lab-1\n"
        "sso_account_id = 1\nsso_role_name = r\n"
    )
    with caplog.at_level(logging.WARNING):
        assert given_to_spark(project) == {}
    assert "Spark is given nothing from the AWS profile" in caplog.text and "SSO" in caplog.text


def test_spark_renews_a_web_identity_itself(project, monkeypatch):
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "token")
    assert given_to_spark(project)["aws.credentials.provider"].endswith(
        ".WebIdentityTokenCredentialsProvider"
    )


@pytest.mark.parametrize(
    ("endpoint", "for_spark", "for_paceline"),
    [
        ("s3.eu-central-1.amazonaws.com", "eu-central-1", "eu-central-1"),
        ("https://s3-us-gov-west-1.amazonaws.com", "us-gov-west-1", "us-gov-west-1"),
        ("s3-fips.dualstack.us-east-2.amazonaws.com", "us-east-2", "us-east-2"),
        ("s3.cn-north-1.amazonaws.com.cn", "cn-north-1", "cn-north-1"),
        ("https://bucket.vpce-1a2b.s3.ap-south-1.vpce.amazonaws.com", "ap-south-1", "ap-south-1"),
        ("s3.amazonaws.com", "", "us-east-1"),
        ("http://store.invalid:9000", "us-west-2", "us-west-2"),
    ],
)
@pytest.mark.parametrize("scope", ["", "bucket.bucket."])
def test_requests_are_signed_for_the_endpoints_region(project, scope, endpoint, for_spark, for_paceline):
    environ = {"AWS_REGION": "us-west-2"}
    options = given_to_spark(project, {f"{scope}endpoint": endpoint}, environ)
    assert options.get(f"{scope}endpoint.region", options["endpoint.region"]) == for_spark
    assert access_to("bucket", options).region == for_paceline
    stated = given_to_spark(project, {f"{scope}endpoint": endpoint, "endpoint.region": "mine"}, environ)
    assert access_to("bucket", stated).region == "mine"


def test_encryption_in_the_conf_dir_is_seen(project):
    project.write("conf/spark-defaults.conf", f"{S3A}encryption.key  my-key\n")
    project.write(
        "conf/core-site.xml",
        "<configuration><property><name>fs.s3a.encryption.algorithm</name><value>SSE-KMS</value></property>"
        "</configuration>",
    )
    options = stated_options(SparkSettings(conf_dir=str(project.folder / "conf")), {})
    assert access_to("bucket", options).protection.for_writing() == {
        "ServerSideEncryption": "aws:kms",
        "SSEKMSKeyId": "my-key",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"acl.default": "public"}, "acl.default is 'public', but must be one of Private"),
        ({"encryption.algorithm": "KMS"}, "encryption.algorithm is 'KMS'"),
        ({"encryption.algorithm": "SSE-C", "encryption.key": "c2hvcnQ="}, "a key of 32 bytes"),
    ],
)
def test_protection_that_cannot_be_given_is_refused(options, message):
    with pytest.raises(PipelineError, match=message):
        access_to("bucket", options)


def test_a_bucket_is_reached_with_the_settings_of_the_cluster_that_lists_it(project):
    def clusters(*buckets):
        sparks = {name: stating({"endpoint": f"http://{name}.invalid"}) for name in ("east", "west")}
        pairs = zip(sparks.items(), buckets, strict=True)
        return {
            name: SparkCluster(spark, storage=(f"s3a://{bucket}/{name}",)) for (name, spark), bucket in pairs
        }

    project.add("a", outputs=[Output("s3://one/east/out")])
    project.settings = Settings(clusters=clusters("one", "two"))
    at = Storages.of(project.pipeline, {}).at
    assert at("s3://one/east").endpoints == {"one": "http://east.invalid"}
    assert at("s3://two/west").endpoints == {"two": "http://west.invalid"}
    project.settings = Settings(clusters=clusters("one", "one"))
    with pytest.raises(PipelineError, match="each have a bucket one, at different endpoints"):
        Storages.of(project.pipeline, {})
