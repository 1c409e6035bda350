"""The Spark settings of a session on a master."""

import secrets
from pathlib import Path

from paceline.actors.session.holding import common_conf
from paceline.actors.session.java_options import add_java_options
from paceline.actors.session.master import yarn
from paceline.actors.session.spec import HADOOP_FOLDER, SessionSpec
from paceline.actors.spark import java_classes
from paceline.dsl.secrets import redact


def conf_on_master(order: SessionSpec, classes: Path) -> dict[str, str]:
    settings = order.settings
    assert settings.master
    conf = {"spark.app.name": "paceline", **common_conf(settings)}
    conf |= {"spark.master": settings.master, "spark.submit.deployMode": "client"}
    conf = _on_cluster(order, conf) if settings.is_remote else _in_driver(order, conf)
    if settings.master == "yarn":
        conf = _on_yarn(conf)
    else:  # YARN shows the UI through its own proxy, which has no way to pass a token on
        conf["spark.ui.filters"] = ",".join(filter(None, ("paceline.UiFilter", conf.get("spark.ui.filters"))))
        conf["spark.paceline.UiFilter.param.token"] = secrets.token_hex(16)
    for key, value in conf.items():
        if key.endswith((".extraJavaOptions", ".extraClassPath")) and redact(value, order.secrets) != value:
            raise ValueError(f"{key} holds a secret, which would show on the JVM's command line")
    add_java_options(conf, order)
    return conf | java_classes.settings_for(classes, conf.get("spark.driver.extraClassPath"))


def environment_on_master(order: SessionSpec) -> dict[str, str]:
    """For the driver's JVM."""
    if not order.settings.is_remote:
        return {"SPARK_LOCAL_IP": "127.0.0.1"}
    if order.settings.master != "yarn":
        return {}
    if (folder := order.settings.conf.get(HADOOP_FOLDER)) is None:
        raise ValueError(
            "YARN's settings were not found; set HADOOP_CONF_DIR to the folder that holds yarn-site.xml, "
            "or name that folder as `conf-dir`"
        )
    if not Path(folder).is_dir():
        raise ValueError(f"{folder}, which is named as Hadoop's configuration folder, does not exist")
    return {"HADOOP_CONF_DIR": folder, "YARN_CONF_DIR": folder}


def _in_driver(order: SessionSpec, conf: dict[str, str]) -> dict[str, str]:
    """A local master makes up its own secret."""
    defaults = {"spark.local.dir": str(order.workdir), "spark.authenticate": "true"}
    return {**defaults, **conf, "spark.driver.memory": f"{order.size.memory}m"}


def _on_cluster(order: SessionSpec, conf: dict[str, str]) -> dict[str, str]:
    size = order.size
    if (growth := order.settings.executor_range) and conf["spark.master"].startswith("spark://"):
        conf |= _starting_below(growth.most * size.cores, size.executors)
    elif conf.get("spark.dynamicAllocation.enabled", "").lower() != "true":
        conf["spark.cores.max"] = str(size.total_cores)
    return conf | {
        "spark.executor.instances": str(size.executors),
        "spark.executor.cores": str(size.cores),
        "spark.executor.memory": f"{size.memory}m",
    }


def _starting_below(most_cores: int, executors: int) -> dict[str, str]:
    """A standalone master grants all of `spark.cores.max` at once, unless allocation is dynamic.

    So it is, with limits that leave it nothing to do.
    """
    dynamic = {
        "enabled": "true",
        "shuffleTracking.enabled": "true",
        "executorIdleTimeout": "3650d",
        "cachedExecutorIdleTimeout": "3650d",
        "shuffleTracking.timeout": "3650d",
        **dict.fromkeys(("minExecutors", "initialExecutors", "maxExecutors"), str(executors)),
    }
    return {"spark.cores.max": str(most_cores)} | {
        f"spark.dynamicAllocation.{key}": value for key, value in dynamic.items()
    }


def _on_yarn(conf: dict[str, str]) -> dict[str, str]:
    """YARN hands archives out itself, as it does for spark-submit's --archives."""
    archives = conf.pop("spark.yarn.dist.archives", ""), conf.pop("spark.archives", "")
    if any(archives):
        conf["spark.yarn.dist.archives"] = ",".join(filter(None, archives))
    return yarn.tagged(conf)
