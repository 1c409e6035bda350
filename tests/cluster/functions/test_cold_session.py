"""The one short run of GraalPy. A local master has its executor in the driver's JVM."""

from cluster_kit import QUICK_JVM, Project
from functions_kit import notes_in, require_graalpy

JOB = """
    from pyspark.sql.functions import udf
    halves = spark.range(0, 3, 1, 1).select(udf(lambda n: f"{abs(-n) / 2}é")("id")).collect()
    assert halves == [("0.0é",), ("0.5é",), ("1.0é",)]
    counts = sc.parallelize("abca", 1).map(lambda c: (c, 1)).reduceByKey(lambda a, b: a + b)
    assert counts.collect() == [("a", 2), ("b", 1), ("c", 1)]
"""


def test_a_udf_and_a_chain_run_in_the_jvm(tmp_path):
    require_graalpy()
    quick = {"spark.driver.extraJavaOptions": QUICK_JVM["spark.executor.extraJavaOptions"]}
    project = Project(tmp_path, {"master": "local[1]", "conf": quick})
    project.add("job", JOB, functions="jvm")
    notes = notes_in(project.run().expect().log("job"))
    assert ["ran in the JVM" in line for line in notes] == [True] * 2, notes
