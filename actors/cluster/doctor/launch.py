"""Examines this machine, or has a process of its own examine a cluster. Imports no Ray."""

import os
import shutil
import socket
from pathlib import Path

import psutil

from paceline.actors.cluster.doctor import probes
from paceline.actors.cluster.doctor.health import Health, NodeHealth, Software, disk_warnings, own_faults
from paceline.actors.run import launch
from paceline.actors.session.sizing import MIB, Node, machine_cores, size_session
from paceline.actors.session.spec import session_settings
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Pipeline, SparkSettings
from paceline.system.processes import kill_session, spawn

JOINED = "joined"

_JOIN_LIMIT = 60.0
_EXAMINE_LIMIT = 300.0
# Of a machine's available memory, Ray offers what is left beside its object store.
_OBJECT_STORE = 256


def examine_machine(pipeline: Pipeline | None) -> Health:
    software = Software(**probes.facts(in_ray=False))
    host, cores, memory = socket.gethostname(), machine_cores(), psutil.virtual_memory()
    idle = round(cores * (1 - psutil.cpu_percent(interval=0.2) / 100), 1)
    node = NodeHealth(host, None, cores, idle, memory.total // MIB, memory.available // MIB, software)
    faults = list(own_faults("this machine", software))
    try:
        size_session(spark_of(pipeline), [Node(cores, node.free_memory - _OBJECT_STORE)], embedded=True)
    except PipelineError as error:
        faults.append(str(error))
    return Health(None, (node,), tuple(faults), tuple(disk_warnings("this machine", software)))


def spark_of(pipeline: Pipeline | None) -> SparkSettings:
    return session_settings(pipeline) if pipeline else SparkSettings()


def examine_cluster(pipeline: Pipeline | None, address: str, state: Path) -> Health:
    """Nothing that it started is left."""
    workdir = launch.make_workdir()
    log = Path(workdir, "doctor.log")
    process, channel = spawn(
        "paceline.actors.cluster.doctor.examination",
        log=log,
        cwd=workdir,
        env=launch.helper_environment(os.environ),
        new_session=True,
    )
    try:
        channel.send((pipeline, address, str(state)))
        answer = channel.recv() if channel.poll(_JOIN_LIMIT) else _no_answer(address, _JOIN_LIMIT)
        if answer == JOINED:
            answer = channel.recv() if channel.poll(_EXAMINE_LIMIT) else _no_answer(address, _EXAMINE_LIMIT)
    except (EOFError, ConnectionError):
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        answer = f"The cluster at {address} could not be examined: {last_line}"
    finally:
        kill_session(process.pid)
        process.wait()
        channel.close()
        shutil.rmtree(workdir, ignore_errors=True)
    return answer if isinstance(answer, Health) else Health(address, (), (answer,))


def _no_answer(address: str, limit: float) -> str:
    return (
        f"The Ray cluster at {address} did not answer in {limit:.0f} s. "
        "Run this on its head, and see `ray status` there."
    )
