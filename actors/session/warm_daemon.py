"""The process behind `paceline up`: holds Ray and a Spark session until told to stop, or idle too long."""

import contextlib
import os
import re
import socket
import traceback
from collections.abc import Callable
from multiprocessing.connection import wait
from pathlib import Path

from paceline.actors.cluster import connect
from paceline.actors.session.master.sizing import size_on_master, survey_workers
from paceline.actors.session.process import SessionProcess
from paceline.actors.session.sizing import require_room, size_session, this_machine
from paceline.actors.session.spec import SessionFailed, SessionInfo, SessionSpec
from paceline.actors.session.warm import (
    DOWN,
    FromDaemon,
    Progress,
    ToDaemon,
    WarmSession,
    WarmSpec,
    daemon_log,
    release,
    socket_link,
)
from paceline.dsl.errors import PipelineError
from paceline.system.clock import instant
from paceline.system.processes import Channel, exec_clean_up, is_running

_TICK = 0.5
_WORKERS_LOG = re.compile(r"(?:python-core|worker|event)[-_].*[-_](\d+)\.(?:log|out|err)")


def main(channel: "Channel[Progress, WarmSpec]") -> None:
    workdir = Path.cwd()
    try:
        _keep(channel, channel.recv(), workdir)
    except (PipelineError, SessionFailed) as error:
        channel.send(PipelineError(str(error)))
    except Exception:
        traceback.print_exc()
    finally:
        exec_clean_up(workdir)


def _keep(channel: "Channel[Progress, WarmSpec]", spec: WarmSpec, workdir: Path) -> None:
    process = SessionProcess(spec.folder, daemon_log(spec.state), spec.spark.master)
    cluster = connect.join(spec.address) if spec.address else connect.start_embedded(workdir, this_machine())
    nodes = connect.nodes()
    if spec.spark.master:
        size = size_on_master(spec.spark, survey_workers(spec.spark))
    else:
        size = size_session(spec.spark, nodes, embedded=cluster.embedded)
    require_room(size, nodes)
    process.request(
        SessionSpec(
            cluster, spec.spark, size, workdir, spec.secrets, stays_warm=True, uses_mllib=spec.uses_mllib
        )
    )
    warm = WarmSession(spec, cluster, nodes, process.answer(SessionInfo, lambda _, text: channel.send(text)))
    link, address = socket_link(spec.state), workdir / "daemon"
    with socket.create_server(str(address), family=socket.AF_UNIX) as server:
        link.unlink(missing_ok=True)
        link.symlink_to(address)
        channel.send(warm)
        serve(server, warm, after_use=lambda: remove_ended_workers_logs(workdir))
    if link.resolve() == address.resolve():
        link.unlink()
    process.stop(orderly=True)


def remove_ended_workers_logs(workdir: Path) -> None:
    """An embedded Ray keeps several files for every worker that it has ever had."""
    for file in workdir.glob("session_latest/logs/**/*"):
        if (named := _WORKERS_LOG.fullmatch(file.name)) and not is_running(int(named[1])):
            file.unlink(missing_ok=True)


def serve(server: socket.socket, warm: WarmSession, after_use: Callable[[], None] = lambda: None) -> None:
    """A dead session is kept while a run is connected, since that run starts its next one on this Ray."""
    users: list[Channel[FromDaemon, ToDaemon]] = []
    last_used = instant()
    while users or (warm.info.process.is_running() and instant() - last_used < warm.spec.idle):
        ready = wait([server, *users], _TICK)
        for user in [user for user in users if user in ready]:
            users.remove(user)
            with user, contextlib.suppress(EOFError, OSError):
                if user.recv() == DOWN:
                    user.send(not users)
                    if not users:
                        return
            after_use()
        if server in ready:
            user = Channel(server.accept()[0].detach())
            with contextlib.suppress(OSError):
                user.send((release(), os.getpid()))
                user.send(warm)
            users.append(user)
        if users or ready:
            last_used = instant()
