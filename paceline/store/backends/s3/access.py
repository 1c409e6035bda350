"""What S3A's options mean for Paceline's own requests to one bucket."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from paceline.dsl.errors import PipelineError
from paceline.store.backends.s3.options import GLOBAL_HOST, PREFIX, options_for

_ACLS = {
    "Private": "private",
    "PublicRead": "public-read",
    "PublicReadWrite": "public-read-write",
    "AuthenticatedRead": "authenticated-read",
    "LogDeliveryWrite": "log-delivery-write",
    "BucketOwnerRead": "bucket-owner-read",
    "BucketOwnerFullControl": "bucket-owner-full-control",
    "AwsExecRead": "aws-exec-read",
}
# What each of those grants to others than the object's owner.
_ACL_BY_GRANTS: dict[tuple[str, ...], str] = {
    ("AllUsers READ",): "public-read",
    ("AllUsers READ", "AllUsers WRITE"): "public-read-write",
    ("AuthenticatedUsers READ",): "authenticated-read",
    ("user READ",): "bucket-owner-read",
    ("user FULL_CONTROL",): "bucket-owner-full-control",
}
# With CSE, Spark encrypts the data itself, and a copy need only keep the object's metadata.
_ALGORITHMS = {"AES256": "AES256", "SSE-KMS": "aws:kms", "SSE-C": None, "CSE-KMS": None, "CSE-CUSTOM": None}


@dataclass(frozen=True)
class Protection:
    """The encryption and the ACL that every new object gets."""

    acl: str | None = None
    encryption: str | None = None
    kms_key: str | None = field(default=None, repr=False)
    customer_key: bytes | None = field(default=None, repr=False)

    def for_reading(self, prefix: str = "") -> dict[str, object]:
        key = {f"{prefix}SSECustomerAlgorithm": "AES256", f"{prefix}SSECustomerKey": self.customer_key}
        return dict(key) if self.customer_key else {}

    def for_writing(self, source: Mapping[str, object] | None = None) -> dict[str, object]:
        """As in S3A's rename, a copy keeps the encryption of its `source` unless a key is stated."""
        arguments: dict[str, object] = {"ServerSideEncryption": self.encryption, "SSEKMSKeyId": self.kms_key}
        source = source or {}
        is_kept = source.get("SSEKMSKeyId") or not self.encryption
        if is_kept and not self.kms_key and not self.customer_key:
            arguments = {name: source.get(name) for name in (*arguments, "BucketKeyEnabled")}
        return {
            name: each for name, each in (arguments | {"ACL": self.acl}).items() if each
        } | self.for_reading()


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
    proxy: str | None = field(repr=False)
    protection: Protection
    retries: int
    old_signatures: bool
    old_listings: bool
    bulk_deletes: bool


def access_to(bucket: str, stated: Mapping[str, str]) -> S3Access:
    options = options_for(bucket, stated)
    is_plain = options.get("connection.ssl.enabled", "").lower() == "false"
    endpoint = options.get("endpoint") or None
    if endpoint and "://" not in endpoint:
        endpoint = f"{'http' if is_plain else 'https'}://{endpoint}"
    retries = options.get("attempts.maximum", "")
    return S3Access(
        endpoint=endpoint and endpoint.rstrip("/"),
        region=options.get("endpoint.region")
        or ("us-east-1" if GLOBAL_HOST.fullmatch(endpoint or "") else None),
        path_style=options.get("path.style.access", "").lower() == "true",
        anonymous=options.get("aws.credentials.provider", "").endswith("AnonymousAWSCredentialsProvider"),
        key=options.get("access.key") or None,
        secret=options.get("secret.key") or None,
        token=options.get("session.token") or None,
        proxy=_proxy(options, default_port="80" if is_plain else "443"),
        protection=_protection(options),
        # A low setting counts on S3A's second layer of retries, which has seven of its own.
        retries=max(7, int(retries)) if retries.isdecimal() else 20,
        old_signatures=options.get("signing-algorithm") == "S3SignerType",
        old_listings=options.get("list.version") == "1",
        bulk_deletes=options.get("multiobjectdelete.enable", "").lower() != "false",
    )


def canned_acl(answer: Mapping[str, Any]) -> str | None:
    """For the answer to GetObjectAcl. None if the object is private, or its grants fit no canned ACL."""
    owner = answer.get("Owner", {}).get("ID")
    grants = ((each.get("Grantee", {}), each.get("Permission")) for each in answer.get("Grants", ()))
    others = (
        f"{grantee.get('URI', 'user').rpartition('/')[2]} {permission}"
        for grantee, permission in grants
        if "URI" in grantee or (owner and grantee.get("ID", owner) != owner)
    )
    return _ACL_BY_GRANTS.get(tuple(sorted(others)))


def _proxy(options: Mapping[str, str], default_port: str) -> str | None:
    if not options.get("proxy.host"):
        return None
    user, password = (quote(options.get(f"proxy.{each}", ""), safe="") for each in ("username", "password"))
    login = f"{user}:{password}@" if user else ""
    return f"http://{login}{options['proxy.host']}:{options.get('proxy.port') or default_port}"


def _protection(options: Mapping[str, str]) -> Protection:
    acl, algorithm = options.get("acl.default"), options.get("encryption.algorithm", "").upper()
    key = options.get("encryption.key") or None
    for option, value, known in (
        ("acl.default", acl, _ACLS),
        ("encryption.algorithm", algorithm, _ALGORITHMS),
    ):
        if value and value not in known:
            raise PipelineError(f"{PREFIX}{option} is {value!r}, but must be one of {', '.join(known)}.")
    return Protection(
        acl=_ACLS.get(acl or ""),
        encryption=_ALGORITHMS.get(algorithm),
        kms_key=key if algorithm == "SSE-KMS" else None,
        customer_key=_customer_key(key or "") if algorithm == "SSE-C" else None,
    )


def _customer_key(text: str) -> bytes:
    try:
        key = base64.b64decode(text)
    except ValueError:
        key = b""
    if len(key) != 32:
        raise PipelineError(f"For SSE-C, {PREFIX}encryption.key must be a key of 32 bytes, in base64.")
    return key
