"""The options that Paceline gives a session's JVMs."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from paceline.actors.session.java import major_version
from paceline.actors.session.sizing import SessionSize, machine_cores
from paceline.actors.session.spec import SessionSpec
from paceline.actors.spark.functions import artefacts
from paceline.system.spark_release import installed_release

MASTER_OPTIONS = "spark.ray.raydp_app_master.extraJavaOptions"
# Spark's classes alone would otherwise set off several collections as they load.
_METASPACE = "-XX:MetaspaceSize=256m"
QUICK_START = f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC {_METASPACE}"
# With this few cores, the driver's optimising compiler takes more from the executors than it gives back.
_FEW_CORES = 4
_YOUNG_MIB_PER_CORE = 256
# Twenty times the JVM's own. Code that runs for each row still gets there at once, and code that runs for
# each task no longer keeps the optimising compiler busy on a core that tasks need.
_LATE_OPTIMISING = (
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=800000",
)


def add_java_options(conf: dict[str, str], order: SessionSpec) -> None:
    # A killed JVM leaves its temporary files behind, so they go where they will be removed.
    temporary = shlex.quote(f"-Djava.io.tmpdir={order.workdir}")
    _add(conf, "driver", _METASPACE, temporary, shlex.quote(f"-Dray.logging.dir={order.workdir}"))
    runs_tasks = order.settings.master and not order.settings.is_remote
    if machine_cores() <= _FEW_CORES and not runs_tasks:
        _add(conf, "driver", "-XX:TieredStopAtLevel=1")
    if not (order.isolated or runs_tasks):  # a task may catch the error, and spill
        # The error can strike any thread, and leave another application hanging or short of an update.
        note = shlex.quote(f'-XX:OnOutOfMemoryError=touch "{order.out_of_memory}"')
        _add(conf, "driver", note, "-XX:+ExitOnOutOfMemoryError")
    if not order.settings.master:
        users = conf.get("spark.executor.extraJavaOptions", "")
        _add(conf, "executor", _METASPACE, *_LATE_OPTIMISING, *heap_options(order.size, users))
        if order.cluster.embedded:
            _add(conf, "executor", temporary)
    if artefacts.FOLDER_KEY in conf:
        _add_graal(conf, order, "driver" if runs_tasks else "executor")


def share_classes(conf: dict[str, str], options: Sequence[str], order: SessionSpec) -> None:
    """For each of RayDP's JVMs on this host whose class path begins as the archive's does."""
    if any(key.endswith(("preferClassPath", "raydp.executor.extraClassPath")) for key in conf):
        return
    conf[MASTER_OPTIONS] = " ".join([*options, conf[MASTER_OPTIONS]])
    if not (conf.get("spark.driver.extraClassPath") or installed_release().hides_raydp_classes):
        _add(conf, "driver", *options)
    if order.cluster.embedded:
        _add(conf, "executor", *options)


def _add_graal(conf: dict[str, str], order: SessionSpec, role: str) -> None:
    """With another Java, or without the JARs, each task says why it goes on in CPython."""
    folder = Path(conf[artefacts.FOLDER_KEY])
    is_eager = conf.pop(artefacts.CONTEXTS_KEY, None) is not None or order.stays_warm
    if artefacts.missing(folder) or major_version("java") not in artefacts.JAVAS:
        return
    _add(conf, role, *map(shlex.quote, artefacts.java_options(folder)))
    if is_eager:
        conf[artefacts.CONTEXTS_KEY] = str(order.size.cores)
        conf["spark.plugins"] = ",".join(
            filter(None, (conf.get("spark.plugins"), "paceline.FunctionsPlugin"))
        )


def heap_options(size: SessionSize, users: str) -> list[str]:
    """Fewer page faults. Left alone, the JVM fills most of a large heap with garbage before it collects."""
    options = ["-XX:+UseTransparentHugePages"]
    young = _YOUNG_MIB_PER_CORE * size.cores
    # The cap would override a user's NewRatio, wherever that stood.
    if young <= size.memory // 4 and "New" not in users and "-Xmn" not in users:
        options.append(f"-XX:MaxNewSize={young}m")
    return options


def _add(conf: dict[str, str], role: str, *options: str) -> None:
    """The user's own come last, and so win."""
    key = f"spark.{role}.extraJavaOptions"
    conf[key] = " ".join([*options, conf.get(key, "")]).strip()
