"""What a Spark session is asked to be, and how to reach one that runs. Imports no Ray."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from paceline.actors.session.sizing import SessionSize
from paceline.actors.spark.functions import artefacts
from paceline.actors.spark.gateway import Gateway
from paceline.dsl.errors import PipelineError
from paceline.dsl.inspect.conf_dir import spark_defaults
from paceline.dsl.inspect.imports import script_files
from paceline.dsl.inspect.r_scripts import needs_hive
from paceline.dsl.pipeline import Application, Pipeline, SparkSettings
from paceline.store.backends.hdfs.settings import HadoopSettings
from paceline.store.backends.s3.settings import spark_settings_for_s3
from paceline.store.state import digest
from paceline.system.clock import instant
from paceline.system.processes import ProcessId

_SIZE_KEYS = {
    "spark.executor.instances": "executors",
    "spark.executor.cores": "cores",
    "spark.executor.memory": "memory",
    "spark.driver.memory": "driver_memory",
}
_LEAST_QUEUE_LIMIT = 600.0
HADOOP_FOLDER = "spark.paceline.hadoopFolder"
_WAREHOUSE = "spark.sql.warehouse.dir"
_MIB_PER_UNIT = {"k": 1 / 1024, "": 1, "m": 1, "g": 1024, "t": 1024**2}


@dataclass(frozen=True)
class Cluster:
    """A running Ray cluster. `environment` holds what a process needs to be let in."""

    address: str
    embedded: bool
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Needs:
    """`folders` must be shared, each with a port that is written there. Of `inputs`, a copy will do."""

    folders: dict[str, str] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SessionSpec:
    """`needs` are of executors that are not on Ray. `deadline_at` is the run's deadline, as an `instant`."""

    cluster: Cluster
    settings: SparkSettings
    size: SessionSize
    workdir: Path
    secrets: frozenset[str] = field(repr=False)
    isolated: bool = False
    stays_warm: bool = False
    uses_mllib: bool = False
    needs: Needs = field(default_factory=Needs)
    deadline_at: float | None = None
    label: str | None = None  # of the nodes that RayDP's executors are kept to

    @property
    def meets_new_hosts(self) -> bool:
        """Whether executors may start on hosts that were not there to be checked."""
        return self.settings.is_remote or bool(self.settings.executor_range and not self.cluster.embedded)

    @property
    def out_of_memory(self) -> Path:
        """For the session's process: the file that its driver leaves when its heap runs out."""
        return self.workdir / f"out-of-memory-{os.getpid()}"

    def queue_limit(self) -> float:
        """How long a wait for executors may last, if it begins now."""
        left = 0.0 if self.deadline_at is None else self.deadline_at - instant()
        return self.settings.queue_timeout or max(left, _LEAST_QUEUE_LIMIT)


@dataclass(frozen=True)
class Queued:
    """The session waits for a master's executors, for `limit` seconds at most."""

    message: str
    limit: float


@dataclass(frozen=True)
class Stop:
    """Asks a session's process to end in good order."""


class SessionFailed(Exception):
    """A session did not start."""


@dataclass(frozen=True)
class MasterInfo:
    """All that an isolated application's spark-submit needs."""

    url: str
    conf: Mapping[str, str] = field(repr=False)
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class SessionInfo:
    """`executors` have registered; `size` is what was asked for. The session's `process` makes this.

    On a master, the file `queued` is there while jobs have long been waiting with no executor.
    """

    gateway: Gateway
    pid: int
    size: SessionSize
    executors: int
    ui_url: str | None
    process: ProcessId = field(default_factory=ProcessId.of)
    queued: Path | None = None
    out_of_memory: Path | None = None

    @property
    def cores(self) -> int:
        return self.executors * self.size.cores


ToSession = SessionSpec | Stop
FromSession = SessionInfo | MasterInfo | Queued | SessionFailed
# Takes the kind and the text of a notice.
Tell = Callable[[str, str], object]


def shares_spark(application: Application) -> bool:
    return application.uses_spark and not application.isolated


def master_of(pipeline: Pipeline, application: Application) -> str | None:
    if not application.uses_spark:
        return None
    return (application.spark and application.spark.master) or pipeline.settings.spark.master


def session_settings(
    pipeline: Pipeline, users: Sequence[Application] | None = None, environ: Mapping[str, str] = os.environ
) -> SparkSettings:
    """The `spark` block with all that it implies spelled out. Equal settings can share a session."""
    spark = pipeline.settings.spark
    conf = {**spark_defaults(spark.conf_dir), **spark.conf}
    conf.pop("spark.master", None)
    conf = _implied_by_surroundings(spark, environ) | conf
    if not (spark.is_remote and _has_metastore(spark, conf)):
        # On a cluster, a path with no scheme may be on HDFS.
        scheme = "file:" if spark.is_remote else ""
        conf.setdefault(_WAREHOUSE, scheme + str(Path(pipeline.folder, "spark-warehouse")))
    users = [each for each in pipeline.applications if shares_spark(each)] if users is None else users
    if _needs_lasting_catalog(pipeline, users, conf):
        conf.setdefault("spark.sql.catalogImplementation", "hive")
    if modes := {each.functions for each in users} - {"python"}:
        conf.setdefault(artefacts.FOLDER_KEY, str(artefacts.folder_in(environ)))
        conf |= {artefacts.CONTEXTS_KEY: ""} if "jvm" in modes else {}
    sizes = {name: _amount(conf.pop(key), name) for key, name in _SIZE_KEYS.items() if key in conf}
    unset = {name: amount for name, amount in sizes.items() if getattr(spark, name) is None}
    spark = replace(spark, conf=conf, **unset)  # type: ignore[arg-type]
    return spark_settings_for_s3(pipeline, spark, environ)


def _has_metastore(spark: SparkSettings, conf: Mapping[str, str]) -> bool:
    """The cluster's own, which says where its tables are."""
    folders = filter(None, (spark.conf_dir, conf.get(HADOOP_FOLDER)))
    is_named = any(key.endswith("hive.metastore.uris") for key in conf)
    return is_named or any(Path(folder, "hive-site.xml").exists() for folder in folders)


def _implied_by_surroundings(spark: SparkSettings, environ: Mapping[str, str]) -> dict[str, str]:
    """What a session takes from outside the file. A warm one that took something else is not used."""
    stamps = [(each.st_size, each.st_mtime_ns) for each in map(os.stat, spark.local_archives)]
    found = {"spark.paceline.archives.changed": repr(stamps) if stamps else None}
    if spark.master:  # on Ray, JvmStart notices another folder or user
        sites = [content for _, content in HadoopSettings.of(spark, environ, "").sites if content]
        found["spark.paceline.hadoop.sites"] = digest(repr(sites)) if sites else None
        found["spark.paceline.hadoop.user"] = environ.get("HADOOP_USER_NAME")
    if spark.is_remote:
        found["spark.pyspark.python"] = environ.get("PYSPARK_PYTHON")
        found["spark.driver.host"] = environ.get("SPARK_LOCAL_IP")
    if spark.master == "yarn":
        own = spark.conf_dir if spark.conf_dir and Path(spark.conf_dir, "yarn-site.xml").exists() else None
        folder = own or environ.get("HADOOP_CONF_DIR") or environ.get("YARN_CONF_DIR")
        found[HADOOP_FOLDER] = folder and os.path.abspath(folder)
    return {key: value for key, value in found.items() if value}


def own_settings(
    pipeline: Pipeline, application: Application, environ: Mapping[str, str] = os.environ
) -> SparkSettings:
    """An isolated application's `spark` block, over all of the pipeline's but the size.

    `environ` is the user's. A coordinator's own would keep the driver to loopback, out of executors' reach.
    """
    shared, own = pipeline.settings.spark, application.spark or SparkSettings()
    merged = replace(
        own,
        packages=tuple(dict.fromkeys((*shared.packages, *own.packages))),
        conf={**{key: value for key, value in shared.conf.items() if key not in _SIZE_KEYS}, **own.conf},
        conf_dir=own.conf_dir or shared.conf_dir,
        master=own.master or shared.master,
        archives=tuple(
            {each.rpartition("#")[2]: each for each in (*shared.archives, *own.archives)}.values()
        ),
        queue_timeout=own.queue_timeout or shared.queue_timeout,
    )
    return session_settings(
        replace(pipeline, settings=replace(pipeline.settings, spark=merged)), [application], environ
    )


def differences(running: SparkSettings, wanted: SparkSettings) -> list[str]:
    """Each setting that keeps the two from sharing a session. No value of `conf` shows: it may be secret."""
    found = [
        f"`{name.replace('_', '-')}` is {_shown(running, name)} there and {_shown(wanted, name)} here"
        for name in (each.name for each in fields(SparkSettings))
        if name not in ("conf", "queue_timeout") and getattr(running, name) != getattr(wanted, name)
    ]
    for key in sorted({*running.conf, *wanted.conf}):
        there, here = running.conf.get(key), wanted.conf.get(key)
        if key == artefacts.FOLDER_KEY and there is None:
            found.append('it was started for no application with "functions"')
        elif there != here and key != artefacts.CONTEXTS_KEY and (here or key != artefacts.FOLDER_KEY):
            how = "is set only here" if there is None else "is set only there" if here is None else "differs"
            cure = " (by default each folder has its own; give both the same in `spark.conf`)"
            found.append(f"{key} {how}{cure if key == _WAREHOUSE else ''}")
    return found


def _shown(settings: SparkSettings, name: str) -> str:
    value = getattr(settings, name)
    if not value:
        return "unset"
    if isinstance(value, tuple):
        return ",".join(value)
    return f"{value} MiB" if name.endswith("memory") else str(value)


def _amount(text: str, name: str) -> int:
    match = re.fullmatch(r"(\d+)([kmgt]?)b?", text.strip().lower())
    if match is None:
        raise PipelineError(
            f"The Spark setting for `{name.replace('_', '-')}` is {text!r}, which is not a size."
        )
    return int(int(match[1]) * _MIB_PER_UNIT[match[2]])


def _needs_lasting_catalog(pipeline: Pipeline, users: Sequence[Application], conf: Mapping[str, str]) -> bool:
    """Spark's default catalog forgets its tables, yet keeps their files and refuses to write there again."""
    catalogs = {key.split(".")[3] for key in conf if key.startswith("spark.sql.catalog.")}
    tables = [
        port.location
        for application in users
        for port in (*map(pipeline.source_of, application.inputs), *application.outputs)
        if port.kind == "table"
    ]
    if "spark.sql.defaultCatalog" not in conf and any(
        name.partition(".")[0] not in catalogs for name in tables
    ):
        return True
    if any(needs_hive(*script) for script in {(each.path, each.cwd) for each in users if each.kind == "r"}):
        return True
    entry_points = {(each.path, each.cwd, each.py_files) for each in users if each.kind == "python"}
    scripts = {file for entry_point in entry_points for file in script_files(*entry_point)}
    return any(b".enableHiveSupport(" in Path(script).read_bytes() for script in scripts)
