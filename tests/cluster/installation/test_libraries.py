"""The parts of PySpark that depend on NumPy, pandas and pyarrow work, in the script and on executors."""

PANDAS = """
    import pandas as pd
    import pyspark.pandas as ps
    from pyspark.sql.functions import pandas_udf
    expected = pd.DataFrame({"n": [1, 2, 3], "word": ["a", "ab", "b"]})
    expected["at"] = pd.to_datetime(["2026-01-31 00:10", "2026-01-31 00:20", "2026-01-31 01:30"])
    for arrow in (False, True):
        spark.conf.set("spark.sql.execution.arrow.pyspark.enabled", arrow)
        spark.conf.set("spark.sql.execution.arrow.pyspark.fallback.enabled", False)
        rows = spark.createDataFrame(expected).coalesce(1)
        # Through Arrow, timestamps come back in microseconds.
        pd.testing.assert_frame_equal(rows.toPandas().astype({"at": "datetime64[ns]"}), expected)
    doubled = pandas_udf(lambda column: column * 2, "long")
    assert [row[0] for row in rows.select(doubled("n")).collect()] == [2, 4, 6]
    frame = ps.from_pandas(expected)
    assert frame.word.str.match("a").to_list() == [True, True, False]
    assert frame.set_index("at").n.resample("1h").sum().sort_index().to_list() == [3, 3]
"""

MACHINE_LEARNING = """
    import numpy as np
    from pyspark.ml.feature import Tokenizer
    def products(_):
        from pyspark.ml import linalg as new
        from pyspark.ml.param import TypeConverters
        from pyspark.mllib import linalg as old
        assert TypeConverters.toListString(np.array(["a"])) == ["a"]
        assert not TypeConverters._can_convert_to_string(1)
        return [each.SparseVector(3, {0: 2, 2: 3}).dot(each.SparseVector(3, {2: 4})) for each in (new, old)]
    assert sc.parallelize([0], 1).map(products).first() == products(0) == [12, 12]
    words = Tokenizer(inputCol="text", outputCol="words").transform(spark.sql("SELECT 'a b' text"))
    assert words.first().words == ["a", "b"]
"""


def test_pandas_arrow_and_machine_learning(project):
    project.add("with_pandas", PANDAS)
    project.add("with_ml", MACHINE_LEARNING)
    project.run().expect()
