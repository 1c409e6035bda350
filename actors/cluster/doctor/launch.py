"""Examines this machine, or has a process of its own examine a cluster. Imports no Ray."""

import socket
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from paceline.actors.cluster import jobs
from paceline.actors.cluster.doctor import probes
from paceline.actors.cluster.doctor.health import (
    Health,
    MasterHealth,
    NodeHealth,
    Software,
    disk_warnings,
    own_faults,
)
from paceline.actors.cluster.doctor.required_paths import needs_of
from paceline.actors.session.sizing import require_room, size_session, this_machine
from paceline.actors.session.spec import Needs, master_of, own_settings, session_settings, shares_spark
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.clusters.view import as_seen_from
from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Application, Pipeline, SparkSettings
from paceline.store.state import prepare_state
from paceline.system.machine import MIB, free_memory

_EXAMINE_LIMIT = 300.0


@dataclass(frozen=True)
class Examine:
    pipeline: Pipeline | None
    address: str
    state: Path


@dataclass(frozen=True)
class ExamineMaster:
    settings: SparkSettings = field(repr=False)
    folder: str
    needs: Needs
    runs_python: bool
    log: Path
    secrets: frozenset[str] = field(repr=False)


@dataclass(frozen=True)
class Joined:
    """The cluster has let the examining process in."""


Finding = Joined | Health | PipelineError
_EXAMINATION = jobs.RayJob[Examine, Finding]("paceline.actors.cluster.doctor.examination")
_MASTER_EXAMINATION = jobs.RayJob[ExamineMaster, MasterHealth]("paceline.actors.session.master.examination")


def examine_machine(pipeline: Pipeline | None) -> Health:
    software = Software(**probes.facts(in_ray=False))
    machine, memory = this_machine(), psutil.virtual_memory().total // MIB
    idle = round(machine.cpus * (1 - psutil.cpu_percent(interval=0.2) / 100), 1)
    node = NodeHealth(socket.gethostname(), None, machine.cpus, idle, memory, free_memory(), software)
    faults = list(own_faults("this machine", software))
    named = pipeline.settings.clusters if pipeline else {}
    for name in named or [""]:
        try:
            if name and named[name].label:
                faults.append(needs_ray(name))
            elif not (spark := spark_of(pipeline and pipeline.on_cluster(name))).master:
                require_room(size_session(spark, [machine], embedded=True), [machine])
        except PipelineError as error:
            faults.append(f"clusters.{name}: {error}" if name else str(error))
    return Health(None, (node,), tuple(faults), tuple(disk_warnings("this machine", software)))


def needs_ray(cluster: str) -> str:
    return (
        f'clusters.{cluster} has a "label", which picks nodes of a Ray cluster. Run this on the head of one, '
        "with `--address auto`."
    )


def spark_of(pipeline: Pipeline | None) -> SparkSettings:
    return session_settings(pipeline) if pipeline else SparkSettings()


def examine_masters(pipeline: Pipeline, state: Path, secrets: frozenset[str]) -> Iterator[MasterHealth]:
    """Each master on other hosts gets one session, with the settings of the first application to use it."""
    users: dict[tuple[str, str], list[Application]] = {}
    for application in pipeline.applications:
        for cluster in application.clusters:
            if master := master_of(pipeline.on_cluster(cluster), application):
                users.setdefault((cluster, master), []).append(application)
    for (cluster, master), applications in users.items():
        there, names = as_seen_from(pipeline, cluster), frozenset(each.id for each in applications)
        is_shared = any(map(shares_spark, applications))
        settings = session_settings(there) if is_shared else own_settings(there, applications[0])
        # A driver on another node is given its session, and has its hosts checked, only by a run.
        if not settings.is_remote or RemoteFolders(pipeline.settings).driver_label(cluster):
            continue
        prepare_state(state)
        (log := state / "doctor.log").unlink(missing_ok=True)
        needs = needs_of(there, frozenset(pipeline.by_id), str(state), among=names)
        runs_python = any(each.kind == "python" for each in applications)
        try:
            with _MASTER_EXAMINATION.asking(master) as channel:
                channel.send(ExamineMaster(settings, pipeline.folder, needs, runs_python, log, secrets))
                health = channel.recv()  # each of its steps has a limit
        except PipelineError as error:
            health = MasterHealth(master, None, (), (str(error),), ())
        yield health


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
