"""Sends requests through botocore, which is imported at the first, and repeats those that may yet succeed.

botocore's own retries are off: their shared quota runs out just when many parallel copies are throttled, and
they do not see the errors inside the answer to a bulk delete.
"""

import base64
import errno
import hashlib
import os
import random
import threading
from collections.abc import Callable
from functools import lru_cache
from time import monotonic, sleep
from typing import Any, TypeVar

from paceline.dsl.errors import PipelineError
from paceline.store.backends.base import PARALLEL_REQUESTS
from paceline.store.backends.s3.access import S3Access
from paceline.store.backends.s3.profile import aws_variables

PROBE_LIMIT = 8.0
# Seconds after which one request is given up, however many retries are left.
PATIENCE = 120.0
FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 10.0
_FEW_RETRIES = 2

_ERRNOS: dict[str | int, int] = {
    "InternalError": errno.EAGAIN,
    "SlowDown": errno.EAGAIN,
    "ServiceUnavailable": errno.EAGAIN,
    "RequestTimeout": errno.EAGAIN,
    "OperationAborted": errno.EAGAIN,
    "ConditionalRequestConflict": errno.EAGAIN,
    "BadDigest": errno.EAGAIN,
    "XAmzContentSHA256Mismatch": errno.EAGAIN,
    "AccessDenied": errno.EACCES,
    "ExpiredToken": errno.EACCES,
    "InvalidToken": errno.EACCES,
    "NoSuchKey": errno.ENOENT,
    400: errno.EINVAL,
    403: errno.EACCES,
    404: errno.ENOENT,
    412: errno.EEXIST,
    501: errno.ENOSYS,
    **dict.fromkeys((408, 429, 500, 502, 503, 504), errno.EAGAIN),
}

T = TypeVar("T")

_making = threading.Lock()


def refusal(error: dict[str, str], uri: str, status: int = 0) -> OSError:
    """For an error as the store describes it. EAGAIN is one that may pass."""
    code = error.get("Code", "")
    number = _ERRNOS.get(code) or _ERRNOS.get(status, errno.EIO)
    return OSError(number, (error.get("Message") or code or f"error {status}").rstrip("."), uri)


class Client:
    """Safe to share between threads. Every failure is an OSError."""

    def __init__(self, access: S3Access) -> None:
        try:
            import botocore.session
        except ImportError:
            raise PipelineError(
                "Ports on S3 need Paceline's s3 extra: in its checkout, run pip install '.[s3]'"
            ) from None
        self._access = access
        self._session = botocore.session.Session()
        self._clients: dict[float, Any] = {}
        self._has_given_up = False

    def send(self, operation: str, uri: str, timeout: float = 60.0, **arguments: object) -> Any:
        """One try. An object's content comes back as bytes."""
        from botocore import exceptions

        try:
            answer = getattr(self._client(timeout), operation)(**arguments)
            if "Body" in answer:
                answer["Body"] = answer["Body"].read()
        except exceptions.ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            raise refusal(error.response.get("Error", {}), uri, status) from error
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
        ) as error:
            raise ConnectionError(errno.ECONNABORTED, str(error).rstrip("."), uri) from error
        except Exception as error:  # such as keys that cannot be found, or an endpoint that is no URL
            raise OSError(errno.EIO, str(error).rstrip("."), uri) from error
        self._has_given_up = False
        return answer

    def retrying(self, request: Callable[[], T], *, reconnects_for: float | None = None) -> T:
        """Once a request has been given up, others get few tries until one succeeds: cleaning up must end."""
        started = monotonic()
        retries = 0
        while True:
            try:
                return request()
            except (BlockingIOError, ConnectionError) as error:
                is_hasty = reconnects_for is not None and isinstance(error, ConnectionError)
                most = _FEW_RETRIES if self._has_given_up or is_hasty else self._access.retries
                limit = reconnects_for if is_hasty and reconnects_for else PATIENCE
                if retries >= most or monotonic() - started >= limit:
                    self._has_given_up = True
                    raise
            sleep(min(FIRST_PAUSE * 2 ** min(retries, 20), _LONGEST_PAUSE) * random.uniform(0.5, 1))
            retries += 1

    def _client(self, timeout: float) -> Any:
        with _making:
            if timeout not in self._clients:
                self._clients[timeout] = self._new_client(timeout)
            return self._clients[timeout]

    def _new_client(self, timeout: float) -> Any:
        import botocore.config

        access = self._access
        signature = "s3" if access.old_signatures else None
        config = botocore.config.Config(
            connect_timeout=min(5, timeout),
            read_timeout=timeout,
            retries={"mode": "standard", "total_max_attempts": 1},
            max_pool_connections=PARALLEL_REQUESTS,
            s3={"addressing_style": "path" if access.path_style else "auto"},
            signature_version=botocore.UNSIGNED if access.anonymous else signature,
            proxies=access.proxy and dict.fromkeys(("http", "https"), access.proxy),
            # Many stores other than Amazon's refuse the optional checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        client = self._session.create_client(
            "s3",
            endpoint_url=access.endpoint,
            region_name=access.region,
            aws_access_key_id=access.key,
            aws_secret_access_key=access.secret,
            aws_session_token=access.token,
            config=config,
        )
        client.meta.events.register("before-call.s3.DeleteObjects", _use_md5)
        return client


def content_md5(data: bytes) -> str:
    return base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()


def _use_md5(params: dict[str, Any], **_: object) -> None:
    """The checksum that S3A sends and every store knows, in place of botocore's CRC32."""
    params["headers"]["Content-MD5"] = content_md5(params["body"])
    params["context"].get("checksum", {}).pop("request_algorithm", None)


def client_for(access: S3Access) -> Client:
    with _making:
        return _client_for(access, os.getpid(), aws_variables())


@lru_cache(maxsize=16)
def _client_for(access: S3Access, process: int, variables: object) -> Client:
    """A connection does not survive a fork, hence `process`."""
    return Client(access)
