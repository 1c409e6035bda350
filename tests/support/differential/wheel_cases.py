"""The examples and doctests in the installed pyspark package."""

import json
import re

import pyarrow as pa
from pyarrow import orc, parquet
from spark_examples import SPARK

from differential.cases import SCRIPTS, Case

EXAMPLES = SPARK / "examples/src/main/python"
NEEDS_A_SERVICE = re.compile(r"network|kafka|sessionization|jdbc")  # a text socket, Kafka or a database
# Each is split into so many cases, to keep them short.
DOCTESTS = {
    "sql.dataframe": 4,
    "sql.readwriter": 3,
    "sql.session": 1,
    "sql.catalog": 1,
    "sql.streaming.query": 1,
    "sql.streaming.readwriter": 2,
    "sql.streaming.listener": 1,
    "rdd": 4,
    "ml.evaluation": 1,
    "ml.recommendation": 1,
}
_ARGUMENTS = {
    "als": "20 30 4 2",
    "avro_inputformat": "examples/src/main/resources/users.avro",
    "kmeans": "data/mllib/kmeans_data.txt 2 0.1",
    "logistic_regression": "examples/points.txt 3",
    "mllib.gaussian_mixture_model": "data/mllib/kmeans_data.txt 2 --seed 1",
    "mllib.kmeans": "data/mllib/kmeans_data.txt 2",
    "mllib.logistic_regression": "data/mllib/sample_svm_data.txt 10",
    "mllib.streaming_linear_regression_example": "examples/arriving examples/arriving",
    "mllib.word2vec": "examples/words.txt",
    "pagerank": "data/mllib/pagerank_data.txt 3",
    "parquet_inputformat": "examples/src/main/resources/users.parquet",
    "sort": "examples/numbers.txt",
    "streaming.hdfs_wordcount": "examples/arriving",
    "transitive_closure": "1",
    "wordcount": "data/mllib/sample_lda_data.txt",
}
_RANDOM_OR_ENDLESS = re.compile(
    r"random(Split|\(|\.)|import Random|ample(ByKey)?\((Tr|Fa|wi)|awaitTermination"
)


def write_inputs(folder):
    """The wheel has Spark's `data` folder, but not the resources that the SQL examples read."""
    (folder / "data").mkdir()
    for each in (SPARK / "data").iterdir():
        (folder / "data" / each.name).symlink_to(each)
    people = [("Ana", 17), ("Bo", 34), ("Cy", 52)]
    texts = {
        "numbers.txt": ["3", "1", "2"],
        "points.txt": [" ".join(map(str, [(-1) ** row, *range(row, row + 10)])) for row in range(8)],
        "words.txt": ["china trades tea and india trades rice"] * 40,
        "src/main/resources/people.json": [json.dumps({"name": name, "age": age}) for name, age in people],
        "src/main/resources/people.txt": [f"{name}, {age}" for name, age in people],
        "src/main/resources/people.csv": ["name;age;job", *(f"{name};{age};cook" for name, age in people)],
        "src/main/resources/kv1.txt": [f"{key}\x01value {key}" for key in range(12)],
        "src/main/resources/dir1/file3.json": ['{"file": "not parquet"}'],
    }
    resources = folder / "examples/src/main/resources"
    (resources / "dir1/dir2").mkdir(parents=True)
    (folder / "examples/arriving").mkdir()
    for name, lines in texts.items():
        (folder / "examples" / name).write_text("".join(f"{line}\n" for line in lines))
    users = pa.table({"name": ["Ana", "Bo"], "favorite_color": [None, "red"], "favorite_numbers": [[1], []]})
    parquet.write_table(users, resources / "users.parquet")
    orc.write_table(users, resources / "users.orc")
    for name in ("dir1/file1.parquet", "dir1/dir2/file2.parquet"):
        parquet.write_table(pa.table({"file": [name]}), resources / name)


def _write_inputs_with_ages(folder):
    """The data source example sorts the users by a column that no other example expects."""
    write_inputs(folder)
    path = folder / "examples/src/main/resources/users.parquet"
    parquet.write_table(parquet.read_table(path).append_column("age", [[17, 34]]), path)


def _example(path):
    name = ".".join(path.relative_to(EXAMPLES).with_suffix("").parts)
    args = tuple(_ARGUMENTS.get(name, "").split())
    if name == "transitive_closure":
        path, args = SCRIPTS / "in_two_partitions.py", (str(path), *args)
    elif _RANDOM_OR_ENDLESS.search(path.read_text()):
        path, args = SCRIPTS / "repeatably.py", (str(path), *args)
    hive = name == "sql.hive"
    return Case(
        name,
        path,
        args,
        _write_inputs_with_ages if name == "sql.datasource" else write_inputs,
        uses_catalog=name == "sql.datasource",
        own_jvm=hive or "streaming" in name,
        own_session=hive,
    )


def examples():
    paths = sorted(path for path in EXAMPLES.rglob("*.py") if path.stem != "__init__")
    return [_example(path) for path in paths if not NEEDS_A_SERVICE.search(path.name)]


def doctests():
    return [
        Case(
            f"doctest.{module}.{part + 1}",
            SCRIPTS / "run_doctests.py",
            (f"pyspark.{module}", str(part), str(parts)),
            uses_catalog=module.startswith("sql."),
        )
        for module, parts in DOCTESTS.items()
        for part in range(parts)
    ]
