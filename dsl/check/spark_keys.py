"""Which Spark settings one application can have to itself in a shared session."""

import re
from fnmatch import translate
from typing import Literal

Scope = Literal["application", "storage", "tuning"]


def _family(prefix: str, names: str) -> re.Pattern[str]:
    """Matches each name after the prefix, and every key below it. A name may hold `*`."""
    patterns = (f"{prefix}{name}{below}" for name in names.split() for below in ("", ".*"))
    return re.compile("|".join(map(translate, patterns)))


# The first family that matches decides. Other keys are SQL settings, or the user's own.
_FAMILIES: tuple[tuple[re.Pattern[str], Scope], ...] = (
    (
        _family(
            "spark.hadoop.",
            """mapreduce.input.fileinputformat.split mapreduce.input.fileinputformat.list-status
            mapreduce.fileoutputcommitter mapred.*.split.size parquet.block.size parquet.page.size
            parquet.enable.summary-metadata parquet.summary.metadata.level orc.stripe.size
            io.file.buffer.size dfs.replication dfs.blocksize fs.*.block.size fs.*.buffer
            fs.*.connection.maximum fs.*.connection.timeout fs.*.threads fs.*.attempts fs.*.retry
            fs.*.multipart fs.*.fast.upload fs.*.readahead""",
        ),
        "tuning",
    ),
    (_family("spark.", "files.*"), "tuning"),
    (
        _family(
            "spark.",
            """hadoop hive jars files archives submit.pyFiles *.extraClassPath *.extraLibraryPath
            *.userClassPathFirst kerberos yarn.dist""",
        ),
        "storage",
    ),
    (
        _family(
            "spark.sql.",
            """warehouse.dir catalogImplementation extensions globalTempDatabase hive.metastore hive.version
            catalog.spark_catalog.defaultDatabase defaultUrlStreamHandlerFactory
            sources.disabledJdbcConnProviderList""",
        ),
        "storage",
    ),
    (
        _family(
            "spark.sql.",
            """broadcastExchange.maxThreadThreshold subquery.maxThreadThreshold cache.serializer
            codegen.cache.maxEntries codegen.comments debug event.truncate.length
            filesourceTableRelationCacheSize hive.thriftServer.singleSession
            legacy.sessionInitWithConfigDefaults metadataCacheTTLSeconds queryExecutionListeners
            sources.schemaStringLengthThreshold streaming.streamingQueryListeners streaming.ui
            ui.retainedExecutions""",
        ),
        "tuning",
    ),
    (
        _family(
            "spark.",
            """acls admin app.id appStateStore authenticate barrier blacklist block blockManager broadcast
            buffer checkpoint cleaner connect cores decommission default.parallelism deploy diskStore driver
            dynamicAllocation eventLog excludeOnFailure executor extraListeners file.transferTo graphx
            hadoopRDD history io kryo kryoserializer kubernetes local.dir locality log.level log.callerContext
            logConf memory mesos metrics modify network plugins port pyspark python r ray rdd redaction
            reducer resources rpc scheduler security serializer shuffle speculation ssl stage standalone
            storage streaming submit task taskMetrics ui unsafe worker yarn""",
        ),
        "tuning",
    ),
)
# Spark's one SQL setting that lies below a static one.
_MODIFIABLE = {"spark.sql.debug.maxToStringFields"}


def scope_of(key: str) -> Scope:
    """Only a new Spark context can take a `storage` or a `tuning` key.

    A `storage` key changes where data or code comes from, so running without it gives wrong results.
    """
    if key in _MODIFIABLE:
        return "application"
    return next((scope for family, scope in _FAMILIES if family.match(key)), "application")
