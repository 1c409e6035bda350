"""One short run that reaches the calls of Paceline's that differ on Spark 4. CI runs this file there."""

import pytest

from paceline.system.spark_release import installed_release

pytestmark = pytest.mark.skipif(installed_release().name == "3.5", reason="needs the extra spark4")

PRODUCE = """
    import words
    from paceline import app
    from pyspark.sql.datasource import DataSource, DataSourceReader
    class Lines(DataSourceReader):
        def read(self, partition):
            yield from ((words.shout(line.strip()),) for line in open("lines.txt"))
    class Source(DataSource):
        def schema(self):
            return f"{words.COLUMN} string"
        def reader(self, schema):
            return Lines()
    spark.dataSource.register(Source)
    app.write(1, spark.read.format("Source").load())
"""
CONSUME = """
    import urllib.request
    from paceline import app
    from pyspark.sql.functions import udf
    seen = sc.accumulator(0)
    spark.conf.set("spark.sql.pyspark.udf.profiler", "perf")
    counted = app.read(1).select(udf(lambda word: seen.add(1) or word + "!")("word"))
    counted.write.text(sys.argv[2])
    assert seen.value == 2 and spark._profiler_collector._perf_profile_results
    counted.createGlobalTempView("own")
    assert spark.catalog.tableExists("global_temp.own")
    assert urllib.request.urlopen(sc.uiWebUrl + "/api/v1/applications").status == 200
"""
INTERRUPT = """
    import threading
    def stuck(batches, started=str(HERE / "started")):
        open(started, "w").close()
        time.sleep(300)
        yield
    def interrupt():
        await_signal("started")
        spark.interruptAll()
    threading.Thread(target=interrupt).start()
    try:
        spark.range(1, numPartitions=1).mapInArrow(stuck, "id long").collect()
    except Exception as error:
        assert "cancelled" in str(error), error
    try:
        SparkSession.builder.config("spark.api.mode", "connect").getOrCreate()
    except RuntimeError as error:
        assert "asks for Spark Connect" in str(error)
        signal("refused")
"""


def test_a_python_data_source_a_memory_port_a_staged_write_and_an_interruption(cold_project):
    project = cold_project  # a warm session's rehearsal would take longer than the run
    project.write("words.py", "COLUMN = 'word'\nshout = lambda text: text.upper()")
    project.write("lines.txt", "a\nb\n")
    project.add("produce", PRODUCE, o=["mem:words"])
    project.add("consume", CONSUME, i=["#produce.o1"], o=["out"])
    project.add("interrupt", INTERRUPT)
    project.run(slots=2).expect()
    assert project.lines("out") == ["A!", "B!"]
    assert (project / "refused").exists()
