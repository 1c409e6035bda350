"""Which Spark settings one application can have to itself in a shared session, and which change results."""

import shlex
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import accumulate, chain
from typing import Literal

from paceline.system.spark_release import installed_release

Scope = Literal["application", "context", "tuning"]


class _Keys:
    """Not one regular expression, which every script's interpreter would have to compile."""

    def __init__(self, *families: Iterable[str]) -> None:
        self._names = frozenset(chain(*families))
        self._patterns = [name for name in self._names if "*" in name]

    def match(self, key: str) -> bool:
        """Each name matches itself and every key below it. A name may hold `*`."""
        above = accumulate(key.split("."), "{}.{}".format)
        return not self._names.isdisjoint(above) or any(
            fnmatchcase(key, name) or fnmatchcase(key, f"{name}.*") for name in self._patterns
        )


def _family(prefix: str, names: str) -> list[str]:
    return [prefix + name for name in names.split()]


# Tuning decides how fast the rows come and how they are divided, as the session's size does, and no more.
_TUNING = _Keys(
    _family("spark.", installed_release().tuning_keys),
    _family(
        "spark.hadoop.",
        """mapreduce.input.fileinputformat.split mapreduce.input.fileinputformat.list-status
        mapreduce.fileoutputcommitter mapred.*.split.size parquet.block.size parquet.page.size
        parquet.enable.summary-metadata parquet.summary.metadata.level orc.stripe.size
        io.file.buffer.size dfs.replication dfs.blocksize fs.*.block.size fs.*.buffer
        fs.*.connection.maximum fs.*.connection.timeout fs.*.threads fs.*.attempts fs.*.retry
        fs.*.multipart fs.*.fast.upload fs.*.readahead""",
    ),
    _family(
        "spark.sql.",
        """broadcastExchange.maxThreadThreshold subquery.maxThreadThreshold cache.serializer
        codegen.cache.maxEntries codegen.comments debug event.truncate.length
        filesourceTableRelationCacheSize hive.thriftServer.singleSession
        legacy.sessionInitWithConfigDefaults metadataCacheTTLSeconds queryExecutionListeners
        sources.schemaStringLengthThreshold streaming.streamingQueryListeners streaming.ui
        ui.retainedExecutions""",
    ),
    _family(
        "spark.",
        """acls admin app.id appStateStore authenticate barrier blacklist block blockManager broadcast
        buffer checkpoint cleaner connect cores decommission default.parallelism deploy diskStore driver
        dynamicAllocation eventLog excludeOnFailure executor extraListeners file.transferTo files.* graphx
        hadoopRDD history io kryo kryoserializer kubernetes local.dir locality log.level log.callerContext
        logConf memory mesos metrics modify network plugins port pyspark python r ray rdd redaction
        reducer resources rpc scheduler security serializer shuffle speculation ssl stage standalone
        storage streaming submit task taskMetrics ui unsafe worker yarn""",
    ),
)
_NOT_TUNING = _Keys(
    _family(
        "spark.",
        """files.ignoreCorruptFiles files.ignoreMissingFiles files.overwrite io.delta
        sql.debug.maxToStringFields hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs submit.pyFiles
        yarn.dist *.extraClassPath *.extraLibraryPath *.userClassPathFirst""",
    )
)
# Spark reads these from an application's own copy of the context's settings.
_PRIVATE = _Keys(
    _family(
        "spark.",
        """default.parallelism log.level hadoopRDD python.profile files.ignoreCorruptFiles
        files.ignoreMissingFiles files.maxPartitionBytes files.openCostInBytes sql.debug.maxToStringFields
        sql.queryExecutionListeners sql.streaming.streamingQueryListeners hadoop.validateOutputSpecs
        hadoop.mapreduce hadoop.mapred hadoop.parquet hadoop.orc hadoop.avro hadoop.textinputformat """
        + installed_release().private_keys,
    )
)
# Read once for a whole JVM, or by Paceline as well when it publishes.
_CONTEXT = _Keys(
    _family("spark.", installed_release().context_keys),
    _family(
        "spark.",
        """hadoop hive jars archives submit.pyFiles *.extraClassPath *.extraLibraryPath
        *.userClassPathFirst kerberos yarn.dist plugins extraListeners delta.logStore io.delta
        kafka.clusters""",
    ),
    _family(
        "spark.sql.",
        """warehouse.dir catalogImplementation extensions globalTempDatabase hive.metastore hive.version
        catalog.spark_catalog.defaultDatabase defaultUrlStreamHandlerFactory
        sources.disabledJdbcConnProviderList""",
    ),
)
_HARMLESS_PROPERTIES = (
    *("log4j", "java.util.logging.", "java.io.tmpdir", "java.net.prefer", "java.awt.", "java.security.egd"),
    *("io.netty.", "jdk.reflect.", "com.sun.management.", "derby.stream.", "ray.", "http.", "https."),
)


def scope_of(key: str) -> Scope:
    """Only a new Spark context can take a `context` or a `tuning` key.

    To run without a `context` key would give other results, or leave something undone.
    """
    if _PRIVATE.match(key):
        return "application"
    if key == "spark.files":  # and not the keys below it
        return "context"
    if _CONTEXT.match(key) and not (key.startswith("spark.hadoop.") and _TUNING.match(key)):
        return "context"
    return "tuning" if _TUNING.match(key) else "application"


def result_settings(conf: Mapping[str, str]) -> dict[str, str]:
    """As much of a session's settings as may change what an application writes."""
    found = {key: value for key, value in conf.items() if _NOT_TUNING.match(key) or not _TUNING.match(key)}
    for key, value in conf.items():
        if key.endswith("JavaOptions") and key not in found and (properties := result_properties(value)):
            found[key] = repr(sorted(properties.items()))
    return found


def result_properties(java_options: str) -> dict[str, str]:
    """The system properties that the options set, but for those that cannot change a result."""
    try:
        words = shlex.split(java_options)
    except ValueError:  # an open quote, which Spark lets pass
        words = java_options.split()
    pairs = (word[2:].partition("=") for word in words if word.startswith("-D"))
    return {name: value for name, _, value in pairs if not name.startswith(_HARMLESS_PROPERTIES)}
