"""A real S3 server on loopback, from what scripts/dev/fetch_test_services installs."""

import itertools
import json
import os
import random
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

WEED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "paceline/seaweedfs/bin/weed")
ICEBERG = "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.6.1"
KEY, SECRET = "PACELINETESTKEY", "not-a-real-secret-0123456789"
BUCKET = "lab"
_SERVICES = ("master", "volume", "filer", "s3")


def require(path, what):
    if not path.exists():
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"{what} is not installed: run scripts/dev/fetch_test_services")


def require_package(artifact):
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


class S3Server:
    def __init__(self, port):
        import s3fs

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
        self.fs = s3fs.S3FileSystem(
            key=KEY,
            secret=SECRET,
            endpoint_url=self.endpoint,
            client_kwargs={"region_name": "us-east-1"},
            config_kwargs={"retries": {"total_max_attempts": 1}},
            use_listings_cache=False,
        )
        self._numbers = itertools.count()

    def new_folder(self):
        return f"s3a://{BUCKET}/{next(self._numbers)}"

    def write(self, uri, text):
        bucket, _, key = uri.partition("://")[2].partition("/")
        self.fs.call_s3("put_object", Bucket=bucket, Key=key, Body=text.encode())

    def read(self, uri):
        return self.fs.cat_file(uri).decode()

    def names(self, uri):
        """Of the files below a folder."""
        bucket, _, key = uri.partition("://")[2].partition("/")
        found = self.fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=f"{key}/").get("Contents", ())
        return sorted(each["Key"].removeprefix(f"{key}/") for each in found if not each["Key"].endswith("/"))

    def wait_until_ready(self, process, log):
        give_up_at = time.monotonic() + 90
        while True:
            try:
                if not self.fs.exists(BUCKET):
                    self.fs.call_s3("create_bucket", Bucket=BUCKET)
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
