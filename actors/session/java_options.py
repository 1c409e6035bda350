"""The options that Paceline gives a session's JVMs."""

import shlex
from pathlib import Path

from paceline.actors.session.java import major_version
from paceline.actors.session.sizing import SessionSize, machine_cores
from paceline.actors.session.spec import SessionSpec
from paceline.actors.spark.functions import artefacts

QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
# With this few cores, the driver's optimising compiler takes more from the executors than it gives back.
_FEW_CORES = 4
_YOUNG_MIB_PER_CORE = 256


def add_java_options(conf: dict[str, str], order: SessionSpec) -> None:
    # A killed JVM leaves its temporary files behind, so they go where they will be removed.
    temporary = shlex.quote(f"-Djava.io.tmpdir={order.workdir}")
    _add(conf, "driver", temporary, shlex.quote(f"-Dray.logging.dir={order.workdir}"))
    runs_tasks = order.settings.master and not order.settings.is_remote
    if machine_cores() <= _FEW_CORES and not runs_tasks:
        _add(conf, "driver", "-XX:TieredStopAtLevel=1")
    if order.cluster.embedded and not order.settings.master:
        users = conf.get("spark.executor.extraJavaOptions", "")
        _add(conf, "executor", temporary, *heap_options(order.size, users))
    if artefacts.FOLDER_KEY in conf:
        _add_graal(conf, order, "driver" if runs_tasks else "executor")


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
