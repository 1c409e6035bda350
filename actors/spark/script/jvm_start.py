"""What a JVM of the script's own would have taken from its environment and its options as it started."""

import os
import time
from collections.abc import Mapping
from typing import Any

from paceline.actors.spark.script.settings import SettingCannotTakeEffect
from paceline.dsl.check.spark_keys import result_properties
from paceline.system.spark_release import installed_release

_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "SPARK_SUBMIT_OPTS")
_FOLDER_VARIABLES = ("HADOOP_CONF_DIR", "YARN_CONF_DIR")
# The JVM reads these once.
_FIXED_PROPERTIES = (
    *("file.encoding", "sun.jnu.encoding", "user.language", "user.country", "user.region", "user.name"),
    *("java.locale.providers", "java.library.path", "line.separator", "java.security.", "javax.net.ssl."),
)
_CURE = 'Give this application a session of its own with "isolated": true.'


class JvmStart:
    """Made before the script runs: under spark-submit, its own changes to `os.environ` come too late."""

    def __init__(self, own_variables: Mapping[str, str]) -> None:
        self._variables = own_variables
        self._environ = dict(os.environ)
        self._zone = os.environ.get("TZ")
        self._offset = time.strftime("GMT%z")

    def apply(self, tenants: Any, tenant: Any, system: Any) -> None:
        variables = self._variables
        if variables:
            tenant.setVariables("\0".join(text for pair in variables.items() for text in pair))
        if self._zone != tenants.variable("TZ"):
            tenant.followTimeZone(_zone_name(self._zone), self._offset)
        for name in _FOLDER_VARIABLES:
            if name in variables and variables[name] != tenants.variable(name):
                raise SettingCannotTakeEffect(
                    f"{name} cannot take effect in the shared session, which has started without it. {_CURE}"
                )
        for name in _OPTION_VARIABLES:
            for key, value in _changeable(variables.get(name, ""), name, system).items():
                system.setProperty(key, value)
                if key == "user.timezone":
                    tenant.setTimeZone(value)

    def sql_defaults(self, tenants: Any, shared: Mapping[str, str]) -> dict[str, str]:
        """The settings whose defaults the script's variables choose otherwise than the session's did."""
        defaults = {}
        for name, (key, unusual) in installed_release().sql_variables.items():
            is_unusual = self._environ.get(name) == unusual
            if key not in shared and is_unusual != (tenants.variable(name) == unusual):
                defaults[key] = str(is_unusual == (unusual == "true")).lower()
        return defaults


def give_executors(options: str, tenant: Any, system: Any) -> None:
    for key, value in _changeable(options, "spark.executor.extraJavaOptions", system).items():
        tenant.setPropertyInTasks(key, value)


def _changeable(options: str, source: str, system: Any) -> dict[str, str]:
    properties = result_properties(options)
    for key, value in properties.items():
        if key.startswith(_FIXED_PROPERTIES) and _plain(value) != _plain(system.getProperty(key) or ""):
            raise SettingCannotTakeEffect(
                f"-D{key} in {source} cannot take effect in the shared session, which has started. {_CURE}"
            )
    return properties


def _plain(value: str) -> str:
    return value.lower().replace("-", "")  # UTF-8 is utf8


def _zone_name(variable: str | None) -> str:
    """With no TZ it is the machine's zone."""
    name = (variable or "/etc/localtime").removeprefix(":")
    return os.path.realpath(name).rpartition("/zoneinfo/")[2] if name.startswith("/") else name
