"""Starts the processes that use Ray for the `paceline` process, which never imports it."""

import contextlib
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from paceline.dsl.errors import PipelineError
from paceline.system.processes import Channel, Received, Sent, kill_session, spawn

WORKDIR_PREFIX = "paceline-"
JOIN_LIMIT = 60.0


def ray_address(given: str | None) -> str | None:
    """The cluster to join: the one named, else that of a program which has started Ray itself."""
    # Looked up and not imported: a program that has not imported Ray has none running.
    ray = sys.modules.get("ray")
    own = ray.get_runtime_context().gcs_address if ray and ray.is_initialized() else None
    address = given or own or os.environ.get("RAY_ADDRESS")
    return None if address in ("", "local") else address


def make_workdir() -> Path:
    # Not TMPDIR, which is often too long a path for the sockets that Ray makes here.
    return Path(tempfile.mkdtemp(prefix=WORKDIR_PREFIX, dir=os.environ.get("RAY_TMPDIR", "/tmp")))


@contextlib.contextmanager
def temporary_workdir() -> Iterator[Path]:
    workdir = make_workdir()
    try:
        yield workdir
    finally:
        shutil.rmtree(workdir, ignore_errors=True)


def job_environment(environ: Mapping[str, str]) -> dict[str, str]:
    return {**environ, "PYTHONHASHSEED": environ.get("PYTHONHASHSEED", "0"), "RAY_USAGE_STATS_ENABLED": "0"}


def embedded_environment(workdir: Path) -> dict[str, str]:
    """Keeps an embedded Ray and its Spark on loopback, and other users of the machine out of Ray."""
    return {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_TMPDIR": str(workdir),
        "RAY_worker_niceness": "0",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }


@dataclass(frozen=True)
class RayJob(Generic[Sent, Received]):
    """The `main` of a module, with the types of what is sent to it and received from it."""

    module: str

    @contextlib.contextmanager
    def running(
        self, *, workdir: Path, log: Path, environ: Mapping[str, str], keep_fds: Sequence[int] = ()
    ) -> Iterator["Channel[Sent, Received]"]:
        """Afterwards nothing that it started is left."""
        channel: Channel[Sent, Received]
        process, channel = spawn(
            self.module,
            log=log,
            cwd=workdir,
            env=job_environment(environ),
            new_session=True,
            keep_fds=keep_fds,
        )
        try:
            yield channel
        finally:
            kill_session(process.pid)
            process.wait()
            channel.close()

    @contextlib.contextmanager
    def asking(self, address: str) -> Iterator["Channel[Sent, Received]"]:
        """For a job that only puts questions to a cluster. Its death or silence is a PipelineError."""
        with temporary_workdir() as workdir:
            log = workdir / "job.log"
            try:
                with self.running(workdir=workdir, log=log, environ=os.environ) as channel:
                    yield channel
            except (EOFError, ConnectionError):
                last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise PipelineError(f"The cluster at {address} could not be examined: {last_line}") from None
            except TimeoutError as error:
                raise PipelineError(
                    f"The Ray cluster at {address} did not answer in {error}. "
                    "Run this on its head, and see `ray status` there."
                ) from None


def receive(channel: "Channel[Sent, Received | PipelineError]", limit: float) -> Received:
    """The next answer while `asking`."""
    if not channel.poll(limit):
        raise TimeoutError(f"{limit:.0f} s")
    answer = channel.recv()
    if isinstance(answer, PipelineError):
        raise answer
    return answer
