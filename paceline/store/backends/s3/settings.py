"""How S3 is reached. The user says it once, in `spark.conf` or in AWS_* variables, for Spark and Paceline."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from paceline.dsl.locations import bucket_and_key
from paceline.dsl.pipeline import DirectInput, Output, Pipeline, SparkSettings

# Its version must be that of the Hadoop inside PySpark.
CONNECTOR = "org.apache.hadoop:hadoop-aws:3.3.4"

_PREFIX = "spark.hadoop.fs.s3a."
_PLACE_VARIABLES = {
    "endpoint": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    "endpoint.region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
}
_KEY_VARIABLES = {
    "access.key": ("AWS_ACCESS_KEY_ID",),
    "secret.key": ("AWS_SECRET_ACCESS_KEY",),
    "session.token": ("AWS_SESSION_TOKEN",),
}
_CLASS_PATH_KEYS = ("spark.jars.packages", "spark.jars", "spark.driver.extraClassPath")


@dataclass(frozen=True)
class S3Access:
    """None leaves a setting to the AWS libraries."""

    endpoint: str | None
    region: str | None
    path_style: bool
    anonymous: bool
    key: str | None = field(repr=False)
    secret: str | None = field(repr=False)
    token: str | None = field(repr=False)


def is_s3(location: str) -> bool:
    return bucket_and_key(location) is not None


def s3_ports(pipeline: Pipeline) -> Iterator[DirectInput | Output]:
    for application in pipeline.applications:
        for port in (*map(pipeline.source_of, application.inputs), *application.outputs):
            if port.kind == "path" and is_s3(port.location):
                yield port


def stated_options(conf: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """S3A's options, without their prefix. `conf` wins, and keys from the two sources are never mixed."""
    options = {key.removeprefix(_PREFIX): value for key, value in conf.items() if key.startswith(_PREFIX)}
    has_keys = "access.key" in options and "secret.key" in options
    for option, variables in (_PLACE_VARIABLES | ({} if has_keys else _KEY_VARIABLES)).items():
        if value := next(filter(None, map(environ.get, variables)), None):
            options.setdefault(option, value)
    # A lab's store seldom has a DNS name for each bucket.
    for option, value in list(options.items()):
        if re.fullmatch(r"(bucket\..+\.)?endpoint", option) and "amazonaws.com" not in value:
            options.setdefault(option.removesuffix("endpoint") + "path.style.access", "true")
    return options


def access_to(bucket: str, stated: Mapping[str, str]) -> S3Access:
    """Reads the options as S3A does: those under `bucket.NAME.` come first."""
    own = f"bucket.{bucket}."
    options = {
        **stated,
        **{key.removeprefix(own): each for key, each in stated.items() if key.startswith(own)},
    }
    endpoint = options.get("endpoint") or None
    if endpoint and "://" not in endpoint:
        is_plain = options.get("connection.ssl.enabled", "").lower() == "false"
        endpoint = f"{'http' if is_plain else 'https'}://{endpoint}"
    return S3Access(
        endpoint=endpoint and endpoint.rstrip("/"),
        region=options.get("endpoint.region") or None,
        path_style=options.get("path.style.access", "").lower() == "true",
        anonymous=options.get("aws.credentials.provider", "").endswith("AnonymousAWSCredentialsProvider"),
        key=options.get("access.key") or None,
        secret=options.get("secret.key") or None,
        token=options.get("session.token") or None,
    )


def spark_settings_for_s3(
    pipeline: Pipeline, spark: SparkSettings, environ: Mapping[str, str]
) -> SparkSettings:
    """`spark` with all that Spark needs for S3, if a port or a setting such as a warehouse lies there.

    AWS_* variables become settings, since executors on other hosts do not have the caller's environment.
    """
    if not any(s3_ports(pipeline)) and not any(each.startswith("s3a://") for each in spark.conf.values()):
        return spark
    conf = {
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        **{_PREFIX + option: value for option, value in stated_options(spark.conf, environ).items()},
        **spark.conf,
    }
    supplied = (*spark.packages, *(conf.get(key, "") for key in _CLASS_PATH_KEYS))
    has_connector = any("hadoop-aws" in each for each in supplied)
    return replace(
        spark, conf=conf, packages=spark.packages if has_connector else (*spark.packages, CONNECTOR)
    )
