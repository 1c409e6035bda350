"""Every known way in which the two sides differ, and why."""

import re

FAILS_UNDER_SPARK_SUBMIT = {
    "avro_inputformat": "it needs a converter from Spark's examples JAR, which the wheel leaves out",
    "parquet_inputformat": "it needs parquet-avro, which the wheel leaves out",
    "sql.datasource": "at its line 87 it reads as Parquet a file that it has said is not",
    "ml.cross_validator": "with two partitions, one of its folds holds only one class",
}

_TASK_PRINTS = (
    "what a task prints is in the application's log; spark-submit leaves it on the JVM's standard error"
)
_UNSEEDED = (
    "gaussian_mixture_example k_means_example latent_dirichlet_allocation_example word2vec"
    " word2vec_example random_rdd_generation ranking_metrics_example recommendation_example"
)
_RATE_STREAM = "the rows of a rate stream follow the clock"
_WAREHOUSE = "the warehouse lies beside the pipeline file, and spark-submit has it in the working folder"
_SHARED_TABLES = "managed tables are shared by design, and a doctest of DataFrame leaves my_table behind"

# A pattern for "case, where", a pattern for a differing line, and the reason.
_KNOWN = [
    (r"^logistic_regression, printed", r"RuntimeWarning: overflow|np\.exp", _TASK_PRINTS),
    (r"^mllib.power_iteration_clustering_example, printed", r"^\d+ -> \d$", _TASK_PRINTS),
    (r"^doctest.sql.streaming.readwriter", r"^Row\(timestamp=|^Opened \d|^Closed with", _TASK_PRINTS),
    (r"^doctest.sql.streaming.readwriter", r"^[|+]|^only showing", _RATE_STREAM),
    # What a statement itself prints is compared apart from this, which is the console sink's.
    (
        r"^doctest.sql.(streaming.readwriter|dataframe).\d, printed",
        r"^([-+|]|Batch: \d+$|$)",
        _RATE_STREAM,
    ),
    (
        r"^doctest.sql.dataframe.\d, printed",
        r'^\{"ts": .*"DataFrameQueryContextLogger"',
        "Spark 4 logs an error with the time, and with the JVM's stack",
    ),
    (
        r"^doctest.sql.catalog.\d, printed",
        r"^java.io.FileNotFoundException: File file:/tmp/refreshTable",
        "the second line of a log4j warning, which spark-submit leaves on standard error",
    ),
    (r"^mllib.kmeans, printed", r"^Final centers: ", "it gives no seed, so the centres come in any order"),
    (
        rf"^mllib.({'|'.join(_UNSEEDED.split())}), (printed|file)",
        "",
        "it gives no seed, so the JVM draws one",
    ),
    (
        r"^ml.min_hash_lsh_example, printed",
        r" 0\.7?5\|$",
        "two rows tie in a sort, or come from a join with none",
    ),
    (
        r"^sql.datasource, printed",
        r"Job aborted",
        "on a cluster Spark tries a task four times, and locally once",
    ),
    (r"^sql.hive, file (derby.log|metastore_db/)", "", "Derby's own files hold times and ids"),
    (r"^sql.hive, file (pipeline.json|stderr-)", "", "the pipeline's own files lie in this case's folder"),
    (
        r"^sql.streaming.structured_blockchain.*, printed",
        r"^([-+|]|Batch: |$)",
        "its batches follow the clock",
    ),
    (r"^status_api_demo, printed", r"^(Job|Stage) \d+", "it prints ids and progress as time passes"),
    (r"^doctest.sql.dataframe.\d, printed", r"^(Tom|Alice|Bob)$", _TASK_PRINTS),
    (r"^doctest.rdd.\d, printed", r"^[1-5]$", _TASK_PRINTS),
    (r"^doctest.sql.dataframe.\d, file spark-warehouse/my_table/", "", _WAREHOUSE),
    (r"Catalog\.(getDatabase|listDatabases):", r"locationUri=", _WAREHOUSE),
    (r"(SparkSession\.catalog:2|Catalog\.listTables:[15]|Catalog\.dropTempView:2) ", "", _SHARED_TABLES),
    (r"^doctest", r"^<SparkContext master=", "the master is RayDP's"),
    (r"^doctest.sql.session.1, printed", r"^paceline: spark.master is overridden", "the master is RayDP's"),
    (
        r"^doctest.sql.streaming.*, printed",
        r"^java.lang.InterruptedException$",
        "the second line of a log4j warning, when a query is stopped while it writes its checkpoint",
    ),
]


def for_difference(difference):
    """None unless each of its lines has a reason."""
    known = [each for each in _KNOWN if re.search(each[0], f"{difference.case}, {difference.where}")]
    lines = [*difference.submitted.splitlines(), *difference.paceline.splitlines()] or [""]
    found = [next((why for _, pattern, why in known if re.search(pattern, line)), None) for line in lines]
    return "; ".join(dict.fromkeys(found)) if all(found) else None
