"""A session that stays up between runs, as a run finds it. Imports no Ray.

Its daemon listens on a socket in a private folder, which a link in the state folder points to. It is in use
for as long as a connection is open.
"""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from multiprocessing.connection import Client
from pathlib import Path
from typing import Final, Literal

from paceline.actors.cluster import jobs
from paceline.actors.session.sizing import Node
from paceline.actors.session.spec import Cluster, SessionInfo, differences
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import SparkSettings
from paceline.system.processes import Channel, ProcessId, kill_session, spawn, wait_until
from paceline.system.spark_release import pyspark_version

DOWN: Final = "down"
# Raised whenever what a `WarmSession` holds, or what a run expects of its JVM, changes within a release.
_REVISION = 6
_ANSWER_LIMIT = 5.0
_DOWN_LIMIT = 15.0


@dataclass(frozen=True)
class WarmSpec:
    state: Path
    folder: str
    address: str | None
    idle: float
    spark: SparkSettings = field(repr=False)
    environ: Mapping[str, str] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    uses_mllib: bool = False


@dataclass(frozen=True)
class WarmSession:
    spec: WarmSpec
    cluster: Cluster
    nodes: Sequence[Node]
    info: SessionInfo


@dataclass(frozen=True)
class Unusable:
    """There is a warm session, and this is `why` a run cannot use it."""

    why: str


# A daemon sends its release and pid, then its session, and answers `DOWN` with whether it will end.
# All but the session are plain values, so that `down` can end the daemon of any release.
Greeting = tuple[str, int]
FromDaemon = Greeting | WarmSession | bool
ToDaemon = Literal["down"]
# What it sends to the process that starts it: notices, and then one of the others.
Progress = str | WarmSession | PipelineError


def socket_link(state: Path) -> Path:
    return state / "warm-session"


def daemon_log(state: Path) -> Path:
    return state / "warm-session.log"


def release() -> str:
    return f"{version('paceline')}+{_REVISION} with PySpark {pyspark_version()}"


@contextlib.contextmanager
def lease(state: Path, spark: SparkSettings, address: str | None) -> Iterator[WarmSession | Unusable | None]:
    """The warm session of this state folder. One that suits these settings does not idle out meanwhile."""
    channel = _connect(state)
    if channel is None:
        yield None
        return
    with channel:
        found = _suitable_session(channel, spark, address)
        if not isinstance(found, WarmSession):
            channel.close()
        yield found


def bring_up(spec: WarmSpec, java: Mapping[str, str], tell: Callable[[str], None]) -> WarmSession:
    """`tell` hears of a wait in the cluster's queue."""
    log, workdir = daemon_log(spec.state), jobs.make_workdir()
    log.unlink(missing_ok=True)
    admission = {} if spec.address else jobs.embedded_environment(workdir)
    channel: Channel[WarmSpec, Progress]
    process, channel = spawn(
        "paceline.actors.session.warm_daemon",
        log=log,
        cwd=workdir,
        env={**jobs.job_environment(spec.environ), **java, **admission},
        new_session=True,
    )
    try:
        with channel:
            channel.send(spec)
            while isinstance(answer := channel.recv(), str):
                tell(answer)
        if isinstance(answer, PipelineError):
            raise answer
    except BaseException as error:
        kill_session(process.pid)
        shutil.rmtree(workdir, ignore_errors=True)
        if isinstance(error, EOFError | OSError):
            raise PipelineError(f"The warm session's daemon died while starting; see {log}") from error
        raise
    # It is never waited for, and is meant to outlive this process.
    process.returncode = 0
    return answer


def take_down(state: Path) -> bool:
    """Whether there was one. Raises if a run is using it."""
    workdir = Path(os.path.realpath(socket_link(state))).parent
    channel = _connect(state)
    if channel is None:
        socket_link(state).unlink(missing_ok=True)
        return False
    with channel, contextlib.suppress(EOFError, ConnectionError):  # it was ending anyway
        greeting = _greeting(channel)
        if greeting is None:
            raise PipelineError(f"The warm session's daemon does not answer; see {daemon_log(state)}")
        daemon = ProcessId.of(greeting[1])
        channel.recv_bytes()  # another release's session cannot be unpickled
        channel.send(DOWN)
        if channel.poll(_ANSWER_LIMIT) and not channel.recv():
            raise PipelineError("A run is using the warm session. Let it finish, or interrupt it, first.")
        wait_until(lambda: not daemon.is_running(), _DOWN_LIMIT)
        # A daemon whose code has been upgraded under it cannot clean up after itself.
        daemon.kill_session()
        if workdir.name.startswith(jobs.WORKDIR_PREFIX):
            shutil.rmtree(workdir, ignore_errors=True)
    return True


def _connect(state: Path) -> "Channel[ToDaemon, FromDaemon] | None":
    address = os.path.realpath(socket_link(state))
    try:
        return Client(address, "AF_UNIX") if os.stat(address).st_uid == os.getuid() else None
    except OSError:
        return None


def _greeting(channel: "Channel[ToDaemon, FromDaemon]") -> Greeting | None:
    said = channel.recv() if channel.poll(_ANSWER_LIMIT) else None
    return said if isinstance(said, tuple) else None


def _suitable_session(
    channel: "Channel[ToDaemon, FromDaemon]", spark: SparkSettings, address: str | None
) -> WarmSession | Unusable | None:
    try:
        greeting = _greeting(channel)
        if greeting is None:
            return Unusable("its daemon does not answer")
        if greeting[0] != release():
            return Unusable("another version of Paceline or Spark started it; `paceline up` replaces it")
        warm = channel.recv()
    except (EOFError, OSError):  # it is ending
        return None
    assert isinstance(warm, WarmSession)
    if not warm.info.process.is_running():
        return Unusable("it has died")
    if address != warm.spec.address:
        return Unusable(f"it is on {_ray_at(warm.spec.address)}, and this run is for {_ray_at(address)}")
    if differing := differences(warm.spec.spark, spark):
        return Unusable(f"it was started with other Spark settings: {'; '.join(differing)}")
    return warm


def _ray_at(address: str | None) -> str:
    return f"the Ray cluster at {address}" if address else "an embedded Ray"
