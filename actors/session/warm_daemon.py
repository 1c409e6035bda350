"""The process behind `paceline up`: holds Ray and a Spark session until told to stop, or idle too long."""

import contextlib
import os
import socket
import time
import traceback
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from paceline.actors.cluster import connect
from paceline.actors.session.client import SessionProcess
from paceline.actors.session.sizing import size_session
from paceline.actors.session.spec import SessionSpec
from paceline.actors.session.warm import DOWN, WarmSession, WarmSpec, daemon_log, release, socket_link
from paceline.actors.spark.host import SessionGone
from paceline.dsl.errors import PipelineError
from paceline.system.processes import Channel, exec_clean_up, is_running

_TICK = 0.5


def main(channel: "Channel[Any, Any]") -> None:
    workdir = Path.cwd()
    try:
        _keep(channel, channel.recv(), workdir)
    except (PipelineError, SessionGone) as error:
        channel.send(str(error))
    except Exception:
        traceback.print_exc()
    finally:
        exec_clean_up(workdir)


def _keep(channel: "Channel[Any, Any]", order: WarmSpec, workdir: Path) -> None:
    process = SessionProcess(order.folder, daemon_log(order.state))
    ray_cluster = connect.join(order.address) if order.address else connect.start_embedded(workdir)
    size = size_session(order.spark, connect.nodes(), embedded=ray_cluster.embedded)
    session = process.start(
        SessionSpec(ray_cluster, order.spark, size, workdir, order.secrets, stays_warm=True)
    )
    warm = WarmSession(order, os.getpid(), ray_cluster, session.info)
    link, address = socket_link(order.state), workdir / "keeper"
    with socket.create_server(str(address), family=socket.AF_UNIX) as server:
        link.unlink(missing_ok=True)
        link.symlink_to(address)
        channel.send(warm)
        _serve(server, warm)
    if link.resolve() == address.resolve():
        link.unlink()
    process.stop(orderly=True)


def _serve(server: socket.socket, warm: WarmSession) -> None:
    """A dead session is kept while a run is connected, since that run starts its next one on this Ray."""
    users: list[Channel[Any, Any]] = []
    last_used = time.monotonic()
    while users or (is_running(warm.info.pid) and time.monotonic() - last_used < warm.order.idle):
        ready = wait([server, *users], _TICK)
        for user in [user for user in users if user in ready]:
            users.remove(user)
            with user, contextlib.suppress(EOFError, OSError):
                if user.recv() == DOWN:
                    user.send(not users)
                    if not users:
                        return
        if server in ready:
            user = Channel(server.accept()[0].detach())
            with contextlib.suppress(OSError):
                user.send((release(), warm.keeper))
                user.send(warm)
            users.append(user)
        if users or ready:
            last_used = time.monotonic()
