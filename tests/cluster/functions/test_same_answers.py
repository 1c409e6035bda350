"""The JVM against CPython: the corpus on seeded values, and Spark's own examples."""

import json
import re

import function_corpus as corpus
import pytest
from functions_kit import CORPUS, notes_in
from spark_examples import SPARK, printed, script

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("graal"), pytest.mark.timeout(1800)]
ROWS = 300
# What these return for some values has no like in the declared type, or they meet a value that is not plain.
MAY_HAND_OVER = re.compile(r"unusual|handed over|rdd counts")
# Some depend on which task comes first.
WARNINGS = re.compile(r"^[\d/]{8} [\d:]{8} WARN .*\n", re.MULTILINE)
EXAMPLES = {
    "wordcount.py": ["data/mllib/sample_lda_data.txt"],
    "pagerank.py": ["data/mllib/pagerank_data.txt", "3"],
    "sort.py": ["numbers.txt"],
    "kmeans.py": ["data/mllib/kmeans_data.txt", "2", "0.1"],
    "mllib/logistic_regression.py": ["data/mllib/sample_svm_data.txt", "10"],
    "mllib/fpgrowth_example.py": [],
    "mllib/tf_idf_example.py": [],
    "mllib/regression_metrics_example.py": [],
    "ml/tokenizer_example.py": [],
}


def test_the_corpus_gives_the_same_in_both(project):
    for mode in ("python", "jvm"):
        path = str(CORPUS / "function_comparison.py")
        project.add(mode, path=path, o=[f"{mode}.json"], args=["{o1}", str(ROWS)], functions=mode)
    project.start().finish(1700).expect()
    usual, moved = (json.loads((project / f"{mode}.json").read_text()) for mode in ("python", "jvm"))
    assert len(corpus.SHOWN) >= 40
    differences = {
        name: next(
            (pair for pair in zip(each["values"], moved[name]["values"], strict=False) if len(set(pair)) > 1),
            (),
        )
        for name, each in usual.items()
        if each["values"] != moved[name]["values"]
    }
    not_moved = {
        name: each["notes"]
        for name, each in moved.items()
        if not MAY_HAND_OVER.match(name) and {line.split("\t")[2] for line in each["notes"]} != {"began"}
    }
    failing = [
        name
        for name, each in usual.items()
        if each["values"] == ["PythonException"] and "unusual" not in name
    ]
    assert (differences, not_moved, failing) == ({}, {}, [])
    print(f"{len(usual)} cases, {sum(len(each['values']) for each in usual.values())} values.")


def test_sparks_examples_print_the_same(project):
    (project / "data").symlink_to(SPARK / "data")
    project.write("numbers.txt", "5 3 9\n1 7\n")
    names = {re.sub(r"\W", "-", name): name for name in EXAMPLES}
    logs = {}
    for mode in ("python", "jvm"):
        project.applications.clear()
        project.configuration.clear()
        for id, name in names.items():
            project.add(id, path=script(name), args=EXAMPLES[name], functions=mode, cwd=str(project.folder))
        outcome = project.start("--force", slots=1).finish(800).expect()
        logs[mode] = {id: WARNINGS.sub("", outcome.log(id)) for id in names}
    for id in names:
        assert printed(logs["jvm"][id]) == printed(logs["python"][id]), id
    notes = [line for log in logs["jvm"].values() for line in notes_in(log)]
    print(*notes, sep="\n")
    assert any("wordcount.py" in line and "ran in the JVM" in line for line in notes)
