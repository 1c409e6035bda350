import pytest

from paceline.dsl.check.spark_keys import result_settings, scope_of


@pytest.mark.parametrize(
    ("scope", "keys"),
    [
        (
            "application",
            """master app.name executorEnv.A sql.shuffle.partitions sql.catalog.ice.warehouse myapp.x iot.x
            sql.hive.metastorePartitionPruning sql.debug.maxToStringFields sql.files.maxPartitionBytes
            default.parallelism files.ignoreCorruptFiles files.maxPartitionBytes hadoop.parquet.block.size
            hadoop.mapreduce.input.fileinputformat.input.dir.recursive log.level""",
        ),
        (
            "context",
            """sql.warehouse.dir sql.catalogImplementation sql.extensions sql.hive.metastore.jars jars files
            hadoop.fs.s3a.endpoint hive.metastore.uris jars.packages archives submit.pyFiles
            driver.extraClassPath hadoop.io.compression.codecs delta.logStore.class delta.logStore.s3a.impl
            io.delta.storage.S3DynamoDBLogStore.ddb.tableName plugins extraListeners""",
        ),
        (
            "tuning",
            """executor.memory driver.memory serializer shuffle.compress sql.codegen.comments
            hadoop.fs.s3a.connection.maximum files.fetchTimeout""",
        ),
    ],
)
def test_scope_of_spark_keys(scope, keys):
    assert {key: scope_of(f"spark.{key}") for key in keys.split()} == dict.fromkeys(keys.split(), scope)


@pytest.mark.parametrize(
    ("key", "before", "after", "matters"),
    [
        ("files.ignoreCorruptFiles", "true", "false", True),
        ("files.ignoreMissingFiles", "true", "false", True),
        ("executorEnv.TZ", "UTC", "Asia/Tokyo", True),
        ("driver.extraJavaOptions", "-Duser.timezone=UTC", "-Duser.timezone=Asia/Tokyo", True),
        ("executor.defaultJavaOptions", "", '-Xss4m "-Dregion=north east"', True),
        ("executor.extraJavaOptions", "-Dfile.encoding=UTF-8", "-Dfile.encoding=latin1 -Dit's", True),
        ("executor.extraJavaOptions", "-Da=1 -XX:+UseG1GC", "-Xss4m -Da=1", False),
        ("executor.extraJavaOptions", "", "-Dlog4j.configurationFile=x -Djava.io.tmpdir=/y", False),
        ("default.parallelism", "2", "4", False),
        ("executor.memoryOverhead", "1g", "2g", False),
    ],
)
def test_which_changes_to_a_session_can_change_a_result(key, before, after, matters):
    assert (result_settings({f"spark.{key}": before}) != result_settings({f"spark.{key}": after})) == matters


def test_tuning_adds_nothing_to_what_stored_results_are_compared_by():
    conf = {"spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1", "spark.default.parallelism": "8"}
    assert result_settings(conf) == {}
