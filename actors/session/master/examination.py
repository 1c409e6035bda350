"""The process behind `paceline doctor` for a master: starts the session, and examines its hosts."""

import os
from dataclasses import replace
from pathlib import Path

from paceline.actors.cluster.doctor.health import MasterHealth
from paceline.actors.cluster.doctor.launch import ExamineMaster
from paceline.actors.session.master import hosts
from paceline.actors.session.provider import ColdProvider
from paceline.actors.session.sizing import SessionSize, room_for
from paceline.actors.session.spec import Cluster, SessionFailed, SessionSpec
from paceline.actors.spark.host import Host
from paceline.dsl.errors import PipelineError
from paceline.system.processes import Channel

_QUEUE_LIMIT = 60.0


def main(channel: "Channel[MasterHealth, ExamineMaster]") -> None:
    asked = channel.recv()
    limit = min(asked.settings.queue_timeout or _QUEUE_LIMIT, _QUEUE_LIMIT)
    provider = ColdProvider(asked.folder, replace(asked.settings, queue_timeout=limit), None)
    try:
        health = _examine(asked, provider)
    except (PipelineError, SessionFailed) as error:
        health = MasterHealth(str(asked.settings.master), None, (), (str(error),), ())
    finally:
        provider.close()
    channel.send(health)


def _examine(asked: ExamineMaster, provider: ColdProvider) -> MasterHealth:
    size = provider.size()
    spec = SessionSpec(Cluster("", embedded=True), provider.settings, size, Path(os.getcwd()), asked.secrets)
    warnings = _lack_of_room(size, provider)
    info = provider.start(spec, asked.log, lambda _kind, text: warnings.append(text))
    found = hosts.examine_hosts(Host(info.gateway), asked.needs)
    faults = [fault for each in found for fault in each.faults]
    (faults if asked.runs_python else warnings).extend(hosts.python_faults(found))
    warnings += hosts.spark_warnings(found)
    return MasterHealth(str(asked.settings.master), str(size), tuple(found), tuple(faults), tuple(warnings))


def _lack_of_room(size: SessionSize, provider: ColdProvider) -> list[str]:
    workers = provider.workers()
    if not workers or (room := room_for(size, workers)) >= size.executors:
        return []
    return [f"The workers have room for only {room} of the session's {size}."]
