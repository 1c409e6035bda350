"""S3A's options, without their prefix, from wherever the user stated them, for Spark and Paceline alike."""

import re
from collections.abc import Iterator, Mapping

from paceline.dsl.inspect.conf_dir import core_site, spark_defaults
from paceline.dsl.locations import bucket_and_key
from paceline.dsl.pipeline import DirectInput, Output, Pipeline, SparkSettings

PREFIX = "spark.hadoop.fs.s3a."

_KEY_VARIABLES = {
    "access.key": "AWS_ACCESS_KEY_ID",
    "secret.key": "AWS_SECRET_ACCESS_KEY",
    "session.token": "AWS_SESSION_TOKEN",
}
_NEW_NAMES = {
    "server-side-encryption-algorithm": "encryption.algorithm",
    "server-side-encryption.key": "encryption.key",
}
_REGIONAL_HOST = re.compile(r"(?:^|[./])s3(?:-fips)?[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.")
GLOBAL_HOST = re.compile(r"(https?://)?s3(-external-1)?\.amazonaws\.com/?")


def is_s3(location: str) -> bool:
    return bucket_and_key(location) is not None


def s3_ports(pipeline: Pipeline) -> Iterator[DirectInput | Output]:
    for application in pipeline.applications:
        for port in (*map(pipeline.source_of, application.inputs), *application.outputs):
            if port.kind == "path" and is_s3(port.location):
                yield port
            marker = port.wait.marker if isinstance(port, DirectInput) and port.wait else None
            if marker and is_s3(marker):
                yield DirectInput(marker)


def options_in(conf: Mapping[str, str], prefix: str = PREFIX) -> dict[str, str]:
    return {key.removeprefix(prefix): value.strip() for key, value in conf.items() if key.startswith(prefix)}


def stated_options(
    spark: SparkSettings, environ: Mapping[str, str], profile: Mapping[str, str] | None = None
) -> dict[str, str]:
    """`conf` wins over spark-defaults.conf, then come AWS_* variables, core-site.xml and the AWS `profile`.

    A pair of keys never gets the session token of another source.
    """
    profile = profile or {}
    conf = options_in({**spark_defaults(spark.conf_dir), **spark.conf})
    site = core_site(spark.conf_dir) or core_site(environ.get("HADOOP_CONF_DIR")) or {}
    below = {key: value for key, value in options_in(site, "fs.s3a.").items() if value}
    options = below | conf
    variables = {option: environ[name] for option, name in _KEY_VARIABLES.items() if environ.get(name)}
    sources = (conf, variables | conf, options, profile)
    if keys := next(filter(has_keys, sources), None):
        options |= {option: keys[option] for option in _KEY_VARIABLES if option in keys}
        if "session.token" not in keys and "session.token" in options | variables:
            options["session.token"] = ""  # or Spark would send that token with these keys
    else:
        options = below | variables | conf
    if endpoint := environ.get("AWS_ENDPOINT_URL_S3") or environ.get("AWS_ENDPOINT_URL"):
        options["endpoint"] = conf.get("endpoint", endpoint)
    elif "endpoint" in profile:
        options.setdefault("endpoint", profile["endpoint"])
    region = environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION") or profile.get("endpoint.region")
    return _implied(options, region) | options


def has_keys(options: Mapping[str, str]) -> bool:
    return "access.key" in options and "secret.key" in options


def options_for(bucket: str, stated: Mapping[str, str]) -> dict[str, str]:
    """As S3A reads them: the bucket's own come first, and a new name before its old one."""
    own = f"bucket.{bucket}."
    merged: dict[str, str] = {}
    for scope in (dict(stated), options_in(stated, f"{own}fs.s3a."), options_in(stated, own)):
        merged |= scope | {
            new: scope[old] for old, new in _NEW_NAMES.items() if not scope.get(new) and old in scope
        }
    return merged


def _implied(options: Mapping[str, str], usual_region: str | None) -> dict[str, str]:
    """What follows from the endpoints and the keys, for all buckets and for each that has its own."""
    implied = {}
    if usual_region:
        implied["endpoint.region"] = usual_region
    for option, value in sorted(options.items(), key=lambda each: each[0].startswith("bucket.")):
        if match := re.fullmatch(r"(bucket\..+\.)?endpoint", option):
            if option.endswith(".sts.endpoint"):
                continue
            scope = match[1] or ""
            if value and "amazonaws.com" not in value:  # a lab's store seldom has a DNS name for each bucket
                implied[f"{scope}path.style.access"] = "true"
            region = _region_of(value, usual_region or "")
            if "endpoint.region" not in options and region != implied.get("endpoint.region", ""):
                implied[f"{scope}endpoint.region"] = region
        elif (match := re.fullmatch(r"(bucket\..+\.)access\.key", option)) and options.get("session.token"):
            implied[f"{match[1]}session.token"] = ""
    return implied


def _region_of(endpoint: str, usual: str) -> str:
    """AWS_REGION must not outweigh the endpoint. With none, the libraries find each bucket's own region."""
    if match := _REGIONAL_HOST.search(endpoint):
        return match[1]
    return "" if GLOBAL_HOST.fullmatch(endpoint) else usual
