"""Examines this machine, or has a process of its own examine a cluster. Imports no Ray."""

import socket
from dataclasses import dataclass
from pathlib import Path

import psutil

from paceline.actors.cluster import jobs
from paceline.actors.cluster.doctor import probes
from paceline.actors.cluster.doctor.health import Health, NodeHealth, Software, disk_warnings, own_faults
from paceline.actors.session.sizing import require_room, size_session, this_machine
from paceline.actors.session.spec import session_settings
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline, SparkSettings
from paceline.system.machine import MIB, free_memory

_EXAMINE_LIMIT = 300.0


@dataclass(frozen=True)
class Examine:
    pipeline: Pipeline | None
    address: str
    state: Path


@dataclass(frozen=True)
class Joined:
    """The cluster has let the examining process in."""


Finding = Joined | Health | PipelineError
_EXAMINATION = jobs.RayJob[Examine, Finding]("paceline.actors.cluster.doctor.examination")


def examine_machine(pipeline: Pipeline | None) -> Health:
    software = Software(**probes.facts(in_ray=False))
    machine, memory = this_machine(), psutil.virtual_memory().total // MIB
    idle = round(machine.cpus * (1 - psutil.cpu_percent(interval=0.2) / 100), 1)
    node = NodeHealth(socket.gethostname(), None, machine.cpus, idle, memory, free_memory(), software)
    faults = list(own_faults("this machine", software))
    try:
        require_room(size_session(spark_of(pipeline), [machine], embedded=True), [machine])
    except PipelineError as error:
        faults.append(str(error))
    return Health(None, (node,), tuple(faults), tuple(disk_warnings("this machine", software)))


def spark_of(pipeline: Pipeline | None) -> SparkSettings:
    return session_settings(pipeline) if pipeline else SparkSettings()


def examine_cluster(pipeline: Pipeline | None, address: str, state: Path) -> Health:
    """Nothing that it started is left."""
    try:
        with _EXAMINATION.asking(address) as channel:
            channel.send(Examine(pipeline, address, state))
            found = jobs.receive(channel, jobs.JOIN_LIMIT)
            while isinstance(found, Joined):
                found = jobs.receive(channel, _EXAMINE_LIMIT)
    except PipelineError as error:
        return Health(address, (), (str(error),))
    return found
