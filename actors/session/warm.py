"""A session that stays up between runs, as a run finds it. Imports no Ray.

Its keeper listens on a socket in a private folder, which a link in the state folder points to. It is in use
for as long as a connection is open.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any

from paceline.actors.session.spec import Cluster, SessionInfo
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import SparkSettings
from paceline.system.processes import Channel, is_running, kill_session, spawn, wait_until

DOWN = "down"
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


@dataclass(frozen=True)
class WarmSession:
    order: WarmSpec
    keeper: int
    cluster: Cluster
    info: SessionInfo

    def mismatch(self, spark: SparkSettings, address: str | None) -> str | None:
        """Why a run that wants these cannot use it."""
        if not is_running(self.info.pid):
            return "it has died"
        if address != self.order.address:
            return "it is on another Ray cluster"
        return None if spark == self.order.spark else "it was started with other Spark settings"


def socket_link(state: Path) -> Path:
    return state / "warm-session"


def daemon_log(state: Path) -> Path:
    return state / "warm-session.log"


def release() -> str:
    return version("paceline")


@contextlib.contextmanager
def lease(state: Path) -> Iterator[WarmSession | None]:
    """The warm session of this state folder, if there is one. It does not idle out meanwhile."""
    channel = _connect(state)
    with channel or contextlib.nullcontext():
        warm = None
        with contextlib.suppress(EOFError, OSError):
            if channel and channel.poll(_ANSWER_LIMIT) and channel.recv()[0] == release():
                warm = channel.recv()
        yield warm


def bring_up(order: WarmSpec, workdir: str, env: Mapping[str, str]) -> WarmSession:
    log = daemon_log(order.state)
    log.unlink(missing_ok=True)
    process, channel = spawn(
        "paceline.actors.session.warm_daemon", log=log, cwd=workdir, env=env, new_session=True
    )
    try:
        with channel:
            channel.send(order)
            answer = channel.recv()
        if not isinstance(answer, WarmSession):
            raise PipelineError(answer)
    except BaseException as error:
        kill_session(process.pid)
        shutil.rmtree(workdir, ignore_errors=True)
        if isinstance(error, EOFError | OSError):
            raise PipelineError(f"The session's keeper died while starting; see {log}") from error
        raise
    # It is never waited for, and is meant to outlive this process.
    process.returncode = 0
    return answer


def take_down(state: Path) -> bool:
    """Whether there was one. Raises if a run is using it."""
    channel = _connect(state)
    if channel is None:
        socket_link(state).unlink(missing_ok=True)
        return False
    with channel, contextlib.suppress(EOFError, ConnectionError):  # it was ending anyway
        if not channel.poll(_ANSWER_LIMIT):
            raise PipelineError(f"The warm session's keeper does not answer; see {daemon_log(state)}")
        _, keeper = channel.recv()
        channel.recv_bytes()
        channel.send(DOWN)
        if channel.poll(_ANSWER_LIMIT) and not channel.recv():
            raise PipelineError("A run is using the warm session. Let it finish, or interrupt it, first.")
        wait_until(lambda: not is_running(keeper), _DOWN_LIMIT)
        kill_session(keeper)
    return True


def _connect(state: Path) -> "Channel[Any, Any] | None":
    address = os.path.realpath(socket_link(state))
    try:
        return Client(address, "AF_UNIX") if os.stat(address).st_uid == os.getuid() else None
    except OSError:
        return None
