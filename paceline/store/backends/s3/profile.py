"""What the AWS command line would find and Hadoop would not: profiles, SSO and web identity."""

import logging
import os
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from paceline.system.spark_release import installed_release

# Java's library renews a web identity itself. The first two serve buckets that have keys of their own.
_WEB_IDENTITY = (
    "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider,"
    "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider,"
    f"{installed_release().web_identity_provider}"
)
# Hadoop asks these itself, on each host, and renews what it gets.
_HADOOP_FINDS = ("env", "container-role", "iam-role")

_log = logging.getLogger(__name__)


def aws_variables() -> frozenset[tuple[str, str]]:
    """Those that decide what botocore finds, and so for how long a finding holds."""
    return frozenset(
        (name, os.environ[name]) for name in os.environ if name.startswith("AWS_") or name == "HOME"
    )


def profile_options(*, with_keys: bool, on_amazon: bool = False) -> Mapping[str, str]:
    """As S3A's options. Nothing, without the s3 extra."""
    try:
        import botocore.session
    except ImportError:
        return {}
    try:
        session = botocore.session.Session()
        options = _place(session)
        if not with_keys:
            return options
        if on_amazon and "endpoint" not in options and os.environ.get("AWS_WEB_IDENTITY_TOKEN_FILE"):
            return options | {"aws.credentials.provider": _WEB_IDENTITY}
        return options | _keys(_credentials(aws_variables(), os.getpid()))
    except Exception as error:  # each source of keys has errors of its own
        _log.warning("Spark is given nothing from the AWS profile: %s", error)
        return {}


def _place(session: Any) -> dict[str, str]:
    profile = session.get_scoped_config()
    own = session.full_config.get("services", {}).get(profile.get("services"), {}).get("s3", {})
    endpoint = own.get("endpoint_url") or profile.get("endpoint_url")
    is_ignored = session.get_config_variable("ignore_configured_endpoint_urls")
    options = {"endpoint": None if is_ignored else endpoint, "endpoint.region": profile.get("region")}
    return {option: value for option, value in options.items() if value}


@lru_cache(maxsize=4)
def _credentials(variables: frozenset[tuple[str, str]], process: int) -> Any:
    import botocore.session

    session = botocore.session.Session()
    resolver = session.get_component("credential_provider")
    for method in _HADOOP_FINDS:
        resolver.remove(method)
    credentials = session.get_credentials()
    if hasattr(credentials, "refresh_needed"):
        _log.warning(
            "Spark is given temporary keys from the AWS profile (%s), and cannot renew them. They must "
            "outlast the run; if they expire, `paceline resume` goes on with new ones.",
            credentials.method,
        )
    return credentials


def _keys(credentials: Any) -> dict[str, str]:
    if credentials is None:
        return {}
    keys = credentials.get_frozen_credentials()
    options = {"access.key": keys.access_key, "secret.key": keys.secret_key, "session.token": keys.token}
    return {option: value for option, value in options.items() if value}
