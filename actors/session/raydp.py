"""The process that holds one Spark session: a Ray job of its own, so that another can replace it."""

import os
import time
from pathlib import Path
from typing import Any

import ray
import raydp
from raydp.spark import SparkCluster

from paceline.actors.cluster import connect
from paceline.actors.session import holding
from paceline.actors.session.class_archive import ClassArchive
from paceline.actors.session.java import major_version
from paceline.actors.session.java_options import MASTER_OPTIONS, QUICK_START, add_java_options, share_classes
from paceline.actors.session.sizing import SessionSize
from paceline.actors.session.spec import (
    FromSession,
    MasterInfo,
    SessionInfo,
    SessionSpec,
    ToSession,
)
from paceline.actors.spark import host, java_classes
from paceline.actors.spark.driver.authentication import Authentication
from paceline.actors.spark.driver.early_start import overlap_with_master
from paceline.actors.spark.driver.growth import add_missing_executors
from paceline.actors.spark.driver.lost_hosts import drop_lost_executors
from paceline.actors.spark.driver.master import raydp_class_path, replace_raydp_master
from paceline.actors.spark.driver.upkeep import rehearse
from paceline.dsl.pipeline import SparkSettings
from paceline.dsl.secrets import looks_secret, redact
from paceline.system.machine import MIB
from paceline.system.processes import Channel
from paceline.wording import counted

_WAIT_FOR_ALL_EXECUTORS = 30.0
_WAIT_FOR_AN_EXECUTOR = 120.0


def main(channel: "Channel[FromSession, ToSession]") -> None:
    holding.hold(channel, lambda order: _hold(channel, order))


def _hold(channel: "Channel[FromSession, ToSession]", order: SessionSpec) -> None:
    connect.join(order.cluster.address)
    replace_raydp_master()
    archive = ClassArchive(raydp_class_path(), major_version("java"), order.workdir)
    (_hold_master if order.isolated else _hold_session)(channel, order, Authentication(), archive)


def _hold_master(
    channel: "Channel[FromSession, ToSession]",
    order: SessionSpec,
    access: Authentication,
    archive: ClassArchive,
) -> None:
    classes, size = order.workdir / "isolated-classes", order.size
    conf, hidden = _public_and_hidden_conf(order, access, classes, archive)
    # It adds the class path and the agent to `conf`.
    cluster: Any = SparkCluster("paceline", size.executors, size.cores, f"{size.memory}m", False, conf)
    java_classes.compile_into(classes, java_classes.EVERY_SESSION, cluster.master.gateway)
    java_classes.move_last(classes, conf)
    archive.keep_up(can_wait=False)
    channel.send(MasterInfo(cluster.get_cluster_url(), {**conf, **hidden}))
    while not channel.poll(holding.WATCH_INTERVAL):
        access.reach_new_nodes()


def _hold_session(
    channel: "Channel[FromSession, ToSession]",
    order: SessionSpec,
    access: Authentication,
    archive: ClassArchive,
) -> None:
    spark, info = _start(order, access, archive)
    if order.stays_warm:
        rehearse(spark, with_files=order.cluster.embedded, with_mllib=order.uses_mllib)
    archive.keep_up(can_wait=order.stays_warm)
    channel.send(info)
    _watch(channel, host.Host(info.gateway), spark, access, may_grow=bool(order.settings.executor_range))
    spark.stop()


def _start(order: SessionSpec, access: Authentication, archive: ClassArchive) -> tuple[Any, SessionInfo]:
    classes = order.workdir / "shared-classes"
    conf, hidden = _public_and_hidden_conf(order, access, classes, archive)
    holding.prepare_shared_driver(order, conf, hidden)
    size = order.size
    overlap_with_master(classes)
    spark = raydp.init_spark(
        "paceline", size.executors, size.cores, f"{size.memory}m", fault_tolerant_mode=False, configs=conf
    )
    gateway = host.install(spark)
    host.load_sql_classes(spark)
    executors = _wait_for_executors(host.Host(gateway), size)
    ui = host.ui_address(spark)
    return spark, SessionInfo(gateway, os.getpid(), size, executors, ui, out_of_memory=order.out_of_memory)


def _spark_conf(order: SessionSpec) -> dict[str, str]:
    settings = order.settings
    conf = {
        MASTER_OPTIONS: QUICK_START,
        **({"spark.local.dir": str(order.workdir)} if order.cluster.embedded else {}),
        **_logging(settings),
        **holding.common_conf(settings),
    }
    if order.isolated or order.cluster.embedded:
        # Executors that held the CPUs would leave none for an isolated session or a command, for ever.
        conf["spark.ray.raydp_spark_executor.actor.resource.cpu"] = "0"
    if order.label:
        conf["spark.ray.placement_group"] = _reserve_nodes(order, order.label)
    if order.meets_new_hosts:
        conf["spark.paceline.newHosts"] = "true"
    add_java_options(conf, order)
    return conf


def _reserve_nodes(order: SessionSpec, label: str) -> str:
    """RayDP knows nothing of labels, but it can use a placement group. That ends with this job."""
    size, (key, value) = order.size, label.split("=")
    bundle: dict[str, float] = {
        "memory": size.memory * MIB,
        **({} if order.isolated else {"CPU": size.cores}),
    }
    group = ray.util.placement_group(
        [bundle] * size.executors, "SPREAD", bundle_label_selector=[{key: value}] * size.executors
    )
    return str(group.id.hex())


def _logging(settings: SparkSettings) -> dict[str, str]:
    """RayDP names a log4j file of its own, which would hide the one in `conf-dir`."""
    file = Path(settings.conf_dir, "log4j2.properties") if settings.conf_dir else None
    return {"spark.log4j.config.file.name": file.as_uri()} if file and file.exists() else {}


def _public_and_hidden_conf(
    order: SessionSpec, access: Authentication, classes: Path, archive: ClassArchive
) -> tuple[dict[str, str], dict[str, str]]:
    """RayDP puts the first on command lines. The second holds the secrets, and goes in a private file."""
    conf = _spark_conf(order)
    hidden = {
        key: conf.pop(key)
        for key, value in order.settings.conf.items()
        if looks_secret(key) or redact(value, order.secrets) != value
    }
    if exposed := [key for key in hidden if key.endswith((".extraJavaOptions", ".extraClassPath"))]:
        raise ValueError(f"{exposed[0]} holds a secret, which would show on the JVM's command line")
    share_classes(conf, archive.java_options(), order)
    conf |= java_classes.settings_for(classes, conf.get("spark.driver.extraClassPath"))
    conf |= access.public_settings(conf.get("spark.ui.filters"))
    return conf, hidden | access.private_settings


def _wait_for_executors(session: host.Host, size: SessionSize) -> int:
    began = time.monotonic()
    while (count := session.executors()) < size.executors:
        waited = time.monotonic() - began
        if count and waited > _WAIT_FOR_ALL_EXECUTORS:
            break
        if waited > _WAIT_FOR_AN_EXECUTOR:
            raise TimeoutError(
                f"no executor of {counted(size.cores, 'core')} and {size.memory} MiB started in "
                f"{waited:.0f} s; other work may be holding the cluster (see `ray status`)"
            )
        time.sleep(0.05)
    return count


def _watch(
    channel: "Channel[FromSession, ToSession]",
    session: host.Host,
    spark: Any,
    access: Authentication,
    *,
    may_grow: bool,
) -> None:
    """Returns when the owner hangs up; raises when the session is of no more use."""
    executor_seen = time.monotonic()
    while not channel.poll(holding.WATCH_INTERVAL):
        if session.executors():
            executor_seen = time.monotonic()
        elif time.monotonic() - executor_seen > _WAIT_FOR_AN_EXECUTOR:
            raise TimeoutError(f"the session has had no executor for {_WAIT_FOR_AN_EXECUTOR:.0f} s")
        drop_lost_executors(spark)
        access.reach_new_nodes()
        holding.tidy(session)
        if may_grow:
            add_missing_executors(session)
