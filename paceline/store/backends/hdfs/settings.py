"""Hadoop's settings as a Spark driver would have them: its folders, and `spark.hadoop.*` over those."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

from paceline.dsl.errors import PipelineError
from paceline.dsl.inspect.conf_dir import spark_defaults
from paceline.dsl.pipeline import SparkSettings

_PREFIX = "spark.hadoop."
_SITES = ("core-site.xml", "hdfs-site.xml")
_FOLDER_VARIABLES = ("HADOOP_CONF_DIR", "YARN_CONF_DIR")
_VARIABLE = re.compile(r"HADOOP_|KRB5|(YARN|SPARK)_CONF_DIR")
_SECURITY_PROPERTIES = ("-Djava.security.", "-Djavax.", "-Dsun.security.")

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class HadoopSettings:
    """`sites` has the path and content of core-site.xml and hdfs-site.xml: another node may lack them."""

    class_path: tuple[str, ...]
    sites: tuple[tuple[str, bytes], ...] = field(repr=False)
    conf: Pairs = field(repr=False)
    variables: Pairs = field(repr=False)
    java_options: tuple[str, ...] = field(repr=False)
    principal: str
    keytab: str

    @classmethod
    def of(cls, spark: SparkSettings, environ: Mapping[str, str], folder: str) -> Self:
        """Relative paths start at `folder`, where the driver runs."""
        conf = {**spark_defaults(spark.conf_dir), **spark.conf}
        given = (
            *conf.get("spark.driver.extraClassPath", "").split(os.pathsep),
            spark.conf_dir or environ.get("SPARK_CONF_DIR"),
            *map(environ.get, _FOLDER_VARIABLES),
        )
        class_path = tuple(os.path.join(folder, each) for each in given if each)
        options = shlex.split(conf.get("spark.driver.extraJavaOptions", ""))
        keytab = conf.get("spark.kerberos.keytab") or conf.get("spark.yarn.keytab")
        return cls(
            class_path=class_path,
            sites=tuple(_site(name, class_path) for name in _SITES),
            conf=tuple(
                (key.removeprefix(_PREFIX), value) for key, value in conf.items() if key.startswith(_PREFIX)
            ),
            variables=tuple(sorted(hadoop_variables(environ).items())),
            java_options=tuple(each for each in options if each.startswith(_SECURITY_PROPERTIES)),
            principal=conf.get("spark.kerberos.principal") or conf.get("spark.yarn.principal", ""),
            keytab=os.path.join(folder, keytab) if keytab else "",
        )

    @property
    def default_file_system(self) -> str:
        return self._stated.get("fs.defaultFS") or self._stated.get("fs.default.name") or "file:///"

    @property
    def default_authority(self) -> str:
        """Empty where only Hadoop can tell, as when the value names a variable."""
        match = re.fullmatch(r"hdfs://([^/$]+)/?", self.default_file_system)
        return match[1] if match else ""

    def names(self, authority: str) -> bool:
        services = self._stated.get("dfs.nameservices", "").replace(",", " ").split()
        if not authority:
            return self.default_file_system.startswith("hdfs:")
        return authority in (self.default_authority, *services)

    def name_nodes(self, service: str) -> list[str]:
        key = f"dfs.namenode.rpc-address.{service}"
        return sorted(value for name, value in self._stated.items() if f"{name}.".startswith(f"{key}."))

    @cached_property
    def _stated(self) -> dict[str, str]:
        stated: dict[str, str] = {}
        for path, content in (each for each in self.sites if each[1]):
            try:
                properties = ElementTree.fromstring(content).iter("property")
            except ElementTree.ParseError as error:
                raise PipelineError(f"Hadoop's settings in {path} cannot be read: {error}.") from None
            stated |= {each.findtext("name", "").strip(): each.findtext("value", "") for each in properties}
        return {key: value.strip() for key, value in (stated | dict(self.conf)).items()}


def hadoop_variables(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if _VARIABLE.match(name)}


def _site(name: str, class_path: tuple[str, ...]) -> tuple[str, bytes]:
    file = next(filter(os.path.isfile, (os.path.join(each, name) for each in class_path)), None)
    try:
        return (file, Path(file).read_bytes()) if file else ("", b"")
    except OSError as error:
        raise PipelineError(f"Hadoop's settings in {file} cannot be read: {error.strerror}.") from None
