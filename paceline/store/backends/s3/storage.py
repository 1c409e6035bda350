"""S3, set up as a pipeline says."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.pipeline import Application, Pipeline, SparkSettings
from paceline.store.backends.base import Endpoints, Storage
from paceline.store.backends.s3.access import access_to
from paceline.store.backends.s3.bucket import Bucket
from paceline.store.backends.s3.options import PREFIX, is_s3, s3_ports, stated_options
from paceline.store.backends.s3.path import S3Path, split_uri
from paceline.store.backends.s3.profile import profile_options


@dataclass(frozen=True)
class S3Storage(Storage):
    """`options` are S3A's, and None for a pipeline that has nothing to check on S3.

    `expected` has the endpoint that each bucket had for an earlier run. `of_buckets` has other options for
    the buckets in a cluster's storage.
    """

    options: Mapping[str, str] | None = field(repr=False)
    expected: Endpoints = field(default_factory=dict)
    of_buckets: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, pipeline: Pipeline, environ: Mapping[str, str]) -> Self:
        if not any(port.check for port in s3_ports(pipeline)):
            return cls(None)
        first = pipeline.on_cluster(next(iter(pipeline.settings.clusters), ""))
        storage = cls(_options(first.settings.spark, environ), of_buckets=_of_buckets(pipeline, environ))
        for application in (each for each in pipeline.applications if each.isolated):
            for shared in (pipeline.on_cluster(name).settings.spark for name in application.clusters):
                _require_same_protection(application, shared, _options(shared, environ), environ)
        return storage

    def path(self, location: str) -> S3Path | None:
        if not is_s3(location):
            return None
        scheme, bucket, key = split_uri(location)
        access = (
            None if self.options is None else access_to(bucket, self.of_buckets.get(bucket, self.options))
        )
        is_same = access and self.expected.get(bucket, access.endpoint) == access.endpoint
        return S3Path(Bucket(bucket, access if is_same else None), key, scheme)

    def expecting(self, endpoints: Endpoints) -> Self:
        return replace(self, expected=endpoints)


def _of_buckets(pipeline: Pipeline, environ: Mapping[str, str]) -> dict[str, Mapping[str, str]]:
    found: dict[str, Mapping[str, str]] = {}
    for name, cluster in pipeline.settings.clusters.items():
        for bucket in (split_uri(each)[1] for each in cluster.storage if is_s3(each)):
            own = _options(cluster.spark, environ)
            if access_to(bucket, found.setdefault(bucket, own)).endpoint != access_to(bucket, own).endpoint:
                raise PipelineError(
                    f"{name} and another cluster each have a bucket {bucket}, at different endpoints. "
                    "Paceline tells buckets apart by name, so use two names."
                )
    return found


def _options(spark: SparkSettings, environ: Mapping[str, str]) -> dict[str, str]:
    """With `${env.NAME}` filled in, as Hadoop does when it reads a value."""
    profile = profile_options(with_keys=False)  # botocore finds the keys itself, and renews them
    return {
        option: re.sub(r"\$\{env\.(\w+)\}", lambda match: environ.get(match[1], match[0]), value)
        for option, value in stated_options(spark, environ, profile).items()
    }


def _require_same_protection(
    application: Application, shared: SparkSettings, options: Mapping[str, str], environ: Mapping[str, str]
) -> None:
    """A copy gets the pipeline's protection, and cannot learn a customer's key from its source."""
    own = application.spark or SparkSettings()
    merged = SparkSettings(
        conf={**shared.conf, **own.conf, **application.conf}, conf_dir=own.conf_dir or shared.conf_dir
    )
    for output in application.outputs:
        if output.write == "staged" and output.check and is_s3(output.location):
            bucket = split_uri(output.location)[1]
            used, wanted = (
                access_to(bucket, each).protection for each in (options, _options(merged, environ))
            )
            if used != wanted and (
                used.acl != wanted.acl or used.kms_key or used.customer_key or wanted.customer_key
            ):
                problem = (
                    f"its own S3 encryption or ACL would be lost when {output.location} is published; "
                    f"state it under {PREFIX}bucket.{bucket}. in the pipeline's spark.conf, or give the "
                    'output "write": "in-place"'
                )
                raise PipelineError([Fault(problem, place=application.id)])
