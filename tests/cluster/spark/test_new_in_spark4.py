"""What only Spark 4 has gives, in the shared session, what it gives under spark-submit."""

import pytest

from paceline.system.spark_release import installed_release

RELEASE = installed_release().name
pytestmark = pytest.mark.skipif(RELEASE == "3.5", reason="needs the extra spark4")

SOURCES = """
    import os
    from pyspark.sql.datasource import *
    class Lines(SimpleDataSourceStreamReader):
        def initialOffset(self):
            return {"at": 0}
        def read(self, start):
            lines = open("lines.txt").read().split()
            return iter([(line,) for line in lines[start["at"] :]]), {"at": len(lines)}
    class Writer(DataSourceWriter):
        def __init__(self, folder):
            self.folder = folder
        def write(self, rows):
            os.makedirs(self.folder, exist_ok=True)
            with open(f"{self.folder}/part-0", "w") as file:
                file.writelines(f"{row[0]}\\n" for row in rows)
            return WriterCommitMessage()
    class Words(DataSource):
        def schema(self):
            return "word string"
        def simpleStreamReader(self, schema):
            return Lines()
        def writer(self, schema, overwrite):
            return Writer(self.options["path"])
"""
REGISTER = "import sources\nspark.dataSource.register(sources.Words)\n"
STREAM = """
query = spark.readStream.format("Words").load().writeStream.format("memory").queryName("seen").start()
query.processAllAvailable()
spark.table("seen").write.text(sys.argv[1])
"""
CAST = """
    from pyspark.errors import PySparkException
    try:
        signal(NAME, spark.newSession().sql("SELECT int('x')").first()[0])
    except PySparkException as error:
        signal(NAME, error.getCondition())
"""


def test_a_python_stream_source_has_the_applications_modules_and_folder(project):
    project.write("sources.py", SOURCES)
    project.write("lines.txt", "wrong\n")
    project.write("own/lines.txt", "a\nb\n")
    project.add("stream", REGISTER + STREAM, o=["out"], cwd="own")
    project.run().expect()
    assert project.lines("out") == ["a", "b"]


def test_an_append_through_a_python_data_source_loses_no_earlier_day(project):
    project.write("sources.py", SOURCES)
    write = "spark.read.text('day').write.format('Words').mode('{}').save(sys.argv[1])"
    for mode in ("append", "overwrite"):
        project.add(mode, REGISTER + write.format(mode), o=[mode])
    project.write("day", "yesterday")
    project.run(slots=2).expect()
    project.write("day", "today")
    outcome = project.run("--force", slots=2).expect(1)
    assert '"write": "append"' in outcome["append"]["error"]
    assert (project.lines("append"), project.lines("overwrite")) == (["yesterday"], ["today"])


def test_ansi_mode_and_the_checkpoint_folder_are_each_applications_own(project):
    project.add("strict", CAST.replace("NAME", "'strict'"))
    project.add("lenient", CAST.replace("NAME", "'lenient'"), env={"SPARK_ANSI_SQL_MODE": "false"})
    project.add("saves", "spark.range(3).checkpoint()", conf={"spark.checkpoint.dir": "saved"})
    project.run(slots=2).expect()
    assert (project.lines("strict"), project.lines("lenient")) == (["CAST_INVALID_INPUT"], ["None"])
    assert list((project / "saved").glob("*/rdd-*/part-*"))


@pytest.mark.skipif(RELEASE == "4.0", reason="Spark 4.1 added it")
def test_a_script_can_query_what_its_workers_logged(project):
    code = """
        import logging
        from pyspark.sql.functions import udf
        spark.conf.set("spark.sql.pyspark.worker.logging.enabled", "true")
        spark.range(1, numPartitions=1).select(udf(lambda n: logging.warning("odd row"))("id")).collect()
        for _ in range(100):
            if spark.tvf.python_worker_logs().where("msg = 'odd row'").count():
                sys.exit()
            time.sleep(0.1)
        sys.exit("no record came")
    """
    project.add("logs", code)
    project.run().expect()
