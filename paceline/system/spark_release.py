"""All that differs between the releases of Spark, and which of them is installed. Imports no Spark.

The Java calls that differ are in `actors/spark/jvm/versions/`, in the folder that a release names here.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@dataclass(frozen=True)
class SparkRelease:
    name: str
    javas: tuple[int, ...]
    # The first is Spark's own. It can also load code that was built for the others.
    scalas: tuple[str, ...]
    hadoop: str
    web_identity_provider: str
    java_folder: str
    # Variables that turn a setting's default round: the setting, and the value that does so.
    sql_variables: Mapping[str, tuple[str, str]]
    # Paceline's Java files import Spark 3.5's names. These take their place.
    java_imports: Mapping[str, str] = field(default_factory=dict)
    # Whether the driver starts Python workers too, as it does to plan a Python data source.
    driver_has_workers: bool = False
    runs_r: bool = False
    # Whether one of Paceline's classes must come before RayDP's of the same name.
    hides_raydp_classes: bool = False
    # A result of this release is reused only by those that have the same mark. 3.5's results have none.
    result_mark: str | None = None
    # Settings after "spark." that Spark 3.5 does not have, by their scope in `dsl/check/spark_keys.py`.
    private_keys: str = ""
    context_keys: str = ""
    tuning_keys: str = ""


_3_5 = SparkRelease(
    name="3.5",
    javas=(8, 11, 17),
    scalas=("2.12",),
    hadoop="3.3.4",
    web_identity_provider="com.amazonaws.auth.WebIdentityTokenCredentialsProvider",
    java_folder="spark3",
    sql_variables={"SPARK_ANSI_SQL_MODE": ("spark.sql.ansi.enabled", "true")},
)
_4_0 = SparkRelease(
    name="4.0",
    javas=(17, 21),
    scalas=("2.13", "3"),
    hadoop="3.4.1",
    web_identity_provider="software.amazon.awssdk.auth.credentials.WebIdentityTokenFileCredentialsProvider",
    java_folder="spark4",
    sql_variables={
        "SPARK_ANSI_SQL_MODE": ("spark.sql.ansi.enabled", "false"),
        "SPARK_SQL_LEGACY_CREATE_HIVE_TABLE": ("spark.sql.legacy.createHiveTableByDefault", "true"),
    },
    result_mark="4",
    java_imports={
        "org.apache.spark.sql.SparkSession": "org.apache.spark.sql.classic.SparkSession",
        "org.apache.spark.sql.Dataset": "org.apache.spark.sql.classic.Dataset",
        "scala.collection.Seq": "scala.collection.immutable.Seq",
        "javax.servlet": "jakarta.servlet",
    },
    driver_has_workers=True,
    runs_r=True,
    hides_raydp_classes=True,
    private_keys="checkpoint.dir",
    context_keys="api.mode",
    tuning_keys="""sql.artifact.isolation sql.resultQueryStage.maxThreadThreshold
    sql.shuffleExchange.maxThreadThreshold log.legacyTaskNameMdc log.structuredLogging shutdown.timeout""",
)
_4_1 = replace(_4_0, name="4.1", hadoop="3.4.2")
_4_2 = replace(_4_1, name="4.2", javas=(17, 21, 25), hadoop="3.5.0")
RELEASES = {each.name: each for each in (_3_5, _4_0, _4_1, _4_2)}


@cache
def pyspark_version() -> str | None:
    spec = find_spec("pyspark")
    if spec is None or spec.origin is None:
        return None
    match = re.search(r"__version__.*[\"'](.+)[\"']", Path(spec.origin).with_name("version.py").read_text())
    return match[1] if match else None


def installed_release() -> SparkRelease:
    """For an untested PySpark it is the nearest release, so that what starts no Spark still works."""
    version = _minor(pyspark_version() or "")
    return RELEASES.get(version, _4_2 if version > _4_2.name else _3_5)


def untested_reason() -> str | None:
    version = pyspark_version()
    if _minor(version or "") in RELEASES:
        return None
    found = f"PySpark {version} is not a release that Paceline is tested with" if version else "No PySpark"
    return (
        f"{found}: it runs on Spark {', '.join(RELEASES)}. In Paceline's folder, "
        '`pip install . "pyspark==3.5.*"` gives Spark 3.5 and `pip install ".[spark4]"` gives Spark 4.'
    )


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])
