"""S3, set up as a pipeline says."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from paceline.dsl.pipeline import Pipeline
from paceline.store.backends.base import Endpoints, Storage
from paceline.store.backends.s3.bucket import Bucket
from paceline.store.backends.s3.path import S3Path, split_uri
from paceline.store.backends.s3.settings import access_to, is_s3, s3_ports, stated_options


@dataclass(frozen=True)
class S3Storage(Storage):
    """`options` are S3A's, and None for a pipeline that has nothing to check on S3.

    `expected` has the endpoint that each bucket had for an earlier run.
    """

    options: Mapping[str, str] | None = field(repr=False)
    expected: Endpoints = field(default_factory=dict)

    @classmethod
    def of(cls, pipeline: Pipeline, environ: Mapping[str, str]) -> Self:
        uses_s3 = any(port.check for port in s3_ports(pipeline))
        return cls(stated_options(pipeline.settings.spark.conf, environ) if uses_s3 else None)

    def path(self, location: str) -> S3Path | None:
        if not is_s3(location):
            return None
        scheme, bucket, key = split_uri(location)
        access = None if self.options is None else access_to(bucket, self.options)
        is_same = access and self.expected.get(bucket, access.endpoint) == access.endpoint
        return S3Path(Bucket(bucket, access if is_same else None), key, scheme)

    def expecting(self, endpoints: Endpoints) -> Self:
        return replace(self, expected=endpoints)
