"""What a user sees of "functions": the log, errors, cancellation, privacy and the choice of "auto"."""

import pytest
from cluster_kit import find_processes
from functions_kit import notes_in

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("graal")]
UDF = "from pyspark.sql.functions import udf\n"


def test_no_worker_starts_unless_a_function_stays(project):
    project.add(
        "job",
        UDF
        + """
import numpy
def clean(n):
    return f"n{n}"
def root(n):
    return float(numpy.sqrt(n))
assert spark.range(3).select(udf(clean)("id")).collect() == [("n0",), ("n1",), ("n2",)]
assert sc.parallelize("abca", 2).map(lambda c: (c, 1)).reduceByKey(lambda a, b: a + b).count() == 3
signal("moved")
await_signal("looked")
assert spark.range(4, 5).select(udf(root, "double")("id")).first()[0] == 2.0
assert spark.sql("SELECT 1.5 AS x").select(udf(clean)("x")).first()[0] == "n1.5"
""",
        functions="jvm",
    )
    running = project.start()
    running.await_signal("moved")
    workers = find_processes("-m paceline.actors.spark.executor.daemon")
    project.write("looked", "")
    notes = "\n".join(notes_in(running.finish().expect().log("job")))
    assert not workers
    assert "clean (job.py:19) ran in the JVM in 2 tasks." in notes
    assert "root (job.py:21) stayed in CPython, because it uses numpy.sqrt." in notes
    assert "clean (job.py:19) stayed in CPython, because it takes a decimal(2,1)." in notes


def test_an_exception_is_cpythons_own_with_the_users_line(project):
    project.write("prices.py", "def unit(n):\n    return 100 // (n - 5000)\n")
    code = "import prices\nspark.range(0, 9000, 1, 1).select(udf(prices.unit, 'long')('id')).collect()"
    project.add("frame", UDF + code, functions="jvm")
    project.add("rdd", "import prices\nsc.range(9000).map(prices.unit).sum()", functions="jvm")
    outcome = project.run().expect(1)
    for id in ("frame", "rdd"):
        assert 'prices.py", line 2, in unit' in outcome.log(id)
        assert "ZeroDivisionError: integer division or modulo by zero" in outcome.log(id)


def test_a_task_that_hands_over_late_loses_and_repeats_nothing(project):
    code = """
tasks = sc.accumulator(0)
def counted(lines):
    tasks.add(1)
    return lines
text = spark.range(0, 400000, 1, 1).selectExpr("IF(id = 390000, char(28), repeat('x', 60)) AS t", "id")
frame = text.select(udf(lambda t, n: len(t) + n, "long")("t", "id").alias("n"))
assert frame.selectExpr("sum(n)", "count(*)").first() == (400000 * 60 - 59 + 399999 * 200000, 400000)
rows = text.rdd.mapPartitions(counted).union(sc.emptyRDD())
assert rows.map(lambda row: (row.t, row.id)).values().collect() == list(range(400000))
assert tasks.value == 1
calls = []
numbered = udf(lambda n: calls.append(n) or len(calls), "int")
assert spark.range(0, 5000, 1, 1).select(numbered("id")).collect()[-1][0] == 5000
"""
    project.add("job", UDF + code, functions="jvm")
    notes = "\n".join(notes_in(project.run().expect().log("job")))
    assert notes.count("went on in CPython in 1 task, because a text holds U+001C.") == 2
    assert "because it changes a value from outside the function" in notes


def test_an_endless_function_is_stopped_and_the_executor_lives(project):
    executors = find_processes("DefaultWorker")
    code = "def spin(n):\n    while True:\n        n += 1\nsc.range(2, numSlices=2).map(spin).count()"
    project.add("endless", code, functions="jvm", timeout=15)
    assert "timeout" in project.run().expect(1)["endless"]["error"]
    project.applications.clear()
    project.configuration.clear()
    project.add("next", "assert sc.range(4).map(lambda n: n + 1).sum() == 10", functions="jvm")
    assert "ran in the JVM" in project.run().expect().log("next")
    assert executors
    assert all(each.is_running() for each in executors)


def test_applications_with_the_same_code_keep_their_own_values(project):
    project.write(
        "scale.py",
        """
        import sys
        from pyspark import SparkContext
        factors = [int(sys.argv[1])]
        assert SparkContext().range(4).map(lambda n: n * factors[0]).sum() == 6 * factors[0]
        """,
    )
    for factor in "237":
        project.add(f"by-{factor}", path="scale.py", args=[factor], functions="jvm")
    outcome = project.run().expect()
    assert all("ran in the JVM" in outcome.log(id) for id in outcome.statuses)


def test_a_memory_port_outlives_the_application_whose_functions_made_it(project):
    code = "from paceline import app\napp.write(1, sc.range(6).map(lambda n: (n % 2, n)).partitionBy(2))"
    project.add("make", code, o=["mem:pairs"], functions="jvm")
    code = "from paceline import app\nassert sorted(app.read(1).lookup(1)) == [1, 3, 5]"
    project.add("use", code, i=["#make.o1"])
    assert "ran in the JVM" in project.run().expect().log("make")


def test_auto_moves_a_slow_function_after_timing_it(project):
    code = """
def steps(n):
    count = 0
    while n > 1:
        n, count = n // 2 if n % 2 == 0 else 3 * n + 1, count + 1
    return count
assert sc.range(1, 3_000_000).map(steps).max() == 559
"""
    project.add("slow", code, functions="auto")
    project.add("quick", "sc.range(9).map(lambda n: n + 1).sum()", functions="auto", after=["slow"])
    first = project.run().expect()
    assert not notes_in(first.log("slow"))
    planned = project.call("plan", "pipeline.json", "--force", "--json").expect()
    assert planned["slow"]["functions"].startswith("in the JVM: this is a trial")
    assert "too short to gain" in planned["quick"]["functions"]
    second = project.run("--force").expect()
    assert "ran in the JVM" in second.log("slow")
    assert not notes_in(second.log("quick"))
