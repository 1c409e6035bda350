"""What Spark is told, so that it reaches S3 as Paceline does."""

from collections.abc import Mapping
from dataclasses import replace

from paceline.dsl.pipeline import Pipeline, SparkSettings
from paceline.dsl.secrets import looks_secret
from paceline.store.backends.s3.options import PREFIX, has_keys, s3_ports, stated_options
from paceline.store.backends.s3.profile import profile_options
from paceline.system.spark_release import installed_release

# Its version must be that of the Hadoop inside PySpark.
CONNECTOR = f"org.apache.hadoop:hadoop-aws:{installed_release().hadoop}"

_CLASS_PATH_KEYS = ("spark.jars.packages", "spark.jars", "spark.driver.extraClassPath")
_PROVIDER = "aws.credentials.provider"
_PROVIDERS_OF_STATED_KEYS = ("SimpleAWSCredentialsProvider", "TemporaryAWSCredentialsProvider")


def spark_settings_for_s3(
    pipeline: Pipeline, spark: SparkSettings, environ: Mapping[str, str]
) -> SparkSettings:
    """`spark` with all that Spark needs for S3, if a port or a setting such as a warehouse lies there.

    AWS_* variables and the AWS profile become settings, since executors on other hosts have neither.
    """
    if not any(s3_ports(pipeline)) and not any(each.startswith("s3a://") for each in spark.conf.values()):
        return spark
    conf = {
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        **{PREFIX + option: value for option, value in _options(spark, environ).items()},
        **spark.conf,
    }
    supplied = (*spark.packages, *(conf.get(key, "") for key in _CLASS_PATH_KEYS))
    has_connector = any("hadoop-aws" in each for each in supplied)
    return replace(
        spark, conf=conf, packages=spark.packages if has_connector else (*spark.packages, CONNECTOR)
    )


def s3_secrets(pipeline: Pipeline, environ: Mapping[str, str]) -> frozenset[str]:
    """Spark may be given keys that the pipeline never names, and a script may print its settings."""
    conf = spark_settings_for_s3(pipeline, pipeline.settings.spark, environ).conf
    return frozenset(value for key, value in conf.items() if value and looks_secret(key))


def _options(spark: SparkSettings, environ: Mapping[str, str]) -> dict[str, str]:
    stated = stated_options(spark, environ)
    provider = stated.get(_PROVIDER)
    reads_keys = provider is None or any(each in provider for each in _PROVIDERS_OF_STATED_KEYS)
    profile = profile_options(
        with_keys=reads_keys and not has_keys(stated) and "security.credential.provider.path" not in stated,
        on_amazon=provider is None and "amazonaws.com" in stated.get("endpoint", "amazonaws.com"),
    )
    chosen = {_PROVIDER: profile[_PROVIDER]} if _PROVIDER in profile else {}
    return chosen | stated_options(spark, environ, profile)
