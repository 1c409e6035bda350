"""A real S3 server on loopback, from what scripts/dev/fetch_test_services installs."""

import itertools
import json
import os
import random
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import pytest

from paceline.system.spark_release import installed_release

WEED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "paceline/seaweedfs/bin/weed")
# Iceberg has no release for Spark 4.2.
DELTA, ICEBERG = {
    "3.5": ("io.delta:delta-spark_2.12:3.3.2", "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.6.1"),
    "4.2": ("io.delta:delta-spark_4.2_2.13:4.4.1", None),
}.get(installed_release().name, (None, None))
needs_iceberg = pytest.mark.skipif(ICEBERG is None, reason="there is no Iceberg for this Spark")
KEY, SECRET = "PACELINETESTKEY", "not-a-real-secret-0123456789"
BUCKET = "lab"
_SERVICES = ("master", "volume", "filer", "s3")


def require(path, what):
    if not path.exists():
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"{what} is not installed: run scripts/dev/fetch_test_services")


def require_package(artifact):
    if artifact is None:
        pytest.skip("no release of the package is listed for this Spark")
    group, name, version = artifact.split(":")
    require(
        Path.home().joinpath(".m2/repository", *group.split("."), name, version, f"{name}-{version}.jar"),
        name,
    )


def free_ports(count):
    """Below the range that outgoing connections take theirs from."""
    ports = []
    with ExitStack() as held:
        for port in random.sample(range(20000, 30000), 500):
            try:
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            except OSError:
                continue
            ports.append(port)
            if len(ports) == count:
                break
    return ports


def address(uri):
    bucket, _, key = uri.partition("://")[2].partition("/")
    return {"Bucket": bucket, "Key": key}


class S3Server:
    def __init__(self, port):
        self.endpoint = f"http://127.0.0.1:{port}"
        self.environ = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.conf = {
            "spark.hadoop.fs.s3a.endpoint": self.endpoint,
            "spark.hadoop.fs.s3a.access.key": KEY,
            "spark.hadoop.fs.s3a.secret.key": SECRET,
        }
        self._numbers = itertools.count()

    @cached_property
    def client(self):
        import botocore.config
        import botocore.session

        return botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=botocore.config.Config(
                retries={"total_max_attempts": 1}, request_checksum_calculation="when_required"
            ),
        )

    def environ_with_profile(self, folder):
        """The keys are then where Hadoop does not look."""
        keys = folder / "aws-credentials"
        keys.write_text(f"[lab]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n")
        keyless = {name: each for name, each in self.environ.items() if each not in (KEY, SECRET)}
        return keyless | {"AWS_SHARED_CREDENTIALS_FILE": str(keys), "AWS_PROFILE": "lab"}

    def new_folder(self):
        return f"s3a://{BUCKET}/{next(self._numbers)}"

    def write(self, uri, text, **arguments):
        self.client.put_object(**address(uri), Body=text.encode(), **arguments)

    def read(self, uri, **arguments):
        return self.client.get_object(**address(uri), **arguments)["Body"].read().decode()

    def head(self, uri):
        return self.client.head_object(**address(uri))

    def names(self, uri):
        """Of the files below a folder."""
        start = address(uri)["Key"] + "/"
        return sorted(key.removeprefix(start) for key in self._keys(start) if not key.endswith("/"))

    def remove(self, uri):
        key = address(uri)["Key"]
        for each in (*sorted(self._keys(f"{key}/"), reverse=True), key):
            self.client.delete_object(Bucket=BUCKET, Key=each)

    def _keys(self, start):
        return [
            each["Key"]
            for each in self.client.list_objects_v2(Bucket=BUCKET, Prefix=start).get("Contents", ())
        ]

    def wait_until_ready(self, process, log):
        give_up_at = time.monotonic() + 90
        while True:
            try:
                if not self.client.list_buckets()["Buckets"]:
                    self.client.create_bucket(Bucket=BUCKET)
                return self.write(f"s3://{BUCKET}/ready", "yes")
            except Exception:
                assert process.poll() is None and time.monotonic() < give_up_at, log.read_text()[-3000:]
                time.sleep(0.1)


@contextmanager
def running_s3_server(folder):
    """In its first 15 s, it holds back writes while it waits for other servers to join."""
    require(WEED, "The S3 server")
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = [f"-{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [
        *(WEED, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=s3.json"),
        *("-s3.port.iceberg=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(
            "-master.peers=none",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=50",
            "-volume.minFreeSpace=0",
        ),
        *(f"{flag}={port}" for flag, port in ports.items()),
    ]
    log = folder / "server.log"
    with pytest.MonkeyPatch.context() as patch, log.open("w") as output:
        # Neither the developer's own account nor a cloud's metadata service may be reached by accident.
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        try:
            server = S3Server(ports["-s3.port"])
            server.wait_until_ready(process, log)
            yield server
        finally:
            process.kill()
            process.wait()
